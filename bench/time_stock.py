"""Prints each case's median milliseconds on the stock runtime: time_stock.py BUNDLE REPEAT. run.py calls it."""

import importlib
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import torch
from executorch.devtools.bundled_program.serialize import deserialize_from_flatbuffer_to_bundled_program
from executorch.exir.tensor import get_scalar_type
from executorch.extension.pybindings import portable_lib

MOST_SECONDS_PER_CASE = 2


def tensor(stored: Any) -> torch.Tensor:
    return torch.frombuffer(bytearray(stored.data), dtype=get_scalar_type(stored.scalar_type)).view(stored.sizes)


def main() -> None:
    for kernels in ("executorch.kernels.quantized", "executorch.extension.llm.custom_ops.custom_ops"):
        importlib.import_module(kernels)
    bundle = deserialize_from_flatbuffer_to_bundled_program(Path(sys.argv[1]).read_bytes())
    program = bytes(bundle.program)
    module = portable_lib._load_for_executorch_from_buffer(program)
    for suite in bundle.method_test_suites:
        for case in suite.test_cases:
            inputs = [tensor(value.val) for value in case.inputs]
            seconds: list[float] = []
            while len(seconds) < 3 or (len(seconds) < int(sys.argv[2]) and sum(seconds) < MOST_SECONDS_PER_CASE):
                start = time.perf_counter()
                module.run_method(suite.method_name, inputs, clone_outputs=False)
                seconds.append(time.perf_counter() - start)
            print(statistics.median(seconds) * 1000)


if __name__ == "__main__":
    main()
