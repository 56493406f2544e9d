"""Views, and operators that join, repeat or pad."""

import itertools

from ... import _operators as ops
from ..._sizes import are_proved_equal
from .._nodes import MAX_RANK, need
from .site import Site, Value, axis, number, rule


@rule("view", "_unsafe_view", "unsqueeze", "squeeze", "squeeze.dim", "squeeze.dims")
def _reshape(site: Site, x: Value, *_: Value) -> Value:
    return ops.reshape(x, site.shape)


@rule("alias", "detach")
def _alias(site: Site, x: Value) -> Value:
    return x


@rule("expand")
def _expand(site: Site, x: Value, *_: Value, **options: Value) -> Value:
    return ops.expand(x, site.shape)


@rule("permute")
def _permute(site: Site, x: Value, dims: Value) -> Value:
    return x.permute(number(dims))


@rule("transpose.int", "t")
def _transpose(site: Site, x: Value, first: Value = 0, second: Value = -1) -> Value:
    return x.swapaxes(axis(x, first), axis(x, second)) if x.ndim > 1 else x


@rule("slice.Tensor")
def _slice(
    site: Site, x: Value, dim: Value, start: Value, end: Value, step: Value
) -> Value:
    return ops.slice(x, axis(x, dim), start, end, number(step))


@rule("select.int")
def _select(site: Site, x: Value, dim: Value, index: Value) -> Value:
    return x[(slice(None),) * axis(x, dim) + (index,)]


@rule("split_with_sizes")
def _split_with_sizes(site: Site, x: Value, lengths: Value, dim: Value) -> Value:
    bounds = itertools.pairwise([0, *itertools.accumulate(lengths)])
    return [ops.slice(x, axis(x, dim), start, end) for start, end in bounds]


@rule("split.Tensor")
def _split(site: Site, x: Value, length: Value, dim: Value) -> Value:
    return _split_with_sizes(site, x, [length] * site.result_count, dim)


@rule("unbind.int")
def _unbind(site: Site, x: Value, dim: Value) -> Value:
    return [_select(site, x, dim, index) for index in range(site.result_count)]


@rule("cat")
def _cat(site: Site, tensors: Value, dim: Value) -> Value:
    """An empty tensor comes as None."""
    parts = [site.promote(x) for x in tensors if x is not None]
    return ops.concat(parts, number(dim)) if len(parts) > 1 else parts[0]


@rule("stack")
def _stack(site: Site, tensors: Value, dim: Value) -> Value:
    return _cat(site, [x.unsqueeze(number(dim)) for x in tensors], dim)


@rule("repeat")
def _repeat(site: Site, x: Value, counts: Value) -> Value:
    x = x.reshape([1] * (len(counts) - x.ndim) + [*x.shape])
    for dim, count in enumerate(counts):
        if not are_proved_equal(count, 1):
            need(x.ndim < MAX_RANK, "it has no dim to spare")
            before, (size, *after) = x.shape[:dim], x.shape[dim:]
            x = x.unsqueeze(dim).expand([*before, count, size, *after])
            x = x.reshape([*before, count * size, *after])
    return x


@rule("flip")
def _flip(site: Site, x: Value, dims: Value) -> Value:
    for dim in dims:
        x = ops.slice(x, axis(x, dim), step=-1)
    return x


@rule("roll")
def _roll(site: Site, x: Value, shifts: Value, dims: Value) -> Value:
    need(dims, "it rolls all the elements as one row")
    for shift, dim in zip(shifts, dims, strict=True):
        size = x.shape[axis(x, dim)]
        need(isinstance(size, int), "it rolls a dim that varies")
        cut = -shift % size
        x = ops.concat([ops.slice(x, dim, cut), ops.slice(x, dim, 0, cut)], dim)
    return x


@rule("constant_pad_nd")
def _constant_pad(site: Site, x: Value, amounts: Value, value: Value) -> Value:
    return ops.pad(x, amounts, value=site.tensor(value)) if amounts else x


@rule("reflection_pad1d", "reflection_pad2d")
def _reflection_pad(site: Site, x: Value, amounts: Value) -> Value:
    return ops.pad(x, amounts, "reflect")


@rule("replication_pad1d", "replication_pad2d")
def _replication_pad(site: Site, x: Value, amounts: Value) -> Value:
    return ops.pad(x, amounts, "replicate")


def _above_diagonal(x: Value) -> Value:
    """For each element of a matrix, by how much it is."""
    rows, columns = map(ops.arange, x.shape[-2:])
    return columns - rows.unsqueeze(1)


@rule("triu")
def _triu(site: Site, x: Value, diagonal: Value) -> Value:
    return ops.where(_above_diagonal(x) >= diagonal, x, site.tensor(0))


@rule("tril")
def _tril(site: Site, x: Value, diagonal: Value) -> Value:
    return ops.where(_above_diagonal(x) <= diagonal, x, site.tensor(0))
