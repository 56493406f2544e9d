"""Writes a decoder for llama.cpp, with every matrix quantised, as the example's are."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from .engine import Array

_TYPES = {4: gguf.GGMLQuantizationType.Q4_0, 8: gguf.GGMLQuantizationType.Q8_0}
_ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
}


def can_write(config: Any) -> bool:
    sizes = config.hidden_size, config.intermediate_size
    return config.model_type in _ARCHITECTURES and not any(n % 32 for n in sizes)


def round_trip(bits: int) -> Callable[[Array], Array]:
    """Gives a weight as it is in the file."""
    kind = _TYPES[bits]
    return lambda weight: gguf.dequantize(gguf.quantize(weight, kind), kind)


def write(model: Any, path: Path, bits: int) -> None:
    """`model` is one of transformers."""
    config, architecture = model.config, _ARCHITECTURES[model.config.model_type]
    width = model.model.layers[0].self_attn.head_dim
    theta = config.rope_parameters["rope_theta"]
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(width)
    writer.add_value_length(width)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(theta)
    if config.rope_parameters["rope_type"] == "llama3":
        speeds = theta ** -(np.arange(0, width, 2) / width)
        factors = speeds / model.model.rotary_emb.inv_freq.numpy()
        writer.add_tensor("rope_freqs.weight", factors.astype("f4"))

    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        weight = parameter.detach().numpy()
        if config.model_type == "llama" and ("q_proj" in name or "k_proj" in name):
            # Its Llama rotates neighbours, and not the halves of a head.
            halves = weight.reshape(-1, 2, width // 2, *weight.shape[1:])
            weight = halves.swapaxes(1, 2).reshape(weight.shape)
        kind = _TYPES[bits] if weight.ndim == 2 else gguf.GGMLQuantizationType.F32
        known_as = names.get_name(name, (".weight", ".bias")) or name
        writer.add_tensor(known_as, gguf.quantize(weight, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
