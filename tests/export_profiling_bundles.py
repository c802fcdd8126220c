"""Writes tests/profiling with the real exporter. Needs executorch==1.6.0."""

import re
import sysconfig
import zipfile
from pathlib import Path

import torch
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.runtime import Runtime
from export_bundles import answers, compile_methods, save
from torch import nn

FOLDER = Path(__file__).resolve().parent / "profiling"
# Where the exporter's files lie is no part of the tests.
NEUTRAL_FOLDERS = {sysconfig.get_path("purelib"): "/site-packages", str(FOLDER.parent): "/tests"}


class Tally(nn.Module):
    def forward(self, x):
        return x.cumsum(-1)


class Network(nn.Module):
    def __init__(self, channels=4):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, channels, 3), nn.BatchNorm2d(channels), nn.ReLU())
        self.mix = nn.Conv2d(channels, channels, 1)
        self.tally = Tally()

    def forward(self, x):
        return self.tally(self.mix(self.stem(x)))


class Awkward(nn.Module):
    """Has NaN, f16 and bf16 among its intermediates, NaN in its output and an infinite argument."""

    def forward(self, x):
        return (x.sqrt().half() * 2).bfloat16().exp().float().clamp(-torch.inf, 1000)


def neutral(data, pad=False):
    for folder, name in NEUTRAL_FOLDERS.items():
        data = data.replace(folder.encode(), name.rjust(len(folder) if pad else 0, "/").encode())
    return data


def save_record(program, path):
    program.get_etrecord().save(str(path))
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(
                zipfile.ZipInfo(name), neutral(data) if re.match(rb"\s*{", data) else data, zipfile.ZIP_DEFLATED
            )


def export(name, model, inputs, partitioner=None, record=True, **config):
    graph = torch.export.export(model.eval(), (inputs[0],))
    edge = to_edge_transform_and_lower(graph, partitioner=partitioner and [partitioner], generate_etrecord=record)
    program = edge.to_executorch(ExecutorchBackendConfig(**config))
    path = FOLDER / f"{name}.bpte"
    save(path, program, forward=answers(model, inputs))
    path.write_bytes(neutral(path.read_bytes(), pad=True))
    if record:
        save_record(program, path.with_suffix(".etrecord"))
    return program


def save_stock_etdump(program, inputs, path):
    loaded = Runtime.get().load_program(program.buffer, enable_etdump=True)
    method = loaded.load_method("forward")
    for x in inputs:
        method.execute([x])
    loaded.write_etdump_result_to_file(str(path), None)


def main():
    torch.manual_seed(0)
    FOLDER.mkdir(exist_ok=True)
    images = [torch.randn(1, 3, 8, 8) for _ in range(2)]
    export("network", Network(), images)
    program = export("network_xnnpack", Network(), images, XnnpackPartitioner())
    save_stock_etdump(program, images * 2, FOLDER / "stock_xnnpack.etdp")
    export("network_vulkan", Network(), images, VulkanPartitioner())
    export("wider_xnnpack", Network(6), images[:1], XnnpackPartitioner())
    export("network_stacks", Network(), images[:1], record=False, emit_stacktrace=True)
    export("awkward", Awkward(), [torch.tensor([4.0, -1.0, 0.25]), torch.tensor([-9.0, 1.0, 0.0])])

    # A wrong output, under a method name that would be markup, a terminal escape and a way out of a folder.
    name = "../</script><img src=x>\x1b[31m"
    ramp = torch.arange(48.0).reshape(6, 8)
    wrong = ramp.cumsum(-1)
    wrong[2:4, 5:] += 0.5
    save(FOLDER / "odd_name.bpte", compile_methods({name: Tally()}, ramp), **{name: [(ramp, wrong)]})


if __name__ == "__main__":
    main()
