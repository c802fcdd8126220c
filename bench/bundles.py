"""Bundle writing for the benchmark exporters."""

from pathlib import Path
from typing import Any

import torch
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import serialize_from_bundled_program_to_flatbuffer

Case = tuple[list[torch.Tensor], list[torch.Tensor]]


def save_bundle(path: Path, program: Any, cases: list[Case]) -> None:
    """Also leaves the tolerances for the benchmark bundles in the folder."""
    suite = MethodTestSuite("forward", [MethodTestCase(inputs, outputs) for inputs, outputs in cases])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(serialize_from_bundled_program_to_flatbuffer(BundledProgram(program, [suite])))
    (path.parent / "bpte.toml").write_text((Path(__file__).parent / "bpte.toml").read_text())
    print("wrote", path, flush=True)
