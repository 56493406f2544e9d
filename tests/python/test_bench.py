"""The benchmark commands work. Their figures are not judged here."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import shapejit as sj
from shapejit.bench import __main__ as command
from shapejit.bench import _equivalents, _runner, _targets
from shapejit.bench._call import Call
from shapejit.bench._race import Result
from shapejit.bench._rows import ROWS, Draw, Row, Variant

QUICK = ["--rounds=1", "--seconds=0.001", "--json=out.json", "--plot=out.svg"]


def bench(folder, *words):
    """Returns what the command printed, and its JSON."""
    words = [sys.executable, "-m", "shapejit.bench", *words, *QUICK]
    path = {"PYTHONPATH": str(Path(sj.__file__).absolute().parents[1])}
    text = subprocess.check_output(words, cwd=folder, env=os.environ | path, text=True)
    assert "<svg" in (folder / "out.svg").read_text()
    return text, json.loads((folder / "out.json").read_text())


def test_a_sweep_measures_each_combination(tmp_path):
    call = ["put_along_axis", "T[m,8]", "i64[n,8]<m", "T[n,8]", "axis=0"]
    sizes = ["--size=m=5", "--size=n=3,100", "--layout=transposed"]
    text, report = bench(tmp_path, "sweep", *call, *sizes)
    assert [point["traffic"] for point in report["points"]] == [
        2 * 5 * 8 * 4 + n * 8 * (8 + 4) for n in (3, 100)
    ]
    assert "m=5 n=100" in text


def test_the_peers_race_on_a_row(tmp_path):
    choice = ["--rows=addbmm f32 64x", "--peers=openblas", "--parts=odd,tenfold"]
    text, report = bench(tmp_path, "peers", *choice)
    (base,), (odd,) = report["base"], report["odd"]
    assert base["load"]["flops"] == 2 * 64 * 32**3
    assert base["tenfold"]["load"]["flops"] == 2 * 640 * 32**3
    assert odd["load"]["flops"] == 2 * 51 * 27**3
    assert list(base["peers"]) == ["openblas"]
    assert all(target["target"] in text for target in report["targets"])


class TinyDraw(Draw):
    def size(self, size):
        return super().size(min(size, 12))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_the_peers_do_the_same_work(row):
    tiny = Row(row.name, lambda _: row.make(TinyDraw(Variant(odd=True))), row.tolerance)
    for peer in {"shapejit", *_equivalents.PEERS} - {"compile"}:
        if _equivalents.can_run(peer, row.name, "cpu"):
            _runner.prepare_row(peer, peer, tiny, Variant(), "cpu")
            assert _runner.measure(peer, 0, "cpu") > 0


def test_a_wrong_result_is_not_timed(monkeypatch):
    row = Row("fmod", lambda _: Call("fmod", torch.tensor([-1.0]), 3))
    monkeypatch.setitem(_equivalents.PEERS, "bad", lambda c: c.bind(torch.remainder))
    with pytest.raises(_runner.WrongResultError, match="bad gives a wrong result"):
        _runner.prepare_row("bad", "bad", row, Variant(), "cpu")


def test_one_slow_row_misses_a_target():
    results = [
        Result(row, _runner.Load(), seconds=2, limit=1, peers={"a": best, "b": 99})
        for row, best in (("quick", 64), ("slow", 1))
    ]
    mean, each = _targets.against_peers(results, on_gpu=False, sizes="")
    assert (mean.measured, mean.met) == ("4.00x", True)
    assert (each.measured, each.met) == ("1 of 2 rows; not slow (0.50)", False)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sweep", "fmod", "T[n]", "2"], "'n' has no values"),
        (["sweep", "fmod", "T[3]", "2", "--layout=wavy"], "'wavy' is not one of"),
        (["sweep", "fmod", "T[3]", "2", "--plot=a.txt"], "not an svg, png or pdf"),
        (["sweep", "fmod", "T[3]", "2", "--device=cuda:99"], "cuda:99"),
        (["peers", "--rows=nothing"], "no row matches"),
        (["peers", "--json=/no/such/folder/a.json"], "cannot write"),
    ],
)
def test_a_mistake_is_named(words, message, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["bench", *words])
    with pytest.raises(SystemExit) as stop:
        command.main()
    assert message in f"{stop.value.code} {capsys.readouterr().err}"
