"""The race of models works, on tiny ones. Its figures of speed are not judged here."""

import importlib.util
import json
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import tiny_llama

import shapejit.onnxruntime
from shapejit.bench import __main__ as command
from shapejit.bench._models.onnx_file import OnnxFile
from shapejit.bench._models.race import largest_difference

try:
    shapejit.onnxruntime.library_path()
except FileNotFoundError:
    pytest.skip("the plug-in was not built", allow_module_level=True)

EXAMPLE = Path(__file__).parents[2] / "examples" / "generate.py"


@pytest.fixture
def race(tmp_path, monkeypatch):
    """Runs the command in this process, which has the large libraries imported."""

    def race(*words):
        files = [f"--json={tmp_path}/out.json", f"--plot={tmp_path}/out.svg"]
        quick = ["--rounds=1", "--seconds=0", "--threads=2", *files]
        monkeypatch.setattr(sys, "argv", ["bench", "model", *map(str, words), *quick])
        command.main()
        assert "<svg" in (tmp_path / "out.svg").read_text()
        return json.loads((tmp_path / "out.json").read_text())

    return race


@pytest.fixture
def encoder(tmp_path):
    """Looks tokens up, and multiplies them by a tied table and by other weights."""
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        encoder (int64[batch, length] ids) => (float[batch, length, 8] result) {
            rows = Gather(table, ids)
            head = Transpose(table)
            scores = MatMul(rows, head)
            result = MatMul(scores, weights)
        }""")
    table = np.arange(80, dtype="f4").reshape(20, 4) / 64  # Exactly bf16.
    weights = np.random.default_rng(0).standard_normal((20, 8), "f4")
    for name, array in {"table": table, "weights": weights}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(model, tmp_path / "encoder.onnx")
    return tmp_path / "encoder.onnx"


def test_a_decoders_forms_are_made_and_raced(tmp_path, race):
    tiny_llama.save(tmp_path / "tiny", num_hidden_layers=1)
    forms = "export-f32", "fused-int8", "q4_0"
    cells = ["--prompts=5", "--steps=9", "--scored=8", f"--forms={','.join(forms)}"]
    report = race(tmp_path / "tiny", *cells, "--cache", tmp_path, "--example", EXAMPLE)
    exported, rounded, example = report["forms"]

    for form in report["forms"]:
        ours = form["contenders"]["shapejit"]
        assert list(ours["seconds"]) == ["prompt of 5", "step at 9"]
        assert ours["kernels"] > 0
        assert ours["late_kernels"] == 0
    count = 64 * (2 * 64 + 2 * 32 + 3 * 160 + 259)
    assert exported["weight_bytes"] == 2 * count
    assert example["weight_bytes"] == count * 18 // 32

    def errors(form):
        return [each["accuracy"]["logit_error"] for each in form["contenders"].values()]

    # The logits' own spread is about 1.6, which a wrong cache or file would show.
    assert max(errors(exported)) < 1e-4
    assert all(1e-3 < error < 0.3 for error in errors(rounded) + errors(example))
    assert exported["difference"] < 1e-4
    assert exported["contenders"]["shapejit"]["greedy_tokens"] == 48
    has_peer = bool(importlib.util.find_spec("llama_cpp"))
    assert ("llama.cpp" in report["geometric_means"]) == has_peer


def test_a_file_is_raced_at_each_size(encoder, race):
    sizes = "--size=batch=2", "--size=length=1,7"
    (form,) = race(encoder, *sizes, "--tolerance=1e-4")["forms"]
    ours = form["contenders"]["shapejit"]
    assert list(ours["seconds"]) == ["batch=2 length=1", "batch=2 length=7"]
    assert (ours["partitions"], ours["nodes_left"]) == (1, 0)
    assert ours["cold_start"]["seconds"] > 0


def test_what_a_file_holds(encoder):
    file = OnnxFile(encoder)
    assert not file.is_decoder()
    assert file.inputs["ids"].bound == 20
    assert file.product_bytes() == 80 * 2 + 160 * 4


def test_no_difference_hides():
    assert largest_difference([1, np.nan, np.inf], [1.5, np.nan, np.inf]) == 0.5
    assert largest_difference([1, np.nan], [1, 2]) == np.inf
    assert largest_difference([1, 1], [1]) == np.inf


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--size=batch=1"], "give --size length=N"),
        (["--size=width=1"], "no input has a dim width; they have: batch, length"),
        (["--size=batch=1", "--size=batch=2"], "batch twice"),
        (["--forms=int3"], "'int3' is not one of"),
    ],
)
def test_a_mistake_is_named(encoder, race, words, message, capsys):
    with pytest.raises(SystemExit) as stop:
        race(encoder, *words)
    assert message in f"{stop.value.code} {capsys.readouterr().err}"
