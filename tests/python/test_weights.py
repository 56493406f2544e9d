"""A constant is held once, by plans alone."""

import re

import numpy as np
import pytest
from test_process import run_script

import shapejit as sj


def constant_bytes(function):
    return int(re.search(r"constants: (\d+) bytes", function.describe())[1])


def test_tied_weights_are_one_constant():
    table = np.arange(64 * 32, dtype="f4").reshape(64, 32) % 5

    def embed_first(ids):
        return sj.gather(table, ids) @ table.T

    def transpose_first(ids):
        return (
            (ids[:, None] + sj.arange(ids.shape[0] * 16)).astype("float32")
            @ table.T
            @ table
        )

    ids = np.array([3, 60])
    for function in embed_first, transpose_first:
        f = sj.jit(function, "i64[n]")
        assert constant_bytes(f) == table.nbytes
        np.testing.assert_array_equal(f(ids), function(ids))


def test_an_array_that_changes_between_uses_is_two_constants():
    def function(x):
        w = np.float32([[1, 2], [3, 4]])
        first = x + w
        w[0, 1] = 9
        return first, x + w.T, x + w, x + w[::-1]

    x = np.zeros((2, 2), "f4")
    np.testing.assert_array_equal(sj.jit(function, "f32[2,2]")(x), function(x))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_resident_memory_is_that_of_the_weights(dtype):
    run_script(f"""
import gc, ml_dtypes, numpy as np

gc.disable()

def megabytes(field):
    status = open("/proc/self/status").read()
    return int(status.split(field + ":")[1].split()[0]) / 1024

def make(rows):
    weights = [np.full((rows, 1024), k, "{dtype}") for k in range(1, 9)]
    return sj.jit(lambda x: [x @ w for w in weights], "f32[n,%d]" % rows)

rows = 2048 * 2 // np.dtype("{dtype}").itemsize  # Each has 4 MB, and all 32.
x = np.ones((4, rows), "f4")
make(16)(x[::2, :16])
start = megabytes("VmRSS")
f = make(rows)
# The caller's arrays, their snapshots, and little more.
assert megabytes("VmHWM") - start < 2.75 * 32, megabytes("VmHWM") - start
for threads in 1, 2, 1:
    for each in x, x[::2]:
        assert [y[0, 0] for y in f(each)] == [rows * k for k in range(1, 9)]
        assert megabytes("VmRSS") - start < 1.5 * 32, megabytes("VmRSS") - start
    sj.set_num_threads(threads)
""")


@pytest.mark.parametrize("rows", [9, 49, 128])
def test_few_rows_times_weights_that_lie_as_pytorchs_do(rows):
    """The product is computed transposed, which changes no bit."""
    random = np.random.default_rng(rows)
    x, w, bias, residual = (
        random.normal(size=shape).astype("f4")
        for shape in [(rows, 1100), (601, 1100), (601,), (rows, 601)]
    )
    layer = sj.jit(
        lambda x, w, bias, residual: sj.relu(x @ w.T + bias) + residual,
        "f32[m,k]",
        "f32[n,k]",
        "f32[n]",
        "f32[m,n]",
    )
    product = sj.matmul(x, w.T.copy())
    np.testing.assert_allclose(product, x.astype("f8") @ w.T, atol=1e-3)
    np.testing.assert_array_equal(sj.matmul(x, w.T), product)
    np.testing.assert_array_equal(
        layer(x, w, bias, residual), np.maximum(product + bias, 0) + residual
    )
