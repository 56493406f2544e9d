"""Zeros, infinities, NaN and the ends of a dtype, held against the CPU provider."""

import itertools

import numpy as np
import onnx
import pytest
from sessions import assert_same, parse, with_plugin, without_plugin

INF, NAN = np.inf, np.nan
FLOATS = [0, -0.0, 1, -1, 0.5, -2, 7, 1e-45, 100, -100, 3e38, -3e38, INF, -INF, NAN]
X = np.float32(FLOATS)
PAIRS = np.float32(list(itertools.product(FLOATS, repeat=2)))
TYPES = {"float32": "float", "float64": "double", "int32": "int32", "int64": "int64"}


def make_model(body, feed, constants=None, result=None):
    """`body` makes y, which by default has the dtype of x."""
    inputs = [
        f"{TYPES[x.dtype.name]}{str(list(x.shape)) if x.ndim else ''} {name}"
        for name, x in feed.items()
    ]
    result = result or TYPES[feed["x"].dtype.name]
    model = parse(f"({', '.join(inputs)}) => ({result}[] y) {{ {body} }}", opset=24)
    for name, value in (constants or {}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    return model


def ours(model):
    return with_plugin(model, optimise=False, fallback=False, threads=1)


def compare(body, feed, constants=None, result=None):
    model = make_model(body, feed, constants, result)
    expected = without_plugin(model, optimise=False, threads=1).run(None, feed)
    actual = ours(model).run(None, feed)
    assert_same(actual, expected)
    return actual[0], expected[0]


@pytest.mark.parametrize(
    "op",
    [
        *("Abs", "Clip", "Erf", "Exp", "Gelu", "Log", "Neg", "Reciprocal", "Relu"),
        *("Sigmoid", "Sqrt", "Swish", "Tanh"),
        *("com.microsoft.FastGelu", "com.microsoft.QuickGelu"),
    ],
)
def test_functions(op):
    compare(f"y = {op}(x)", {"x": X})


@pytest.mark.parametrize(
    "op", ["Add", "Div", "Max", "Min", "Mod<fmod=1>", "Mul", "Pow", "Sub"]
)
def test_pairs(op):
    compare(f"y = {op}(x, z)", {"x": PAIRS[:, 0].copy(), "z": PAIRS[:, 1].copy()})


@pytest.mark.parametrize("op", ["Softmax(x)", "ReduceSum(x, last)", "MatMul(x, w)"])
def test_rows(op):
    constants = {"last": np.int64([1]), "w": np.float32([[0, 1], [1, 1]])}
    compare(f"y = {op}", {"x": PAIRS}, constants)


@pytest.mark.parametrize("exponent", [0.5, -0.5, -1, -2, 0, 3, NAN])
def test_constant_exponents(exponent):
    actual, expected = compare("y = Pow(x, e)", {"x": X}, {"e": np.float32(exponent)})
    zeros = expected == 0
    assert np.array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]))


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(
    ("low", "high"), [(0, NAN), (NAN, 1), (NAN, NAN), (2, 1), (0, None), (None, INF)]
)
def test_clip(low, high, constant):
    given = {"low": low, "high": high}
    bounds = {k: np.array(v, np.float32) for k, v in given.items() if v is not None}
    names = [name if name in bounds else '""' for name in given]
    body = f"y = Clip(x, {', '.join(names)})"
    if constant:
        compare(body, {"x": X}, bounds)
    else:
        compare(body, {"x": X, **bounds})


def test_clip_of_doubles_has_their_range():
    compare("y = Clip(x)", {"x": np.float64([1e300, INF, -INF])})


DIVISIONS = ["Div", "Mod", "Mod<fmod=1>"]


@pytest.mark.parametrize("op", DIVISIONS)
def test_integer_division(op):
    dividends = [0, 1, -1, 7, -7, 2**31 - 1, -(2**31)]
    x, z = np.meshgrid(np.int32(dividends), np.int32([1, 2, -2, -7, -(2**31)]))
    compare(f"y = {op}(x, z)", {"x": x, "z": z})


@pytest.mark.parametrize("op", DIVISIONS)
@pytest.mark.parametrize(
    "operands",
    [
        "a = Identity(x)  b = Sub(x, x)",
        "a = Shape(x)  b = Sub(a, a)",
        "a = Shape(x)  b = Sub(a, two)",
    ],
    ids=["data", "a size that is 0", "a size that may be 0"],
)
def test_integer_division_by_zero_is_an_error(op, operands):
    model = parse(f"""(int64[n] x) => (int64[] y) <int64[1] two = {{2}}>
        {{ {operands}  y = {op}(a, b) }}""")
    feed = {"x": np.int64([4, 5])}
    with pytest.raises(Exception, match="by zero"):
        without_plugin(model, optimise=False).run(None, feed)
    with pytest.raises(Exception, match=r"INVALID_ARGUMENT.*division by zero"):
        ours(model).run(None, feed)
