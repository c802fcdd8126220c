"""Prints each case's median milliseconds on the stock runtime: time_stock.py BUNDLE REPEAT. run.py calls it."""

import importlib
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import torch
from executorch.devtools.bundled_program.serialize.generated.bundled_program_flatbuffer import BundledProgram
from executorch.exir.tensor import get_scalar_type
from executorch.extension.pybindings import portable_lib

MOST_SECONDS_PER_CASE = 2


def tensor(stored: Any) -> torch.Tensor:
    return torch.from_numpy(stored.data.copy()).view(get_scalar_type(stored.scalarType)).view(stored.sizes.tolist())


def main() -> None:
    for kernels in ("executorch.kernels.quantized", "executorch.extension.llm.custom_ops.custom_ops"):
        importlib.import_module(kernels)
    bundle = BundledProgram.BundledProgramT.InitFromPackedBuf(Path(sys.argv[1]).read_bytes())
    program = bundle.program.tobytes()
    module = portable_lib._load_for_executorch_from_buffer(program)
    for suite in bundle.methodTestSuites:
        for case in suite.testCases:
            inputs = [tensor(value.val) for value in case.inputs]
            seconds: list[float] = []
            while len(seconds) < 3 or (len(seconds) < int(sys.argv[2]) and sum(seconds) < MOST_SECONDS_PER_CASE):
                start = time.perf_counter()
                module.run_method(suite.methodName.decode(), inputs, clone_outputs=False)
                seconds.append(time.perf_counter() - start)
            print(statistics.median(seconds) * 1000)


if __name__ == "__main__":
    main()
