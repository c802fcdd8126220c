"""Writes the benchmark models as bundles: export_models.py OUT_DIR [MODEL_FLOW...], such as resnet18_xnnpack.

Needs executorch==1.6.0, torchvision and transformers. Weights are random, which does not change the timings.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers
from bundles import save_bundle
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from torch import nn

Example = tuple[Any, torch.Tensor]


class FirstOutput(nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x)[0]


def image_model(name: str) -> Example:
    model = torchvision.models.get_model(name)
    # Without fitted statistics the signal dies out, and any runtime would pass.
    torch.optim.swa_utils.update_bn([torch.randn(8, 3, 224, 224)], model)
    return model, torch.randn(1, 3, 224, 224)


def keyword_spotter() -> Example:
    layers = [nn.Conv2d(1, 64, (10, 4), stride=2, padding=(5, 1))]
    for _ in range(4):
        layers += [nn.Conv2d(64, 64, 3, padding=1, groups=64), nn.Conv2d(64, 64, 1)]
    body = [part for layer in layers for part in (layer, nn.ReLU())]
    return nn.Sequential(*body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 12)), torch.randn(1, 1, 49, 10)


def minilm() -> Example:
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
    model = transformers.BertModel(transformers.BertConfig(**sizes, attn_implementation="eager"))
    return FirstOutput(model), torch.randint(30000, (1, 128))


def whisper_encoder() -> Example:
    model = transformers.WhisperModel(transformers.WhisperConfig(attn_implementation="eager"))
    return FirstOutput(model.encoder), torch.randn(1, 80, 3000)


MODELS: dict[str, Callable[[], Example]] = {
    "keyword_spotter": keyword_spotter,
    "lstm": lambda: (FirstOutput(nn.LSTM(80, 256, num_layers=2, batch_first=True)), torch.randn(1, 24, 80)),
    "mobilenet_v2": lambda: image_model("mobilenet_v2"),
    "resnet18": lambda: image_model("resnet18"),
    "minilm": minilm,
    "whisper_encoder": whisper_encoder,
}
FLOWS = {"portable": [], "xnnpack": [XnnpackPartitioner], "vulkan": [VulkanPartitioner]}


def main() -> None:
    torch.set_grad_enabled(False)
    for model_name, build in MODELS.items():
        for flow, partitioners in FLOWS.items():
            name = f"{model_name}_{flow}"
            if sys.argv[2:] and name not in sys.argv[2:]:
                continue
            torch.manual_seed(0)
            model, x = build()
            edge = to_edge_transform_and_lower(
                torch.export.export(model.eval(), (x,)),
                partitioner=[make() for make in partitioners],
                compile_config=EdgeCompileConfig(_check_ir_validity=False),
            )
            save_bundle(Path(sys.argv[1]) / f"{name}.bpte", edge.to_executorch(), [([x], [model(x)])])


if __name__ == "__main__":
    main()
