"""Streams a language model's answer, with one plan for the prompt and every step.

    python examples/generate.py "Why is the sky blue?" --bits 4

It needs the extra shapejit[generate], and downloads 270 MB once.
"""

import argparse
import functools
import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jinja2.sandbox
import ml_dtypes  # noqa: F401  (It gives NumPy the bf16 that weights are stored in.)
import numpy as np
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from safetensors.numpy import load_file
from tokenizers import Tokenizer, decoders

import shapejit as sj

# Takes new tokens and the number before them, and gives the next token's logits.
Model = Callable[[Any, int], Any]
SUPPORTED = {
    "model_type": ("llama", "mistral", "qwen2", "qwen3"),
    "hidden_act": (None, "silu"),
    "rope_type": (None, "default", "llama3"),
    "partial_rotary_factor": (None, 1),
    "use_sliding_window": (None, False),
    "quantization_config": (None,),
}


def read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None


def read_config(folder: Path) -> dict[str, Any]:
    config = {"rms_norm_eps": 1e-6} | read_json(folder / "config.json")
    config |= config.get("rope_scaling") or config.get("rope_parameters") or {}
    config.setdefault("rope_type", config.get("type"))
    for key, values in SUPPORTED.items():
        if config.get(key) not in values:
            raise ValueError(f"{key} is {config.get(key)!r}, not one of {values}")
    return config


def read_weights(folder: Path) -> dict[str, Any]:
    files, index = {"model.safetensors"}, folder / "model.safetensors.index.json"
    if index.exists() and not (folder / "model.safetensors").exists():
        files = set(read_json(index)["weight_map"].values())
    weights = {}
    for file in files:
        try:
            weights |= load_file(folder / file)
        except SafetensorError as error:
            raise ValueError(f"{folder / file} is not safetensors: {error}") from None
    return weights


def rotary_tables(config: dict[str, Any], width: int, context: int) -> list[Any]:
    speeds = config.get("rope_theta", 1e4) ** -(np.arange(0, width, 2) / width)
    if config["rope_type"] == "llama3":  # The slowest rotations are slowed further.
        turns = speeds * config["original_max_position_embeddings"] / (2 * np.pi)
        band = config["low_freq_factor"], config["high_freq_factor"]
        speeds *= np.interp(turns, band, (1 / config["factor"], 1))
    return [f(np.outer(range(context), speeds)).astype("f4") for f in (np.cos, np.sin)]


def quantize(weight: Any, bits: int) -> Any:
    return sj.quantize(weight, bits=bits, scale_dtype="f16")[:2]  # Codes and scales.


def load(folder: Path, bits: int | None, context: int) -> Model:
    config, weights = read_config(folder), read_weights(folder)
    hidden, heads = config["hidden_size"], config["num_attention_heads"]
    width = config.get("head_dim") or hidden // heads
    is_mistral = config["model_type"] == "mistral"
    window = config.get("sliding_window", 4096) if is_mistral else None
    cos, sin = rotary_tables(config, width, context)
    packed = functools.cache(lambda name: quantize(weights[f"{name}.weight"], bits))

    def floats(name: str) -> Any:
        return sj.constant(weights[name]).float()  # The plan keeps it narrow.

    def embed(tokens: Any, name: str) -> Any:
        if not bits:
            return sj.constant(weights[f"{name}.weight"])[tokens].float()
        table = packed(name)
        return sj.quantized_gather(*table, tokens, bits=bits, width=hidden, dtype="f32")

    def linear(x: Any, name: str) -> Any:
        if bits:
            y = sj.quantized_matmul(x, *packed(name), bits=bits, activations="int8")
        else:
            y = x @ floats(f"{name}.weight").T
        return y + floats(f"{name}.bias") if f"{name}.bias" in weights else y

    def norm(x: Any, name: str) -> Any:
        return sj.rms_norm(x, floats(f"{name}.weight"), config["rms_norm_eps"])

    def project(x: Any, name: str) -> Any:
        y = linear(x, f"{name}_proj").unflatten(1, (-1, width))
        y = norm(y, f"{name}_norm") if f"{name}_norm.weight" in weights else y
        return y.permute(1, 0, 2)[None]

    def attend(x: Any, name: str, past: Any, keys: Any, values: Any) -> Any:
        q, k, v = (project(x, f"{name}.{part}") for part in "qkv")
        q, k = (sj.rotary_embedding(each, cos, sin, past) for each in (q, k))
        cache = sj.append_cache(keys, k, past), sj.append_cache(values, v, past)
        end = past + x.shape[0]
        y = sj.attention(q, *cache, is_causal=True, lengths=end, window=window)
        return linear(y[0].permute(1, 0, 2).flatten(1), f"{name}.o_proj"), cache

    def forward(tokens: Any, past: Any, *caches: Any) -> Any:
        x, updated = embed(tokens, "model.embed_tokens"), []
        for i, cache in enumerate(zip(caches[::2], caches[1::2], strict=True)):
            layer = f"model.layers.{i}"
            y = norm(x, f"{layer}.input_layernorm")
            y, cache = attend(y, f"{layer}.self_attn", past, *cache)
            x, updated = x + y, [*updated, *cache]
            y = norm(x, f"{layer}.post_attention_layernorm")
            gate, up = (linear(y, f"{layer}.mlp.{p}_proj") for p in ("gate", "up"))
            x = x + linear(sj.silu(gate) * up, f"{layer}.mlp.down_proj")
        head = "model.embed_tokens" if config.get("tie_word_embeddings") else "lm_head"
        return linear(norm(x[-1:], "model.norm"), head)[0], *updated

    # Each cache is an argument, and a result that is declared to be the same memory.
    shape = [1, config.get("num_key_value_heads") or heads, context, width]
    count, size = 2 * config["num_hidden_layers"], 2 if bits else 4
    caches = list(np.zeros((count, *shape), f"f{size}"))
    types = ["i64[new>=1]", "size[past]", *[f"f{8 * size}{shape}"] * count]
    state = {1 + i: 2 + i for i in range(count)}
    plan = sj.jit(forward, *types, state=state, relaxed=True)
    return lambda tokens, past: plan(np.asarray(tokens, "i8"), past, *caches)[0]


def generate(model: Model, tokens: list[int], count: int) -> Iterator[int]:
    past = 0
    for _ in range(count):
        tokens, past = [int(model(tokens, past).argmax())], past + len(tokens)
        yield tokens[0]


def read_tokenizer(folder: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_str(json.dumps(read_json(folder / "tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def read_settings(folder: Path, *names: str) -> dict[str, Any]:
    """Those of the files that exist. Later ones take precedence."""
    paths = [path for name in names if (path := folder / f"{name}.json").exists()]
    return {key: value for path in paths for key, value in read_json(path).items()}


def encode(folder: Path, tokenizer: Tokenizer, prompt: str) -> list[int]:
    config = read_settings(folder, "special_tokens_map", "tokenizer_config")
    template = config.get("chat_template")
    if (file := folder / "chat_template.jinja").exists():
        template = file.read_text("utf-8-sig")
    elif isinstance(template, list):
        template = {each["name"]: each["template"] for each in template}["default"]
    if not template:
        return tokenizer.encode(prompt).ids
    jinja = jinja2.sandbox.SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    jinja.add_extension("jinja2.ext.loopcontrols")
    names = {k: v.get("content") if type(v) is dict else v for k, v in config.items()}
    names |= {"messages": [{"role": "user", "content": prompt}]}
    names |= {"add_generation_prompt": True, "strftime_now": time.strftime}
    text = jinja.from_string(template).render(names)
    return tokenizer.encode(text, add_special_tokens=False).ids


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("prompt", nargs="?", default="Why is the sky blue?")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="or a folder")
    add("--bits", type=int, choices=(4, 8), help="quantise the weights")
    add("--tokens", type=int, default=200, help="the most to generate")
    options = parser.parse_args()
    if not (folder := Path(options.model)).is_dir() and not folder.is_absolute():
        wanted = ["*.json", "*.jinja", "model*.safetensors"]
        folder = Path(snapshot_download(options.model, allow_patterns=wanted))
    tokenizer = read_tokenizer(folder)
    prompt = encode(folder, tokenizer, options.prompt)
    if not prompt or options.tokens < 1:
        raise ValueError("the prompt and the answer need at least one token each")
    settings = read_settings(folder, "config", "generation_config")
    model = load(folder, options.bits, len(prompt) + options.tokens)

    stream = decoders.DecodeStream(skip_special_tokens=True)
    ready, times = sj.stats(), [time.perf_counter()]
    for token in generate(model, prompt, options.tokens):
        times.append(time.perf_counter())
        if token in np.ravel(settings.get("eos_token_id")):
            break
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    first, rest = times[1] - times[0], np.diff(times[1:])
    print(f"\n\nPrompt: {len(prompt)} tokens, {len(prompt) / first:.0f} a second.")
    if len(rest):
        print(f"Answer: {len(rest) + 1} tokens, {1 / rest.mean():.0f} a second.")
    kinds = ("compiles", "disk_hits", "remote_hits")
    late = sum(sj.stats()[kind] - ready[kind] for kind in kinds)
    print(f"Kernels compiled or loaded since the plan was prepared: {late}.")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"generate: {error}")
    except KeyError as error:
        sys.exit(f"generate: the model lacks {error}")
    except jinja2.TemplateError as error:
        sys.exit(f"generate: the chat template fails: {error}")
