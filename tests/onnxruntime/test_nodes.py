"""The node tests of the installed onnx package, wherever the plug-in claims a node.

Many pass shapes and axes as inputs, which the plug-in leaves to ONNX Runtime. So
those also run with all inputs but the first turned into constants.
"""

import ctypes
import re
import warnings
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from sessions import assert_same, partitions, unclaimed, with_plugin, without_plugin

DOC = Path(__file__).parents[2] / "docs" / "onnxruntime.md"
# ONNX Runtime loads no later one. A test of a later opset is run as this one, in
# which ONNX Runtime refuses the nodes that use what is new.
NEWEST_OPSET = 28


def documented_operators():
    """The op types of ONNX in the first column of the manual's table."""
    section = DOC.read_text().split("\n## Operators\n")[1].split("\n#")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return sorted(re.findall(r"`(\w+)`", " ".join(cells)))


@cache
def cases_by_operator():
    """A test of several nodes is filed under None."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")
    groups = defaultdict(list)
    for case in cases:
        for opset in case.model.opset_import:
            opset.version = min(opset.version, NEWEST_OPSET)
        nodes = case.model.graph.node
        groups[nodes[0].op_type if len(nodes) == 1 else None].append(case)
    return groups


def as_array(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def is_bf16(value):
    return isinstance(value, np.ndarray) and value.dtype.name == "bfloat16"


def run(session, feed):
    """As session.run, which cannot pass bf16."""
    if not any(map(is_bf16, feed.values())) and not any(
        "bfloat16" in output.type for output in session.get_outputs()
    ):
        return session.run(None, feed)
    bf16 = onnx.TensorProto.BFLOAT16
    values = {
        name: ort.OrtValue.ortvalue_from_numpy_with_onnx_type(x.view(np.uint16), bf16)
        if is_bf16(x)
        else ort.OrtValue.ortvalue_from_numpy(x)
        for name, x in feed.items()
    }
    return [
        np.frombuffer(
            ctypes.string_at(y.data_ptr(), y.tensor_size_in_bytes()),
            onnx.helper.tensor_dtype_to_np_dtype(y.element_type()),
        ).reshape(y.shape())
        for y in session.run_with_ort_values(None, values)
    ]


def with_constants(model, feed, names):
    model = onnx.ModelProto.FromString(model.SerializeToString())
    model.ir_version = max(model.ir_version, 4)
    model.graph.initializer.extend(numpy_helper.from_array(feed[n], n) for n in names)
    kept = [value for value in model.graph.input if value.name not in names]
    del model.graph.input[:]
    model.graph.input.extend(kept)
    return model, {name: x for name, x in feed.items() if name not in names}


def load(model):
    """A session with the plug-in, or None if ONNX Runtime itself refuses the model."""
    try:
        return with_plugin(model, optimise=False, threads=1)
    except Exception as error:
        # The plug-in never gives this code: a node that it left has no kernel.
        if " : NOT_IMPLEMENTED : " in str(error):
            return None
        with pytest.raises(type(error), match=re.escape(str(error))):
            without_plugin(model, optimise=False, threads=1)
        return None


def check(model, feed, expected, case):
    """Returns whether the plug-in ran every node."""

    def assert_close(actual, wanted):
        # The package's own runner allows bf16 this much.
        rtol = max(case.rtol, 2**-6) if is_bf16(wanted[0]) else case.rtol
        assert_same(actual, wanted, rtol, case.atol)

    session = load(model)
    if session is None:
        return False
    all_ours = not unclaimed(session)
    actual = theirs = None
    try:
        if partitions(session):
            actual = run(session, feed)
            assert_close(actual, expected)
        return all_ours
    except Exception as error:
        failure = AssertionError(f"{case.name}, given {list(feed)}")
        if all_ours and len(model.graph.node) == 1:
            raise failure from error
        # The fault may be ONNX Runtime's own. Or a function may expand to nodes
        # that cannot reach its result, and then the two providers must agree.
        try:
            theirs = run(without_plugin(model, optimise=False, threads=1), feed)
            assert_close(theirs, expected)
        except Exception:
            if not all_ours:
                return False
            if actual is not None and theirs is not None:
                assert_close(actual, theirs)
                return True
        raise failure from error


def check_case(case):
    ((inputs, outputs),) = case.data_sets
    names = [value.name for value in case.model.graph.input]
    feed = dict(zip(names, map(as_array, inputs), strict=True))
    expected = list(map(as_array, outputs))
    if not all(isinstance(x, np.ndarray) for x in [*feed.values(), *expected]):
        return False  # Sequences and optionals, which are never claimed.
    if check(case.model, feed, expected, case):
        return True
    sizes_only = case.model.graph.node[0].op_type in ("ConstantOfShape", "Range")
    constants = names if sizes_only else names[1:]
    return bool(constants) and check(
        *with_constants(case.model, feed, constants), expected, case
    )


@pytest.mark.parametrize("operator", documented_operators())
def test_a_documented_operator_is_claimed_and_right(operator):
    assert sum(map(check_case, cases_by_operator()[operator])) > 0


def test_other_operators_are_right_where_they_expand_to_claimed_nodes():
    groups = cases_by_operator()
    others = sorted(groups.keys() - {None, *documented_operators()})
    assert sum(check_case(case) for name in others for case in groups[name]) > 0


def test_graphs_are_right_where_claimed(request):
    """Most spell out a function of ONNX, with one change from their neighbours."""
    step = 1 if request.config.getoption("--all-graphs") else 19
    assert sum(map(check_case, cases_by_operator()[None][::step])) > 0
