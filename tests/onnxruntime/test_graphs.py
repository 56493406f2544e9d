"""Small graphs with sizes that vary, held against the CPU provider."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from sessions import (
    INFO,
    VERBOSE,
    assert_same,
    compare,
    floats,
    parse,
    partitions,
    with_plugin,
)

import shapejit.onnxruntime

INT64_MAX = 2**63 - 1

MATRICES = [{"x": floats(*shape)} for shape in [(1, 1), (3, 4), (2, 7), (6, 1)]]

# Bodies of a graph from x to y, in which n and m are the sizes of x.
SHAPE_ARITHMETIC = {
    "flatten": "k = Mul(n, m)  y = Reshape(x, k)",
    "swap": "s = Concat<axis=0>(m, n)  y = Reshape(x, s)",
    "infer": "s = Concat<axis=0>(minus, one, m)  y = Reshape(x, s)",
    "copy": "s = Concat<axis=0>(zero, one, minus)  y = Reshape(x, s)",
    "half": "h = Div(m, two)  y = Slice(x, h, m, one)",
    "odd": "r = Mod(m, two)  y = Slice(x, r, m, one)",
    "from the end": "k = Neg(n)  y = Slice(x, k, m, one)",
    "may be negative": "k = Sub(n, two)  y = Slice(x, zero, k, one)",
    "least": "k = Min(n, m)  y = Slice(x, zero, k, one)",
    "no limit": f"""
        most = Constant<value_ints=[{INT64_MAX}]>()
        k = Min(n, most)  y = Slice(x, zero, k, one)""",
    "backwards": "k = Neg(m)  y = Slice(x, minus, k, one, minus)",
    "keep": """
        s = Concat<axis=0>(n, minus, minus)
        rank = Shape(s)
        ones = ConstantOfShape<value=int64[1]{1}>(rank)
        marks = Mul(ones, minus)
        kept = Equal(s, marks)
        t = Where(kept, ones, s)
        y = Expand(x, t)""",
    "through int32": """
        a = Cast<to=6>(m)  b = Add(a, a)  c = Cast<to=7>(b)
        y = ConstantOfShape(c)""",
    "as a number": "k = Sub(n, m)  f = Cast<to=1>(k)  y = Mul(x, f)",
    "negative quotient": "k = Sub(n, m)  q = Div(k, two)  y = Cast<to=1>(q)",
    "undecided": "e = Equal(n, m)  k = Where(e, n, two)  y = Cast<to=1>(k)",
    "range": """
        a = Squeeze(n)  b = Squeeze(m)  step = Squeeze(two)
        r = Range(a, b, step)  y = Cast<to=1>(r)""",
    "range down": """
        a = Squeeze(n)  b = Squeeze(m)  step = Squeeze(minus)
        r = Range(a, b, step)  y = Cast<to=1>(r)""",
    "triangle": "k = Sub(n, m)  d = Squeeze(k)  y = Trilu<upper=0>(x, d)",
    "shape of a difference": """
        k = Mul(n, m)  rest = Sub(k, m)  flat = ConstantOfShape(rest)  s = Shape(flat)
        kept = Equal(s, minus)  t = Where(kept, one, s)  h = Div(t, two)
        y = ConstantOfShape(h)""",
    "expand a cut table": """
        table = Constant<value_floats=[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]>()
        cut = Slice(table, zero, m)  y = Expand(cut, shape)""",
    "expand to no dims": """
        none = Slice(shape, zero, zero)  total = ReduceSum<keepdims=0>(x)
        y = Expand(total, none)""",
    "as a tensor": "s = Concat<axis=0>(n, two, m)  y = Cast<to=1>(s)",
    "split": """
        k = Sub(m, one)  h = Max(k, zero)  s = Concat<axis=0>(one, h)
        a, b = Split<axis=1>(x, s)  y = Concat<axis=1>(b, a)""",
}


@pytest.mark.parametrize("body", SHAPE_ARITHMETIC.values(), ids=SHAPE_ARITHMETIC)
def test_shape_arithmetic(body):
    model = parse(f"""(float[rows, columns] x) => (float[] y)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}},
         int64[1] minus = {{-1}}>
        {{ shape = Shape(x)  n = Gather(shape, zero)  m = Slice(shape, one, two)
           {body} }}""")
    compare(model, *MATRICES)


def test_a_dim_that_varies_splits_into_a_number_of_parts():
    model = parse("""(float[n] x) => (float[] a, float[] b, float[] c)
        { a, b, c = Split<num_outputs=3>(x) }""")
    session = compare(model, *({"x": floats(n)} for n in (3, 5, 7)))
    with pytest.raises(Exception, match=r"Split: .* is negative"):
        session.run(None, {"x": floats(1)})


def test_shapes_can_be_outputs_and_reach_nodes_that_are_left():
    model = parse("""(float[n, m] x) => (int64[2] shape, int64 count, float[] y)
        { shape = Shape(x)  count = Size(x)
          pads = Concat<axis=0>(shape, shape)  y = Pad(x, pads) }""")
    compare(model, *MATRICES, {"x": floats(0, 3)}, left=["Pad"], leave=["Pad"])


def test_outputs_may_be_inputs_constants_or_each_other():
    model = parse("""(float[n, m] x) => (float[] a, float[] b, float[] c, float[] d)
        <float[2] w = {1, 2}>
        { a = Identity(x)  b = Identity(w)  c = Neg(x)  d = Identity(c) }""")
    compare(model, *MATRICES)


def test_partitions_form_no_cycle_round_nodes_that_are_left(capfd):
    model = parse("""(float[n, m] x) => (float[] y) {
        early = Asinh(x)  a = Add(x, early)  [wave] b = Atan(a)  c = Mul(a, b)
        shape = Shape(a)  d = Reshape(c, shape)  y = Sub(d, a) }""")
    session = compare(model, *MATRICES, left=["Asinh", "Atan"], log_level=INFO)
    assert len(partitions(session)) == 2
    log = capfd.readouterr().err
    assert "leaves Atan 'wave': there is no rule for this operator" in log


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("y = Atan(x)  a = Relu(x)  b = Shape(a)", ["Relu", "Shape", "Atan"]),
        ("a = Neg(x)  y = Atan(a)  b = Shape(y)", ["Shape", "Atan"]),
        ("y = Neg(x)  a = Relu(x)", []),
    ],
)
def test_results_may_be_unused(body, left):
    model = parse(f"(float[n, m] x) => (float[n, m] y) {{ {body} }}")
    compare(model, *MATRICES, left=left)


@pytest.mark.parametrize("limit", [INT64_MAX, INT64_MAX - 1, -INT64_MAX])
def test_sizes_compare_with_extreme_limits(limit):
    model = parse(f"""(float[n, m] x) => (int64[2] a, int64[2] b, int64[2] c)
        <int64[1] k = {{{limit}}}>
        {{ shape = Shape(x)  a = Min(shape, k)  b = Min(k, shape)  c = Max(shape, k) }}
        """)
    compare(model, *MATRICES)


@pytest.mark.parametrize("diagonal", [INT64_MAX, -INT64_MAX])
def test_a_diagonal_may_be_far_outside_the_matrix(diagonal):
    model = parse(f"""(float[n, m] x) => (float[] above, float[] below)
        <int64 k = {{{diagonal}}}>
        {{ above = Trilu(x, k)  below = Trilu<upper=0>(x, k) }}""")
    x = floats(2, 3)
    results = with_plugin(model, fallback=False).run(None, {"x": x})
    assert_same(results, [x * (diagonal < 0), x * (diagonal > 0)])


@pytest.mark.parametrize(
    "names", [("?", "?"), ("", ""), ("None", "None"), ("a b", "a-b"), ("max(", "é")]
)
def test_dims_without_a_common_name_are_unrelated(names):
    model = parse("(float[a] x, float[b] z) => (float[] y) { y = Add(x, z) }")
    for value, name in zip(model.graph.input, names, strict=True):
        value.type.tensor_type.shape.dim[0].dim_param = name
    compare(model, *({"x": floats(a), "z": floats(b)} for a, b in [(1, 3), (3, 3)]))


def test_the_dim_names_of_inner_values_may_lie():
    model = parse("""(float[n] x) => (float[] y) <float[n] inner>
        { inner = Unique(x)  y = Concat<axis=0>(x, inner) }""")
    compare(model, {"x": np.float32([1, 1, 2])}, left=["Unique"])


def test_a_size_of_zero_never_reshapes_wrongly():
    model = parse("""(float[n, m] x, float[a, b] z) => (float[] y)
        { shape = Shape(z)  y = Reshape(x, shape) }""")
    # ONNX reads the second 0 as m, so its result has the shape [0,3].
    compare(
        model,
        {"x": floats(2, 6), "z": floats(3, 4)},
        {"x": floats(0, 3), "z": floats(0, 0)},
    )


def test_expand_broadcasts_both_ways():
    model = parse("""(float[n] x, float[m] z) => (float[] y)
        { shape = Shape(z)  y = Expand(x, shape) }""")
    sizes = [(1, 3), (3, 1), (3, 3), (1, 0)]
    session = compare(model, *({"x": floats(n), "z": floats(m)} for n, m in sizes))
    with pytest.raises(Exception, match=r"Expand.*\(3\) must be 1, or equal .*\(2\)"):
        session.run(None, {"x": floats(3), "z": floats(2)})


def test_a_table_that_is_cut_to_a_length_takes_that_length(capfd):
    model = parse("""(float[n] past, float[m] x) => (float[] y)
        <float[4] table = {1, 2, 3, 4}, int64[1] zero = {0}> {
        all = Concat<axis=0>(past, x)  length = Shape(all)
        cut = Slice(table, zero, length)  y = Add(cut, all) }""")
    feeds = [{"past": floats(n), "x": floats(m)} for n, m in [(0, 1), (3, 1)]]
    session = compare(model, *feeds, log_level=VERBOSE)
    assert "broadcast(" not in capfd.readouterr().err
    with pytest.raises(Exception, match=r"\(4\).*\(5\) must be equal"):
        session.run(None, {"past": floats(3), "x": floats(2)})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Squeeze(x, zero)", "INVALID_ARGUMENT.*Squeeze: .* is not 1.* 3 and 1"),
        ("y, z = Split(x, ones)", "Split: the lengths do not add up.* 2 and 3"),
    ],
)
def test_a_run_checks_what_onnx_requires(body, message):
    model = parse(f"""(float[n] x) => (float[] result)
        <int64[1] zero = {{0}}, int64[2] ones = {{1, 1}}>
        {{ {body}  result = Cast<to=1>(y) }}""")
    session = with_plugin(model, optimise=False, fallback=False)
    with pytest.raises(Exception, match=message):
        session.run(None, {"x": floats(3)})


def test_a_constant_of_one_element_keeps_its_rank_and_dtype():
    model = parse("""(bool[n] c, double[n] x) => (double[] y, double[] z, double[] w)
        <double[1, 1] deep = {3}, double a = {0.1}, double b = {0.2}>
        { y = Add(x, deep)  z = Where(c, a, b)  w = Sub(a, x) }""")
    compare(model, {"c": np.array([True, False]), "x": np.array([1.0, 2.0])})


NORM = """(float[n, 4, 4] x) => (float[] y {outputs})
    <float two = {{2}}, float{eps_shape} eps = {{0.25}}, float[4] w = {{1, 2, 3, 4}},
     float[4, 1] column = {{4, 3, 2, 1}}> {{
    mean = ReduceMean<axes={mean_axes}>(x)  d = Sub(x, mean)  square = Pow(d, two)
    variance = ReduceMean<axes={axes}, keepdims={keep}>(square)
    padded = Add(variance, eps)  root = Sqrt(padded)  unit = Div({dividend}, root)
    scaled = Mul({scale}, unit)  y = Add(scaled, w) }}"""
PLAIN_NORM = {"outputs": "", "eps_shape": "", "mean_axes": [2], "axes": [-1]}
PLAIN_NORM |= {"keep": 1, "dividend": "d", "scale": "w"}


@pytest.mark.parametrize(
    ("change", "norm"),
    [
        ({}, "layer_norm"),
        ({"outputs": ", float[] d, float[] unit"}, "layer_norm"),
        ({"scale": "column"}, "layer_norm"),
        ({"mean_axes": [1, 2], "axes": [2, 1]}, "layer_norm"),
        ({"mean_axes": [1]}, "rms_norm"),
        ({"mean_axes": [1], "axes": [1]}, None),
        ({"keep": 0}, None),
        ({"dividend": "x"}, None),
        ({"eps_shape": "[1, 1, 1, 1]"}, None),
    ],
    ids=str,
)
def test_a_norm_is_recognised_only_where_it_is_one(change, norm, capfd):
    model = parse(NORM.format_map(PLAIN_NORM | change), opset=13)
    compare(model, {"x": floats(4, 4, 4)}, log_level=VERBOSE)
    log = capfd.readouterr().err
    found = [name for name in ("layer_norm", "rms_norm") if name in log]
    assert found == ([norm] if norm else [])


@pytest.mark.parametrize(("root", "is_gelu"), [(1.41421356, True), (1.41, False)])
def test_gelu_is_recognised_only_where_it_is_one(root, is_gelu, capfd):
    model = parse(f"""(float[n, m] x) => (float[] y)
        <float root = {{{root}}}, float one = {{1}}, float half = {{0.5}}> {{
        a = Div(x, root)  b = Erf(a)  c = Add(one, b)  d = Mul(half, x)  y = Mul(d, c)
        }}""")
    compare(model, *MATRICES, log_level=VERBOSE)
    assert ("gelu" in capfd.readouterr().err) == is_gelu


@pytest.mark.parametrize("dtype", [1, 10], ids=["f32", "f16"])
@pytest.mark.parametrize(
    ("body", "op"),
    [
        ("a = Sigmoid(x)  y = Mul(x, a)", "silu"),
        (
            """a = Pow(x, three)  b = Mul(a, c)  d = Add(x, b)  e = Mul(d, s)
               f = Tanh(e)  g = Add(f, one)  h = Mul(x, half)  y = Mul(h, g)""",
            "gelu",
        ),
        (
            """a = Mul(x, x)  b = ReduceMean(a, last)  d = Add(b, half)  e = Sqrt(d)
               f = Div(one, e)  y = Mul(x, f)""",
            "rms_norm",
        ),
    ],
)
def test_what_exporters_spell_out_is_one_operator(body, op, dtype, capfd):
    model = parse(f"""(float[n, m] input) => (float[] output)
        <int64 three = {{3}}, int64[1] last = {{-1}}> {{
        x = Cast<to={dtype}>(input)  {body}  output = Cast<to=1>(y) }}""")
    numbers = {"c": 0.044715, "s": np.sqrt(2 / np.pi), "one": [1], "half": 0.5}
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(
            np.array(number, onnx.helper.tensor_dtype_to_np_dtype(dtype)), name
        )
        for name, number in numbers.items()
    )
    compare(model, {"input": floats(3, 4)}, log_level=VERBOSE)
    # With its constants rounded to f16, it is another function than GELU.
    assert (f"{op}(" in capfd.readouterr().err) == (dtype == 1 or op != "gelu")


@pytest.mark.parametrize(
    "node",
    [
        "y = com.microsoft.Gelu(x)",
        "y = com.microsoft.BiasGelu(x, w)",
        "y = com.microsoft.FastGelu(x, w)",
        "y = com.microsoft.QuickGelu(x)",
        "y = com.microsoft.FusedMatMul<alpha=0.5, transB=1>(x, z)",
        "y = com.microsoft.SkipLayerNormalization<epsilon=0.1>(x, z, w, b, w)",
        'a, "", "", y = com.microsoft.SkipLayerNormalization(x, z, w, b, w)',
        "y = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=0.1>(x, z, w, b)",
        "y = SimplifiedLayerNormalization<epsilon=0.1>(x, w)",
        "y = LayerNormalization(x, w, b)",
        "y = Softmax(x)",
        "y = Slice<starts=[1], ends=[-1], axes=[1]>(x)",
        "a, y = Split<axis=2, split=[1, 3]>(x)",
        "a = Unsqueeze<axes=[3, 0]>(x)  y = Squeeze<axes=[0]>(a)",
    ],
)
def test_forms_from_optimisers_and_early_opsets(node):
    model = parse(
        f"""(float[n, m, 4] x, float[n, m, 4] z) => (float[] y)
        <float[4] w = {{1, 2, 3, 4}}, float[4] b = {{-1, 0, 2, 1}}> {{ {node} }}""",
        opset=9,
    )
    compare(model, {"x": floats(2, 3, 4), "z": floats(2, 3, 4)[::-1] ** 2})


def test_a_bad_provider_option_is_an_error():
    with_plugin(parse("(float x) => (float y) { y = Neg(x) }"))
    model = parse("(float x) => (float y) { y = Abs(x) }").SerializeToString()
    options = ort.SessionOptions()
    devices = [d for d in ort.get_ep_devices() if d.ep_name == "shapejit"]
    options.add_provider_for_devices(devices, {"num_threads": "many"})
    with pytest.raises(Exception, match="num_threads is 'many'"):
        ort.InferenceSession(model, options, enable_fallback=False)


def test_without_the_plugin_the_module_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setattr(shapejit.onnxruntime, "__file__", str(tmp_path / "module.py"))
    with pytest.raises(FileNotFoundError, match="onnxruntime_ROOT"):
        shapejit.onnxruntime.session(b"")
