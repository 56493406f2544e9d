"""Attention and rotary embedding in simpler nodes, held against the CPU provider."""

import numpy as np
import pytest
from sessions import VERBOSE, compare, floats, parse

LOWEST = float(np.finfo(np.float32).min)

ATTENTION = """(float[b, 4, s, 16] q, float[b, 2, t, 16] k, float[b, 2, t, 16] v,
        float[b, 1, s, t] bias) => (float[] y)
    <int64[1] two = {{2}}, int64[5] twice = {{1, 1, 2, 1, 1}}, int64[1] four = {{4}},
     float zero = {{0}}, float half = {{0.5}}, float lowest = {{-3.4028235e38}},
     float large = {{-1e9}}> {{
    batch = Shape<end=1>(k)  rows = Shape<start=2>(k)
    heads = Concat<axis=0>(batch, four, rows)
    k1 = Unsqueeze(k, two)  k2 = Expand(k1, twice)  k3 = Reshape<allowzero=1>(k2, heads)
    v1 = Unsqueeze(v, two)  v2 = Tile(v1, twice)  v3 = Reshape<allowzero=1>(v2, heads)
    k4 = Transpose<perm=[0, 1, 3, 2]>(k3)
    product = MatMul(q, k4)
    scores = Mul(product, half)
    seen = GreaterOrEqual(bias, zero)
    {mask}
    p = Softmax(masked)
    {guard}
    y = MatMul(weights, v3) }}"""

MASKS = {
    "added": "masked = Add(scores, bias)",
    "filled": "masked = Where(seen, scores, lowest)",
    "both": "m = Where(seen, scores, lowest)  masked = Add(bias, m)",
    "filled with a number": "masked = Where(seen, scores, large)",
}
GUARDS = {
    "plain": "weights = Identity(p)",
    "guarded": "nan = IsNaN(p)  weights = Where(nan, zero, p)",
}


def attention_feed(batch, queries, keys):
    """Each row of the bias is a random mix of one or two special numbers."""
    random = np.random.default_rng([batch, queries, keys])
    numbers = np.float32([0, 1.5, -3, -30, LOWEST, LOWEST / 2, -np.inf])
    numbers = np.concatenate([numbers, numbers, numbers, [np.inf, np.nan]], dtype="f4")
    pairs = random.choice(numbers, (batch, 1, queries, 2))
    bias = np.take_along_axis(
        pairs, random.integers(0, 2, (batch, 1, queries, keys)), 3
    )
    return {
        "q": floats(batch, 4, queries, 16),
        "k": floats(batch, 2, keys, 16),
        "v": floats(batch, 2, keys, 16)[:, ::-1].copy(),
        "bias": bias,
    }


@pytest.mark.parametrize("guard", GUARDS)
@pytest.mark.parametrize("mask", MASKS)
def test_attention_keeps_the_values_of_every_mask(mask, guard, capfd):
    model = parse(ATTENTION.format(mask=MASKS[mask], guard=GUARDS[guard]))
    sizes = [(1, 1, 1), (40, 1, 9), (2, 150, 3), (2, 70, 200), (0, 2, 3), (2, 3, 0)]
    feeds = [attention_feed(*size) for size in sizes]
    compare(model, *feeds, log_level=VERBOSE)
    log = capfd.readouterr().err
    assert ("attention(" in log) == (mask != "filled with a number")


def test_a_scale_that_is_computed_from_a_size_is_a_number(capfd):
    model = parse("""(float[n, s, 16] x) => (float[] y) <float[1] one = {1}> {
        width = Shape<start=2>(x)  w = Cast<to=1>(width)  root = Sqrt(w)
        scale = Div(one, root)  each = Sqrt(scale)
        t = Transpose<perm=[0, 2, 1]>(x)  q = Mul(x, each)  k = Mul(t, each)
        scores = MatMul(q, k)  p = Softmax(scores)  y = MatMul(p, x) }""")
    compare(model, {"x": floats(3, 5, 16)}, log_level=VERBOSE)
    log = capfd.readouterr().err
    assert "attention(" in log
    assert "mul" not in log


ROTARY = """(float[b, 3, s, 16] x, float[b, 1, s, 8] angles) => (float[] y)
    <int64[1] n0 = {{0}}, int64[1] n1 = {{1}}, int64[1] n2 = {{2}}, int64[1] n8 = {{8}},
     int64[1] end = {{16}}, int64[1] last = {{-1}}, int64 i0 = {{0}}, int64 i1 = {{1}},
     int64[4] whole = {{0, 0, 0, 16}}, int64[5] paired = {{0, 0, 0, 8, 2}},
     int64[5] twice = {{1, 1, 1, 1, 2}}> {{ {members} {turn} }}"""

HALVES = "a = Slice(x, n0, n8, last)  b = Slice(x, n8, end, last)"
STEPS = "a = Slice(x, n0, end, last, n2)  b = Slice(x, n1, end, last, n2)"
PAIRS = "p = Reshape(x, paired)  a = Gather<axis=4>(p, i0)  b = Gather<axis=4>(p, i1)"


def joined(name, first, second, interleaved):
    if not interleaved:
        return f"{name} = Concat<axis=-1>({first}, {second})"
    return f"""{name}1 = Unsqueeze({first}, last)  {name}2 = Unsqueeze({second}, last)
        {name}3 = Concat<axis=-1>({name}1, {name}2)  {name} = Reshape({name}3, whole)"""


def by_wide_tables(interleaved, table):
    return f"""{table}  c = Cos(wide)  s = Sin(wide)  minus = Neg(b)
        {joined("t", "minus", "a", interleaved)}
        xc = Mul(x, c)  ts = Mul(t, s)  y = Add(xc, ts)"""


def by_narrow_tables(interleaved):
    return f"""c = Cos(angles)  s = Sin(angles)
        ac = Mul(a, c)  bs = Mul(b, s)  bc = Mul(b, c)  as = Mul(s, a)
        u = Sub(ac, bs)  v = Add(as, bc)  {joined("y", "u", "v", interleaved)}"""


DOUBLED = joined("wide", "angles", "angles", False)
REPEATED = "r = Unsqueeze(angles, last)  rr = Tile(r, twice)  wide = Reshape(rr, whole)"
UNEQUAL = "other = Neg(angles)  " + joined("wide", "angles", "other", False)


@pytest.mark.parametrize(
    ("members", "turn", "is_rotary"),
    [
        (HALVES, by_wide_tables(False, DOUBLED), True),
        (HALVES, by_narrow_tables(False), True),
        (STEPS, by_wide_tables(True, REPEATED), True),
        (PAIRS, by_narrow_tables(True), True),
        (HALVES, by_wide_tables(False, UNEQUAL), False),
        (HALVES, by_wide_tables(False, REPEATED), False),
        (STEPS, by_wide_tables(True, DOUBLED), False),
        (STEPS, by_narrow_tables(False), False),
    ],
    ids=range(8),
)
def test_rotary_is_recognised_only_where_it_is_one(members, turn, is_rotary, capfd):
    model = parse(ROTARY.format(members=members, turn=turn))
    feeds = [
        {"x": floats(batch, 3, length, 16), "angles": floats(batch, 1, length, 8)}
        for batch, length in [(1, 1), (2, 5)]
    ]
    compare(model, *feeds, log_level=VERBOSE)
    assert ("rotary_embedding(" in capfd.readouterr().err) == is_rotary
