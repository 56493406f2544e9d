"""Small models of transformers', unmodified and with random weights."""

import pytest
import torch
import transformers
from compiling import compare, compiled, floats

SIZES = {
    "hidden_size": 32,
    "num_attention_heads": 4,
    "intermediate_size": 48,
    "num_hidden_layers": 1,
}


def tokens(*shape):
    return torch.randint(5, 90, shape, generator=torch.Generator().manual_seed(0))


def test_an_encoder_with_padding():
    model = transformers.BertModel(transformers.BertConfig(**SIZES)).eval()
    calls = [(tokens(*shape), tokens(*shape) > 20) for shape in [(2, 9), (3, 20)]]
    compare(lambda ids, mask: tuple(model(ids, mask).values()), *calls)


def test_a_convolutional_network():
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1]
    )
    model = transformers.ResNetModel(config).eval()
    calls = [(floats(2, 3, 32, 40),), (floats(3, 3, 47, 33),)]
    compare(lambda x: tuple(model(x).values()), *calls, tolerance=1e-4)


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_a_decoder_generates_the_same_tokens(cache, place):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(**SIZES, num_key_value_heads=2, vocab_size=100)
    prompt = place(tokens(1, 9))
    model = transformers.LlamaForCausalLM(config).eval().to(prompt.device)
    settings = {"max_new_tokens": 8, "do_sample": False, "cache_implementation": cache}
    settings["disable_compile"] = True  # On a GPU it would use Inductor by itself.
    expected = model.generate(prompt, **settings)
    model.forward = compiled(model.forward)
    with torch.profiler.profile() as profile:
        assert torch.equal(model.generate(prompt, **settings), expected)
    assert [event.name for event in profile.events()].count("shapejit") == 8
