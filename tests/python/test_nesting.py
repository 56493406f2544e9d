"""A jitted function that is given stand-ins becomes part of its caller."""

import re

import numpy as np
import pytest

import shapejit as sj
from shapejit._dim_texts import evaluate, split_dims


def integers(*shape, seed=0):
    """Their products and sums are exact."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype("f4")


def test_symbols_are_the_callees_own():
    @sj.jit("f32[n,m]", "f32[n]", "size[k]")
    def inner(x, y, k):
        return sj.reshape(x, "m,n")[:k] * y / x.shape[0], k + x.shape[1]

    @sj.jit("f32[m,n]", "f32[-1]")
    def outer(a, b):
        first, size = inner(a, b, a.shape[1] - 1)
        return first, sj.arange(size), inner(a[:2], np.float32([1, 2]), k=1)[0]

    a, b = integers(4, 3), integers(4)
    first, counted, second = outer(a, b)
    np.testing.assert_array_equal(first, a.reshape(3, 4)[:2] * b / 4)
    assert counted.tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(second, a[:2].reshape(3, 2)[:1] * [1, 2] / 2)
    with pytest.raises(sj.ShapeError, match=r"input 1 of inner must be f32\[n\]"):
        outer(a, b[:1])


@pytest.fixture(scope="module")
def bounded():
    return sj.jit(lambda x, y: x, "f32[n%2>=2<=6]", "f32[n+1]")


def test_declared_types_are_checked_by_each_run(bounded):
    f = sj.jit(lambda x, y: bounded(x, y), "f32[a]", "f32[b]")
    assert f(integers(4), integers(5)).shape == (4,)
    for a, b in [(0, 1), (3, 4), (8, 9), (4, 4)]:
        with pytest.raises(sj.ShapeError, match=r"input . of <lambda> must be"):
            f(integers(a), integers(b))


@pytest.mark.parametrize(
    ("first", "error"),
    [
        ("f64[2]", TypeError),
        ("size[k]", TypeError),
        ("f32[2,1]", sj.ShapeError),
        ("f32[4]", sj.ShapeError),
    ],
)
def test_types_that_cannot_fit_fail_at_once(bounded, first, error):
    with pytest.raises(error, match="must be f32"):
        sj.jit(lambda x, y: bounded(x, y), first, "f32[3]")


def test_a_scalar_stays_one_where_its_size_is_known():
    inner = sj.jit(lambda x: x * x.shape[0] ** -0.5, "f16[n]")
    result = sj.jit(lambda x: inner(x), "f16[4]")(np.ones(4, "f2"))
    assert (result.dtype, result.tolist()) == (np.float16, [0.5] * 4)


@pytest.mark.parametrize("relaxed", [False, True])
def test_constants_are_as_they_were(relaxed):
    """They are large, so the plan alone holds them: packed, and perhaps merged."""
    arrays = [integers(96, 64, seed=seed) for seed in range(3)] + [integers(64)]
    scale = 2

    def layer(x):
        first, second, table, bias = arrays
        row = sj.constant(table)[x.shape[0]]
        return (x @ first + x @ second * 3 + bias) * scale + row

    x = integers(3, 96)
    wanted = layer(x)
    inner = sj.jit(layer, "f32[n,96]", relaxed=relaxed)
    for array in arrays:
        array[:] = 0
    scale = 5
    middle = sj.jit(lambda x: inner(x) + inner(x[::-1])[::-1], "f32[k,96]")
    np.testing.assert_array_equal(
        sj.jit(lambda x: middle(x), "f32[3,96]")(x), 2 * wanted
    )


def test_a_constant_that_a_plan_has_consumed_is_an_error():
    table = integers(100, 100)
    inner = sj.jit(lambda x: x + sj.constant(table).sum(0), "f32[100]")
    with pytest.raises(ValueError, match="only what was computed from it"):
        sj.jit(lambda x: inner(x), "f32[100]")


def test_a_callees_state_is_written():
    count = sj.jit(lambda total: total + 1, "i32[n]", state={0: 0})

    def twice(total):
        count(total)
        assert count(total) is total
        return total

    total = np.int32([5])
    sj.jit(twice, "i32[n]", state={0: "total"})(total)
    assert total.tolist() == [7]
    with pytest.raises(TypeError, match="changes its argument total"):
        sj.jit(twice, "i32[n]")


def test_texts_of_dims_mean_what_they_do_to_the_library():
    text = (
        "[-in + 010*(m+1), ceildiv(in,4), floordiv(in,3), max(in,m,2), "
        "broadcast(in,m), scale(in,1.5), scale(m,2e0), in*m]"
    )
    for size, m in [(0, 1), (1, 1), (7, 1), (1, 5), (6, 6)]:
        symbols = {"in": size, "m": m}
        numbers = re.sub(r"\b(in|m)\b", lambda name, s=symbols: str(s[name[0]]), text)
        (wanted,) = sj.infer("relu", "f32" + numbers).outputs
        assert tuple(evaluate(dim, symbols) for dim in split_dims(text)) == wanted.shape
