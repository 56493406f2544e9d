"""Quantised nodes and the graphs that hold them, against the CPU provider."""

import ml_dtypes
import numpy as np
import pytest
from sessions import (
    assert_same,
    assert_whole_and_same,
    model_of,
    partitions,
    unclaimed,
    whole,
    with_plugin,
    without_plugin,
)

CLOSE = {"rtol": 1e-4, "atol": 1e-4}
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, "f4")


def codes(*shape, dtype="u1"):
    limits = ml_dtypes.iinfo(dtype)
    return RANDOM.integers(limits.min, limits.max + 1, shape).astype(dtype)


def in_blocks(rows, width, bits, zeros, flat=False):
    """Blocks have 32 codes, and some scales are negative."""
    blocks = -(-width // 32)
    weights = {
        "codes": codes(rows, blocks, 4 * bits),
        "scales": normal(rows, blocks) / 2**bits,
    }
    if zeros == "packed":
        weights["zeros"] = codes(rows, -(-blocks * bits // 8))
    elif zeros == "default":
        weights["zeros"] = np.full((rows, -(-blocks * bits // 8)), 0x88, "u1")
    elif zeros == "float":
        weights["zeros"] = normal(rows, blocks) + 2 ** (bits - 1)
    return {n: x.ravel() if flat and n != "codes" else x for n, x in weights.items()}


@pytest.mark.parametrize(
    ("bits", "width", "zeros", "level", "flat"),
    [
        (4, 96, None, 4, False),
        (4, 96, "default", 4, True),
        (4, 77, "packed", 0, True),
        (4, 96, "float", 1, False),
        (8, 96, "packed", 4, False),
    ],
)
def test_a_product_with_blocks(bits, width, zeros, level, flat):
    weights = in_blocks(21, width, bits, zeros, flat) | {"bias": normal(21)}
    node = f"""y = com.microsoft.MatMulNBits
        <K={width}, N=21, bits={bits}, block_size=32, accuracy_level={level}>
        (x, codes, scales, {"zeros" if zeros else '""'}, "", bias)"""
    feeds = [{"x": normal(2, rows, width)} for rows in (1, 19, 0)]
    model = model_of(node, feeds[0], weights, dims={"x": f"2,n,{width}"})
    assert_whole_and_same(model, *feeds, **CLOSE)


@pytest.mark.parametrize("optimise", [False, True])
def test_an_embedding_shares_the_weights_of_its_head(optimise, capfd):
    nodes = """table = Reshape(codes, shape)
        x = com.microsoft.GatherBlockQuantized<bits=4, block_size=32>
            (table, ids, scales, zeros)
        y = com.microsoft.MatMulNBits<K=96, N=50, bits=4, block_size=32>
            (x, codes, scales, zeros)"""
    weights = in_blocks(50, 96, 4, "packed") | {"shape": np.int64([50, 48])}
    feed = {"ids": np.int64([[0, 49, -50, -1, 50, -51]])}
    model = model_of(nodes, feed, weights)
    ours = whole(model, optimise=optimise, log_level=0)
    assert "packed_quantized_gather(" in capfd.readouterr().err
    assert_same(ours.run(None, feed), without_plugin(model).run(None, feed), **CLOSE)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize("zeros", ["", ", zeros"])
def test_an_embedding_of_a_4_bit_dtype(dtype, zeros):
    weights = {
        "table": codes(7, 96, dtype=dtype),
        "scales": normal(7, 3),
        "zeros": codes(7, 3, dtype=dtype),
    }
    node = f"""y = com.microsoft.GatherBlockQuantized<block_size=32>
        (table, ids, scales {zeros})"""
    feed = {"ids": np.int32([6, 1, 0, -2])}
    assert_whole_and_same(model_of(node, feed, weights), feed)


def test_dynamic_quantisation_gives_the_same_codes():
    x = normal(9, 40)
    # With a scale of 1, half of these are ties.
    ties = np.linspace(-100, 155, 511, dtype="f4")[np.r_[:359, -1]].reshape(9, 40)
    feeds = [{"x": y} for y in (x, abs(x) + 1, -abs(x), 0 * x, ties, x[:0])]
    model = model_of(
        "y, scale, zero = DynamicQuantizeLinear(x)",
        feeds[0],
        outputs=("y", "scale", "zero"),
        dims={"x": "n,40"},
    )
    assert_whole_and_same(model, *feeds, rtol=0, atol=0)


@pytest.mark.parametrize(
    "nodes",
    [
        """a, scale, zero = DynamicQuantizeLinear(x)
           sums = MatMulInteger(a, w, zero, zeros)  floats = Cast<to=1>(sums)
           both = Mul(scale, scales)  y = Mul(floats, both)""",
        """a, scale, zero = DynamicQuantizeLinear(x)
           y = com.microsoft.MatMulIntegerToFloat
               (a, w, scale, scales, zero, zeros, bias)""",
        "y = com.microsoft.DynamicQuantizeMatMul(x, w, scales, zeros, bias)",
    ],
)
def test_a_dynamically_quantised_product(nodes):
    # With signed weights, the CPU provider's sums may saturate.
    weights = {
        "w": codes(40, 24),
        "scales": abs(normal(24)) / 100,
        "zeros": codes(24),
        "bias": normal(24),
    }
    feeds = [{"x": normal(rows, 40)} for rows in (1, 13)]
    model = model_of(nodes, feeds[0], weights, dims={"x": "n,40"})
    assert_whole_and_same(model, *feeds, **CLOSE)


STATIC = {
    "w": codes(200, 200, dtype="i1"),
    "scales": abs(normal(200)) / 100,
    "zeros": np.zeros(200, "i1"),
    "step": np.array(0.25, "f4"),
    "zero": np.array(120, "u1"),
    "bias": normal(200),
}
ROUND_X = "a = QuantizeLinear(x, step, zero)  b = DequantizeLinear(a, step, zero)"


@pytest.mark.parametrize(
    ("nodes", "axis", "weights"),
    [
        (f"{ROUND_X}  y = MatMul(b, v)", 1, "packed_int_matmul("),
        (f"{ROUND_X}  y = Gemm<transB=1>(b, v, bias)", 0, "int_matmul("),
        ("y = MatMul(x, v)", 1, "packed_matmul("),
        ("y = Gather(v, ids)", 0, "gather(input i8[200,200]"),
    ],
)
def test_large_codes_are_read_as_they_are(nodes, axis, weights, capfd):
    nodes = f"v = DequantizeLinear<axis={axis}>(w, scales, zeros)  {nodes}"
    feed = {"x": normal(3, 200), "ids": np.int64([3, -1])}
    model = model_of(nodes, feed, STATIC)
    ours = whole(model, log_level=0)
    log = capfd.readouterr().err
    assert weights in log
    assert "f32[200,200]" not in log
    expected = without_plugin(model, optimise=False).run(None, feed)
    assert_same(ours.run(None, feed), expected, **CLOSE)


@pytest.mark.parametrize("reader", ["Add(x, v)", "Identity(v)"])
def test_large_codes_are_not_widened(reader):
    feed = {"x": normal(200)}
    nodes = f"v = DequantizeLinear(w, scales, zeros)  y = {reader}"
    session = with_plugin(model_of(nodes, feed, STATIC), optimise=False)
    assert not partitions(session)


def test_a_quantised_node_that_is_left_keeps_its_group():
    nodes = f"""{ROUND_X}  v = DequantizeLinear(filters, step, zero)  c = Conv(b, v)
        d = QuantizeLinear(c, step, zero)  y = DequantizeLinear(d, step, zero)"""
    feed = {"x": normal(1, 2, 5, 5)}
    model = model_of(nodes, feed, STATIC | {"filters": codes(3, 2, 1, 1)})
    session = with_plugin(model, leave=["Conv"])
    assert partitions(session) == [["QuantizeLinear"], ["DequantizeLinear"]]
    assert unclaimed(session) == ["Conv", *2 * ["DequantizeLinear"], "QuantizeLinear"]
    assert_same(session.run(None, feed), without_plugin(model).run(None, feed))
