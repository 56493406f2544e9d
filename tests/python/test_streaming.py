"""Outputs too large for a CPU's caches are written round them, in whole lines."""

import numpy as np
import pytest

import shapejit as sj

RANDOM = np.random.default_rng(0)


def check(expected, call):
    """The output starts and ends within cache lines, between guards."""
    memory = np.full(expected.size + 6, -1, expected.dtype)
    out = memory[3:-3].reshape(expected.shape)
    call(out)
    assert np.array_equal(out, expected)
    assert (memory[:3] == -1).all()
    assert (memory[-3:] == -1).all()


@pytest.mark.parametrize("divisors", [(), (1021,), (2063, 1)])
def test_an_elementwise_operator(divisors):
    a = RANDOM.integers(1, 99_999, (2063, 1021))
    a[::100, 500] = 1 << 60  # Too large for the vector loop.
    b = np.asarray(RANDOM.integers(1, 99, divisors))
    check(np.fmod(a, b), lambda out: sj.fmod(a, b, out=out))


@pytest.mark.parametrize("size", [2002, 1525])
def test_upsampling(size):
    a = RANDOM.integers(0, 99_999, (1, 1301, 1001))
    sources = np.arange(size, dtype=np.float32) * (np.float32(1001) / np.float32(size))
    check(
        a[..., sources.astype(int)], lambda out: sj.upsample_nearest(a, size, out=out)
    )
