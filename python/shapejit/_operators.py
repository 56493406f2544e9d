"""One function for each of the library's operators."""

from . import _core
from ._schemas import SCHEMAS, docstring, signature

__all__ = list(SCHEMAS)

globals().update(
    (name, _core.make_operator(op, f"{signature(op)}\n--\n\n{docstring(op)}"))
    for name, op in SCHEMAS.items()
)
