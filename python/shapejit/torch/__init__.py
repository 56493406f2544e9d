"""Runs PyTorch's models on shapejit, for inference.

`torch.compile(model, backend="shapejit")` finds the back end with no import.
"""

from .._explanation import Explanation
from ._backend import backend
from ._explain import explain
from ._export import decompose, prepare

__all__ = ["Explanation", "backend", "decompose", "explain", "prepare"]
