"""What a traced function asks of its stand-ins is proved, or raises."""

import itertools
import math
import operator
from fractions import Fraction  # noqa: F401 (the questions use it)

import ml_dtypes
import numpy as np
import pytest
import torch

import shapejit as sj
from shapejit._trace import Trace

COMPARISONS = [getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")]


def stand_ins(*types):
    return [*map(Trace().add_input, types)]


def ask(question, *types):
    names = dict(zip("abc", stand_ins(*types), strict=False))
    return eval(question, globals() | names)


def test_a_branch_on_shapes():
    def f(a, b):
        return sj.add(a, b) if a.shape == b.shape else sj.sub(a, b)

    x = np.float32([1, 2])
    assert sj.jit(f, "f32[n]", "f32[n]")(x, x).tolist() == [2, 4]
    assert sj.jit(f, "f32[n]", "f32[m,n]")(x, x[None]).tolist() == [[0, 0]]
    with pytest.raises(TypeError, match="do not decide whether n == m"):
        sj.jit(f, "f32[n]", "f32[m]")


@pytest.mark.parametrize(
    ("declared", "sizes"),
    [("n", range(40)), ("n>=2<=6", range(2, 7)), ("n%4>=4", range(4, 40, 4))],
)
def test_a_comparison_is_answered_just_if_every_size_agrees(declared, sizes):
    (x,) = stand_ins(f"f32[{declared}]")
    numbers = [*range(-1, 10), 2.0, 0.5, 6.5, True, np.int64(4), np.float32(1.5)]
    numbers += [2**70, -(2**70), math.inf, -math.inf, math.nan]
    for compare, number in itertools.product(COMPARISONS, numbers):
        for order in (1, -1):
            answers = {bool(compare(*(size, number)[::order])) for size in sizes}
            try:
                assert {compare(*(x.shape[0], number)[::order])} == answers
            except TypeError as error:
                assert "do not decide" in str(error)
                assert len(answers) == 2, (compare, number)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("a.shape[0] == b.shape[0]", True),
        ("a.shape[0] < c.shape[0]", True),
        ("a.shape == a.shape", True),
        ("a.shape != sj.relu(a).shape", False),
        ("a.shape == b.shape", False),
        ("b.shape == (7, 5)", False),
        ("(7,) != a.shape", True),
        ("sj.concat([a, a]).shape[0] >= a.shape[0]", True),
        ("sj.transpose(a).shape[::-1] == a.shape", True),
        ("a.shape[0] in (-1, None, 'n', b.shape[0])", True),
        ("max(a.shape[0], c.shape[0]) == c.shape[0]", True),
        ("bool(c.shape[0])", True),
        ("(a.ndim, len(a.shape), np.ndim(a), len(sj.transpose(a)))", (2, 2, 2, 3)),
        ("c.shape[1] in {5}", True),
        ("(a in {a: 1}, b in {a: 1}) == (True, False)", True),
        ("np.ndim(c) == len(np.shape(c)) == c.ndim", True),
        ("f'{a.dtype:>4}' == ' f32'", True),
        ("sj.sum(a, 0).shape in {(3,)}", True),
        ("sj.sum(a, 0).shape == torch.Size([3])", True),
        ("sj.bincount(sj.cast(sj.sum(a, 1), 'i64'), None, 5).shape[0] > 4", True),
        ("f'{c.shape[0]} {sj.one_hot(sj.cast(a, np.int32)).shape[2]}'", "n+1 ?"),
    ],
)
def test_questions_that_the_types_decide(question, answer):
    assert ask(question, "f32[n,3]", "f32[n,4]", "f32[n+1,k>=5<=5]") == answer


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("a.shape == b.shape", r"whether n == \?"),
        ("b.shape != c.shape", "do not decide"),
        ("(3,) == a.shape", "whether n == 3"),
        ("torch.Size([3]) == a.shape", "whether n == 3"),
        ("np.zeros(3).shape[0] != a.shape[0]", "whether n != 3"),
        ("sj.add(a, b).shape == a.shape", "do not decide"),
        ("1 in a.shape", "whether n == 1"),
        ("a.shape.count(0)", "whether n == 0"),
        ("all(a.shape)", "whether n != 0"),
        ("a.shape[0] in range(4)", "whether n == 0"),
        ("a.shape[0] in {1, 2}", "no set or dict"),
        ("{(3,): 0}.get(a.shape)", "no set or dict"),
        ("a.shape[0] == Fraction(3)", "not Fraction"),
        ("a.shape[0] == 3 + 0j", "not complex"),
        ("bool(torch.tensor(3.0) == a.shape[0])", "no elements yet"),
        ("bool(np.array([3]) == a.shape[0])", "no elements yet"),
        ("list(a)", "no number until a run"),
        ("np.prod(a.shape) == 0", "whether n == 0"),
        *(
            (f"{function}(a.shape[0])", "no number until a run")
            for function in ("int", "float", "range", "math.ceil")
        ),
        ("len(a)", "no number until a run"),
        ("len(sj.sum(a))", "has no dims"),
        *(
            (f"{function}(a)", "no elements yet")
            for function in (
                *("bool", "int", "float", "complex", "operator.index"),
                *("np.array", "np.size", "np.any", "np.zeros_like"),
            )
        ),
        *(
            (question, "no elements yet")
            for question in ("not a < 1", "1 in a", "a in [b]", "a.item()")
        ),
        ("np.array_equal(a, a)", "no elements yet"),
        ("a.dtype in {np.float32}", "no set or dict"),
        ("a.dtype == 'f4'", "not a dtype's name"),
        ("a.dtype != float", "not a dtype's name"),
    ],
)
def test_questions_that_raise(question, message):
    with pytest.raises(TypeError, match=message):
        ask(question, "f32[n]", "f32[-1]", "f32[-1]")


def test_sizes_of_two_traces_are_not_compared():
    (a,), (b,) = stand_ins("f32[n]"), stand_ins("f32[n]")
    with pytest.raises(ValueError, match="another trace"):
        operator.eq(a.shape, b.shape)


NAMES = {
    "f32": ["float32", np.float32, np.dtype("f4"), torch.float32],
    "bf16": ["bfloat16", ml_dtypes.bfloat16, torch.bfloat16],
    "i8": ["int8", np.int8, np.dtype("i1"), torch.int8],
    "i64": ["int64", np.int64, np.dtype("i8"), torch.int64],
    "bool": [bool, np.bool_, torch.bool],
    None: [np.uint16, np.dtype("c8"), torch.complex64],
}


@pytest.mark.parametrize("dtype", [*filter(None, NAMES)])
def test_a_dtype_equals_each_of_its_names(dtype):
    (x,) = stand_ins(f"{dtype}[n]")
    (inferred,) = sj.infer("transpose", f"{dtype}[n]").outputs
    for short, names in NAMES.items():
        for name in [short, *names]:
            same = short == dtype
            assert (x.dtype == name, name == x.dtype) == (same, same)
            assert (x.dtype != name, name != x.dtype) == (not same, not same)
    assert x.dtype == sj.cast(x, x.dtype).dtype == inferred.dtype
    assert np.zeros(1, x.dtype).dtype == NAMES[dtype][1]
    assert {str(x.dtype), inferred.dtype} == {dtype}


def test_a_size_is_named_in_a_text_of_dims():
    f = sj.jit(lambda x: sj.reshape(x, f"{x.shape[1]},-1"), "f32[2,n]")
    assert f(np.ones((2, 3), "f4")).shape == (3, 2)
    with pytest.raises(ValueError, match="bad dims"):
        sj.jit(lambda x: sj.slice(x, 0, 0, f"{x.shape[0]}"), "f32[-1]")
