"""A decoder of transformers, as torch.onnx.export writes it with a past."""

from pathlib import Path
from typing import Any

import torch
import transformers


def load(folder: Path, attention: str = "eager") -> Any:
    """Eager attention exports best for ONNX Runtime: "sdpa" scales the whole past."""
    transformers.logging.disable_progress_bar()
    return transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation=attention
    ).eval()


class _WithPast(torch.nn.Module):  # type: ignore[misc]
    """Takes and gives plain tensors, and computes the last token's logits only."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Any, mask: Any, positions: Any, past: Any) -> Any:
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        result = self.model(
            input_ids=tokens,
            attention_mask=mask,
            position_ids=positions,
            cache=cache,
            logits_to_keep=1,
        )
        return result.logits, *(x for layer in cache for x in layer[:2])


def export(model: Any, path: Path, opset: int = 21) -> None:
    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    width = getattr(config, "head_dim", None)
    width = width or config.hidden_size // config.num_attention_heads
    layers = range(config.num_hidden_layers)
    names = [f"{layer}.{part}" for layer in layers for part in ("key", "value")]

    # The tracer would take equal sizes for one size, and 0 or 1 for a constant.
    batch, new, old = 2, 3, 5
    examples = (
        torch.zeros(batch, new, dtype=torch.int64),
        torch.ones(batch, old + new, dtype=torch.int64),
        torch.arange(old, old + new).repeat(batch, 1),
        [torch.zeros(batch, heads, old, width) for _ in names],
    )
    torch.onnx.export(
        _WithPast(model).eval(),
        examples,
        path,
        input_names=["input_ids", "attention_mask", "position_ids"]
        + [f"past_key_values.{name}" for name in names],
        output_names=["logits"] + [f"present.{name}" for name in names],
        dynamic_shapes=(
            {0: "batch_size", 1: "sequence_length"},
            {0: "batch_size", 1: "total_sequence_length"},
            {0: "batch_size", 1: "sequence_length"},
            [{0: "batch_size", 2: "past_sequence_length"} for _ in names],
        ),
        opset_version=opset,
        verbose=False,
    )
