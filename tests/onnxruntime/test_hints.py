"""What a model declares about shapes is a hint, and a run may break it."""

import threading

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from sessions import (
    INFO,
    WARNING,
    assert_same,
    compare,
    floats,
    make_options,
    model_of,
    parse,
    partitions,
    whole,
    with_plugin,
    without_plugin,
)

import shapejit.onnxruntime


def ints(values):
    return np.array(values, np.int64)


def test_a_stale_size_costs_one_plan_and_one_warning(capfd):
    model = parse("""(float[n, 2] x) => (float[] y) <float[1, 2] inner>
        { inner = Atan(x)  y = Neg(inner) }""")
    feeds = [{"x": floats(n, 2)} for n in (1, 3, 4, 1, 0, 9)]
    compare(model, *feeds, left=["Atan"], log_level=INFO)
    (line,) = [line for line in capfd.readouterr().err.splitlines() if " again" in line]
    assert "[W:onnxruntime" in line
    assert "'inner' has the shape [3,2], where [1,2] was expected" in line


def test_dims_of_one_name_may_differ(capfd):
    model = parse(
        """(int64[b, s] x, int64[b, s] z) => (int64[] y) { y = Concat<axis=1>(x, z) }"""
    )
    compare(model, {"x": ints([[7]]), "z": ints([[1, 2]])}, log_level=WARNING)
    assert "[1,2], where [b,s] was expected" in capfd.readouterr().err


def test_a_scalar_may_come_with_one_dim():
    model = parse(
        "(float s, float[n] x) => (float[] y, float[] z) { y = Neg(s)  z = Clip(x, s) }"
    )
    compare(
        model, *({"s": s, "x": floats(5)} for s in (floats(1), np.array(0.5, "f4")))
    )


@pytest.mark.parametrize("declared", ["0, 0", "a, b"])
def test_concat_passes_over_an_empty_tensor(declared):
    model = parse(
        f"""(float[{declared}] x, float[n, m] z) => (float[] y) {{
        y = Concat<axis=0>(x, z) }}"""
    )
    compare(model, {"x": floats(0, 0), "z": floats(2, 3)})


def test_a_computed_shape_may_hold_zero_and_minus_one():
    model = parse(
        "(float[a, b, c] x, int64[2] shape) => (float[] y) { y = Reshape(x, shape) }"
    )
    cases = [
        ((1, 0, 4), [0, -1]),
        ((2, 3, 4), [6, 4]),
        ((2, 3, 4), [-1, 8]),
        ((2, 3, 4), [0, 12]),
        ((5, 1, 2), [-1, 5]),
    ]
    compare(model, *({"x": floats(*x), "shape": ints(shape)} for x, shape in cases))


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize(
    ("start", "end"), [(-1, 2**31 - 1), (-1, 2**63 - 1), (-9, -99), (2, 0)]
)
def test_a_backward_slice(start, end, constant):
    bounds = {"start": ints([start]), "end": ints([end])}
    fed = {} if constant else bounds
    constants = {"axis": ints([0]), "step": ints([-1])} | (bounds if constant else {})
    model = model_of(
        "y = Slice(x, start, end, axis, step)",
        {"x": floats(4)} | fed,
        constants,
        dims={"x": "n"},
    )
    compare(model, *({"x": floats(n)} | fed for n in (4, 12)))


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin", "ReduceMean"])
def test_a_reduced_dim_may_be_empty(op):
    model = parse(
        f"""(float[n, m] x) => (float[] y) <int64[1] last = {{1}}> {{
        y = {op}(x, last) }}"""
    )
    compare(model, {"x": floats(2, 3)}, {"x": floats(2, 0)})


def test_gather_nd_may_have_more_batches_of_indices_than_of_data():
    model = parse(
        """(float[a, 3] x, int64[b, 1] i) => (float[] y) {
        y = GatherND<batch_dims=1>(x, i) }"""
    )
    compare(
        model,
        *({"x": floats(n, 3), "i": ints([[0], [2], [1], [1]])} for n in (4, 2, 1)),
    )


def test_an_output_may_be_bound_to_its_input():
    session = whole(
        parse("(float[n, n] x) => (float[n, n] y) { t = Transpose(x)  y = Add(x, t) }")
    )
    x = floats(70, 70)
    expected = x + x.T
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, x.dtype, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, x.dtype, x.shape, x.ctypes.data)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(x, expected)


def test_another_plan_gets_every_kind_of_weight_back():
    exact = (floats(64, 48).view("u4") & 0xFFFF0000).view("f4")
    constants = {
        "table": exact,
        "head": exact.T.copy(),
        "w": floats(48, 48),
        "filters": floats(48, 48, 3),
        "gain": floats(600) ** 2,
        "zero": ints([0]),
        "width": ints([48]),
    }
    nodes = """a = Gather(table, x)  b = Gather(table, z)  c = Concat<axis=1>(a, b)
        d = MatMul(c, w)  e = Transpose<perm=[0,2,1]>(d)
        f = Conv<pads=[1,1]>(e, filters)  g = Transpose<perm=[0,2,1]>(f)
        root = Sqrt(gain)  cut = Slice(root, zero, width)
        h = Mul(g, cut)  y = MatMul(h, head)"""
    feed = {"x": ints([[1, 2, 3]]), "z": ints([[5]])}
    model = model_of(nodes, feed, constants, dims={"x": "b,s", "z": "b,s"})
    compare(model, feed, atol=0.01)


def test_plans_are_bounded_and_threads_may_need_them_at_once():
    """Each run has signs of its own, so older plans give way and are made again."""
    model = parse("(float[2, 9] x, int64[4] pads) => (float[] y) { y = Pad(x, pads) }")
    ours, theirs = whole(model), without_plugin(model)
    signs = [[-2 if n >> i & 1 else 2 for i in (0, 1)] for n in range(4)]
    feeds = [
        {"x": floats(2, 9), "pads": ints([top, a, 1, b])}
        for top in (-1, -2, 0)
        for a, b in signs
    ]
    failures = []

    def run_all():
        try:
            for feed in feeds * 2:
                assert_same(ours.run(None, feed), theirs.run(None, feed))
        except Exception as error:
            failures.append(error)

    threads = [threading.Thread(target=run_all) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not failures


def test_a_wrong_run_is_refused_by_its_node_and_prepares_nothing(capfd):
    model = parse("(float[n] x, float[n] z) => (float[] y) { [total] y = Add(x, z) }")
    session = with_plugin(model, log_level=WARNING)
    with pytest.raises(
        Exception, match=r"INVALID_ARGUMENT.*Add 'total': .*f32\[3\].*f32\[2\]"
    ):
        session.run(None, {"x": floats(3), "z": floats(2)})
    assert " again" not in capfd.readouterr().err


def test_a_partition_stops_when_it_is_told_to():
    """The flag is set while the one partition runs, which would take many seconds."""
    products = " ".join(f"v{i + 1} = MatMul(v{i}, v0)" for i in range(400))
    model = parse(f"(float[n, n] v0) => (float[n, n] v400) {{ {products} }}")
    session, options = whole(model), ort.RunOptions()
    timer = threading.Timer(0.3, setattr, (options, "terminate", True))
    timer.start()
    with pytest.raises(Exception, match="terminate flag"):
        session.run(None, {"v0": np.eye(1500, dtype="f4")}, options)
    timer.join()
    options.terminate = False
    assert_same(
        session.run(None, {"v0": np.eye(2, dtype="f4")}, options),
        [np.eye(2, dtype="f4")],
    )


def test_options_may_be_used_again(tmp_path):
    model = parse("(float[n] x) => (float[] y) { y = Neg(x) }").SerializeToString()
    options, profile = make_options(), tmp_path / "profile.txt"
    assert not partitions(
        shapejit.onnxruntime.session(
            model, options, leave=["Neg"], profile_file=profile
        )
    )
    assert shapejit.onnxruntime.explain(model, options).partitions
    session = shapejit.onnxruntime.session(model, options)
    assert partitions(session) == [["Neg"]]
    session.run(None, {"x": floats(2)})
    del session
    assert not profile.read_text()


def test_external_weights_may_be_unaligned(tmp_path):
    constants = {
        "odd": np.ones(129, np.uint8),
        "w": floats(64, 40),
        "table": floats(5000, 64),
        "b": floats(40),
    }
    feed = {"x": ints([3, 4999])}
    nodes = (
        "a = Gather(table, x)  c = MatMul(a, w)  y = Add(c, b)  z = Gather(odd, one)"
    )
    model = model_of(nodes, feed, constants | {"one": ints([1])}, outputs=("y", "z"))
    path = tmp_path / "model.onnx"
    onnx.save(
        model, path, save_as_external_data=True, size_threshold=128, location="data"
    )
    offsets = [
        e.value
        for t in model.graph.initializer
        for e in t.external_data
        if e.key == "offset"
    ]
    assert any(int(offset) % 4 for offset in offsets)
    assert_same(
        whole(path).run(None, feed), without_plugin(path).run(None, feed), atol=1e-5
    )


def test_what_only_resembles_a_norm_is_not_taken_for_one():
    model = parse(
        """(float[n, 4] x) => (float[] y)
        <float four = {4}, float eps = {0.1}, float[4] w = {1, 2, 3, 4}> {
        mean = ReduceMean<axes=[-1]>(x)  d = Sub(x, mean)  power = Pow(d, four)
        moment = ReduceMean<axes=[-1]>(power)  padded = Add(moment, eps)
        root = Sqrt(padded)
        unit = Div(d, root)  scaled = Mul(unit, w)  y = Add(scaled, w) }""",
        opset=17,
    )
    feed = {"x": floats(3, 4)}
    assert_same(
        whole(model).run(None, feed),
        without_plugin(model, optimise=False).run(None, feed),
    )


@pytest.mark.parametrize("divide", ["Mod(d, by)", "Mod<fmod=1>(d, by)", "Div(d, by)"])
@pytest.mark.parametrize("by", [4, -3])
def test_shape_arithmetic_divides_numbers_of_any_sign(divide, by):
    feeds = [{"x": floats(8), "k": ints([k])} for k in (3, -7, -2, -8, 0)]
    nodes = f"""a = Slice(x, zero, k)  s = Shape(a)  d = Add(s, k)  end = {divide}
        y = Slice(x, zero, end)"""
    constants = {"zero": ints([0]), "by": ints([by])}
    compare(model_of(nodes, feeds[0], constants, dims={"x": "n"}), *feeds)


def plans_made(capfd):
    return capfd.readouterr().err.count("shapejit runs ")


def test_one_plan_serves_a_rest_beside_any_size(capfd):
    feeds = [{"x": floats(n * (n + 1)), "k": ints([n])} for n in range(1, 14)]
    nodes = "shape = Concat<axis=0>(k, rest)  r = Reshape(x, shape)  y = Softmax(r)"
    model = model_of(nodes, feeds[0], {"rest": ints([-1])}, dims={"x": "n"})
    session = compare(model, *feeds, log_level=INFO)
    assert plans_made(capfd) == 1
    with pytest.raises(Exception, match="Reshape"):
        session.run(None, {"x": floats(7), "k": ints([2])})


def test_one_plan_serves_a_scale_that_is_no_simple_fraction(capfd):
    feeds = [{"x": floats(1, 2, n)} for n in range(2, 40)]
    scales = {"scales": np.float32([1, 1, 0.7])}
    model = model_of('y = Resize(x, "", scales)', feeds[0], scales, dims={"x": "1,2,n"})
    compare(model, *feeds, log_level=INFO)
    assert plans_made(capfd) == 1


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Relu(x)  b = Transpose<perm=[0,2,1]>(a)  y = Softmax<axis=2>(b)",
        "a = MaxPool<kernel_shape=[2]>(x)  y = Softmax<axis=2>(a)",
        "a = Softmax<axis=2>(x)  y = Softmax<axis=-3>(a)",
    ],
)
def test_a_rank_is_guessed_from_the_readers(nodes, capfd):
    model = parse(f"(float[] x) => (float[] y) {{ {nodes} }}")
    compare(model, {"x": floats(2, 3, 4)}, log_level=INFO)
    assert plans_made(capfd) == 1
    model = parse(
        f"""(float[n] flat, int64[r] shape) => (float[] y) {{
        x = Reshape(flat, shape)  {nodes} }}"""
    )
    compare(model, {"flat": floats(24), "shape": ints([2, 3, 4])}, left=["Reshape"])


def test_argmax_of_no_rows_of_nothing():
    feeds = [{"x": floats(*shape)} for shape in [(2, 3), (0, 3), (0, 0)]]
    compare(model_of("y = ArgMax<axis=1>(x)", feeds[0], dims={"x": "n,m"}), *feeds)


def test_options_serve_by_hand_after_explain_and_the_other_way_round():
    model = model_of("y = Softmax(x)", {"x": floats(2, 3)}).SerializeToString()
    options = make_options(fallback=False)
    shapejit.onnxruntime.explain(model, options)
    by_hand = ort.InferenceSession(model, options, enable_fallback=False)
    assert partitions(by_hand) == [["Softmax"]]
    assert by_hand.run(None, {"x": floats(2, 3)})[0].sum() == pytest.approx(2)

    options = make_options()
    devices = [each for each in ort.get_ep_devices() if each.ep_name == "shapejit"]
    options.add_provider_for_devices(devices, {})
    assert partitions(shapejit.onnxruntime.session(model, options)) == [["Softmax"]]


def test_a_size_that_does_not_fit_int32_wraps():
    feeds = [{"x": floats(n)} for n in (2, 3)]
    nodes = "n = Shape(x)  k = Mul(n, big)  y = Cast<to=6>(k)"
    compare(model_of(nodes, feeds[0], {"big": ints([10**9])}, dims={"x": "n"}), *feeds)
