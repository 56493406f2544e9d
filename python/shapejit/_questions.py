"""A stand-in's shape and dtype. Each answers what the types prove, or raises.

Whatever they answered would hold for every run of the traced function.
"""

import sys
from typing import Any, NoReturn

from ._scalars import LONG_NAMES, dtype_name, is_numpy_scalar, numpy_dtype
from ._sizes import Size


class Shape(tuple[int | Size, ...]):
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
        return bool(left != right)
    except TypeError:
        return False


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
    def is_floating_point(self) -> bool:
        return "f" in self._name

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
