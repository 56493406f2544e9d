"""Tiny random decoders of transformers, as torch.onnx.export writes them."""

import collections
import re
import warnings

import numpy as np
import pytest
import torch
import transformers
from sessions import VERBOSE, assert_same, partitions, with_plugin, without_plugin

VOCABULARY, LAYERS, HEAD = 101, 2, 16
PAST = [f"past.{i}" for i in range(2 * LAYERS)]
LLAMA = {
    "hidden_size": 4 * HEAD,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}
FAMILIES = {"gpt2": {"n_embd": 2 * HEAD, "n_head": 2}, "llama": LLAMA, "qwen2": LLAMA}

# The newer exporter takes twenty times as long.
EXPORTS = [
    ("qwen2", "sdpa", "dynamo"),
    ("llama", "eager", "torchscript"),
    ("llama", "sdpa", "torchscript"),
    ("gpt2", "eager", "torchscript"),
]


def random_model(family, attention):
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=VOCABULARY,
        num_hidden_layers=LAYERS,
        bos_token_id=0,
        eos_token_id=0,
        **FAMILIES[family],
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(
        config, attn_implementation=attention
    )
    for name, weight in model.named_parameters():
        torch.nn.init.normal_(weight, mean=bool(re.search("norm|ln_", name)), std=0.2)
    return model.eval().requires_grad_(False)


class WithPast(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens, mask, positions, past):
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        result = self.model(
            input_ids=tokens,
            attention_mask=mask,
            position_ids=positions,
            cache=cache,
            logits_to_keep=1,
        )
        return result.logits, *(x for layer in cache for x in layer[:2])


def export(model, exporter, path):
    dims = {
        "tokens": {0: "batch", 1: "new"},
        "mask": {0: "batch", 1: "total"},
        "positions": {0: "batch", 1: "new"},
    }
    past_dims = {0: "batch", 2: "old"}
    if exporter == "dynamo":
        how = {"dynamic_shapes": (*dims.values(), [past_dims] * len(PAST))}
    else:
        how = {"dynamic_axes": dims | dict.fromkeys(PAST, past_dims), "dynamo": False}
    # Without padding here, a tracer could leave out the mask.
    mask = torch.tensor([[0] + [1] * 7, [1] * 8])
    past = [torch.zeros(2, 2, 5, HEAD) for _ in PAST]
    example = (mask[:, 5:].clone(), mask, torch.arange(5, 8).repeat(2, 1), past)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            WithPast(model).eval(),
            example,
            path,
            input_names=[*dims, *PAST],
            opset_version=18,
            verbose=False,
            **how,
        )


@pytest.fixture(scope="module", params=EXPORTS, ids="-".join)
def decoder(request, tmp_path_factory):
    family, attention, exporter = request.param
    model = random_model(family, attention)
    path = str(tmp_path_factory.mktemp(family) / "model.onnx")
    export(model, exporter, path)
    return model, path


def feed_of(tokens, mask, past=None):
    if past is None:
        past = [np.zeros((len(tokens), 2, 0, HEAD), np.float32)] * len(PAST)
    positions = np.maximum(mask.cumsum(1) - 1, 0)[:, -tokens.shape[1] :]
    feed = {"tokens": tokens, "mask": mask, "positions": positions}
    return feed | dict(zip(PAST, past, strict=True))


def test_is_one_partition_of_fused_operators(decoder, capfd):
    model, path = decoder
    session = with_plugin(path, fallback=False, log_level=VERBOSE)
    assert len(partitions(session)) == 1
    log = capfd.readouterr().err
    steps = collections.Counter(re.findall(r"\b\d+: (\w+)\(", log))
    rotates = model.config.model_type != "gpt2"
    assert steps["joining_attention"] == LAYERS
    assert steps["rotary_embedding"] == 2 * LAYERS * rotates
    # Attention copies the past, so only the angles of the one table are doubled.
    assert steps["concat"] == rotates
    assert not steps.keys() & {"softmax", "matmul", "copy", "sum"}


def test_greedy_tokens_of_a_padded_batch_are_those_of_pytorch(decoder):
    model, path = decoder
    session = with_plugin(path, fallback=False)
    lengths = np.array([7, 2, 5])
    mask = (np.arange(7) >= 7 - lengths[:, None]).astype(np.int64)
    tokens = np.random.default_rng(0).integers(1, VOCABULARY, mask.shape)
    texts = [list(row[-length:]) for row, length in zip(tokens, lengths, strict=True)]
    past = None
    for _ in range(8):
        logits, *past = session.run(None, feed_of(tokens, mask, past))
        tokens, mask = logits.argmax(2), np.pad(mask, [(0, 0), (0, 1)], "edge")
        for text, ours, token in zip(texts, logits, tokens, strict=True):
            theirs = model(torch.tensor([text])).logits[0, -1:].numpy()
            assert_same([ours], [theirs], rtol=0, atol=2e-4)
            assert token == theirs.argmax()
            text.append(token.item())


def test_even_padding_has_the_values_of_the_cpu_provider(decoder):
    ours, theirs = with_plugin(decoder[1], fallback=False), without_plugin(decoder[1])
    mask = np.ones((4, 90), np.int64)
    mask[1, :70] = mask[2, 20:] = mask[3] = 0
    tokens = np.random.default_rng(1).integers(0, VOCABULARY, mask.shape)
    past = None
    for start, end in [(0, 75), (75, 76), (76, 90)]:
        feed = feed_of(tokens[:, start:end], mask[:, :end], past)
        expected = theirs.run(None, feed)
        assert_same(ours.run(None, feed), expected, rtol=0, atol=2e-4)
        past = expected[1:]
