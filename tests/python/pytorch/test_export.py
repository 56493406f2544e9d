"""Programs from torch.export, and serving with compiling off."""

import copy
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from compiling import assert_same, floats

import shapejit as sj
import shapejit.torch


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.linear = torch.nn.Linear(16, 32)
        self.register_buffer("total", torch.zeros(32))

    def forward(self, x, *, shift):
        heads = self.linear(x).relu_().unflatten(1, (2, 16)).transpose(0, 1)[None]
        with torch.no_grad():
            y = F.scaled_dot_product_attention(heads, heads, heads).transpose(1, 2)
        self.total += y.flatten(2).sum((0, 1))
        return {
            "y": F.dropout(y, training=False).to(x.dtype) + shift,
            "total": self.total.atan(),
        }


@pytest.fixture(scope="module")
def program():
    shapes = {"x": {0: torch.export.Dim("rows", max=64)}, "shift": None}
    return torch.export.export(
        Block(), (floats(5, 16),), {"shift": floats(16)}, dynamic_shapes=shapes
    )


def test_it_serves_its_range_with_no_compile(program):
    function, reference = shapejit.torch.prepare(copy.deepcopy(program)), Block()
    before = sj.stats()["compiles"]
    for rows in (5, 1, 64):
        x = floats(rows, 16)
        actual, expected = function(x, shift=floats(16)), reference(x, shift=floats(16))
        torch.testing.assert_close(actual, expected)
    assert sj.stats()["compiles"] == before
    with pytest.raises(Exception, match="64"):
        function(floats(65, 16), shift=floats(16))


def test_a_decomposed_program_is_not_traced_again(program, tmp_path, monkeypatch):
    torch.export.save(shapejit.torch.decompose(program), tmp_path / "block.pt2")
    loaded = torch.export.load(tmp_path / "block.pt2")
    monkeypatch.delattr(torch.export.ExportedProgram, "run_decompositions")
    x, shift = floats(3, 16), floats(16)
    assert_same(shapejit.torch.prepare(loaded)(x, shift=shift), Block()(x, shift=shift))


def test_one_buffer_takes_the_old_value_of_another():
    class Delay(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("previous", torch.tensor([1.0]))
            self.register_buffer("current", torch.tensor([2.0]))

        def forward(self, x):
            self.previous.copy_(self.current)
            self.current.copy_(x)
            return self.previous + self.current

    function = shapejit.torch.prepare(torch.export.export(Delay(), (floats(1),)))
    assert [function(torch.tensor([x])).item() for x in (10.0, 11.0, 12.0)] == [
        12,
        21,
        23,
    ]


def test_inputs_may_lie_otherwise_than_the_example():
    class Flatten(torch.nn.Module):
        def forward(self, x, total):
            total += x
            return x.flatten().sort().values, x.relu().flatten()

    function = shapejit.torch.prepare(
        torch.export.export(Flatten(), (floats(3, 4), floats(3, 4) + 1))
    )
    x, ours, theirs = floats(4, 3).T, floats(3, 8)[:, ::2], floats(3, 8)[:, ::2]
    assert_same(function(x, ours), Flatten()(x, theirs))
    assert_same(ours, theirs)
    with torch.enable_grad(), pytest.raises(ValueError, match="requires grad"):
        function(x.requires_grad_(), ours)


def test_explain(program):
    explanation = shapejit.torch.explain(program)
    assert [kind for kind, _ in explanation.left] == ["atan"]
    assert len(explanation.partitions) == 1


def test_the_examples_in_the_docs(capsys):
    page = (Path(__file__).parents[3] / "docs/pytorch.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert textwrap.indent(capsys.readouterr().out, "    ") in page


SERVER = """
import torch
torch.set_grad_enabled(False)
model, x = torch.nn.Linear(20, 24), torch.ones(3, 20)
torch.testing.assert_close(torch.compile(model, backend="shapejit")(x), model(x))
import shapejit.torch
function = shapejit.torch.prepare(torch.export.export(model, (x,)))
torch.testing.assert_close(function(x), model(x))
"""


def test_both_ways_record_and_then_serve_from_a_bundle(tmp_path):
    def serve(**settings):
        variables = {f"SHAPEJIT_{name}": str(value) for name, value in settings.items()}
        subprocess.run(
            [sys.executable, "-c", SERVER], env=os.environ | variables, check=True
        )

    record, bundle = tmp_path / "record", tmp_path / "bundle"
    serve(RECORD=record)
    command = ["precompile", record, "--target", "cpu", "-o", bundle]
    subprocess.run([sys.executable, "-m", "shapejit", *command], check=True)
    serve(BUNDLES=bundle, COMPILE="never", CACHE_DIR=tmp_path / "empty")
