"""What rules are written with.

A rule takes a Site, and then each of its operator's parameters. Tensors are stand-ins.
It returns the result, or the first few, and the caller casts them to their dtypes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import torch

from ... import _operators as ops
from ..._sizes import Size
from ..._stand_in import StandIn
from .._nodes import DTYPES, Tensor, need

# A stand-in, a size or a number. Operators are typed for arrays, so it says no more.
Value: TypeAlias = Any
Rule = TypeVar("Rule", bound=Callable[..., Any])

RULES: dict[str, Callable[..., Any]] = {}
_TORCH_DTYPES = {short: dtype for dtype, short in DTYPES.items()}


def rule(*names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


@dataclass(frozen=True)
class Site:
    result: Tensor  # The first, as a fake.
    result_count: int
    size_of: Callable[[Any], int | Size]
    constant: Callable[[Any, torch.dtype], StandIn]

    @property
    def dtype(self) -> torch.dtype:
        return self.result.dtype

    @property
    def shape(self) -> list[Any]:
        return [*map(self.size_of, self.result.shape)]

    def promote(self, x: Value, dtype: torch.dtype | None = None) -> Value:
        """An operand of an operator that computes in `dtype`, or else in the result's.

        Only in PyTorch does a tensor with no dims promote as a number does.
        """
        dtype = dtype or self.dtype
        if isinstance(x, StandIn):
            return x.to(DTYPES[dtype])
        if isinstance(x, Size):
            return x if dtype != torch.bool else self.tensor(x, dtype)
        if dtype == torch.bool:
            return self.tensor(x, dtype)
        if dtype.is_floating_point:
            return float(x)
        _need_to_fit(x, dtype)
        return int(x)

    def widen(self, x: Value) -> Value:
        """For a rule of several steps, which must round a narrow float only once."""
        is_narrow = self.dtype in (torch.float16, torch.bfloat16)
        return self.promote(x, torch.float32 if is_narrow else self.dtype)

    def tensor(self, x: Value, dtype: torch.dtype | None = None) -> Value:
        """Like `promote`, but a number or a size becomes a tensor with no dims."""
        dtype = dtype or self.dtype
        if isinstance(x, StandIn | Size):
            return (ops.from_size(x) if isinstance(x, Size) else x).to(DTYPES[dtype])
        if not dtype.is_floating_point and dtype != torch.bool:
            _need_to_fit(x, dtype)
        return self.constant(x, dtype)


def dtype_of(x: StandIn) -> torch.dtype:
    return _TORCH_DTYPES[str(x.dtype)]


def axis(x: StandIn, dim: Value, extra: int = 0) -> int:
    """Counted from 0, among the dims of `x` and so many more."""
    need(x.ndim + extra > 0, "it names a dim of a tensor that has none")
    return int(number(dim)) % (x.ndim + extra)


def number(x: Value) -> Any:
    """For what a kernel compiles in."""
    sizes = x if isinstance(x, list | tuple) else [x]
    need(not any(isinstance(each, Size) for each in sizes), "an attribute varies")
    return x


def need_floats(*tensors: Value) -> None:
    floats = all(x is None or x.dtype.is_floating_point for x in tensors)
    need(floats, "it is not of floats")


def _need_to_fit(x: Any, dtype: torch.dtype) -> None:
    limits = torch.iinfo(dtype)
    need(limits.min <= x <= limits.max, "a number does not fit its dtype")
