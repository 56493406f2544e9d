"""The elementwise operators."""

from functools import partial, reduce

import numpy as np
import torch

from . import dtypes
from .calls import Call, Exactly, Roughly, Subject, require
from .dtypes import accumulator, as_tensor, convert, holds, kind, to_tensor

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


def without_minus_one(divisor):
    """PyTorch traps at the lowest integer by -1."""
    return divisor.where(divisor != -1, 1) if divisor.dtype.is_signed else divisor


def fmod(input, other):
    dtype = promote(input, other)
    input, other = operands_as(dtype, input, other)
    # PyTorch judges the call, but loses huge quotients.
    torch.fmod(input, without_minus_one(other))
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


def arithmetic_operands(input, other, gives_float=False):
    """The result's dtype, and the operands in the one that it is computed in."""
    dtype = promote(input, other)
    if gives_float and not dtype.is_floating_point:
        dtype = torch.float32
    wide = torch.promote_types(dtype, torch.float32) if kind(dtype) == 2 else dtype
    has_scalar = not all(isinstance(x, torch.Tensor) for x in (input, other))
    operands = operands_as(wide if has_scalar else dtype, input, other)
    return dtype, *(x.to(wide) for x in operands)


def arithmetic(function, input, other):
    dtype, input, other = arithmetic_operands(input, other)
    return Exactly(function(input, other).to(dtype))


def extreme(function, input, other):
    input, other = operands_as(promote(input, other), input, other)
    # Of 0 and -0, PyTorch gives either, depending on the layout.
    return Exactly(torch.where(input == other, input, function(input, other)))


def div(input, other, rounding_mode):
    dtype, input, other = arithmetic_operands(input, other, rounding_mode is None)
    torch.div(input, without_minus_one(other), rounding_mode=rounding_mode)
    if dtype.is_floating_point and rounding_mode == "floor":
        # PyTorch loses huge quotients, as it does in fmod.
        return Exactly(to_tensor(input.numpy() // other.numpy()).to(dtype))
    if dtype.is_floating_point:
        return Exactly(torch.div(input, other, rounding_mode=rounding_mode).to(dtype))
    input, other = input.long(), other.long()
    plain = torch.div(input, without_minus_one(other), rounding_mode=rounding_mode)
    return Exactly(plain.where(other != -1, -input).to(dtype))


def within_ulps(ulps, values, dtype, scale=None):
    """`values` are in f64, and so may be a few of its ulps off themselves."""
    limits = accumulator(dtype)
    size = (values if scale is None else scale).abs().nan_to_num(0, 0)
    ulp = 2 ** size.clamp(limits.tiny, limits.max).log2().floor() * limits.eps
    return Roughly(values, dtype, (ulps + 3 * (dtype == torch.float64)) * ulp)


def power(input, other):
    dtype, base, exponent = arithmetic_operands(input, other)
    is_scalar = not isinstance(other, torch.Tensor)
    if not dtype.is_floating_point:
        require(not is_scalar or other >= 0)
        return Exactly(torch.pow(base, exponent))
    # With a tensor for an exponent, PyTorch follows C at -0 and -inf.
    ulps = 3 if is_scalar and other in (-2, -1, -0.5, 0.5, 2, 3, 4) else 1
    base, exponent = torch.broadcast_tensors(base.double(), exponent.double())
    return within_ulps(ulps, torch.pow(base, exponent.contiguous()), dtype)


def float_function(function, ulps, input):
    dtype = input.dtype if input.is_floating_point() else torch.float32
    return within_ulps(ulps, function(convert(input, dtype).double()), dtype)


def gelu(input, approximate):
    dtype = input.dtype if input.is_floating_point() else torch.float32
    x = convert(input, dtype).double()
    values = torch.nn.functional.gelu(x, approximate=approximate)
    # PyTorch overflows on the way to a huge result.
    return within_ulps(2, values.where(~(x > 100), x), dtype, scale=x)


def times_sigmoid(factor, x):
    """Unlike PyTorch's functions, this keeps the digits of a subnormal result."""
    root = (x.clamp(max=0) / 2).exp()
    return factor * root * root / (1 + (-x.abs()).exp())


def where(condition, input, other):
    require(condition.dtype == torch.bool)
    dtype = promote(condition, input, other)
    return Exactly(torch.where(condition, *operands_as(dtype, input, other)))


def cast(input, dtype):
    require(dtype in BY_NAME)
    return Exactly(convert(input, BY_NAME[dtype]))


def user_function(tensors, source):
    """Of another source or number of tensors, only the type is asked."""
    require(1 <= len(tensors) <= 4)
    tensors = torch.broadcast_tensors(*operands_as(promote(*tensors), *tensors))
    a, b, c = (tensors * 3)[:3]
    return Exactly(torch.where(a < b, c, a))


def draw_division(draw):
    """One integer 0 refuses a whole call, so most calls have none."""
    call = draw_number(draw)
    other = call.arguments["other"]
    if torch.is_tensor(other) and kind(other.dtype) < 2 and not draw.one_in(4):
        other = other.masked_fill(other == 0, 1)
    return Call(call.arguments | {"other": other}, call.out_dtype)


def draw_div(draw):
    mode = draw.fixed("mode", [None, "trunc", "floor"])
    call = draw_division(draw)
    return Call(call.arguments | {"rounding_mode": mode}, call.out_dtype)


def draw_pow(draw):
    arguments = draw_number(draw).arguments
    if torch.is_tensor(arguments["input"]) and draw.one_in(4):
        arguments["other"] = draw.fixed("exponent", [-2, -1, -0.5, 0.5, 2, 3, 4])
    return Call(arguments)


def draw_float(draw, **choices):
    dtype = draw.fixed("dtype", [*dtypes.FLOATS, torch.int32, torch.bool])
    attributes = {name: draw.fixed(name, options) for name, options in choices.items()}
    return Call({"input": draw.tensor(draw.shape(), dtype)} | attributes)


def draw_where(draw):
    arguments = draw_number(draw).arguments
    shape = next(x.shape for x in arguments.values() if torch.is_tensor(x))
    condition = draw.tensor(draw.broadcastable_to(shape), torch.bool)
    return Call({"condition": condition} | arguments)


def draw_cast(draw):
    input = draw.tensor(draw.shape(), draw.fixed("from", dtypes.ALL))
    return Call({"input": input, "dtype": draw.fixed("to", list(BY_NAME))})


def draw_user_function(draw):
    shape = draw.shape()
    tensors = [
        draw.tensor(draw.broadcastable_to(shape), draw.fixed(name, dtypes.ALL))
        for name in "abc"
    ]
    return Call({"tensors": tensors, "source": "a < b ? c : a"})


def exact_subject(function):
    draw = partial(draw_call, dtypes.ALL, ["input"], widest_result=torch.float64)
    return Subject(draw, lambda input: Exactly(function(input)))


def float_subject(function, ulps):
    return Subject(draw_float, partial(float_function, function, ulps))


BY_NAME = {name: dtype for dtype, name in dtypes.NAMES.items()}
BINARY = ["input", "other"]
draw_unary = partial(draw_call, dtypes.ALL, ["input"])
draw_binary = partial(draw_call, dtypes.ALL, BINARY)
draw_number = partial(draw_call, dtypes.ALL, BINARY, widest_result=torch.float64)
draw_bitwise = partial(
    draw_call, [*dtypes.INTEGERS, torch.bool], BINARY, widest_result=torch.int64
)

SUBJECTS = {
    "abs": exact_subject(torch.abs),
    "add": Subject(draw_number, partial(arithmetic, torch.add)),
    "bitwise_and": Subject(draw_bitwise, bitwise_and),
    "cast": Subject(draw_cast, cast),
    "cos": float_subject(torch.cos, ulps=3),
    "div": Subject(draw_div, div),
    "elementwise": Subject(draw_user_function, user_function),
    "eq": Subject(draw_binary, partial(compare, torch.eq)),
    "erf": float_subject(torch.erf, ulps=5),
    "exp": float_subject(torch.exp, ulps=1.5),
    "fmod": Subject(draw_division, fmod),
    "ge": Subject(draw_binary, partial(compare, torch.ge)),
    "gelu": Subject(partial(draw_float, approximate=["none", "tanh"]), gelu),
    "gt": Subject(draw_binary, partial(compare, torch.gt)),
    "le": Subject(draw_binary, partial(compare, torch.le)),
    "log": float_subject(torch.log, ulps=2),
    "logical_and": Subject(draw_binary, partial(logical, torch.logical_and)),
    "logical_not": Subject(draw_unary, partial(logical, torch.logical_not)),
    "logical_or": Subject(draw_binary, partial(logical, torch.logical_or)),
    "logical_xor": Subject(draw_binary, partial(logical, torch.logical_xor)),
    "lt": Subject(draw_binary, partial(compare, torch.lt)),
    "maximum": Subject(draw_number, partial(extreme, torch.maximum)),
    "minimum": Subject(draw_number, partial(extreme, torch.minimum)),
    "mul": Subject(draw_number, partial(arithmetic, torch.mul)),
    "ne": Subject(draw_binary, partial(compare, torch.ne)),
    "neg": exact_subject(torch.neg),
    "pow": Subject(draw_pow, power),
    "relu": exact_subject(torch.relu),
    "round": exact_subject(torch.round),
    "rsqrt": float_subject(torch.rsqrt, ulps=1.5),
    "sigmoid": float_subject(partial(times_sigmoid, 1), ulps=3),
    "silu": float_subject(lambda x: times_sigmoid(x, x), ulps=4),
    "sin": float_subject(torch.sin, ulps=3),
    "sqrt": float_subject(torch.sqrt, ulps=0.5),
    "sub": Subject(draw_number, partial(arithmetic, torch.sub)),
    "tanh": float_subject(torch.tanh, ulps=3),
    "where": Subject(draw_where, where),
}
