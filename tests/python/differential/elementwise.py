"""fmod, the comparisons, and the logical and bitwise operators."""

from functools import partial, reduce

import numpy as np
import torch

from . import dtypes
from .calls import Call, Exactly, Subject
from .dtypes import as_tensor, convert, holds, kind, to_tensor

SCALARS = [2, 0, -1, 300, -(2**63), True, False, 0.5, -0.0, 0.1, 1e300, float("nan")]


def draw_call(choices, names, draw, widest_result=torch.bool):
    shape = draw.shape()
    first = draw.fixed("first", choices)
    second = draw.fixed("second", choices + [first] * len(choices))
    arguments = {
        name: draw.tensor(draw.broadcastable_to(shape), dtype)
        for name, dtype in zip(names, [first, second], strict=False)
    }
    if len(names) == 2 and draw.one_in(8):
        arguments[draw.choice(names)] = draw.choice(SCALARS)
    holders = [dtype for dtype in dtypes.ALL if kind(dtype) >= kind(widest_result)]
    return Call(arguments, draw.fixed("out", [None] * 3 * len(holders) + holders))


def promote(*operands):
    """A tensor counts even if it is 0-d, and a scalar only for its kind."""
    tensors = [x.dtype for x in operands if isinstance(x, torch.Tensor)]
    promoted = torch.empty(1, dtype=reduce(torch.promote_types, tensors))
    scalars = [x for x in operands if not isinstance(x, torch.Tensor)]
    return torch.result_type(promoted, *scalars) if scalars else promoted.dtype


def operands_as(dtype, *operands):
    return [convert(as_tensor(operand, dtype), dtype) for operand in operands]


def fmod(input, other):
    dtype = promote(input, other)
    input, other = operands_as(dtype, input, other)
    # PyTorch judges the call, but refuses integer zeros and loses huge quotients.
    torch.fmod(input, torch.ones_like(other))
    wide = torch.float64 if dtype.is_floating_point else torch.int64
    exact = np.fmod(input.to(wide).numpy(), other.to(wide).numpy())
    return Exactly(to_tensor(exact).to(dtype))


def bitwise_and(input, other):
    return Exactly(torch.bitwise_and(*operands_as(promote(input, other), input, other)))


def compare(function, input, other):
    dtype = promote(input, other)
    if not all(isinstance(x, torch.Tensor) or holds(dtype, x) for x in (input, other)):
        dtype = torch.int64
    return Exactly(function(*operands_as(dtype, input, other)))


def logical(function, **operands):
    return Exactly(function(*operands_as(torch.bool, *operands.values())))


BINARY = ["input", "other"]
draw_unary = partial(draw_call, dtypes.ALL, ["input"])
draw_binary = partial(draw_call, dtypes.ALL, BINARY)
draw_fmod = partial(draw_call, dtypes.ALL, BINARY, widest_result=torch.float64)
draw_bitwise = partial(
    draw_call, [*dtypes.INTEGERS, torch.bool], BINARY, widest_result=torch.int64
)

SUBJECTS = {
    "bitwise_and": Subject(draw_bitwise, bitwise_and),
    "eq": Subject(draw_binary, partial(compare, torch.eq)),
    "fmod": Subject(draw_fmod, fmod),
    "logical_and": Subject(draw_binary, partial(logical, torch.logical_and)),
    "logical_not": Subject(draw_unary, partial(logical, torch.logical_not)),
    "logical_or": Subject(draw_binary, partial(logical, torch.logical_or)),
    "logical_xor": Subject(draw_binary, partial(logical, torch.logical_xor)),
    "ne": Subject(draw_binary, partial(compare, torch.ne)),
}
