"""What stand-ins and unknown sizes have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

from . import _core

if TYPE_CHECKING:
    from ._trace import Trace


class Symbolic(_core.Symbolic):
    """Something of a traced function that only a run will know."""

    # NumPy's arrays and scalars leave their operators to this class.
    __array_ufunc__ = None

    def __init__(self, trace: Trace, handle: _core.Handle) -> None:
        super().__init__()
        self._trace = trace
        self._handle = handle

    @classmethod
    def __torch_function__(cls, function: Any, *args: Any, **kwargs: Any) -> NoReturn:
        name = getattr(function, "__name__", "a function")
        # After a TypeError, PyTorch leaves an operator to this class. That would
        # turn `tensor += x` into `tensor = tensor + x`.
        if name.startswith("__i") or (name.endswith("_") and not name.endswith("__")):
            raise ValueError(
                "a tensor cannot be changed in place by what only a run will know; "
                "write a = a + b for a += b"
            )
        raise TypeError(
            f"PyTorch's {name} cannot take what only a run will know; use shapejit's "
            "operators, and sj.constant(tensor) to index a tensor"
        )

    def _read(self) -> _core.Handle:
        """What to pass to the program for it."""
        return self._handle


def is_array(value: object) -> bool:
    return _core.layout_of(value, "jit", "an array") is not None
