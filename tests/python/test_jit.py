"""Tracing functions into programs, and running their plans."""

import numpy as np
import pytest
import torch

import shapejit as sj


def loaded():
    stats = sj.stats()
    return stats["compiles"] + stats["disk_hits"]


def test_a_size_that_depends_on_data(device, run):
    def function(x, w, start, index):
        return sj.scatter_reduce(start, 0, index, sj.bincount(x, w, 5), "sum")

    f = sj.jit(function, "i64[n]", "f32[n]", "f32[3]", "i64[5]", device=device)
    x = torch.tensor([0, 1, 1, 2, 2, 3, 4, 4])
    w = torch.tensor([1.0, 2, -3, 4, -5, 6, -7, 8])
    result = run(f, x, w, torch.zeros(3), torch.tensor([0, 1, 1, 0, 2]))
    assert result.tolist() == [7, -2, 1]


def test_one_trace_serves_every_size(device, run):
    seen = []

    def function(x):
        seen.append((x.dtype, x.shape, repr(x)))
        return sj.fmod(sj.fmod(x, 7), 4)

    f = sj.jit(function, "f32[n,2]", device=device)
    before = loaded()
    for n in [0, 1, 5, 1000]:
        x = torch.arange(2.0 * n).reshape(n, 2)
        assert torch.equal(run(f, x), x % 7 % 4)
    assert loaded() == before
    assert repr(seen) == "[(f32, (n, 2), 'f32[n,2]')]"


def test_autograd_notices_a_write_to_out():
    weights, saved = torch.ones(2, requires_grad=True), torch.tensor([5.0, 7.0])
    loss = (weights * saved).sum()
    sj.fmod(saved, 3, out=saved)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()
    with torch.inference_mode():
        x = torch.tensor([5.0])
        assert sj.fmod(x, 3, out=x).item() == 2


@pytest.fixture(scope="module")
def twice():
    return sj.jit(lambda x: (sj.fmod(x, 7), sj.fmod(x, 4)), "f32[n]")


def test_several_results_are_a_tuple(twice):
    results = twice(np.array([9], "f4"))
    assert type(results) is tuple
    assert [(type(r), r.item()) for r in results] == [(np.ndarray, 2), (np.ndarray, 1)]


def test_arrays_become_constants():
    moduli = np.arange(2, 8, dtype="f4").reshape(2, 3).T
    x = np.full((4, 3, 2), 59, "f4")
    expected = np.fmod(x, moduli) == 1
    function = sj.jit(lambda x: sj.eq(sj.fmod(x, moduli), 1), "f32[n,3,2]")
    moduli[:] = 0
    np.testing.assert_array_equal(function(x), expected)
    np.testing.assert_array_equal(function(x[::2], device="sim"), expected[::2])
    assert "-> eq\n" in function.describe()
    assert "constants: 24 bytes" in function.describe()


def test_a_named_dim_slices_an_array():
    table = np.arange(12, dtype="f4")
    function = sj.jit(lambda x: sj.add(x, sj.slice(table, 0, 0, "n")), "f32[n]")
    assert function(np.ones(3, "f4")).tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="no input has a dim named n"):
        sj.slice(table, 0, 0, "n")


def test_out_may_give_some_results(twice):
    out = torch.zeros(1)
    first, second = twice(torch.tensor([9.0]), out=(None, out))
    assert second is out
    assert (first.item(), out.item()) == (2, 1)


def test_other_layouts_and_devices_are_prepared_on_demand(twice):
    x = np.arange(20, dtype="f4")[::-3]
    for device in ["cpu", "sim"]:
        np.testing.assert_array_equal(twice(x, device=device), [x % 7, x % 4])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda f, x: f(), ValueError, "number of inputs"),
        (lambda f, x: f(3.0), TypeError, "must be an array"),
        (lambda f, x: f(x.astype("f8")), TypeError, "f64"),
        (lambda f, x: f(x[None]), sj.ShapeError, r"f32\[n\]"),
        (lambda f, x: f(x, out=x), TypeError, "one array for each"),
        (lambda f, x: f(x[1:], out=(x[:-1], None)), ValueError, "needs a copy"),
    ],
)
def test_wrong_runs(twice, call, error, message):
    with pytest.raises(error, match=message):
        call(twice, np.ones(4, "f4"))


def test_guards_are_checked_by_each_run(device, run):
    def function(arr, indices, values):
        return sj.put_along_axis(arr, indices, values, 0, broadcast=False)

    f = sj.jit(function, "f32[3]", "i64[5]", "f32[-1]", device=device)
    arr, indices = torch.zeros(3), torch.tensor([0, 1, 2, 0, 1])
    assert run(f, arr, indices, torch.arange(5.0)).tolist() == [3, 4, 2]
    with pytest.raises(sj.ShapeError, match="values"):
        run(f, arr, indices, torch.arange(4.0))


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: None, TypeError, "must return a stand-in"),
        (lambda x: (), ValueError, "output"),
        (lambda x: sj.fmod(x, 2, out=x), TypeError, "no out or device"),
        (lambda x: x if x else x, TypeError, "no elements yet"),  # noqa: RUF034
        (lambda x: sj.jit(lambda y: sj.fmod(x, y), "f32[n]"), ValueError, "another"),
        (lambda x: sj.jit(lambda y: sj.fmod(x, 2), "f32[n]"), ValueError, "another"),
        (lambda x: sj.jit(lambda y: y, 3), TypeError, "a type is a string"),
    ],
)
def test_wrong_traces(function, error, message):
    with pytest.raises(error, match=message):
        sj.jit(function, "f32[n]")


def test_a_value_ends_with_its_trace():
    kept = []
    sj.jit(lambda x: kept.append(x) or sj.fmod(x, 7), "f32[n]")
    with pytest.raises(ValueError, match="after its trace ended"):
        sj.fmod(kept[0], 2)
