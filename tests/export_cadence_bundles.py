"""Writes tests/runtime_bundles/cadence_*.bpte: export_cadence_bundles.py [NAME...]. Needs executorch==1.6.0."""

import multiprocessing
import sys
import tempfile
import typing

import torch
import typing_extensions
from export_runtime_bundles import Model, int8, randn, save, write
from torch import nn

typing.override = typing_extensions.override  # The Cadence exporter needs it, and Python 3.11 lacks it.

from executorch.backends.cadence.aot import compiler, ops_registrations, ref_implementations  # noqa: E402, F401
from executorch.backends.cadence.aot.quantizer import quantizer  # noqa: E402

cadence = torch.ops.cadence
Mode = compiler.CompileMode


def models():
    """Yields (name, model, input shape, quantiser, mode). The fake-quantised model gives the expected outputs."""
    default = quantizer.CadenceDefaultQuantizer
    images = nn.Sequential(
        nn.Conv2d(2, 4, 3, 2, 1), nn.ReLU(), nn.Conv2d(4, 4, 2, groups=4), nn.MaxPool2d(2), nn.Conv2d(4, 6, 1, groups=2)
    )
    signals = nn.Sequential(nn.Conv1d(3, 4, 3, 2, 2, 2), nn.Conv1d(4, 4, 3, groups=4), nn.Linear(4, 5))
    for mode in (Mode.MINIMAL, Mode.DEFAULT):
        yield f"exact_images_{mode.name.lower()}", images, (1, 2, 9, 10), default, mode
        yield f"exact_signals_{mode.name.lower()}", signals, (2, 3, 12), default, mode
    joined = Model(lambda m, x: m.a(torch.cat([x.relu(), x + m.b(x)])[1:5]), a=nn.Linear(8, 3), b=nn.Linear(8, 8))
    yield "exact_views", joined, (3, 8), quantizer.CadenceWakeWordQuantizer, Mode.SIZE
    yield "exact_matmul", Model(lambda _, x: x @ x.transpose(1, 2)), (2, 3, 8), default, Mode.SIZE
    yield (
        "rounded_16bit",
        nn.Linear(300, 4),
        (2, 300),
        quantizer.CadenceWith16BitLinearActivationsQuantizer,
        Mode.DEFAULT,
    )
    yield (
        "rounded_norm",
        nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 4)),
        (3, 8),
        quantizer.CadenceWithLayerNormQuantizer,
        Mode.DEFAULT,
    )
    yield (
        "rounded_softmax",
        nn.Sequential(nn.Linear(8, 16), nn.Softmax(-1)),
        (3, 8),
        quantizer.CadenceWithSoftmaxQuantizer,
        Mode.DEFAULT,
    )
    yield "weights_only_linear", nn.Linear(8, 12), (1, 8), quantizer.CadenceW8A32MixedQuantizer, Mode.DEFAULT
    yield "weights_only_convolution", nn.Conv1d(4, 8, 3), (1, 4, 3), quantizer.CadenceW8A32MixedQuantizer, Mode.DEFAULT
    layers = {
        "a": nn.Conv2d(2, 3, 3),
        "up": nn.ConvTranspose2d(3, 2, (3, 2), 2, 1, 1),
        "pool": nn.AvgPool2d(3, 2, 1),
        "head": nn.Linear(24, 4),
    }
    floats = Model(
        lambda m, x: m.head(m.pool(m.up(m.a(x))).flatten(1)).softmax(-1) * torch.where(x.sum() > 0, 2.0, -1.0), **layers
    )
    for mode in (Mode.MINIMAL, Mode.SIZE):
        yield f"floats_{mode.name.lower()}", floats, (1, 2, 6, 5), None, mode


@torch.no_grad()
def export(name, model, shape, make_quantizer, mode):
    cases = randn(*shape)
    chosen = make_quantizer and make_quantizer()
    if chosen:
        observed = compiler.prepare_pt2(model, cases[0], chosen)
        for case in cases:
            observed(*case)
        model = compiler.convert_pt2(observed)
    expected = [[model(*case)] for case in cases]
    graph = torch.export.export(model, cases[0], strict=True)
    if chosen:
        graph = compiler.apply_pre_edge_transform_passes(graph, chosen)
    with tempfile.TemporaryDirectory() as scratch:
        save(
            f"cadence_{name}",
            compiler._lower_ep_to_cadence_gen_etrecord(graph, output_dir=scratch, mode=mode),
            cases,
            expected,
        )


def direct_calls():
    """Operators that small models do not reach, against upstream's Python models of them."""

    def windows(m, x):
        return (
            cadence.im2row.per_tensor(x, [2, 3], [2, 1], [1, 2], [1, 2], 7, False),
            cadence.im2row(x, [2, 2], [1, 1], [1, 0], [2, 1], m.zero, True),
            cadence.transposed_im2row(x, [2, 3], [1, 2], [1, 0], [2, 1], [1, 0], m.zero, True),
            cadence.avg_pool2d(x, [2, 2], [1, 2], [1, 1], False, True, None, m.zero, False),
            cadence.quantized_mul.per_tensor(x, 0.11, 3, x, 0.07, -2, 0.9, 1),
            cadence.requantize.per_tensor(x, 0.11, 3, 0.013, -4, torch.int16),
            cadence.quantized_embedding_byte(x[0, 0], m.scales, None, m.rows, False),
        )

    members = {"zero": torch.tensor([5], dtype=torch.int32), "scales": torch.rand(4), "rows": torch.tensor([3, 0])}
    write("cadence_direct_integers", Model(windows, **members), [(int8(1, 3, 4, 5),)])

    def sequences(m, x):
        u, s, vh = cadence.linalg_svd(x[0, :, 0].t(), True, True)
        return (
            cadence.rope(x, m.sines, m.cosines, m.positions),
            cadence.sdpa_bitwise_mask_gen(x, 0.1),
            cadence.sdpa_bitwise_causal_mask_gen(m.positions, 16),
            cadence.sdpa_bitwise_ring_mask_gen(m.positions * 5, 3, 8),
            cadence.quantized_w8a32_gru(
                x[:, :1, 0], x[:, 1:2, 1, :4].clone(), m.wi, 0.01, m.wh, 0.02, m.bi, 0.005, m.bh
            ),
            s,
            u[:, :3] * s @ vh,
            u @ u.t(),
        )

    tables = {"sines": torch.randn(6, 4), "cosines": torch.randn(6, 4), "positions": torch.tensor([5, 0, 2])}
    weights = {"wi": int8(12, 8), "wh": int8(12, 4), "bi": int8(12), "bh": int8(12)}
    write("cadence_direct_sequences", Model(sequences, **tables, **weights), randn(1, 3, 2, 8))


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.export.export(nn.Tanh(), randn(1)[0], strict=True).run_decompositions()  # Imports once what each job needs.
    for name, model, *rest in models():
        if name in (sys.argv[1:] or [name]):
            # The exporter slows with each program that one process lowers.
            job = multiprocessing.Process(target=export, args=(name, model.eval(), *rest))
            job.start()
            job.join()
    if "direct" in (sys.argv[1:] or ["direct"]):
        direct_calls()
