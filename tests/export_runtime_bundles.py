"""Writes tests/runtime_bundles with the real exporter: export_runtime_bundles.py [NAME...]. Needs executorch==1.6.0.

The folder's aten/ part comes from `sweep_operators.py tests/runtime_bundles/aten` with the options in ATEN_OPTIONS.
"""

import copy
import subprocess
import sys
from pathlib import Path

import executorch.kernels.quantized  # noqa: F401
import torch
import torch.nn.functional as F
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import serialize_from_bundled_program_to_flatbuffer
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.exir.schema import DelegateCall
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401
from torch import nn
from torch._higher_order_ops.map import map as map_rows
from torch._higher_order_ops.scan import scan
from torch.export import Dim
from torch.utils._pytree import tree_leaves
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, quantize_
from torchao.quantization.granularity import PerAxis, PerGroup
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

FOLDER = Path(__file__).resolve().parent / "runtime_bundles"
ATEN_OPTIONS = ["--per-dtype", "2", "--elements", "150", "--dtypes", "bool", "int32", "float32", "complex64"]
quantized, llama = torch.ops.quantized_decomposed, torch.ops.llama


class Model(nn.Module):
    def __init__(self, formula, **members):
        super().__init__()
        self.formula = formula
        for name, member in members.items():
            (self.register_buffer if isinstance(member, torch.Tensor) else self.add_module)(name, member)

    def forward(self, *inputs):
        return self.formula(self, *inputs)


def save(name, program, cases, expected):
    tests = [MethodTestCase(list(inputs), outputs) for inputs, outputs in zip(cases, expected, strict=True)]
    bundle = BundledProgram(program, [MethodTestSuite("forward", tests)])
    (FOLDER / f"{name}.bpte").write_bytes(serialize_from_bundled_program_to_flatbuffer(bundle))


@torch.no_grad()
def write(name, model, cases, shapes=None, xnnpack=None, oracle=None, **config):
    """Exports with the first case's inputs. Eager PyTorch, or `oracle`, gives the expected outputs in turn."""
    graph = torch.export.export(copy.deepcopy(model), cases[0], dynamic_shapes=shapes and (shapes,))
    edge = to_edge_transform_and_lower(
        graph,
        partitioner=None if xnnpack is None else [XnnpackPartitioner(**xnnpack)],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    program = edge.to_executorch(ExecutorchBackendConfig(**config))
    instructions = program.executorch_program.execution_plan[0].chains[0].instructions
    assert xnnpack is None or any(isinstance(i.instr_args, DelegateCall) for i in instructions), name
    save(name, program, cases, [[t.clone() for t in tree_leaves((oracle or model)(*case))] for case in cases])


def randn(*shape, dtype=torch.float32):
    return [(torch.randn(shape).to(dtype),) for _ in range(2)]


def int8(*shape):
    return torch.randint(-128, 128, shape, dtype=torch.int8)


def calibrated(model, cases, **options):
    quantizer = xnnpack_quantizer.XNNPACKQuantizer()
    quantizer.set_global(xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True, **options))
    prepared = prepare_pt2e(torch.export.export(model, cases[0]).module(), quantizer)
    for case in cases:
        prepared(*case)
    return convert_pt2e(prepared)


def cnn():
    norm = nn.BatchNorm2d(8).eval()
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    layers = {
        "a": nn.Conv2d(3, 8, 3, padding=1),
        "norm": norm,
        "b": nn.Conv2d(8, 8, 3, padding=1, groups=8),
        "head": nn.Linear(16, 5),
    }

    def formula(m, x):
        x = m.norm(m.a(x)).relu()
        x = torch.cat([F.relu6(m.b(x)) + x, x], 1)
        return m.head(F.max_pool2d(x, 2).mean((-1, -2), keepdim=True).flatten(1)).relu(), x.flatten(1)[:, :9]

    return Model(formula, **layers)


def networks():
    images = [(torch.randn(1, 3, *size),) for size in ((12, 12), (6, 8), (12, 10))]
    sizes = ({2: Dim.AUTO(min=4, max=12), 3: Dim.AUTO(min=4, max=12)},)
    encoder = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True, activation="gelu")
    unplanned = MemoryPlanningPass(alloc_graph_input=False, alloc_graph_output=False)
    for suffix, xnnpack in (("", None), ("_xnnpack", {})):
        write(f"cnn{suffix}", cnn(), randn(2, 3, 6, 6), xnnpack=xnnpack)
        write(f"cnn_dynamic{suffix}", cnn(), images, sizes, xnnpack)
        write(f"encoder_unplanned{suffix}", encoder, randn(2, 5, 8), xnnpack=xnnpack, memory_planning_pass=unplanned)
    last = [(x.contiguous(memory_format=torch.channels_last),) for (x,) in randn(2, 3, 6, 6)]
    write("channels_last", nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last), last)


def programs():
    signs = [(torch.rand(4, 3) * sign,) for sign in (1, -1, 1)]
    branch = Model(
        lambda _, x: torch.cond(x.sum() > 0, lambda v: v.exp(), lambda v: v.view(3, 4).sin().view(4, 3) * 2, (x,)).view(
            12
        )
        + 1
    )
    write("cond", branch, signs)
    write("map", Model(lambda _, x: map_rows(lambda row, y: row * y, x, x.sum(0))), signs)
    write("scan", Model(lambda _, x: scan(lambda total, row: (total + row, total * row), x[0].clone(), x)), signs)
    write("data_dependent", Model(lambda _, x: (x[x > 0] + 1, (x > 0).nonzero())), randn(4, 3) + signs)
    rows = [(torch.randn(count, 4),) for count in (9, 3, 8)]
    sized = Model(lambda _, x: x.flatten()[: x.shape[0] * 3 // 2] * (x.shape[0] % 4))
    write("size_arithmetic", sized, rows, ({0: Dim.AUTO(min=2, max=9)},))
    counter = Model(lambda m, x: m.count.view(6) * m.count.add_(x).sum(), count=torch.arange(6.0).view(2, 3))
    write("initial_state", counter, randn(2, 3), passes=[InitializedMutableBufferPass(["count"])])


def xnnpack_nodes():
    def elementwise(m, x):
        y = x.abs() + 1
        unary = (x.ceil(), x.floor(), F.elu(x, 0.5), x.exp(), F.gelu(x), F.hardswish(x), F.leaky_relu(x, 0.2))
        unary += (y.log(), -x, x.sigmoid(), x**2, y.sqrt(), y.rsqrt(), x.tanh(), x.sin(), x.cos())
        unary += (x.clamp(-0.5, 1), x.softmax(-1))
        return *unary, x - y, x / y, x * y, torch.maximum(x, -y), torch.minimum(x, y), m.prelu(x)

    def spatial(m, x):
        joined = [torch.cat([x, x.relu(), x.sigmoid(), x.tanh(), -x][:count], 1) for count in range(2, 6)]
        resized = [F.interpolate(x, (5, 7), mode="bilinear", align_corners=corners) for corners in (False, True)]
        return (
            *joined,
            *resized,
            F.avg_pool2d(x, 2, count_include_pad=False),
            F.pad(x, (1, 2), value=3),
            x[:, 1:],
            m.up(x),
            torch.bmm(x[0], x[0]),
        )

    write("xnnpack_elementwise", Model(elementwise, prelu=nn.PReLU(3)), randn(1, 3, 2, 2), xnnpack={})
    write("xnnpack_spatial", Model(spatial, up=nn.ConvTranspose2d(3, 2, 3, 2)), randn(1, 3, 4, 4), xnnpack={})
    write("xnnpack_tanh_gelu", Model(lambda _, x: F.gelu(x * 3, approximate="tanh")), randn(4, 9), xnnpack={})
    write(
        "xnnpack_pool_of_one",
        Model(lambda _, x: (F.max_pool2d(x, 1), F.max_pool2d(x.relu(), 1, 2))),
        randn(1, 3, 5, 4),
        xnnpack={},
    )


def xnnpack_precisions():
    def mlp():
        return nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 4))

    images, rows = randn(1, 3, 6, 6), randn(3, 64)
    write("xnnpack_f16_cnn", cnn().half(), randn(1, 3, 6, 6, dtype=torch.half), xnnpack={})
    write(
        "xnnpack_f16_varying_weights",
        Model(lambda _, x: F.linear(x, x.tanh(), x[0, :3].exp())),
        randn(3, 8, dtype=torch.half),
        xnnpack={},
    )
    bf16 = Model(
        lambda m, x: torch.cat([m.mlp(x).t(), F.pad(x[:, :4], (0, 1))[:, 1:].t()]).sigmoid(), mlp=mlp()
    ).bfloat16()
    write("xnnpack_bf16", bf16, randn(3, 64, dtype=torch.bfloat16), xnnpack={"enable_bf16": True})
    write("xnnpack_int8_cnn", calibrated(cnn(), images), images, xnnpack={})
    write("xnnpack_int8_dynamic", calibrated(mlp(), rows, is_dynamic=True), rows, xnnpack={})
    write("xnnpack_int8_by_int4", calibrated(mlp(), rows, weight_qmin=-8, weight_qmax=7), rows, xnnpack={})
    up = nn.Sequential(nn.ConvTranspose2d(3, 4, 3, 2)).half()
    halves = randn(1, 3, 4, 4, dtype=torch.half)
    write("xnnpack_int8_dynamic_f16_transposed", calibrated(up, halves, is_dynamic=True), halves, xnnpack={}, oracle=up)
    for name, granularity in (("groups", PerGroup(32)), ("rows", PerAxis(0))):
        model = mlp()
        quantize_(model, Int8DynamicActivationIntxWeightConfig(weight_dtype=torch.int4, weight_granularity=granularity))
        write(f"xnnpack_int4_{name}", model, rows, xnnpack={})


def quantized_operators():
    limits = (-128, 127, torch.int8)

    def conversions(m, x):
        scale, zero = quantized.choose_qparams.tensor(x, -128, 127, 1e-7, torch.int8)
        scales, zeros = quantized.choose_qparams_per_token_asymmetric(x, torch.int8)
        whole, fixed = (
            quantized.quantize_per_tensor.tensor(x, scale, zero, *limits),
            quantized.quantize_per_tensor(x, 0.02, 3, *limits),
        )
        tokens, channels = (
            quantized.quantize_per_token(x, scales, zeros, *limits),
            quantized.quantize_per_channel(x, m.scales, m.zeros, 1, *limits),
        )
        return (
            whole, fixed, tokens, channels, scale, zero, scales, zeros,
            quantized.dequantize_per_tensor.tensor(whole, scale, zero, *limits),
            quantized.dequantize_per_tensor(fixed, 0.02, 3, *limits),
            quantized.dequantize_per_token(tokens, scales, zeros, *limits, torch.float32),
            quantized.dequantize_per_channel(channels, m.scales, m.zeros, 1, *limits),
        )  # fmt: skip

    write(
        "quantize",
        Model(conversions, scales=torch.rand(3).double() / 20 + 0.01, zeros=torch.tensor([1, -5, 0])),
        randn(2, 3, 9),
    )

    def embeddings(m, indices):
        return [
            form(table, m.scales, zeros, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1, indices, **options)
            for op, table, bits in (
                (quantized.embedding_byte, m.signed, 8),
                (quantized.embedding_4bit, m.packed, 4),
                (quantized.embedding_2bit, m.packed, 2),
            )
            for form, zeros, options in ((op.default, None, {}), (op.dtype, m.zeros, {"dtype": torch.float32}))
        ]

    tables = {
        "signed": int8(5, 8),
        "packed": int8(5, 4).view(torch.uint8),
        "scales": torch.rand(5, 2),
        "zeros": torch.ones(5, 2),
    }
    write("quantized_embeddings", Model(embeddings, **tables), [(torch.tensor([[4, 0, 2]]),)])

    # These have kernels and no shape functions, which the exporter needs.
    torch.library.register_fake("quantized_decomposed::add", lambda a, *_: torch.empty_like(a))
    a, b = int8(9), int8(9)
    add = Model(lambda _, a, b: quantized.add(a, 0.1, 2, -128, 127, b, 0.23, -1, -128, 127, 0.17, 5, -128, 127))
    write(
        "quantized_add",
        add,
        [(a, b)],
        oracle=lambda a, b: quantized.quantize_per_tensor(
            (a.float() - 2) * 0.1 + (b.float() + 1) * 0.23, 0.17, 5, *limits
        ),
    )


def mixed_products():
    torch.library.register_fake("quantized_decomposed::mixed_mm", lambda x, w, *_: x.new_empty(len(x), w.shape[1]))
    torch.library.register_fake("quantized_decomposed::mixed_linear", lambda x, w, *_: x.new_empty(len(x), len(w)))
    weights, scales = int8(6, 6), torch.rand(6, 2) / 50
    model = Model(
        lambda m, x: (
            quantized.mixed_mm(x, m.weights, m.rows, None),
            quantized.mixed_linear(x, m.weights, m.groups, None),
        ),
        weights=weights,
        rows=scales[:, 0].clone(),
        groups=scales,
    )
    write(
        "mixed_products",
        model,
        randn(3, 6),
        oracle=lambda x: (x @ (weights * scales[:, :1]), F.linear(x, weights * scales.repeat_interleave(3, 1))),
    )


def attention_operators():
    def expected(q, k, v, **options):
        return F.scaled_dot_product_attention(
            *(t.transpose(1, 2) for t in (q, k, v)), enable_gqa=True, **options
        ).transpose(1, 2)

    def step(m, q, k, v, position):
        start = position.item()
        torch._check(start >= 0)
        torch._check(start < 8)
        return llama.sdpa_with_kv_cache(q, k, v, m.keys, m.values, start, q.shape[1], None, 0.0, True)

    q, k, v = torch.randn(1, 6, 4, 8), torch.randn(1, 6, 2, 8), torch.randn(1, 6, 2, 8)
    steps = [
        (*(t[:, first:last].clone() for t in (q, k, v)), torch.tensor([first]))
        for first, last in ((0, 3), (3, 4), (4, 6))
    ]
    caches = {name: torch.zeros(1, 12, 2, 8) for name in ("keys", "values")}
    whole, length = expected(q, k, v, is_causal=True), {1: Dim("length", max=3)}
    write(
        "attention_with_cache",
        Model(step, **caches),
        steps,
        (length, length, length, None),
        oracle=lambda q, k, v, at: whole[:, at : at + q.shape[1]],
    )

    mask = torch.randn(6, 6).masked_fill(torch.eye(6) > 0, -torch.inf)
    masked = Model(lambda _, q, k, v, mask: llama.custom_sdpa(q, k, v, 0, mask, 0.0, False, 0.3))
    write(
        "attention_with_mask",
        masked,
        [(q, k, v, mask)],
        oracle=lambda q, k, v, mask: expected(q, k, v, attn_mask=mask, scale=0.3),
    )

    stored = [(int8(1, 6, 2, 8), int8(1, 6, 2, 1) // 16, torch.rand(1, 6, 2, 1) / 50) for _ in range(3)]
    inputs = (*(values for values, _, _ in stored), *(t for _, zeros, scales in stored for t in (zeros, scales)))
    reals = [(values.float() - zeros) * scales for values, zeros, scales in stored]
    model = Model(
        lambda _, q, k, v, *rest: llama.custom_quantized_sdpa(q, k, v, 0, None, 0.0, True, None, *rest, False)
    )
    write("attention_quantized", model, [inputs], oracle=lambda *_: expected(*reals, is_causal=True))
    write(
        "hadamard",
        Model(lambda _, x: (llama.fast_hadamard_transform(x), llama.fast_hadamard_transform(x[:, :16].contiguous()))),
        randn(2, 56),
    )


def aten_operators():
    subprocess.check_call([sys.executable, FOLDER.parent / "sweep_operators.py", FOLDER / "aten", *ATEN_OPTIONS])


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for part in (
        networks,
        programs,
        xnnpack_nodes,
        xnnpack_precisions,
        quantized_operators,
        mixed_products,
        attention_operators,
        aten_operators,
    ):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            torch.manual_seed(0)
            part()
