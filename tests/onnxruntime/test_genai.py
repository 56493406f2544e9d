"""Tiny decoders from onnxruntime-genai's builder, and that library itself."""

import numpy as np
import onnxruntime_genai as genai
import pytest
import tokenizers
import torch
import transformers
from onnxruntime.quantization import quantize_dynamic
from onnxruntime_genai.models import builder
from sessions import assert_same, whole, without_plugin

from shapejit.onnxruntime import library_path

VOCABULARY, GROUPS, SIZE, ROOM = 96, 2, 16, 16


def build(folder, family, precision, *options, **changes):
    """Returns the path of the model."""
    source, output = folder / "source", folder / "onnx"
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=VOCABULARY,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=GROUPS,
        head_dim=SIZE,
        max_position_embeddings=64,
        bos_token_id=0,
        eos_token_id=0,
        pad_token_id=0,
        **changes,
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, weight in model.named_parameters():
        torch.nn.init.normal_(weight, mean="norm" in name, std=0.2)
    model.bfloat16().save_pretrained(source)
    words = tokenizers.models.WordLevel({str(i): i for i in range(VOCABULARY)}, "0")
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(words)
    ).save_pretrained(source)
    arguments = (None, str(source), str(output), precision, "cpu", str(folder / "tmp"))
    settings = builder.parse_extra_options(*arguments, ["hf_token=false", *options])
    builder.create_model(*arguments, **settings)
    return output / "model.onnx"


def logits_of(session, padded=True):
    """Those of a prompt, and of some steps after it. The caches do not grow."""
    random = np.random.default_rng(0)
    mask = np.int64([[1] * 5, [1, 1, 0, 0, 0] if padded else [1] * 5])
    names = [x.name for x in session.get_inputs()]
    pasts = [name for name in names if name.startswith("past")]
    wanted = ["logits", *(n.replace("past_key_values", "present") for n in pasts)]
    caches = [np.zeros((2, GROUPS, ROOM, SIZE), "f4") for _ in pasts]
    results = []
    for tokens in (5, 1, 1, 1):
        feed = {
            "input_ids": random.integers(0, VOCABULARY, (2, tokens)),
            "attention_mask": mask,
            "position_ids": mask.cumsum(1)[:, -tokens:] - 1,
            **dict(zip(pasts, caches, strict=True)),
        }
        logits, *caches = session.run(wanted, {name: feed[name] for name in names})
        results.append(logits)
        mask = np.pad(mask, [(0, 0), (0, 1)], constant_values=1)
    return results


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    return build(folder, "llama", "fp32", tie_word_embeddings=True)


def assert_same_logits(path, padded=True):
    ours, theirs = whole(path), without_plugin(path)
    assert_same(logits_of(ours, padded), logits_of(theirs, padded), 1e-4, 1e-4)


def test_f32(llama, monkeypatch, capfd):
    assert_same_logits(llama)
    monkeypatch.setenv("SHAPEJIT_LOG", "info")
    session = whole(llama)
    assert "shapejit: " in capfd.readouterr().err
    logits_of(session)
    assert capfd.readouterr().err == "", "a run compiled or loaded a kernel"


def test_int8(llama, tmp_path):
    """A last bit can move a rounded activation, so the measure is the f32 model."""
    path = tmp_path / "int8.onnx"
    # Without reduce_range, the CPU provider's sums may saturate.
    quantize_dynamic(
        llama, path, reduce_range=True, extra_options={"DefaultTensorType": 1}
    )
    exact = np.hstack(logits_of(without_plugin(llama)))
    ours, theirs = (
        np.linalg.norm(np.hstack(logits_of(session)) - exact)
        for session in (whole(path), without_plugin(path))
    )
    assert ours < 1.1 * theirs < 0.3 * np.linalg.norm(exact)


def test_4_bits_with_biases_and_a_tied_head(tmp_path):
    assert_same_logits(
        build(tmp_path, "qwen2", "int4", "accuracy_level=1", tie_word_embeddings=True)
    )


def test_windows_and_caps(tmp_path):
    path = build(tmp_path, "gemma2", "fp32", sliding_window=3)
    # The CPU provider takes no padding with a cache that slides.
    assert_same_logits(path, padded=False)


def test_onnxruntime_genai_runs_on_the_plugin(llama, tmp_path):
    def generate(config):
        model = genai.Model(config)
        settings = genai.GeneratorParams(model)
        settings.set_search_options(max_length=20, min_length=20, do_sample=False)
        generator = genai.Generator(model, settings)
        generator.append_tokens([5, 9, 2])
        while not generator.is_done():
            generator.generate_next_token()
        return generator.get_sequence(0).tolist()

    genai.register_execution_provider_library("shapejit", library_path())
    profile = tmp_path / "profile.txt"
    config = genai.Config(str(llama.parent))
    expected = generate(config)
    config.append_provider("shapejit")
    config.set_provider_option("shapejit", "profile_file", str(profile))
    assert generate(config) == expected
    assert "attention(" in profile.read_text()
