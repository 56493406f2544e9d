"""Sizes that only a run knows, and their arithmetic."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from . import _arithmetic, _core
from . import _operators as ops
from ._core import EQUAL, GREATER, LESS
from ._scalars import to_number
from ._symbolic import Symbolic, is_array

if TYPE_CHECKING:
    from ._trace import Trace

_BITS = 63
NO_BOUND = 2**_BITS - 1
_ADVICE = "a traced function must do the same for every size that its types allow"
# A higher power of a size is computed by each run, as a scalar.
_MAX_POWER = 8

_Binary = Callable[[Any, Any], Any]


def _both_ways(operation: int | None, on_scalars: _Binary) -> tuple[_Binary, _Binary]:
    """An operator and its reflection. Of two integers, `operation` makes a size."""

    def apply(size: Size, other: Any, reflected: bool) -> Any:
        if isinstance(other, Symbolic) and not isinstance(other, Size):
            return NotImplemented
        order = -1 if reflected else 1
        integer = _as_integer(other)
        if operation is not None and integer is not None:
            result = _combine(size._trace, operation, *(size, integer)[::order])
            if result is not None:
                return result
        elif integer is None and to_number(other) is None and not is_array(other):
            return NotImplemented
        return on_scalars(*(size, other)[::order])

    return (
        lambda size, other: apply(size, other, False),
        lambda size, other: apply(size, other, True),
    )


def _as_integer(value: object) -> int | Size | None:
    if isinstance(value, Size):
        return value
    number = None if is_array(value) else to_number(value)
    return int(number) if isinstance(number, int) else None


def _combine(
    trace: Trace, operation: int, left: int | Size, right: int | Size
) -> int | Size | None:
    """None for a quotient that is no expression of the symbols."""
    divides = operation in (_core.DIVIDE, _core.REMAINDER)
    if divides and isinstance(right, int) and right == 0:
        raise ZeroDivisionError(f"the size {left} is divided by 0")
    operands = trace.lower_size(left), trace.lower_size(right)
    try:
        return trace.size(trace.emit_combination(operation, *operands))
    except ValueError:
        if divides and isinstance(right, Size):
            return None
        raise


class Size(Symbolic):
    """An integer that only a run knows, such as `x.shape[0]`.

    With integers, `+ - * // %` give another size. Other arithmetic gives a stand-in
    that promotes as a scalar does. A comparison gives what the types prove, or raises.
    """

    def __init__(self, trace: Trace, handle: _core.Handle, least: int, text: str):
        super().__init__(trace, handle)
        self._least = least
        # As -1, it would pass for a number in a text of dims.
        self._text = "?" if text == "-1" else text

    def __repr__(self) -> str:
        return self._text

    def __copy__(self) -> Size:
        return self

    def __deepcopy__(self, memo: object) -> Size:
        return self

    __add__, __radd__ = _both_ways(_core.ADD, ops.add)
    __sub__, __rsub__ = _both_ways(_core.SUBTRACT, ops.sub)
    __mul__, __rmul__ = _both_ways(_core.MULTIPLY, ops.mul)
    __floordiv__, __rfloordiv__ = _both_ways(_core.DIVIDE, _arithmetic.floor_divide)
    __mod__, __rmod__ = _both_ways(_core.REMAINDER, _arithmetic.remainder)
    __truediv__, __rtruediv__ = _both_ways(None, ops.div)
    _power, _reflected_power = _both_ways(None, ops.pow)

    def __pow__(self, exponent: Any) -> Any:
        integer = _as_integer(exponent)
        if isinstance(integer, Size):
            return ops.pow(self, integer._as_exponent())
        if integer is not None and integer < 0:
            return self._power(float(integer))
        if integer is not None and integer <= _MAX_POWER:
            return functools.reduce(operator.mul, [self] * integer, 1)
        if integer is not None:
            self._bound_power(abs(self), lambda base: base ** min(integer, _BITS))
        return self._power(exponent)

    def __rpow__(self, base: Any) -> Any:
        integer = _as_integer(base)
        if not isinstance(integer, int):
            return self._reflected_power(base)
        if abs(integer) > 1:
            self._bound_power(self, lambda exponent: abs(integer) ** exponent)
        return ops.pow(integer, self._as_exponent())

    def _bound_power(self, size: int | Size, power: Callable[[int], int]) -> None:
        """Python's integers never wrap, so each run checks that `power(size)` fits."""
        most = next(n for n in itertools.count() if power(n + 1) > NO_BOUND)
        rule = f"an integer power with the size {self} must fit in i64; use a float"
        self._trace.require(size, LESS | EQUAL, most, rule)

    def _as_exponent(self) -> Any:
        """For an integer base. A negative power is a float in Python, but 0 in pow."""
        orders = self._trace.program.compare_sizes(self._handle, 0)
        if self._least >= 0 or not orders & LESS:
            return self
        if not orders & GREATER:
            return self * 1.0
        rule = f"an integer's exponent, {self}, must not be negative; use a float base"
        self._trace.require(self, GREATER | EQUAL, 0, rule)
        return self

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __neg__(self) -> Any:
        return 0 - self

    def __pos__(self) -> Size:
        return self

    def __abs__(self) -> int | Size:
        return max_size(self, -self)

    def __eq__(self, other: object) -> Any:
        return self._compare("==", EQUAL, ops.eq, other)

    def __ne__(self, other: object) -> Any:
        return self._compare("!=", LESS | GREATER, ops.ne, other)

    def __lt__(self, other: object) -> Any:
        return self._compare("<", LESS, ops.lt, other)

    def __le__(self, other: object) -> Any:
        return self._compare("<=", LESS | EQUAL, ops.le, other)

    def __gt__(self, other: object) -> Any:
        return self._compare(">", GREATER, ops.gt, other)

    def __ge__(self, other: object) -> Any:
        return self._compare(">=", GREATER | EQUAL, ops.ge, other)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> NoReturn:
        raise TypeError(
            f"the size {self} is no number until a run; {_ADVICE}. Operators take "
            "it, and so does the index of a stand-in or of sj.constant(array)"
        )

    def __float__(self) -> NoReturn:
        raise TypeError(
            f"the size {self} is no number until a run; use arithmetic on it, such as "
            "n ** 0.5 for math.sqrt(n)"
        )

    def __hash__(self) -> NoReturn:
        raise TypeError(
            f"the size {self} is no number until a run, so no set or dict can look "
            "it up; compare it with ==, or look for it in a tuple"
        )

    def _compare(self, symbol: str, wanted: int, each: _Binary, other: object) -> Any:
        if is_array(other) or (
            isinstance(other, Symbolic) and not isinstance(other, Size)
        ):
            return each(self, other)
        possible = self._orders(other)
        if possible is None:
            return NotImplemented
        if possible == 0:  # NaN.
            return symbol == "!="
        if possible & wanted and possible & ~wanted:
            raise TypeError(
                f"the types do not decide whether {self} {symbol} {other}; {_ADVICE}. "
                "For min and max, there are sj.min_size and sj.max_size"
            )
        return bool(possible & wanted)

    def _orders(self, other: object) -> int | None:
        """Those in which it may stand to `other`; None if that is no number."""
        compare = self._trace.program.compare_sizes
        if isinstance(other, Size):
            if other._trace is not self._trace:
                raise ValueError("a size was compared with one of another trace")
            return compare(self._handle, other._handle)
        number = to_number(other)
        if number is None:
            if any(hasattr(other, name) for name in ("__float__", "__complex__")):
                raise TypeError(
                    f"the size {self} is compared only with a size, an int or a "
                    f"float, not {type(other).__name__}"
                )
            return None
        if not self._least <= number <= NO_BOUND:
            return GREATER if number < self._least else LESS if number > 0 else 0
        below = math.floor(number)
        orders = compare(self._handle, below)
        return orders & ~EQUAL | LESS if orders & EQUAL and below < number else orders


def min_size(first: int | Size, second: int | Size) -> int | Size:
    """The lesser of two sizes, even if only a run can tell which that is."""
    return _extreme(_core.MIN, min, first, second)


def max_size(first: int | Size, second: int | Size) -> int | Size:
    """The greater of two sizes, even if only a run can tell which that is."""
    return _extreme(_core.MAX, max, first, second)


def _extreme(
    operation: int, on_numbers: Callable[[int, int], int], *sizes: int | Size
) -> int | Size:
    for size in sizes:
        if isinstance(size, Size):
            operands = map(size._trace.lower_size, sizes)
            return size._trace.size(size._trace.emit_combination(operation, *operands))
    return on_numbers(*map(operator.index, sizes))


def are_proved_equal(first: int | Size, second: int | Size) -> bool:
    try:
        return bool(first == second)
    except TypeError:
        return False
