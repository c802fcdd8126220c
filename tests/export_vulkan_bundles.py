"""Writes tests/vulkan_bundles with the real exporter: export_vulkan_bundles.py [GROUP...]. Needs executorch==1.6.0.

Eager PyTorch gives the expected outputs. Each bundle names the operators that it is there for, and the export fails
unless they reach a Vulkan blob.
"""

import copy
import functools
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from executorch.backends.vulkan import patterns
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.backends.vulkan.quantizer import vulkan_quantizer
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import serialize_from_bundled_program_to_flatbuffer
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from export_runtime_bundles import Model, llama, quantized
from torch import nn, randn
from torch.export import Dim
from torch.utils._pytree import tree_leaves
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, IntxWeightOnlyConfig, quantize_
from torchao.quantization.granularity import PerGroup
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

FOLDER = Path(__file__).resolve().parent / "vulkan_bundles"
aten, et_vk, torchao = torch.ops.aten, torch.ops.et_vk, torch.ops.torchao
INF, NAN = float("inf"), float("nan")


@torch.no_grad()
def write(name, operators, model, *cases, shapes=None, oracle=None, config=None, keep=None, **options):
    if not isinstance(model, nn.Module):
        model = Model(lambda _, *inputs, formula=model: formula(*inputs))
    graph = torch.export.export(copy.deepcopy(model), cases[0], dynamic_shapes=shapes and (shapes,))
    partitioner = VulkanPartitioner(options or None)
    if keep:
        partitioner.ops_to_not_decompose = lambda _: (keep, None)
    edge = to_edge_transform_and_lower(
        graph, partitioner=[partitioner], compile_config=EdgeCompileConfig(_check_ir_validity=False)
    )
    program = edge.to_executorch(config or ExecutorchBackendConfig())
    blobs = b"".join(blob.data for blob in program.executorch_program.backend_delegate_data)
    absent = [operator for operator in operators.split() if operator.encode() not in blobs]
    assert not absent, f"{name}: {absent} did not reach a blob"
    tests = [MethodTestCase(list(case), [t.clone() for t in tree_leaves((oracle or model)(*case))]) for case in cases]
    bundle = BundledProgram(program, [MethodTestSuite("forward", tests)])
    (FOLDER / f"{name}.bpte").write_bytes(serialize_from_bundled_program_to_flatbuffer(bundle))
    return program


def integers(*shape, low=-9, high=10, dtype=torch.int32):
    return torch.randint(low, high, shape, dtype=dtype)


def pointwise():
    edges = torch.tensor([0.0, -0.0, 0.5, -1.5, 2.5, 1e-5, -30, 90, -200, 1e4, -1e9, 3e30, INF, -INF, NAN])
    functions = [torch.abs, torch.neg, torch.sin, torch.cos, torch.exp, torch.log10, torch.sqrt, torch.rsqrt]
    functions += [torch.round, torch.tanh, torch.sigmoid, F.relu, F.leaky_relu, F.hardtanh]
    write(
        "unary",
        "abs neg aten.sin cos exp log10 .sqrt rsqrt round tanh sigmoid relu leaky_relu hardtanh",
        lambda x: [f(x) for f in functions],
        (torch.cat([edges, randn(25) * 3]),),
    )
    write(
        "activations",
        "gelu hardswish clamp swiglu",
        lambda x, y: (F.gelu(x), F.gelu(x, approximate="tanh"), F.hardswish(x), F.hardshrink(x), x.clamp(min=-1))
        + (x * torch.sigmoid(x) * y,),
        (torch.cat([edges[:-3], randn(28) * 3]), randn(40)),
    )

    def arithmetic(a, b):
        rounded = [torch.div(a, b, rounding_mode=mode) for mode in ("floor", "trunc")]
        return [a + b, a.sub(b, alpha=3), a * b, a / b, torch.minimum(a, b), a**2, a**3, a.clamp(-2, 5), *rounded]

    divisors = torch.tensor([3, -3, 1, -1, 7])
    write("arithmetic_int32", "div.Tensor_mode minimum", arithmetic, (integers(4, 5), divisors.int()))
    write("arithmetic_int64", "div.Tensor_mode", arithmetic, (integers(4, 5, dtype=torch.int64), divisors))
    reals = torch.cat([integers(2, 5).float(), randn(2, 5) * 9]), torch.tensor([3, -3, 0.1, -1.5, 0])
    write("arithmetic_float", "div.Tensor_mode pow.Tensor_Scalar", arithmetic, reals)
    write(
        "powers",
        "pow.Tensor_Tensor pow.Tensor_Scalar mul.Scalar",
        lambda a, b: [a**b, *(a**p for p in (0.5, -0.5, -1, 1.7, 4, 0)), aten.mul.Scalar(a, 1.5)],
        (torch.tensor([[0.0], [-2], [1], [-1], [0.3], [5], [INF]]), torch.tensor([0, 1, 2, -3, 0.5, -1.5, INF])),
    )

    def logic(a, b, p, q):
        compared = [f(a, other) for f in (torch.eq, torch.lt, torch.le, torch.gt, torch.ge) for other in (b, 1)]
        joined = [p & q, p | q, ~p, p.logical_and(q), p.logical_or(q), q.logical_not(), p.any(-1)]
        return [*compared, a != 1, *joined, torch.where(p, a, b), a.int(), a.bool(), p.float()]

    write(
        "logic",
        "eq.Tensor ge.Scalar ne.Scalar bitwise_and bitwise_or bitwise_not logical_and logical_or logical_not any where",
        logic,
        (integers(3, 6, low=-3, high=4) / 2, integers(6, low=-3, high=4) / 2, randn(3, 6) > 1, randn(3, 1) > 0),
    )


def layout():
    def views(x):
        pieces = [x.permute(2, 0, 1).reshape(4, 15), x.flip(0, 2), x[1], x[:, 1:5:2], x.unfold(1, 2, 2), x[0].t()]
        return [*pieces, x[:1].expand(2, 5, 4) + 1, *x.split([1, 3], 2), torch.cat([x, x * 2], 1), x.repeat(2, 1, 2)]

    write("views", "permute flip select slice expand split_with_sizes cat repeat", views, (randn(3, 5, 4),))
    write(
        "fills",
        "arange aten.full. full_like constant_pad_nd pixel_shuffle grid_priors",
        lambda x: (x + torch.arange(1, 2.5, 0.5), torch.full((2, 3), 7) * torch.arange(3), torch.ones_like(x))
        + (F.pad(x, (1, 2, -1, 1), value=3), F.pixel_shuffle(x, 2), et_vk.grid_priors(x, 8, 0.5)),
        (randn(1, 8, 2, 3),),
    )
    write(
        "indexing",
        "embedding index_select index.Tensor gather",
        Model(
            lambda m, x, i, j: (m.table(j), x.index_select(1, i), x[:, i - 3], x.gather(1, j)), table=nn.Embedding(5, 3)
        ),
        (randn(3, 5), torch.tensor([4, 0, 2, 2]), integers(2, 4, low=0, high=5, dtype=torch.int64)),
    )


def reductions():
    def reduce(x):
        kept = [
            f(x, dims, keepdim=True) for f in (torch.sum, torch.mean, torch.amax, torch.amin) for dims in (0, (1, 2))
        ]
        return [*kept, x.argmax(-1), x.argmin(-1), x.softmax(1), x.log_softmax(-1)]

    write("reductions", "sum mean amax amin argmax argmin ._softmax log_softmax", reduce, (randn(2, 3, 37),))

    def normalise(m, x):
        rms = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5) * m.gain
        return m.batch(x), m.group(x), *aten.native_layer_norm(x, [4], m.gain, m.gain.flip(0), 1e-5), m.layer(x), rms

    members = {"batch": nn.BatchNorm2d(8), "group": nn.GroupNorm(2, 8), "layer": nn.LayerNorm(4), "gain": randn(4)}
    model = Model(normalise, **members).eval()
    for tensor in [*model.parameters(), model.batch.running_mean, model.batch.running_var]:
        tensor.data.uniform_(0.5, 2)
    write("norms", "batch_norm group_norm layer_norm rms_norm", model, (randn(1, 8, 3, 4),))


def spatial():
    layers = {
        "plain": nn.Conv2d(6, 5, (3, 2), (2, 1), (1, 0), (1, 2)),
        "grouped": nn.Conv2d(6, 4, 3, groups=2),
        "depthwise": nn.Conv2d(6, 6, 3, padding=1, groups=6),
        "transposed": nn.ConvTranspose2d(6, 3, 3, 2, 1, 1),
        "pointwise": nn.Conv2d(6, 6, 1),
        "line": nn.Conv1d(6, 3, 3, padding=2, dilation=2),
    }
    write(
        "convolutions",
        "convolution conv_with_clamp",
        Model(
            lambda m, x: (m.plain(x), m.grouped(x), F.relu6(m.depthwise(x)), m.transposed(x))
            + ((m.pointwise(x) + x).relu(), m.line(x[:, :, 0])),
            **layers,
        ),
        (randn(1, 6, 5, 6),),
    )

    def resample(x, grid):
        pools = [F.avg_pool2d(x, 3, 2, 1, True, counts) for counts in (True, False)]
        pools += F.max_pool2d(x, 2, 2, 1, 2, True, return_indices=True)
        resized = [F.interpolate(x, (7, 4)), F.interpolate(x, scale_factor=1.5, mode="bilinear")]
        resized.append(F.interpolate(x, (3, 8), mode="bilinear", align_corners=True))
        sampled = [
            F.grid_sample(x, grid, "bilinear", "zeros", False),
            F.grid_sample(x, grid, "bilinear", "border", True),
        ]
        return pools + resized + sampled

    write(
        "resampling",
        "avg_pool2d max_pool2d upsample_nearest2d upsample_bilinear2d grid_sampler_2d",
        resample,
        (randn(1, 2, 5, 6), randn(1, 3, 4, 2)),
        keep=[aten.grid_sampler_2d.default, aten.upsample_nearest2d.vec, aten.upsample_bilinear2d.vec],
    )


def network():
    return nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(2), nn.Linear(9, 12), nn.GELU(), nn.Linear(12, 5))


def programs():
    write(
        "products",
        "aten.mm bmm addmm linear",
        Model(
            lambda m, a, b, c: (a @ b, torch.addmm(c, a, b, beta=0.5, alpha=2), torch.bmm(a[None], b[None]), m.last(a)),
            last=nn.Linear(7, 9),
        ),
        (randn(5, 7), randn(7, 6), randn(6)),
    )
    image = randn(1, 3, 5, 5)
    write("fp16_forced", "linear", network(), (image,), force_fp16=True)
    write("fp16_model", "linear", network().half(), (image.half(),))
    program = write("external_weights", "linear", network(), (image,), external_constants_max_data_bytes=1 << 20)
    (weights,) = program._tensor_data.values()
    (FOLDER / "external_weights.ptd").write_bytes(bytes(weights))

    def resize(m, x):
        rows = x.shape[0]
        return m.layer(x).view(rows * 2, 3).softmax(0), x[: rows // 2] * rows, x + torch.arange(rows)[:, None]

    cases = [(randn(count, 4),) for count in (6, 8, 4, 6)]
    rows = ({0: Dim("n", min=4, max=8)},)
    write("dynamic", "view_copy slice_copy", Model(resize, layer=nn.Linear(4, 6)), *cases, shapes=rows)
    write(
        "running_sum",
        "add.Tensor",
        Model(lambda m, x: m.total.add_(x) * 2, total=torch.ones(4)),
        *[(randn(4),) for _ in range(3)],
        alias_buffer_mutations=True,
    )


def attention():
    def step(m, q, k, v, position):
        start = position[0].item()
        torch._check(start >= 0)
        torch._check(start < 8)
        llama.update_cache(k, m.keys, start)
        llama.update_cache(v, m.values, start)
        return llama.custom_sdpa(q, m.keys, m.values, start, None, 0.0, True)

    keys, values = [], []

    def whole_history(q, k, v, position):
        keys.append(k)
        values.append(v)
        seen = torch.ones(q.shape[1], int(position) + q.shape[1], dtype=torch.bool).tril(int(position))
        operands = (t.transpose(1, 2) for t in (q, torch.cat(keys, 1), torch.cat(values, 1)))
        return F.scaled_dot_product_attention(*operands, seen, enable_gqa=True).transpose(1, 2).contiguous()

    length = {1: Dim("s", max=4)}
    write(
        "kv_cache",
        "sdpa_with_kv_cache select_as_symint",
        Model(step, keys=torch.zeros(1, 8, 2, 4), values=torch.zeros(1, 8, 2, 4)),
        *[
            (randn(1, n, 4, 4), randn(1, n, 2, 4), randn(1, n, 2, 4), torch.tensor([at]))
            for n, at in ((3, 0), (1, 3), (2, 4))
        ],
        shapes=(length, length, length, None),
        oracle=whole_history,
    )
    write(
        "attention",
        "et_vk.sdpa",
        lambda q, k, v, mask: (et_vk.sdpa(q, k, v, mask, 0.3), et_vk.sdpa(q, k, v)),
        (randn(2, 2, 3, 4), randn(2, 2, 5, 4), randn(2, 2, 5, 4), randn(2, 1, 3, 5)),
    )
    write(
        "rotary",
        "apply_rotary_emb. apply_rotary_emb_hf apply_rotary_emb_interleaved",
        lambda q, k, cos, sin, table: (
            et_vk.apply_rotary_emb(q, k, cos[:3], sin[:3]),
            et_vk.apply_rotary_emb_hf(q, k, cos, sin, 2),
            et_vk.apply_rotary_emb_interleaved(q[:, :, 0], table),
        ),
        (randn(1, 3, 2, 8), randn(1, 3, 1, 8), randn(6, 4), randn(6, 4), randn(3, 4, 2)),
        keep=[
            op.default for op in (et_vk.apply_rotary_emb, et_vk.apply_rotary_emb_hf, et_vk.apply_rotary_emb_interleaved)
        ],
    )


def calibrated(model, case, quantizer):
    prepared = prepare_pt2e(torch.export.export(model.eval(), case).module(), quantizer)
    prepared(*case)
    return convert_pt2e(prepared)


def quantised_weights():
    case = (randn(1, 3, 32),)
    for bits, operator in ((8, "_weight_int8pack_mm"), (4, "linear_qcs4w")):
        config = vulkan_quantizer.get_symmetric_quantization_config(weight_bits=bits)
        model = calibrated(nn.Linear(32, 6), case, vulkan_quantizer.VulkanQuantizer().set_global(config))
        write(f"weights_per_channel_{bits}", operator, model, case)
    grouped = {"weight_dtype": torch.int4}
    for name, operator, config in (
        ("weights_grouped", "linear_q4gsw", IntxWeightOnlyConfig(**grouped, granularity=PerGroup(16))),
        ("dynamic_grouped", "dq8ca", Int8DynamicActivationIntxWeightConfig(**grouped, weight_granularity=PerGroup(16))),
    ):
        model = nn.Sequential(nn.Linear(32, 8))
        quantize_(model, config)
        write(name, operator, model, case)
    for name, operator, width in (("q4gsw", "embedding_q4gsw", 32), ("4bit", "embedding_4bit", 12)):
        model = Model(
            lambda m, i: quantized.embedding_4bit.dtype(m.table, m.scales, None, -8, 7, i, dtype=torch.float32),
            table=integers(5, width // 2, low=0, high=256, dtype=torch.uint8),
            scales=torch.rand(5, 2),
        )
        write(f"embedding_{name}", operator, model, (torch.tensor([[4, 0, 2]]),), keep=[quantized.embedding_4bit.dtype])


def quantised_activations():
    def static(model, case):
        config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
        return calibrated(model, case, xnnpack_quantizer.XNNPACKQuantizer().set_global(config))

    layers = {
        "first": nn.Conv2d(3, 8, (3, 2), padding=1),
        "depthwise": nn.Conv2d(8, 8, 3, padding=1, groups=8),
        "pointwise": nn.Conv2d(8, 8, 1),
        "grouped": nn.Conv2d(8, 8, 3, 2, groups=2),
    }

    def block(m, x):
        x = m.first(x).relu()
        return m.grouped(m.pointwise(m.depthwise(x)) + x)

    case = (randn(1, 3, 5, 4),)
    write(
        "int8_convolutions",
        "q8ta_conv2d. q8ta_conv2d_dw q8ta_conv2d_pw q8ta_add",
        static(Model(block, **layers), case),
        case,
    )
    for rows, operator in ((3, "q8ta_linear."), (1, "q8ta_linear_gemv")):
        case = (randn(rows, 8),)
        write(
            f"int8_linear_{rows}",
            operator,
            static(nn.Sequential(nn.Linear(8, 12), nn.ReLU(), nn.Linear(12, 6)), case),
            case,
        )

    def through_int8(x, scale=0.05, zero_point=3):
        stored = quantized.quantize_per_tensor(x, scale, zero_point, -128, 127, torch.int8)
        return quantized.dequantize_per_tensor(stored, scale, zero_point, -128, 127, torch.int8)

    def by_hand(m, x):
        weights = lambda w, axis: quantized.dequantize_per_channel(w, m.scales, m.zeros, axis, -127, 127, torch.int8)  # noqa: E731
        spread = F.conv_transpose2d(through_int8(x), weights(m.kernel, 1), m.bias, 2, 1, 1)
        rest = F.pixel_shuffle(through_int8(x, 0.04), 2), through_int8(x, 0.03).relu()
        return [through_int8(y, 0.04) for y in (spread, *rest)]

    members = {"scales": torch.rand(4) / 300, "zeros": torch.zeros(4, dtype=torch.int64), "bias": randn(4)}
    write(
        "int8_others",
        "q8ta_conv2d_transposed q8ta_pixel_shuffle q8ta_relu",
        Model(by_hand, kernel=integers(16, 4, 3, 3, low=-127, high=128, dtype=torch.int8), **members),
        (randn(1, 16, 2, 3),),
    )
    write(
        "int8_input_only",
        "linear_q8ta_q8csw",
        Model(
            lambda m, x: F.linear(
                through_int8(x),
                quantized.dequantize_per_channel(m.w, m.scales, m.zeros, 0, -127, 127, torch.int8),
                m.bias,
            ),
            w=integers(4, 8, low=-127, high=128, dtype=torch.int8),
            **members,
        ),
        (randn(3, 8),),
    )


def quantisers():
    bounds = (-128, 127, torch.int8)

    def quantise(x, stored, scales, zeros):
        scale, zero = quantized.choose_qparams.tensor(x, -128, 127, 1e-7, torch.int8)
        token = quantized.choose_qparams_per_token_asymmetric(x, torch.int8)
        results = [quantized.quantize_per_tensor.tensor(x, scale, zero, *bounds), scale, zero, *token]
        results.append(quantized.dequantize_per_tensor.tensor(stored, scale, zero, *bounds))
        results.append(quantized.quantize_per_channel(x, scales, zeros, 0, *bounds))
        results.append(quantized.dequantize_per_channel(stored, scales, zeros, 0, *bounds))
        results.append(quantized.quantize_per_token(x, *token, *bounds))
        results.append(quantized.dequantize_per_token(stored, *token, *bounds, torch.float32))
        for mapping in ("ASYMMETRIC", "SYMMETRIC", "SYMMETRIC_NO_CLIPPING_ERR"):
            block = torchao.choose_qparams_affine(x, mapping, [1, 4], torch.int8, -8, 7, 1e-7, None, torch.int8)
            results += [*block, torchao.quantize_affine(x, [1, 4], *block, torch.int8, -8, 7)]
        return [*results, torchao.dequantize_affine(stored, [1, 4], *block, torch.int8, -128, 127)]

    write(
        "quantisers",
        "choose_qparams.tensor per_token_asymmetric .quantize_per_tensor.tensor dequantize_per_tensor.tensor "
        ".quantize_per_channel dequantize_per_channel .quantize_per_token dequantize_per_token choose_qparams_affine "
        ".quantize_affine dequantize_affine",
        quantise,
        (randn(3, 8), integers(3, 8, dtype=torch.int8), torch.rand(3) / 20, integers(3)),
    )


GROUPS = [
    pointwise,
    layout,
    reductions,
    spatial,
    programs,
    attention,
    quantised_weights,
    quantised_activations,
    quantisers,
]

if __name__ == "__main__":
    # The exporter would trace its patterns again for every bundle.
    for pattern in patterns.fusable_patterns.values():
        pattern.get_graphs_fn = pattern.get_graphs_fn and functools.cache(pattern.get_graphs_fn)
    for group in GROUPS:
        if group.__name__ in (sys.argv[1:] or [group.__name__]):
            torch.manual_seed(0)
            group()
