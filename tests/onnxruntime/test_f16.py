"""An f16 graph runs in f32, as on the CPU provider, and a value has one rounding."""

import numpy as np
import pytest
from sessions import assert_same, parse, unclaimed, with_plugin, without_plugin

WARNING = 2
CONSTANTS = """<int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2},
    int64[2] both = {0, 1}, int64[2] row = {1, 2}>"""


def check(graph, feed, expected, left=(), **settings):
    """Both providers give `expected`, and just the op types in `left` are left."""
    model = parse(graph)
    ours = with_plugin(model, optimise=False, **settings)
    # ONNX Runtime adds casts round the nodes that it runs in f32.
    assert [op for op in unclaimed(ours) if not left or op != "Cast"] == sorted(left)
    for session in (ours, without_plugin(model, optimise=False)):
        results = [y.ravel() for y in session.run(None, feed)]
        assert_same(results, expected, rtol=0, atol=0)


def test_a_value_equals_itself_after_a_move():
    graph = f"""(float16[4] x, float16 d) => (bool[] y) {CONSTANTS} {{
        a = Div(x, d)  m = ReduceMax<keepdims=0>(a)  u = Unsqueeze(m, zero)
        y = Equal(a, u) }}"""
    feed = {"x": np.float16([1, 2, 5, 3]), "d": np.array(3, np.float16)}
    check(graph, feed, [np.array([False, False, True, False])])


def test_a_vector_over_its_length():
    graph = f"""(float16[n] x) => (float16[] y) {CONSTANTS} {{
        a = Mul(x, x)  s = ReduceSum<keepdims=0>(a)  u = Unsqueeze(s, zero)
        r = Sqrt(u)  y = Div(x, r) }}"""
    check(graph, {"x": np.float16([300, 400])}, [np.float16([0.6, 0.8])])


# Each makes b from a, whose elements are too large for f16.
MOVES = [
    "b = Identity(a)",
    "b = Cast<to=10>(a)",
    "b = Flatten(a)",
    "c = Reshape(a, row)  d = Transpose(c)  b = Squeeze(d, one)",
    "b = Expand(a, row)",
    "b = Gather(a, both)",
    "c = Concat<axis=0>(a, x)  b = Slice(c, zero, two)",
    "c = Concat<axis=0>(x, a)  d, b = Split<num_outputs=2>(c)",
    "c = Reshape(a, row)  b = Trilu(c)",
    "b = ScatterElements(x, both, a)",
]


@pytest.mark.parametrize("move", MOVES)
def test_a_move_does_not_overflow(move):
    graph = f"""(float16[2] x) => (float16[] y) {CONSTANTS}
        {{ a = Mul(x, x)  {move}  y = Sqrt(b) }}"""
    x = np.float16([300, 400])
    # The CPU provider does overflow at two moves in a row.
    session = with_plugin(parse(graph), optimise=False, fallback=False)
    assert_same([session.run(None, {"x": x})[0].ravel()], [x], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("a = Mul(x, x)  b = Ceil(a)", ["Ceil", "Mul", "Sqrt"]),
        ("t = Ceil(x)  b = Mul(t, x)", ["Ceil", "Mul", "Sqrt"]),
        # What is only moved is exact, and so may cross.
        (
            "c = Gather(x, both)  t = Ceil(c)  b = Mul(t, x)",
            ["Ceil", "Mul", "Sqrt"],
        ),
        # Here a would wait between two partitions.
        (
            """a = Mul(x, x)  f = Cast<to=1>(x)  t = Ceil(f)  c = Equal(f, t)
               b = Where(c, a, x)""",
            ["Ceil", "Mul", "Sqrt", "Where"],
        ),
    ],
)
def test_a_node_that_is_left_causes_no_overflow(body, left, capfd):
    graph = f"(float16[2] x) => (float16[] y) {CONSTANTS} {{ {body}  y = Sqrt(b) }}"
    x = np.float16([300, 400])
    check(graph, {"x": x}, [x], left, leave=["Ceil"], log_level=WARNING)
    assert "nodes to ONNX Runtime, since f16 values" in capfd.readouterr().err


def test_a_result_is_not_rounded_on_its_way_to_another_dtype():
    model = parse(f"""(float16[n] x) => (float[] y, int64[] z, float16[] a) {CONSTANTS}
        {{ a = Mul(x, x)  b = Unsqueeze(a, zero)
           y = Cast<to=1>(a)  z = Cast<to=7>(b) }}
        """)
    results = with_plugin(model, fallback=False).run(None, {"x": np.float16([300])})
    assert_same(results, [np.float32([9e4]), np.int64([[9e4]]), np.float16([np.inf])])


@pytest.mark.parametrize(
    ("name", "dtype"), [("float", np.float32), ("double", np.float64), ("int64", int)]
)
def test_a_cast_to_f16_does_not_round_for_arithmetic(name, dtype):
    graph = f"({name}[n] x) => (float16[] y) {{ a = Cast<to=10>(x)  y = Sqrt(a) }}"
    check(graph, {"x": np.array([90000], dtype)}, [np.float16([300])])


@pytest.mark.parametrize(
    "reader", ["y = Cast<to=1>(a)", "b = Flatten(a)  y = Cast<to=1>(b)"]
)
def test_a_cast_to_f16_rounds_for_all_its_readers_or_for_none(reader):
    def run(graph):
        session = with_plugin(parse(graph), optimise=False, fallback=False)
        return [y.ravel() for y in session.run(None, {"x": np.float32([300.0625**2])})]

    alone = f"(float[n] x) => (float[] y) {{ a = Cast<to=10>(x)  {reader} }}"
    assert_same(run(alone), [np.float32([np.inf])], 0, 0)
    beside = f"""(float[n] x) => (float[] y, float16[] z)
        {{ a = Cast<to=10>(x)  {reader}  z = Sqrt(a) }}"""
    assert_same(run(beside), [np.float32([300.0625**2]), np.float16([300])], 0, 0)


def test_clip_has_the_range_of_f16():
    graph = """(float16[n] x, float16 low) => (float16[] y)
        { a = Reciprocal(x)  y = Clip(a, low) }"""
    feed = {"x": np.float16([0, 1]), "low": np.array(0, np.float16)}
    check(graph, feed, [np.float16([65504, 1])])


def test_a_scatter_that_sums_does_not_round():
    model = parse("""(float16[1] x) => (float16[] y) <int64[1] zero = {0}>
        { a = ScatterElements<reduction="add">(x, zero, x)  y = Sub(a, x) }""")
    x = np.float16([60000])
    assert_same(with_plugin(model, fallback=False).run(None, {"x": x}), [x])
