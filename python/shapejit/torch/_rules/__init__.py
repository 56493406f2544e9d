"""How each of ATen's operators is written in ours. Rewriting is the library's job."""

from . import creation, indexing, layers, pointwise, reductions, shapes  # noqa: F401
from .site import RULES, Site

__all__ = ["RULES", "Site"]
