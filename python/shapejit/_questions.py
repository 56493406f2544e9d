"""A stand-in's sizes and dtype. Each answers what the types prove, or raises.

Whatever they answered would hold for every run of the traced function.
"""

import math
import sys
from collections.abc import Iterable
from typing import Any, NoReturn

from ._core import EQUAL, GREATER, LESS, Dim
from ._scalars import LONG_NAMES, dtype_name, is_numpy_scalar, numpy_dtype, to_number

_NO_BOUND = 2**63 - 1
_ADVICE = "a traced function must do the same for every size that its types allow"


class UnknownSize:
    """A size that only a run knows."""

    # NumPy's scalars leave comparisons to this class.
    __array_ufunc__ = None

    def __init__(self, dim: Dim, text: str) -> None:
        self._dim = dim
        # As -1, it would pass for a number in a text of dims.
        self._text = "?" if text == "-1" else text

    def __repr__(self) -> str:
        return self._text

    def __eq__(self, other: object) -> Any:
        return self._answer("==", EQUAL, other)

    def __ne__(self, other: object) -> Any:
        equal = self._answer("!=", EQUAL, other)
        return equal if equal is NotImplemented else not equal

    def __lt__(self, other: object) -> Any:
        return self._answer("<", LESS, other)

    def __le__(self, other: object) -> Any:
        return self._answer("<=", LESS | EQUAL, other)

    def __gt__(self, other: object) -> Any:
        return self._answer(">", GREATER, other)

    def __ge__(self, other: object) -> Any:
        return self._answer(">=", GREATER | EQUAL, other)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> NoReturn:
        raise TypeError(f"the size {self} is no number until a run; {_ADVICE}")

    def __hash__(self) -> NoReturn:
        raise TypeError(
            f"the size {self} is no number until a run, so no set or dict can look "
            "it up; compare it with ==, or look for it in a tuple"
        )

    def _answer(self, symbol: str, wanted: int, other: object) -> Any:
        possible = self._orders(other)
        if possible is None:
            return NotImplemented
        if possible & wanted and possible & ~wanted:
            raise TypeError(
                f"the types do not decide whether {self} {symbol} {other}; {_ADVICE}"
            )
        return bool(possible & wanted)

    def _orders(self, other: object) -> int | None:
        """Those in which it may stand to `other`; None if that is no number."""
        if isinstance(other, UnknownSize):
            return self._dim.orders(other._dim)
        number = to_number(other)
        if number is None:
            if any(hasattr(other, name) for name in ("__float__", "__complex__")):
                raise TypeError(
                    f"the size {self} is compared only with a size, an int or a "
                    f"float, not {type(other).__name__}"
                )
            return None
        if not 0 <= number <= _NO_BOUND:
            return GREATER if number < 0 else LESS if number > 0 else 0  # Or NaN.
        below = math.floor(number)
        orders = self._dim.orders(below)
        return orders & ~EQUAL | LESS if orders & EQUAL and below < number else orders


class Shape(tuple[int | UnknownSize, ...]):
    """A tuple that one difference makes unequal, whatever else is unknown."""

    __hash__ = tuple.__hash__

    def __eq__(self, other: object) -> Any:
        if not isinstance(other, tuple):
            return NotImplemented
        if len(self) != len(other) or any(map(_are_unequal, self, other)):
            return False
        return super().__eq__(other)

    def __ne__(self, other: object) -> Any:
        return not self == other if isinstance(other, tuple) else NotImplemented


def _are_unequal(left: object, right: object) -> bool:
    try:
        return left != right
    except TypeError:
        return False


def shape_of(dims: Iterable[Dim]) -> Shape:
    def size_of(dim: Dim) -> int | UnknownSize:
        least, most, text = dim.describe()
        return least if least == most else UnknownSize(dim, text)

    return Shape(map(size_of, dims))


class TracedDType:
    """Equal to each way of naming it that operators take.

    It is no string, because NumPy would read "i8" as eight bytes.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return self._name

    def __format__(self, spec: str) -> str:
        return format(self._name, spec)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"a stand-in's dtype has no {name}; compare it with ==, or ask str() or "
            "np.dtype() of it"
        )

    @property
    def dtype(self) -> Any:
        """With this, NumPy takes it for one of its own."""
        return numpy_dtype(self._name)

    def __eq__(self, other: object) -> bool:
        name = dtype_name(other)
        if name in LONG_NAMES or other is None or _is_dtype(other):
            return name == self._name
        raise TypeError(
            f"the dtype {self} was compared with {other!r}, which is not a dtype's "
            'name such as "f32" or "float32", nor a dtype of NumPy or PyTorch'
        )

    def __hash__(self) -> NoReturn:
        raise TypeError(
            f"the dtype {self} has several names, so no set or dict can look it up; "
            "look for it in a tuple, or use str() of it"
        )


def _is_dtype(value: object) -> bool:
    """Whether it is one of NumPy's or PyTorch's, even one that shapejit lacks."""
    if isinstance(value, type):
        return is_numpy_scalar(value)
    libraries = filter(None, map(sys.modules.get, ("numpy", "torch")))
    return isinstance(value, tuple(library.dtype for library in libraries))
