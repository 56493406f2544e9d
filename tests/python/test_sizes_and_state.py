"""Sizes as values, and results that are an argument's memory."""

import numpy as np
import pytest
import torch

import shapejit as sj


def test_a_size_goes_where_a_size_or_a_scalar_does(device, run):
    @sj.jit("f32[-1,64]", device=device)
    def f(x):
        n = x.shape[0]
        return x.reshape(n, 4, 16) / n, sj.one_hot(sj.arange(n), n + 1)

    for n in (1, 3):
        x = torch.arange(64.0 * n).reshape(n, 64)
        scaled, hot = run(f, x)
        assert torch.equal(scaled, x.reshape(n, 4, 16) / n)
        assert torch.equal(hot, torch.eye(n, n + 1, dtype=torch.int64))


def test_arithmetic_on_sizes_is_pythons():
    def function(n, m):
        exact = [(n - 7) // 2, (n - 7) % -3, 5 - n**2, abs(n - m), -n * np.int64(2)]
        exact += [sj.min_size(n, m), sj.max_size(n, 4), (n - 7) // m, (n - 7) % m]
        return *exact, n / 2, n**0.5, 1 / m, m**-2, n * 1.5 // 2, 2.5, True

    f = sj.jit(function, "size[n]", "size[m>=1]")
    for n, m in [(0, 1), (3, 5), (12, 3)]:
        results = [result.item() for result in f(n, m)]
        wanted = function(n, m)
        assert results == pytest.approx(wanted, rel=1e-15)
        assert [*map(type, results[5:])] == [*map(type, wanted[5:])]


def test_a_negative_power_of_an_integer_is_not_cut_to_zero():
    def function(k):
        return 2**-k, (k + 2) ** -k, 2.0 ** (k - 2), 2**k, 2 ** (4 - k)

    f = sj.jit(function, "size[k]")
    for k in (1, 2):
        results = [result.item() for result in f(k)]
        assert results == pytest.approx(function(k), rel=1e-15)
        assert [*map(type, results)] == [float, float, float, int, int]
    with pytest.raises(sj.ShapeError, match="must not be negative"):
        f(5)


def test_an_integer_power_does_not_wrap():
    for function, most in [(lambda k: 2**k, 62), (lambda k: (-k) ** 11, 52)]:
        f = sj.jit(function, "size[k]")
        assert f(most).item() == function(most)
        with pytest.raises(sj.ShapeError, match="must fit in i64"):
            f(most + 1)


def test_what_is_computed_from_sizes_promotes_as_a_scalar():
    def function(half, small):
        n = half.shape[0]
        results = [half * n**-0.5, half + n, small + n, small * (n / 2), small < n]
        assert [str(r.dtype) for r in results] == ["f16", "f16", "i8", "f32", "bool"]
        return results[2]

    f = sj.jit(function, "f16[n]", "i8[1]")
    assert f(np.zeros(100, "f2"), np.int8([5])).tolist() == [105]
    with pytest.raises(sj.ShapeError, match="fit in i8"):
        f(np.zeros(200, "f2"), np.int8([5]))


def test_operators_that_take_no_tensor():
    assert sj.arange(1, 8, 3).tolist() == [1, 4, 7]
    assert sj.arange(2, out=torch.empty(2, dtype=torch.int64)).tolist() == [0, 1]
    assert sj.from_size(3).tolist() == 3
    assert sj.clamp(np.arange(5), 1, 3).tolist() == [1, 1, 2, 3, 3]
    assert str(sj.infer("arange", "size[n]", dtype="f32").outputs[0]) == "f32[n]"
    assert sj.infer("arange", 4).outputs[0].shape == (4,)
    f = sj.jit(lambda n: sj.arange(2).unsqueeze(1) * sj.arange("n+1"), "size[n]")
    assert f(2).tolist() == [[0, 0, 0], [0, 1, 2]]


@pytest.fixture(scope="module")
def append(device):
    @sj.jit("f32[8,2]", "f32[t,2]", "size[past<=8]", state={1: "cache"}, device=device)
    def append(cache, rows, past):
        end = past + rows.shape[0]
        cache[past:end] = rows
        return cache[:end].sum(0), cache

    return append


def test_state_is_written_and_returned(append, device, place):
    cache = place(torch.full((8, 2), 100.0))
    for past, count in [(0, 3), (np.int32(3), 1), (torch.tensor(4), 2)]:
        version = cache._version
        total, same = append(cache, place(torch.ones(count, 2)), past)
        sj.synchronize(device)
        assert same is cache and cache._version > version
        assert total.tolist() == [past + count] * 2
    assert cache[:, 0].tolist() == [1] * 6 + [100] * 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda f, c, r: f(c, r, 9), sj.ShapeError, "past"),
        (lambda f, c, r: f(c, r, -1), sj.ShapeError, "past|negative"),
        (lambda f, c, r: f(c, r, 7), sj.ShapeError, "dim"),
        (lambda f, c, r: f(c, r, 1.0), TypeError, "must be an int, not float"),
        (lambda f, c, r: f(c, r, 2**64), ValueError, "64 bits"),
        (lambda f, c, r: f(np.broadcast_to(c, (8, 2)), r, 0), ValueError, "read-only"),
        (lambda f, c, r: f(c, r, 0, out=(None, c + 0)), ValueError, "memory of"),
    ],
)
def test_a_wrong_call_leaves_state_alone(append, call, error, message):
    cache = np.zeros((8, 2), "f4")
    with pytest.raises(error, match=message):
        call(append, cache, np.ones((2, 2), "f4"))
    assert not cache.any()


def test_state_may_be_strided_and_swapped():
    f = sj.jit(lambda a, b: (b, a + 1), "f32[n]", "f32[n]", state={0: 0, 1: "b"})
    both = np.float32([[1, 10], [2, 20]])
    f(both[:, 0], both[:, 1])
    assert both.tolist() == [[10, 2], [20, 3]]


@pytest.mark.parametrize(
    ("state", "error", "message"),
    [
        ({2: 0}, ValueError, "no result 2"),
        ({"x": 0}, ValueError, "a key is the number of a result"),
        ({0: "y"}, ValueError, "no argument 'y'"),
        ({0: "k"}, TypeError, "is a size"),
        ({1: 0}, sj.ShapeError, "types must be equal"),
        ([0], TypeError, "maps results to arguments"),
    ],
)
def test_wrong_state(state, error, message):
    with pytest.raises(error, match=message):
        sj.jit(lambda x, k: (x, x[:k]), "f32[n]", "size[k]", state=state)


def test_anything_may_be_returned():
    table, x = np.float32([7, 8]), np.float32([1, 2, 3])
    f = sj.jit(lambda x: (x, table, y := -x, y, x.shape[0] * 2), "f32[n]")
    results = f(x)
    assert [r.tolist() for r in results] == [[1, 2, 3], [7, 8], *[[-1, -2, -3]] * 2, 6]
    assert not np.shares_memory(results[0], x)
    assert not np.shares_memory(results[2], results[3])


def test_a_profile():
    weights = np.ones((8, 4), "f4")
    f = sj.jit(lambda x: x @ weights, "f32[n,8]")
    profile = f.profile(np.ones((5, 8), "f4"), runs=3)
    (step,) = profile.steps
    assert (profile.runs, step.operations) == (3, 2 * 5 * 8 * 4)
    assert step.bytes >= 4 * (40 + 32 + 20) and profile.seconds == step.seconds > 0
    assert "3 runs" in str(profile) and step.description in str(profile)
    with pytest.raises(ValueError, match="at least 1"):
        f.profile(weights.T, runs=0)
