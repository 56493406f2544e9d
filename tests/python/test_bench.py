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
from shapejit.bench import _equivalents, _peers, _runner
from shapejit.bench._call import Call
from shapejit.bench._layouts import LAYOUT_ROWS
from shapejit.bench._race import gpu_growth
from shapejit.bench._rows import NEIGHBOURS, ROWS, Draw, Row, Variant, addbmm
from shapejit.bench._words import Case, make_call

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


def test_a_sweep_keeps_the_points_that_worked(tmp_path, monkeypatch):
    with pytest.raises(subprocess.CalledProcessError):
        bench(tmp_path, "sweep", "fmod", "f32[n]", "f32[3]", "--size=n=2,3")
    report = json.loads((tmp_path / "out.json").read_text())
    assert [point["case"]["sizes"] for point in report["points"]] == [{"n": 3}]
    assert [failure.split(",")[0] for failure in report["failures"]] == ["n=2"]


def test_sizes_are_filled_into_a_list():
    case = Case({"m": 5}, "f32", "contiguous", "cpu", 1)
    call = make_call("reshape", ["T[m]", "shape=[m,-1]"], case)
    assert call.kwargs == {"shape": [5, -1]}


def test_a_row_grows_to_fill_a_gpu():
    assert gpu_growth(_runner.Load(traffic=1 << 20, footprint=2 << 20)) == 256
    assert gpu_growth(_runner.Load(traffic=1 << 10, footprint=64 << 20)) == 16
    _, left, right = addbmm(Draw(Variant(growth=9)), (2, 4, 5, 6)).args
    assert (left.shape, right.shape) == ((2, 12, 5), (2, 5, 18))


def test_the_peers_race_on_a_row(tmp_path):
    choice = ["--peers=openblas", "--parts=odd,tenfold,layouts"]
    rows = "--rows=addbmm f32 64x|matmul dot f32"
    text, report = bench(tmp_path, "peers", rows, *choice)
    (base,), (odd,) = report["base"], report["odd"]
    assert base["load"]["flops"] == 2 * 64 * 32**3
    assert base["tenfold"]["load"]["flops"] == 2 * 640 * 32**3
    assert odd["load"]["flops"] == 2 * 51 * 27**3
    assert list(base["peers"]) == ["openblas"]
    assert [result["load"]["flops"] for result in report["layouts"]] == [2 << 20]
    assert text.count("Geometric mean") == 2  # The peer has no part in the layouts.


class TinyDraw(Draw):
    def size(self, size):
        return super().size(min(size, 12))


def check_when_tiny(row, peer):
    tiny = Row(row.name, lambda _: row.make(TinyDraw(Variant(odd=True))), row.tolerance)
    _runner.prepare_row(peer, peer, tiny, Variant(), "cpu")


@pytest.mark.parametrize("row", ROWS + NEIGHBOURS, ids=lambda row: row.name)
def test_the_peers_do_the_same_work(row):
    for peer in {"shapejit", *row.peers} - {"compile"}:
        check_when_tiny(row, peer)
        assert _runner.measure(peer, 0, "cpu") > 0


@pytest.mark.parametrize("row", LAYOUT_ROWS, ids=lambda row: row.name)
def test_the_peers_do_the_same_work_in_each_layout(row):
    # Each other dtype would cost a compile.
    for peer in [*row.peers, *(["shapejit"] if row.name.endswith("f32") else [])]:
        check_when_tiny(row, peer)
    call = row.make(TinyDraw(Variant(odd=True)))
    for peer in row.peers:
        result = _equivalents.to_host_tensor(_equivalents.PEERS[peer](call)())
        memory = {tensor.untyped_storage().data_ptr() for tensor in call.inputs()}
        assert result.untyped_storage().data_ptr() not in memory


def test_each_row_has_a_name_of_its_own():
    names = [row.name for row in ROWS + NEIGHBOURS + LAYOUT_ROWS]
    assert len(set(names)) == len(names)


def test_a_wrong_peer_is_found_and_can_be_timed(monkeypatch):
    row = Row("fmod", lambda _: Call("fmod", torch.tensor([-1.0]), 3))
    monkeypatch.setitem(_equivalents.PEERS, "bad", lambda c: c.bind(torch.remainder))
    with pytest.raises(_runner.WrongResultError, match="bad gives a wrong result"):
        _runner.prepare_row("bad", "bad", row, Variant(), "cpu")
    assert _runner.measure("bad", 0, "cpu") > 0


@pytest.mark.parametrize(
    "mistake",
    [
        lambda bias, left, right: torch.addbmm(
            bias.float(), left.float(), right.float()
        ),
        lambda bias, left, right: torch.addbmm(bias, left, right, beta=0.5),
    ],
    ids=["dtype", "bias"],
)
def test_shapejit_has_less_leeway_than_a_peer(mistake, monkeypatch):
    row = Row(
        "addbmm", lambda draw: addbmm(draw, (1, 8, 4096, 8), torch.bfloat16), 2e-2
    )
    monkeypatch.setitem(_equivalents.PEERS, "lax", lambda call: call.bind(mistake))
    monkeypatch.setattr(sj, "addbmm", mistake)
    _runner.prepare_row("lax", "lax", row, Variant(), "cpu")
    with pytest.raises(_runner.WrongResultError):
        _runner.prepare_row("shapejit", "shapejit", row, Variant(), "cpu")


def test_a_summary_has_the_mean_and_the_slowest_rows():
    speedups = {"a": 64, "b": 0.25, "c": 8, "d": 1, "e": 16, "f": 2}
    assert _peers.summarise(speedups).splitlines() == [
        "Geometric mean: 4.00 times as fast as the best peer. Rows behind it: 1 of 6.",
        "Slowest: b (0.25); d (1.00); f (2.00); c (8.00); e (16.00).",
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sweep", "fmod", "T[n]", "2"], "'n' has no values"),
        (["sweep", "fmod", "T[3]", "2", "--layout=wavy"], "'wavy' is not one of"),
        (["sweep", "fmod", "T[3]", "2", "--plot=a.txt"], "not an svg, png or pdf"),
        (["sweep", "fmod", "T[3]", "2", "--device=cuda:99"], "cuda:99"),
        (["sweep", "fmod", "T[3]", "2", "out=T[3]"], "makes its own output"),
        (["sweep", "fmod", "T[n]", "2", "--size=n=4", "--size=n=8"], "n twice"),
        (["sweep", "fmod", "T[3]", "2", "--size=n=4"], "no argument uses --size n"),
        (["sweep", "fmod", "f32[3]", "2", "--dtype=f16"], "no argument uses --dtype"),
        (["sweep", "fmod", "u8[4]<1000", "2"], "too large for its dtype"),
        (["peers", "--seconds=inf"], "not a length of time"),
        (["peers", "--rows=nothing"], "no row matches"),
        (["peers", "--json=/no/such/folder/a.json"], "cannot write"),
    ],
)
def test_a_mistake_is_named(words, message, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["bench", *words])
    with pytest.raises(SystemExit) as stop:
        command.main()
    assert message in f"{stop.value.code} {capsys.readouterr().err}"
