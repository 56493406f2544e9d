"""The methods of a stand-in that give it another shape."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _operators as ops

if TYPE_CHECKING:
    from ._stand_in import StandIn


def _spread(args: tuple[Any, ...]) -> Any:
    """Sizes or dims, whether they were given one by one or as one list or text."""
    return args[0] if len(args) == 1 and isinstance(args[0], Sequence) else args


def _wrap(dim: int, rank: int) -> int:
    if not -rank <= operator.index(dim) < rank:
        raise IndexError(f"the dim {dim} is not one of {rank}")
    return operator.index(dim) % rank


def reshape(x: StandIn, *shape: Any) -> StandIn:
    """The same elements in another shape, in which one size may be -1."""
    return x._share(ops.reshape(x, _spread(shape)))


def expand(x: StandIn, *shape: Any) -> StandIn:
    """Repeats dims of size 1, and adds leading ones. -1 keeps a size."""
    return x._share(ops.expand(x, _spread(shape)))


def permute(x: StandIn, *dims: Any) -> StandIn:
    """Takes, for each dim of the result, that of this stand-in."""
    order = _spread(dims)
    return x._share(ops.transpose(x, order if order or x.ndim else None))


def swapaxes(x: StandIn, first: int, second: int) -> StandIn:
    """Exchanges two dims."""
    order = list(range(x.ndim))
    first, second = _wrap(first, x.ndim), _wrap(second, x.ndim)
    order[first], order[second] = second, first
    return permute(x, order)


def transpose(x: StandIn, *dims: Any) -> StandIn:
    """NumPy's, which takes all dims in their new order, or PyTorch's, which swaps two.

    Where the two would give different results, it is refused.
    """
    if not dims or dims[0] is None:
        return x._share(ops.transpose(x))
    if len(dims) != 2:
        return permute(x, *dims)
    if x.ndim == 2 and [_wrap(dim, 2) for dim in dims] == [0, 1]:
        raise TypeError(
            f"transpose{dims} of a matrix changes nothing in NumPy, but swaps its "
            f"dims in PyTorch; write .mT or swapaxes{dims} to swap them"
        )
    return swapaxes(x, *dims)


def squeeze(x: StandIn, axis: Any = None, *, dim: Any = None) -> StandIn:
    """Drops dims of size 1. One that `dim` names may be of another size, and stays."""
    if axis is not None and dim is not None:
        raise TypeError("squeeze() takes axis or dim, not both")
    named = dim if axis is None else axis
    if named is None:
        named = range(x.ndim)
    dims = {_wrap(each, x.ndim) for each in _spread((named,))}
    ones = {each for each in dims if x.shape[each] == 1}
    if axis is not None and ones != dims:
        raise ValueError(f"squeeze: dim {min(dims - ones)} of {x} is not of size 1")
    return reshape(x, [size for d, size in enumerate(x.shape) if d not in ones])


def unsqueeze(x: StandIn, dim: int) -> StandIn:
    """Adds a dim of size 1, which is `dim` in the result."""
    dim = _wrap(dim, x.ndim + 1)
    return reshape(x, *x.shape[:dim], 1, *x.shape[dim:])


def flatten(x: StandIn, start_dim: int = 0, end_dim: int = -1) -> StandIn:
    """Merges the dims from `start_dim` to `end_dim`, inclusive."""
    first, last = (_wrap(dim, max(x.ndim, 1)) for dim in (start_dim, end_dim))
    if first > last:
        raise ValueError("flatten: start_dim must not come after end_dim")
    shape: tuple[Any, ...] = x.shape
    merged = math.prod(shape[first : last + 1])
    return reshape(x, *shape[:first], merged, *shape[last + 1 :])


def unflatten(x: StandIn, dim: int, sizes: Sequence[Any]) -> StandIn:
    """Splits one dim into several."""
    dim = _wrap(dim, x.ndim)
    return reshape(x, *x.shape[:dim], *sizes, *x.shape[dim + 1 :])
