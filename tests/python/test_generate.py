"""examples/generate.py gives what transformers does, on tiny random models."""

import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import tiny_llama
import torch
import transformers

import shapejit as sj

FILE = Path(__file__).parents[2] / "examples" / "generate.py"
example = SimpleNamespace(**runpy.run_path(str(FILE)))

PROMPT = list(range(40, 59))
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 1000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
FAMILIES = {
    "tied": {},
    "llama3": {"rope_parameters": LLAMA3_ROPE},
    "untied shards": {"tie_word_embeddings": False, "shard_size": "50KB"},
    "biases": {"model_type": "qwen2"},
    "wide normed heads": {"model_type": "qwen3", "head_dim": 32},
    "window": {"model_type": "mistral", "sliding_window": 7},
}


def last_logits(reference, tokens, count):
    with torch.no_grad():
        return reference(torch.tensor([tokens])).logits[0, -count:]


@pytest.mark.parametrize("family", FAMILIES)
def test_greedy_tokens_are_pytorchs(tmp_path, family):
    reference = tiny_llama.save(tmp_path, **FAMILIES[family])
    model = example.load(tmp_path, None, 80)
    ready = sj.stats()
    tokens = list(example.generate(model, PROMPT, 48))
    expected = last_logits(reference, PROMPT + tokens[:-1], 48)
    assert tokens == expected.argmax(1).tolist()
    again = torch.from_numpy(model(tokens[-6:-1], len(PROMPT) + 42))
    torch.testing.assert_close(again, expected[-1], atol=1e-4, rtol=0)
    assert sj.stats() == ready


@pytest.mark.parametrize("bits", [4, 8])
def test_quantized_logits_are_near_those_of_the_same_weights(tmp_path, bits):
    reference = tiny_llama.save(tmp_path)
    for weight in reference.parameters():
        if weight.ndim == 2:
            packed = example.quantize(weight.data, bits)
            weight.data = sj.dequantize(*packed, bits=bits, dtype="f32")
    model = example.load(tmp_path, bits, 80)
    actual = [torch.from_numpy(model(*x)) for x in [(PROMPT, 0), ([7], len(PROMPT))]]
    expected = last_logits(reference, [*PROMPT, 7], 2)
    # Only the activations, which are int8, and the cache are rounded.
    assert (torch.stack(actual) - expected).norm() < 0.04 * expected.norm()


def test_it_streams_the_answer_to_a_chat(tmp_path, monkeypatch, capsys):
    reference = tiny_llama.save(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    chat = [{"role": "user", "content": "Why?"}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)[
        "input_ids"
    ]
    assert example.encode(tmp_path, tokenizer.backend_tokenizer, "Why?") == prompt
    answer = reference.generate(torch.tensor([prompt]), max_new_tokens=20)[0]

    words = ["generate", "Why?", f"--model={tmp_path}", "--tokens=20"]
    monkeypatch.setattr(sys, "argv", words)
    example.main()
    text, figures = capsys.readouterr().out.split("\n\nPrompt: ")
    expected = tokenizer.decode(answer[len(prompt) :], skip_special_tokens=True)
    # Bytes that are not yet a character are held back.
    assert text == expected.rstrip("\N{REPLACEMENT CHARACTER}") != ""
    assert figures.startswith(f"{len(prompt)} tokens")
    assert figures.endswith("prepared: 0.\n")


def test_an_untidy_folder_gives_the_same_answer(tmp_path):
    def answer():
        prompt = example.encode(tmp_path, example.read_tokenizer(tmp_path), "Why?")
        return prompt, example.load(tmp_path, None, 80)(prompt, 0).tolist()

    tiny_llama.save(tmp_path)
    expected = answer()
    tiny_llama.save(tmp_path / "old", shard_size="50KB", intermediate_size=32)
    for stale in (tmp_path / "old").glob("model*"):
        stale.rename(tmp_path / stale.name)
    tokenizer = example.read_tokenizer(tmp_path)
    tokenizer.enable_padding(length=64)
    tokenizer.enable_truncation(8)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    for file in [*tmp_path.glob("*.json"), tmp_path / "chat_template.jinja"]:
        file.write_text(file.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert answer() == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "gemma"}, "model_type is 'gemma'"),
        ({"hidden_act": "gelu"}, "hidden_act is 'gelu'"),
        ({"rope_scaling": {"type": "linear", "factor": 2}}, "rope_type is 'linear'"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "rope_type is 'yarn'"),
        ({"use_sliding_window": True}, "use_sliding_window is True"),
        ({"quantization_config": {"bits": 4}}, "quantization_config is"),
        ({}, "model.safetensors is not safetensors"),
    ],
)
def test_what_it_cannot_run_is_refused(tmp_path, change, message):
    config = {"model_type": "llama"} | change
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "model.safetensors").write_text("version of a large file")
    with pytest.raises(ValueError, match=message):
        example.load(tmp_path, None, 8)
