"""How fast the machine reads memory, which bounds a decoder's step."""

import functools
import timeit

import numpy as np

import shapejit as sj

from .._process import wait_until_idle
from .engine import Array, Work


@functools.cache
def _reads() -> tuple[Array, list[Work]]:
    """Half a gibibyte, which no cache holds, and ways to read it that write little."""
    matrix = np.ones((1 << 15, 1 << 12), "f4")
    row = matrix[0]
    # A product reads several rows at once, which many processors do faster than one.
    return matrix, [
        lambda: sj.sum(matrix),
        lambda: sj.max(matrix),
        lambda: matrix @ row,
    ]


def measure() -> float:
    """Bytes a second, by the fastest way."""
    matrix, reads = _reads()
    times = []
    for read in reads:
        times += timeit.repeat(read, repeat=2, number=1)
        wait_until_idle()
    return float(matrix.nbytes / min(times))
