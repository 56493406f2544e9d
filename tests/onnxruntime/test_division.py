"""Which nodes the plug-in takes, and what it says of the others."""

import numpy as np
import pytest
from sessions import (
    WARNING,
    compare,
    floats,
    loadable,
    model_of,
    parse,
    partitions,
    unclaimed,
    with_plugin,
)

import shapejit.onnxruntime

MATRICES = [{"x": floats(*shape)} for shape in [(1, 1), (3, 4), (6, 2)]]


def test_shape_arithmetic_crosses_a_node_that_is_left(capfd):
    model = parse("""(float[n, m] x) => (float[] y) <int64[1] rest = {-1}> {
        a = Neg(x)  last = Shape<start=1>(a)  shape = Concat<axis=0>(last, rest)
        b = Atan(a)  c = Reshape(b, shape)  y = Abs(c) }""")
    compare(model, *MATRICES, left=["Atan"], log_level=WARNING)
    assert "shapejit" not in capfd.readouterr().err


def test_a_size_that_is_computed_from_data_starts_a_partition(capfd):
    model = parse("""(int64[n] x) => (int64[] y) <int64 zero = {0}, int64 one = {1}> {
        count = ReduceMax<keepdims=0>(x)  all = Range(zero, count, one)
        y = Neg(all) }""")
    session = compare(
        model, *({"x": np.array(x)} for x in ([3, 1], [0], [7])), log_level=WARNING
    )
    assert len(partitions(session)) == 2
    assert "shapejit" not in capfd.readouterr().err


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_a_value_of_unknown_rank_strands_nothing(rank):
    model = parse("""(float[n, m] x, int64[k] shape) => (float[] y) {
        a = Reshape(x, shape)  b = Exp(a)  c = Softmax(b)  y = Add(c, a) }""")
    shape = np.array([[12], [4, 3], [2, 2, 3]][rank - 1])
    compare(model, {"x": floats(3, 4), "shape": shape}, left=["Reshape"])


def test_nodes_inside_an_if_are_taken():
    model = parse("""(float[n, m] x, bool c) => (float[] y) <float[1] w = {3}> {
        a = Neg(x)
        b = If(c) <then_branch = t () => (float[n, m] p) { p = Mul(a, w) },
                   else_branch = e () => (float[n, m] q) { q = Exp(a) }>
        y = Add(a, b) }""")
    compare(
        model,
        *({"x": floats(2, 3), "c": np.array(c)} for c in (True, False)),
        left=["If"],
    )


def test_nodes_inside_a_loop_are_taken_though_its_values_grow():
    model = parse("""(float[1, 4] x, int64 turns) => (float[] y) {
        y = Loop(turns, "", x) <body = b (int64 i, bool go, float[1, 4] past)
                                 => (bool on, float[] all) {
            on = Identity(go)  step = Cast<to=1>(i)  next = Add(past, step)
            all = Concat<axis=0>(past, next) }> }""")
    compare(model, {"x": floats(1, 4), "turns": np.array(5)}, left=["Loop"])


IMAGE = {"x": floats(1, 8, 6, 6)}
CLASSIFIER = model_of(
    """a = Conv(x, w)  b = Relu(a)  c = Conv(b, w)  d = Add(c, b)  e = Relu(d)
       f = GlobalAveragePool(e)  g = Flatten(f)  h = Gemm(g, head)  y = Softmax(h)""",
    IMAGE,
    {"w": floats(8, 8, 1, 1), "head": floats(8, 5)},
)


def test_what_follows_a_convolution_that_is_left_stays_with_it():
    left = ["Conv", "Relu", "Conv", "Add", "Relu", "GlobalAveragePool"]
    compare(CLASSIFIER, IMAGE, left=left, leave=["Conv"], claim_all=False)
    compare(CLASSIFIER, IMAGE, left=["Conv", "Conv"], leave=["Conv"], claim_all=True)


@pytest.mark.parametrize(
    ("middle", "left"),
    [
        ("b = Transpose(a)", ["Transpose"]),
        ("b = Relu(a)", ["Relu"]),
        ("b = Softmax(a)", []),
        ("p = Relu(a)  q = Mul(p, a)  b = Exp(q)", []),
    ],
)
def test_a_group_is_claimed_only_if_it_does_enough(middle, left):
    model = parse(
        f"(float[n, m] x) => (float[] y) {{ a = Atan(x)  {middle}  y = Atan(b) }}"
    )
    compare(model, *MATRICES, left=["Atan", "Atan", *left], claim_all=False)


def test_kinds_to_leave_may_have_domains_and_spaces_and_a_slip_is_reported(capfd):
    model = parse(
        """(float[n] x) => (float[] y) {
        a = com.microsoft.Gelu(x)  b = Neg(a)  y = Abs(b) }"""
    )
    session = with_plugin(
        model, leave=" Gelu, Abs,neg", optimise=False, log_level=WARNING
    )
    assert unclaimed(session) == ["Abs", "Gelu"]
    (warning,) = [
        line for line in capfd.readouterr().err.splitlines() if "shapejit" in line
    ]
    assert "'neg', a kind of node that it never takes" in warning


def test_explain(capfd, monkeypatch):
    monkeypatch.setenv("SHAPEJIT_LOG", "info")
    explanation = shapejit.onnxruntime.explain(loadable(CLASSIFIER), leave=["Conv"])
    assert "shapejit: " not in capfd.readouterr().err
    lines = str(explanation).splitlines()
    assert lines[0] == "shapejit runs 3 of 9 nodes, in 1 partition."
    assert "    3  1 Flatten, 1 Gemm, 1 Softmax" in lines
    assert "    2  Conv               the option leave names it" in lines
    assert (
        "    2  Relu               ONNX Runtime is faster if it runs it with Conv ''"
        in lines
    )


def test_explain_follows_a_function_that_onnx_runtime_inlines():
    model = parse(
        """(float[n, m] x) => (float[] y) {
        a = Softmax(x)  b = Atan(a)  c = Mish(b)  y = Softmax(c) }"""
    )
    lines = str(shapejit.onnxruntime.explain(loadable(model))).splitlines()
    assert lines[0] == "shapejit runs 5 of 6 nodes, in 3 partitions."
    assert lines[-1] == "    1  Atan  there is no rule for this operator"


def test_explain_keeps_a_function_that_is_claimed_whole():
    model = parse("(float[n, m] x) => (float[] y) { a = HardSwish(x)  y = Softmax(a) }")
    lines = str(shapejit.onnxruntime.explain(loadable(model))).splitlines()
    assert lines[0] == "shapejit runs 2 of 2 nodes, in 1 partition."
