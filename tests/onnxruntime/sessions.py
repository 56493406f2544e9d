"""Sessions with and without the plug-in, and what it claimed in them."""

import numpy as np
import onnx
import onnxruntime as ort

import shapejit.onnxruntime

VERBOSE, INFO, WARNING, FATAL = 0, 1, 2, 4


def parse(graph, opset=18):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]>'
    return onnx.parser.parse_model(f"{header} graph {graph}")


def make_options(
    *, optimise=True, fallback=True, reuse=True, threads=0, log_level=FATAL
):
    options = ort.SessionOptions()
    options.enable_mem_reuse = reuse
    options.log_severity_level = log_level
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    if not optimise:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    if not fallback:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return options


def loadable(model):
    return model.SerializeToString() if isinstance(model, onnx.ModelProto) else model


def with_plugin(model, *, claim_all=True, leave=(), **settings):
    """Unlike a user's session, by default it claims even what gains nothing."""
    options = make_options(**settings)
    return shapejit.onnxruntime.session(
        loadable(model), options, claim_all=claim_all, leave=leave
    )


def without_plugin(model, **settings):
    return ort.InferenceSession(
        loadable(model),
        make_options(**settings),
        providers=["CPUExecutionProvider"],
        enable_fallback=False,
    )


def partitions(session):
    """The op types in each of the plug-in's partitions."""
    return [
        [node.op_type for node in part.get_nodes()]
        for part in session.get_provider_graph_assignment_info()
        if part.ep_name == "shapejit"
    ]


def unclaimed(session):
    return sorted(
        node.op_type
        for part in session.get_provider_graph_assignment_info()
        if part.ep_name != "shapejit"
        for node in part.get_nodes()
    )


def assert_same(actual, expected, rtol=1e-5, atol=1e-6):
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind in "biuOU":
            np.testing.assert_array_equal(got, wanted)
        else:
            got, wanted = got.astype(np.float64), wanted.astype(np.float64)
            np.testing.assert_allclose(got, wanted, rtol=rtol, atol=atol)


def floats(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def compare(model, *feeds, left=(), atol=1e-5, **settings):
    """Checks the results, and that just the op types in `left` are not claimed."""
    ours = with_plugin(model, optimise=False, **settings)
    theirs = without_plugin(model, optimise=False)
    assert unclaimed(ours) == sorted(left)
    for feed in feeds:
        assert_same(ours.run(None, feed), theirs.run(None, feed), atol=atol)
    return ours


def model_of(nodes, feed, constants=(), *, outputs=("y",), dims=None, opset=21):
    """A model of these nodes, in ONNX's text, whose inputs are like those of `feed`.

    `dims` has those of the inputs that have open ones, as in {"x": "n,16"}.
    """
    model = parse(f"() => () {{ {nodes} }}", opset)
    for name, x in feed.items():
        shape = x.shape
        if name in (dims or {}):
            shape = [int(d) if d.isdigit() else d for d in dims[name].split(",")]
        dtype = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, dtype, shape))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    for name, x in dict(constants).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(x, name))
    return model


def whole(model, **settings):
    """A session in which the plug-in runs all of the model, as one partition."""
    session = with_plugin(model, fallback=False, **settings)
    assert len(partitions(session)) == 1
    return session


def assert_whole_and_same(model, *feeds, **tolerances):
    ours, theirs = whole(model), without_plugin(model)
    for feed in feeds:
        assert_same(ours.run(None, feed), theirs.run(None, feed), **tolerances)
