"""Writes a language model's bundle with ExecuTorch's own llama export: export_language_model.py OUT_DIR.

SmolLM2-135M-Instruct, with a KV cache, custom attention, 8-bit embeddings and 4-bit weights on XNNPACK. Case 0 is
the prefill of a prompt, and each later case decodes one token. Expected logits come from the quantised eager model.
"""

import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from bundles import save_bundle
from executorch.examples.models.llama import export_llama_lib
from executorch.extension.llm.export.config.llm_config import LlmConfig
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "Explain, in a few short sentences, why a program should be tested on the device that it will ship on."
DECODE_STEPS = 8
LLAMA_NAMES = {
    r"^model\.": "",
    "embed_tokens": "tok_embeddings",
    "lm_head": "output",
    r"self_attn\.(.)_proj": r"attention.w\1",
    "input_layernorm": "attention_norm",
    "post_attention_layernorm": "ffn_norm",
    r"mlp\.gate_proj": "feed_forward.w1",
    r"mlp\.down_proj": "feed_forward.w2",
    r"mlp\.up_proj": "feed_forward.w3",
}


def llama_name(name: str) -> str:
    for pattern, replacement in LLAMA_NAMES.items():
        name = re.sub(pattern, replacement, name)
    return name


def llama_config(folder: Path) -> Any:
    """Saves the weights and sizes as the llama export reads them."""
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    sizes = model.config
    parameters = {
        "dim": sizes.hidden_size,
        "hidden_dim": sizes.intermediate_size,
        "n_heads": sizes.num_attention_heads,
        "n_kv_heads": sizes.num_key_value_heads,
        "n_layers": sizes.num_hidden_layers,
        "norm_eps": sizes.rms_norm_eps,
        "rope_theta": sizes.rope_parameters["rope_theta"],
        "vocab_size": sizes.vocab_size,
        "use_hf_rope": True,
    }
    (folder / "params.json").write_text(json.dumps(parameters))
    torch.save({llama_name(name): weight.clone() for name, weight in model.state_dict().items()}, folder / "weights.pt")

    config = LlmConfig()
    config.base.checkpoint, config.base.params = str(folder / "weights.pt"), str(folder / "params.json")
    config.model.use_kv_cache = config.model.use_sdpa_with_kv_cache = True
    config.quantization.qmode, config.quantization.group_size = "8da4w", 32
    config.quantization.embedding_quantize = "8,0"
    config.backend.xnnpack.enabled = config.backend.xnnpack.extended_ops = True
    config.export.output_dir = str(folder)
    return config


def main() -> None:
    torch.set_grad_enabled(False)
    with tempfile.TemporaryDirectory() as scratch:
        config = llama_config(Path(scratch))
        program = export_llama_lib._export_llama(config).export_program
        eager = export_llama_lib._prepare_for_llama_export(config).model
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    chat = tokenizer.apply_chat_template(
        [{"role": "user", "content": PROMPT}], add_generation_prompt=True, tokenize=False
    )
    tokens, position, cases = tokenizer(chat, return_tensors="pt").input_ids, 0, []
    for _ in range(1 + DECODE_STEPS):
        start = torch.tensor([position])
        logits = eager(tokens, {"input_pos": start})
        cases.append(([tokens, start], [logits]))
        position, tokens = position + tokens.shape[1], logits.argmax(-1).view(1, 1)
    save_bundle(Path(sys.argv[1]) / "smollm2_int4.bpte", program, cases)
    print("It says:", tokenizer.decode([int(inputs[0]) for inputs, _ in cases[1:]]))


if __name__ == "__main__":
    main()
