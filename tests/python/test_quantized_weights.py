"""Plans that hold quantised weights."""

import numpy as np
import pytest

import shapejit as sj

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, "f4")


@pytest.mark.parametrize("relaxed", [False, True])
@pytest.mark.parametrize("bits", [4, 8])
def test_packed_weights_serve_other_layouts_and_devices(bits, relaxed):
    """Those plans unpack the first one's weights, since no copy is kept."""
    weights = [
        sj.quantize(floats(rows, 600), bits=bits, symmetric=False)
        for rows in (70, 90, 61)
    ]

    def project(x):
        parts = [sj.quantized_matmul(x, *each, bits=bits) for each in weights]
        return sj.concat(parts, 1)

    x = floats(5, 600)
    expected = project(x)
    plan = sj.jit(project, "f32[n,600]", relaxed=relaxed)
    assert plan.describe().count(": packed_quantized_matmul") == (1 if relaxed else 3)
    for each in weights:
        each[0].fill(0)
    np.testing.assert_array_equal(plan(x), expected)
    np.testing.assert_array_equal(plan(np.asfortranarray(x)), expected)
    np.testing.assert_allclose(plan(x, device="sim"), expected, atol=1e-4)


def test_weights_that_outgrow_the_caches_give_the_same_bits():
    """A plan reads those in another way."""
    matrix = floats(3500, 2048)
    weights = sj.quantize(matrix)[:2]
    codes = (matrix.T * 30).clip(-128, 127).astype("i1")

    def products(x):
        rounded, _, zero = sj.dynamic_quantize(x)
        return (
            x @ matrix.T,
            sj.quantized_matmul(x, *weights, activations="int8"),
            sj.int_matmul(rounded, codes, zero),
        )

    x = floats(1, 2048)
    plain, *exact = sj.jit(products, "f32[n,2048]")(x)
    np.testing.assert_allclose(plain, x @ matrix.T, atol=1e-3)
    for actual, expected in zip(exact, products(x)[1:], strict=True):
        np.testing.assert_array_equal(actual, expected)
