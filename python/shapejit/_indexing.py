"""x[key] and x[key] = value, for a stand-in."""

from __future__ import annotations

import array
import operator
from typing import TYPE_CHECKING, Any

from . import _operators as ops
from ._core import EQUAL, GREATER, LESS
from ._scalars import to_number
from ._sizes import NO_BOUND, Size, are_proved_equal, max_size, min_size
from ._symbolic import Symbolic, is_array

if TYPE_CHECKING:
    from ._stand_in import StandIn


def _to_item(x: StandIn, item: Any) -> Any:
    """None, an ellipsis, a slice, an int, a size, or a stand-in."""
    if item is None or item is ... or isinstance(item, Symbolic):
        return item
    if isinstance(item, slice):
        step = 1 if item.step is None else _to_bound(operator.index(item.step))
        return slice(_to_bound(item.start), _to_bound(item.stop), step)
    if isinstance(item, list | range) and all(map(_is_integer, item)):
        item = array.array("q", item)
    if is_array(item):
        return x._trace.stand_in_for(item)
    if _is_integer(item):
        return operator.index(item)
    raise IndexError(
        "a stand-in takes integers, sizes, slices, None, ... and an array or a flat "
        f"list of integers as indices, not this {type(item).__name__}"
    )


def _is_integer(item: object) -> bool:
    return type(to_number(item)) is int


def _to_bound(bound: Any) -> int | Size | None:
    if bound is None or isinstance(bound, Size):
        return bound
    return max(-NO_BOUND, min(operator.index(bound), NO_BOUND))


def _is_position(item: object) -> bool:
    return isinstance(item, int | Size)


def _is_array_item(item: object) -> bool:
    return isinstance(item, Symbolic) and not isinstance(item, Size)


def _is_whole(item: slice) -> bool:
    return item.start is None and item.stop is None and item.step == 1


def _parse(x: StandIn, key: Any) -> list[Any]:
    return [_to_item(x, item) for item in (key if isinstance(key, tuple) else (key,))]


def _without_ellipsis(x: StandIn, items: list[Any]) -> list[Any]:
    ellipses = [at for at, item in enumerate(items) if item is ...]
    if len(ellipses) > 1:
        raise IndexError("an index may hold only one ...")
    count = sum(item is not None and item is not ... for item in items)
    if count > x.ndim:
        raise IndexError(f"{count} indices are too many for {x}")
    at = ellipses[0] if ellipses else len(items)
    return [*items[:at], *[slice(None, None, 1)] * (x.ndim - count), *items[at + 1 :]]


def _from_start(position: Any, size: Any) -> Any:
    """A negative position counts from the end."""
    return position + size * min_size(max_size(-position, 0), 1)


def _checked_position(x: StandIn, dim: int, index: Any) -> Any:
    size: Any = x.shape[dim]
    # At a run, the library adds both numbers to the message.
    rule = f"an index must lie within its dim, of size {size}"
    try:
        if not isinstance(index, int) or index >= 0:
            x._trace.require(index, LESS, size, rule)
        if not isinstance(index, int) or index < 0:
            x._trace.require(index, GREATER | EQUAL, -size, rule)
    except ValueError:
        x._trace.check_open()
        raise IndexError(
            f"the index {index} is out of range for a dim of size {size}"
        ) from None
    return _from_start(index, size)


def _select(x: StandIn, dim: int, position: Any) -> StandIn:
    """The part at a position that is in range, without that dim."""
    part: StandIn = ops.slice(x, dim, position, position + 1)
    shape = list(x.shape)
    # Only a dim that is proved to be 1 can be dropped from a strided view for free.
    if dim > 0 and not are_proved_equal(part.shape[dim], 1):
        part = part.expand(*shape[:dim], 1, *shape[dim + 1 :])
    del shape[dim]
    return part.reshape(shape)


def _check_index_array(items: list[Any], expanded: list[Any]) -> None:
    arrays = [item for item in items if _is_array_item(item)]
    if any(item.dtype == "bool" for item in arrays):
        raise TypeError(
            "what a mask selects has a size that depends on data; use "
            "sj.where(mask, x, other)"
        )
    if len(arrays) > 1:
        raise IndexError("a stand-in takes one index array at most")
    if not arrays or arrays[0].ndim == 0:
        return
    # NumPy moves the array's dims to the front if an integer stands apart from it.
    places = [at for at, item in enumerate(items) if _is_position(item)]
    places += [at for at, item in enumerate(items) if _is_array_item(item)]
    before = expanded[: [*map(_is_array_item, expanded)].index(True)]
    if max(places) - min(places) >= len(places) and not all(map(_is_position, before)):
        raise IndexError(
            "NumPy and PyTorch order the dims differently when an integer stands apart "
            "from an index array; index twice, as in x[0][:, indices]"
        )


def get_item(x: StandIn, key: Any) -> StandIn:
    items = _parse(x, key)
    expanded = _without_ellipsis(x, items)
    _check_index_array(items, expanded)
    result, dim = x, 0
    gathers = []
    for item in expanded:
        if _is_position(item):
            result = _select(result, dim, _checked_position(result, dim, item))
            continue
        if item is None:
            result = result.unsqueeze(dim)
        elif not isinstance(item, slice):
            gathers.append((item, dim))
        elif not _is_whole(item):
            result = ops.slice(result, dim, item.start, item.stop, item.step)
        dim += 1
    for indices, axis in gathers:
        result = ops.gather(result, indices, axis)
    if any(indices.ndim > 0 for indices, _ in gathers):
        return result
    return x._share(result if result is not x else x.clone())


def with_item(x: StandIn, key: Any, value: Any) -> StandIn:
    """What `x` holds after x[key] = value."""
    items = _parse(x, key)
    value = x._trace.convert(value, like=x)
    if len(items) == 1 and _is_array_item(items[0]) and items[0].dtype == "bool":
        return _with_masked(x, items[0], value)
    if any(item is None or _is_array_item(item) for item in items):
        raise IndexError(
            "a stand-in is assigned to at integers, sizes, slices and ..., or at a "
            "mask; for an index array, use sj.index_copy"
        )
    return _with_part(x, 0, _without_ellipsis(x, items), value)


def _with_masked(x: StandIn, mask: StandIn, value: StandIn) -> StandIn:
    if value.ndim > 0 or mask.ndim > x.ndim:
        raise IndexError(
            "x[mask] = value takes a mask of x's leading dims and a value with no "
            "dims; use sj.where(mask, value, x)"
        )
    for size, wanted in zip(mask.shape, x.shape, strict=False):
        x._trace.require(
            size, EQUAL, wanted, "a mask must have the sizes that it masks"
        )
    return x.masked_fill(mask[(..., *[None] * (x.ndim - mask.ndim))], value)


def _with_part(x: StandIn, dim: int, items: list[Any], value: StandIn) -> StandIn:
    """`items` are for the dims from `dim` on."""
    if not items:
        while value.ndim > x.ndim and value.shape[0] == 1:
            value = value[0]
        return value.expand(x.shape)
    item, *rest = items
    if _is_position(item):
        first = _checked_position(x, dim, item)
        part = _with_part(_select(x, dim, first), dim, rest, value).unsqueeze(dim)
        step = 1
    elif _is_whole(item):
        return _with_part(x, dim + 1, rest, value)
    else:
        part = ops.slice(x, dim, item.start, item.stop, item.step)
        part = _with_part(part, dim + 1, rest, value)
        first, step = _first_of(item, x.shape[dim]), item.step
    places = ops.arange(part.shape[dim])
    places = (places if step == 1 else places * step) + first
    result: StandIn = ops.index_copy(x, dim, places, part, unique_indices=True)
    return result


def _first_of(item: slice, size: Any) -> Any:
    """The first position of a slice that is not empty."""
    if item.start is None:
        return 0 if item.step > 0 else size - 1
    start = _from_start(item.start, size)
    return max_size(start, 0) if item.step > 0 else min_size(start, size - 1)
