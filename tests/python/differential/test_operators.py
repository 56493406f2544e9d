"""Random calls of each operator. `--effort=N` makes N times as many."""

import importlib
import math
import pkgutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, Phase, given, note, seed, settings
from hypothesis import strategies as st

import shapejit as sj
from shapejit._schemas import SCHEMAS

from .calls import Exactly, as_tuple, assert_matches
from .draws import Draw
from .dtypes import NAMES, convert, to_tensor
from .from_schema import subject_from_schema
from .memory import Memory
from .variations import Signature, draw_near_miss, with_other_sizes

MODULES = [
    importlib.import_module(f".{module.name}", __package__)
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if not module.name.startswith("test_")
]
OWN_SUBJECTS = {
    name: subject
    for module in MODULES
    for name, subject in getattr(module, "SUBJECTS", {}).items()
}
SUBJECTS = {
    name: OWN_SUBJECTS.get(name) or subject_from_schema(name) for name in SCHEMAS
}
REFUSALS = (IndexError, TypeError, ValueError)

each_operator = pytest.mark.parametrize("name", sorted(SUBJECTS))


@pytest.fixture
def explore(request):
    """Calls a function with a Draw for each of some examples."""

    def explore(check, examples, max_elements=math.inf):
        @seed(request.node.name)
        @settings(
            max_examples=examples * request.config.getoption("--effort"),
            database=None,
            deadline=None,
            phases=[Phase.generate, Phase.shrink],
            report_multiple_bugs=False,
            suppress_health_check=[HealthCheck.too_slow],
        )
        @given(st.data())
        def run_example(data):
            # Unlike data.draw, this does not print every choice of a failure.
            check(Draw(data.conjecture_data.draw, max_elements))

        run_example()

    return explore


@pytest.fixture
def check(device, on_gpu, place):
    """Runs a function of a call's tensors, in a random layout and with any `out`.

    Its results must be as expected, or it must refuse if that is None. Either
    way, it must change no byte but those of its results.
    """

    def check(draw, function, tensors, expected, needs_out=False, is_plan=False):
        memory = Memory(draw, tensors, on_gpu)
        if expected is None:
            # Where an operator can work in place, a refusal must spare the input.
            outputs = [(x.dtype, x.shape) for x in tensors[:1] if draw.one_in(3)]
        elif needs_out or not draw.one_in(3):
            outputs = [(x.dtype, x.values.shape) for x in expected]
        else:
            outputs = []
        for dtype, shape in outputs:
            memory.add_output(dtype, tuple(shape))
        note(f"NumPy: {memory.uses_numpy}; {memory.inputs}; out: {memory.outputs}")

        before = memory.fill()
        buffer = place(torch.from_numpy(before).clone())

        def array(view):
            if memory.uses_numpy:
                return view.in_numpy(buffer.numpy())
            return view.in_torch(buffer)

        out = tuple(map(array, memory.outputs)) or None
        try:
            results = function(*map(array, memory.inputs), out=out, device=device)
            sj.synchronize(device)
        except REFUSALS as error:
            lacks_copy = is_plan and memory.may_overlap and " overlaps " in str(error)
            if expected is not None and not lacks_copy:
                raise
        else:
            assert expected is not None, "the call was not refused"
            for result, wanted in zip(as_tuple(results), expected, strict=True):
                assert_matches(result, wanted)
            for view, wanted in zip(memory.outputs, expected, strict=False):
                written = view.in_numpy(buffer.cpu().numpy())
                assert_matches(to_tensor(written), wanted)
                view.in_numpy(before)[...] = written
        np.testing.assert_array_equal(buffer.cpu().numpy(), before)

    return check


def bind(name, call):
    """The operator as a function of the call's tensors alone."""
    note(f"{name}: {call}")
    operator = getattr(sj, name)
    return lambda *tensors, **options: operator(**call.using(tensors), **options)


def test_every_subject_is_an_operator():
    assert OWN_SUBJECTS.keys() <= SUBJECTS.keys()


@each_operator
def test_eager_calls(name, explore, check):
    subject = SUBJECTS[name]

    def example(draw):
        for _ in range(6):
            call = subject.draw_call(draw)
            expected = subject.expect(call)
            converts = expected is not None and call.out_dtype is not None
            if converts:
                expected = (Exactly(convert(expected[0].values, call.out_dtype)),)
            check(draw, bind(name, call), call.tensors, expected, needs_out=converts)

    explore(example, examples=7)


@each_operator
def test_plans(name, explore, check, device):
    subject = SUBJECTS[name]

    def example(draw):
        first = subject.draw_call(draw)
        signature = Signature(draw, first.tensors)
        note(signature.types)
        try:
            plan = sj.jit(bind(name, first), *signature.types, device=device)
        except REFUSALS:
            if subject.expect(first) is not None:
                raise
            return
        for call in [first, *(with_other_sizes(draw, first) for _ in range(5))]:
            note(call)
            expected = subject.expect(call) if signature.admits(call.tensors) else None
            check(draw, plan, call.tensors, expected, is_plan=True)

    explore(example, examples=5)


@each_operator
def test_near_misses(name, explore, check):
    """An invalid call is refused. For a valid one, the types are inferred."""
    subject = SUBJECTS[name]

    def judge(draw, call):
        function = bind(name, call)
        expected = subject.expect(call)
        if expected is None or not call.tensors:
            check(draw, function, call.tensors, expected)
            return
        types = Signature(draw, call.tensors).types
        note(types)
        outputs = sj.infer(name, **call.using(types)).outputs
        for output, wanted in zip(outputs, expected, strict=True):
            assert output.dtype == NAMES[wanted.dtype]
            sizes = zip(output.shape, wanted.values.shape, strict=True)
            assert all(inferred in (-1, size) for inferred, size in sizes), output

    def example(draw):
        call = subject.draw_call(draw)
        for _ in range(10):
            judge(draw, draw_near_miss(draw, call))

    # A small change may broadcast two long dims against each other.
    explore(example, examples=10, max_elements=100)
