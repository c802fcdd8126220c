"""Writes tests/bundles and examples with the real exporter. Needs executorch==1.6.0."""

import copy
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import serialize_from_bundled_program_to_flatbuffer
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes import MemoryPlanningPass
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

TESTS = Path(__file__).resolve().parent / "bundles"
EXAMPLES = TESTS.parent.parent / "examples"


class Formula(nn.Module):
    def __init__(self, formula):
        super().__init__()
        self.formula = formula

    def forward(self, x):
        return self.formula(x)


class RunningSum(nn.Module):
    """Adds `gain` times its input to a buffer and returns the buffer plus the input."""

    def __init__(self, gain=1.0):
        super().__init__()
        self.gain = gain
        self.register_buffer("sum", torch.zeros(4))

    def forward(self, x):
        return self.sum.add_(x * self.gain) + x


def compile_methods(methods, example, xnnpack=False, **config):
    graphs = {name: torch.export.export(copy.deepcopy(model), (example.clone(),)) for name, model in methods.items()}
    edge = to_edge_transform_and_lower(
        graphs,
        partitioner=[XnnpackPartitioner()] if xnnpack else None,
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    return edge.to_executorch(ExecutorchBackendConfig(**config))


def save(path, program, **pairs_by_method):
    suites = [
        MethodTestSuite(method, [MethodTestCase([x], None if y is None else [y]) for x, y in pairs])
        for method, pairs in pairs_by_method.items()
    ]
    path.write_bytes(serialize_from_bundled_program_to_flatbuffer(BundledProgram(program, suites)))


@torch.no_grad()
def answers(model, inputs):
    return [(x, model(x.clone()).clone()) for x in inputs]


def save_model(path, model, inputs, **options):
    program = compile_methods({"forward": model.eval()}, inputs[0], **options)
    save(path, program, forward=answers(model, inputs))
    return program


def export_arithmetic(inputs):
    methods = {"double": Formula(lambda x: x * 2), "increment": Formula(lambda x: x + 1)}
    program = compile_methods(methods, inputs[0])
    pairs = {name: answers(model, inputs) for name, model in methods.items()}
    save(TESTS / "two_methods.bpte", program, **pairs)
    pairs["double"][1][1][2] += 0.25
    save(TESTS / "one_wrong_case.bpte", program, **pairs)
    save(TESTS / "no_expected_outputs.bpte", program, double=[(inputs[0], None)])
    save_model(TESTS / "mutates_input.bpte", Formula(lambda x: x.add_(1) * 3), inputs)
    save_model(TESTS / "median.bpte", Formula(torch.median), inputs)


def export_state(inputs):
    program = save_model(TESTS / "state_carried.bpte", RunningSum(), inputs)
    save(TESTS / "state_fresh.bpte", program, forward=[answers(RunningSum(), [x])[0] for x in inputs])
    x = inputs[1]
    program = compile_methods(
        {"read": RunningSum(gain=0.0), "write": RunningSum()},
        x,
        memory_planning_pass=MemoryPlanningPass(share_mutable_buffers=True),
        emit_mutable_buffer_names=True,
    )
    save(TESTS / "write_then_read.bpte", program, read=[(x * 10, x * 11)], write=[(x, x * 2)])


def export_failures():
    table, good = nn.Embedding(5, 2), torch.tensor([4])
    program = compile_methods({"forward": table}, good)
    save(TESTS / "bad_index.bpte", program, forward=[(torch.tensor([77]), torch.zeros(1, 2)), *answers(table, [good])])

    def grind(x):
        square = x.expand(4000, 4000).cumsum(1)
        for _ in range(50):
            square = torch.mm(square, square).tanh()
        return square[0, :1].clone()

    one = torch.ones(1)
    branch = Formula(lambda x: torch.cond(x.sum() > 0, grind, lambda v: v * 2, (x,)))
    quick = (-one, -2 * one)
    save(TESTS / "slow_second_case.bpte", compile_methods({"forward": branch}, one), forward=[quick, (one, one), quick])


def export_weights(inputs):
    program = save_model(TESTS / "external_weights.bpte", nn.Linear(4, 3), inputs, external_constants=lambda _: "w")
    program.write_tensor_data_to_file(str(TESTS))
    (TESTS / "w.ptd").replace(TESTS / "external_weights.ptd")

    model, rows = nn.Linear(16, 8).eval(), torch.randn(4, 16)
    quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(xnnpack_quantizer.get_symmetric_quantization_config())
    observed = prepare_pt2e(torch.export.export(copy.deepcopy(model), (rows,)).module(), quantizer)
    observed(rows)
    program = compile_methods({"forward": convert_pt2e(observed)}, rows, xnnpack=True)
    save(TESTS / "int8_against_float.bpte", program, forward=answers(model, [rows]))


def export_examples():
    layers = [nn.Conv2d(1, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(100, 10), nn.Softmax(1)]
    images = [torch.randn(1, 1, 12, 12) for _ in range(3)]
    save_model(EXAMPLES / "classifier.bpte", nn.Sequential(*layers), images)
    save_model(EXAMPLES / "classifier_xnnpack.bpte", nn.Sequential(*layers), images, xnnpack=True)
    save_model(EXAMPLES / "running_sum.bpte", RunningSum(), [torch.randn(4) for _ in range(4)])


def main():
    torch.manual_seed(7)
    inputs = [torch.arange(4.0) / 2 + 2 * i for i in range(3)]
    export_arithmetic(inputs)
    export_state(inputs)
    export_failures()
    export_weights(inputs)
    export_examples()


if __name__ == "__main__":
    main()
