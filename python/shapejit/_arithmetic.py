"""Those of Python's operators that take more than a call of one of ours."""

from typing import Any

from . import _operators as ops
from ._scalars import to_number
from ._symbolic import Symbolic, is_array


def floor_divide(dividend: Any, divisor: Any) -> Any:
    return ops.div(dividend, divisor, rounding_mode="floor")


def remainder(dividend: Any, divisor: Any) -> Any:
    """With the divisor's sign, unlike that of fmod."""
    rest = ops.fmod(dividend, divisor)
    if isinstance(divisor, Symbolic) or is_array(divisor):
        wrong_sign = (rest != 0) & ((rest < 0) != ops.lt(divisor, 0))
    else:
        wrong_sign = rest > 0 if (to_number(divisor) or 0) < 0 else rest < 0
    return ops.where(wrong_sign, rest + divisor, rest)


# Integers wrap, and the sum of two is that of their AND and their OR.


def bitwise_or(first: Any, second: Any) -> Any:
    both = ops.bitwise_and(first, second)
    if both.dtype == "bool":
        return ops.logical_or(first, second)
    return ops.add(first, second) - both


def bitwise_xor(first: Any, second: Any) -> Any:
    both = ops.bitwise_and(first, second)
    if both.dtype == "bool":
        return ops.logical_xor(first, second)
    return ops.add(first, second) - both - both


def invert(x: Any) -> Any:
    if x.dtype == "bool":
        return ops.logical_not(x)
    if x.dtype.is_floating_point:
        raise TypeError(f"~ takes bools and integers, not {x.dtype}")
    return ops.sub(255 if x.dtype == "u8" else -1, x)
