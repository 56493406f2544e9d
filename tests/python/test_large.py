"""The paths that a CPU takes only for large jobs, such as stores round its caches."""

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


@pytest.mark.parametrize("cells", [101, 20_011], ids=["partial sums", "shared axis"])
def test_scattering_rows(cells):
    src = RANDOM.integers(-99, 99, (40_001, 19), np.int32)
    rows = RANDOM.integers(-cells, cells, len(src))
    index = np.broadcast_to(rows[:, None], src.shape)
    start = RANDOM.integers(-99, 99, (cells, 19), np.int32)
    expected = start.copy()
    np.add.at(expected, rows, src)
    check(expected, lambda out: sj.scatter_reduce(start, 0, index, src, "sum", out=out))
    rows[30_000] = cells
    with pytest.raises(IndexError, match=str(cells)):
        sj.scatter_reduce(start, 0, index, src, "sum")
