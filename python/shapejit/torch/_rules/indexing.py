"""Operators that read or write at indices."""

import torch

from ... import _operators as ops
from .._nodes import need
from .site import Site, Value, axis, number, rule


def _without_wrapping(indices: Value, size: Value) -> Value:
    """Ours count a negative index from the end. This puts it out of range instead."""
    indices = indices.long()
    return ops.where(indices < 0, indices - size, indices)


def _wrapped(indices: Value, size: Value) -> Value:
    """From 0 up. An index that is out of range is an error of its own dim."""
    return ops.gather(ops.arange(size), indices)


@rule("embedding")
def _embedding(site: Site, table: Value, indices: Value, *_: Value) -> Value:
    return ops.gather(table, _without_wrapping(indices, table.shape[0]))


@rule("index_select")
def _index_select(site: Site, x: Value, dim: Value, indices: Value) -> Value:
    dim = axis(x, dim)
    return ops.gather(x, _without_wrapping(indices, x.shape[dim]).reshape(-1), dim)


@rule("gather")
def _gather(
    site: Site, x: Value, dim: Value, indices: Value, sparse_grad: Value
) -> Value:
    dim = axis(x, dim)
    need(indices.ndim == x.ndim, "its indices have another rank")
    offsets = 0
    for d, size in enumerate(x.shape):
        if d == dim:
            along = _wrapped(_without_wrapping(indices, size), size)
        else:
            along = ops.arange(indices.shape[d]).reshape([-1] + [1] * (x.ndim - d - 1))
        offsets = offsets * size + along
    return ops.gather(x.reshape(-1), offsets)


@rule("index.Tensor", "_unsafe_index.Tensor")
def _index(site: Site, x: Value, indices: Value) -> Value:
    dims = [dim for dim, each in enumerate(indices) if each is not None]
    need(all(indices[d].dtype in ("i32", "i64") for d in dims), "an index is a mask")
    if len(dims) == 1:
        return ops.gather(x, indices[dims[0]], dims[0])
    offsets = 0
    for dim in dims:
        offsets = offsets * x.shape[dim] + _wrapped(indices[dim], x.shape[dim])
    # Unless the indexed dims are neighbours, the result's come first.
    first = dims[0] if dims[-1] - dims[0] < len(dims) else 0
    others = [dim for dim in range(x.ndim) if dim not in dims]
    x = x.permute([*others[:first], *dims, *others[first:]])
    return ops.gather(x.flatten(first, first + len(dims) - 1), offsets, first)


@rule("index_copy")
def _index_copy(
    site: Site, x: Value, dim: Value, indices: Value, source: Value
) -> Value:
    dim = axis(x, dim)
    need(source.ndim == x.ndim, "its source has no dims")
    indices = _without_wrapping(indices, x.shape[dim]).reshape(-1)
    return ops.index_copy(x, dim, indices, source)


@rule("index_put")
def _index_put(
    site: Site, x: Value, indices: Value, values: Value, accumulate: Value
) -> Value:
    *skipped, last = indices
    need(not accumulate, "it accumulates")
    need(all(each is None for each in skipped), "it has several indices")
    need(last is not None and last.dtype in ("i32", "i64"), "an index is a mask")
    need(last.ndim == 1 and values.ndim <= x.ndim, "its indices are not one list")
    dim = len(skipped)
    shape = [*x.shape[:dim], last.shape[0], *x.shape[dim + 1 :]]
    return ops.index_copy(x, dim, last, site.promote(values).expand(shape))


@rule("slice_scatter")
def _slice_scatter(
    site: Site,
    x: Value,
    source: Value,
    dim: Value,
    start: Value,
    end: Value,
    step: Value,
) -> Value:
    dim = axis(x, dim)
    places = ops.slice(ops.arange(x.shape[dim]), 0, start, end, number(step))
    return ops.index_copy(x, dim, places, site.promote(source), unique_indices=True)


@rule("select_scatter")
def _select_scatter(
    site: Site, x: Value, source: Value, dim: Value, index: Value
) -> Value:
    dim = axis(x, dim)
    place = site.tensor(index, torch.int64).reshape(1)
    return ops.index_copy(x, dim, place, site.promote(source).unsqueeze(dim))
