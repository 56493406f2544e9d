"""A small GPT-2 with random weights, as PyTorch exports it."""

import io
import warnings

import pytest
import torch
from sessions import assert_same, partitions, unclaimed, with_plugin
from torch import nn
from torch.nn import functional

VOCABULARY, POSITIONS, WIDTH, HEADS = 101, 48, 32, 4


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)])
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU("tanh"), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x):
        batch, length, _ = x.shape
        q, k, v = (
            part.view(batch, length, HEADS, -1).transpose(1, 2)
            for part in self.qkv(self.norms[0](x)).split(WIDTH, dim=2)
        )
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).reshape(batch, length, WIDTH))
        return x + self.feed_forward(self.norms[1](x))


class Gpt2(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Embedding(POSITIONS, WIDTH)
        self.blocks = nn.Sequential(Block(), Block(), nn.LayerNorm(WIDTH))

    def forward(self, ids):
        x = self.words(ids) + self.positions(torch.arange(ids.shape[1]))
        return self.blocks(x) @ self.words.weight.T


# The norms and GELU are single nodes in the later opset, and spelt out before.
@pytest.mark.parametrize("opset", [14, 20])
def test_gives_the_logits_that_pytorch_does(opset):
    torch.manual_seed(0)
    model = Gpt2().eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter.normal_(std=0.3)
    exported = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model,
            (torch.zeros(2, 5, dtype=torch.int64),),
            exported,
            input_names=["ids"],
            dynamic_axes={"ids": {0: "batch", 1: "length"}},
            opset_version=opset,
            dynamo=False,
        )
    session = with_plugin(exported.getvalue())
    assert (len(partitions(session)), unclaimed(session)) == (1, [])
    for shape in [(1, 1), (3, 7), (2, POSITIONS)]:
        ids = torch.randint(VOCABULARY, shape)
        logits = session.run(None, {"ids": ids.numpy()})
        assert_same(logits, [model(ids).numpy()], rtol=0, atol=1e-4)
