"""Operators over rows, or over other sets of dims."""

import math

from ... import _operators as ops
from ..._sizes import max_size
from .._nodes import need
from .site import Site, Value, axis, number, rule


def _axes(x: Value, dims: Value) -> Value:
    """With none, they are all."""
    listed = dims if isinstance(dims, list | tuple) else [] if dims is None else [dims]
    return [axis(x, dim) for dim in listed] or None


@rule("sum", "sum.dim_IntList")
def _sum(
    site: Site,
    x: Value,
    dims: Value = None,
    keepdim: Value = False,
    dtype: Value = None,
) -> Value:
    return ops.sum(site.promote(x), _axes(x, dims), keepdim)


@rule("mean", "mean.dim")
def _mean(
    site: Site,
    x: Value,
    dims: Value = None,
    keepdim: Value = False,
    dtype: Value = None,
) -> Value:
    return ops.mean(site.promote(x), _axes(x, dims), keepdim)


@rule("amax", "max")
def _amax(site: Site, x: Value, dims: Value = None, keepdim: Value = False) -> Value:
    return ops.max(x, _axes(x, dims), keepdim)


@rule("amin", "min")
def _amin(site: Site, x: Value, dims: Value = None, keepdim: Value = False) -> Value:
    return x.amin(_axes(x, dims), keepdim=keepdim)


@rule("any", "any.dim")
def _any(site: Site, x: Value, dim: Value = None, keepdim: Value = False) -> Value:
    return x.any(dim=_axes(x, dim), keepdim=keepdim)


@rule("all", "all.dim")
def _all(site: Site, x: Value, dim: Value = None, keepdim: Value = False) -> Value:
    return x.all(dim=_axes(x, dim), keepdim=keepdim)


@rule("argmax")
def _argmax(site: Site, x: Value, dim: Value, keepdim: Value) -> Value:
    return ops.argmax(x, None if dim is None else axis(x, dim), keepdim)


@rule("cumsum")
def _cumsum(site: Site, x: Value, dim: Value, dtype: Value) -> Value:
    return ops.cumsum(site.promote(x), axis(x, dim))


@rule("var.correction")
def _var(site: Site, x: Value, dims: Value, correction: Value, keepdim: Value) -> Value:
    axes, x = _axes(x, dims), site.widen(x)
    correction = 1 if correction is None else correction
    need(isinstance(correction, int), "its correction is not an integer")
    count = math.prod(x.shape[dim] for dim in axes or range(x.ndim))
    centred = x - ops.mean(x, axes, True)
    return ops.sum(centred * centred, axes, keepdim) / max_size(count - correction, 0)


@rule("linalg_vector_norm")
def _norm(
    site: Site, x: Value, order: Value, dims: Value, keepdim: Value, dtype: Value
) -> Value:
    need(number(order) == 2, "it is not the Euclidean norm")
    x = site.widen(x)
    return ops.sqrt(ops.sum(x * x, _axes(x, dims), keepdim))


@rule("_softmax")
def _softmax(site: Site, x: Value, dim: Value, half_to_float: Value) -> Value:
    return ops.softmax(site.promote(x), axis(x, dim))


@rule("_safe_softmax")
def _safe_softmax(site: Site, x: Value, dim: Value, dtype: Value) -> Value:
    x, dim = site.promote(x), axis(x, dim)
    return ops.where(ops.max(x, dim, True) == -math.inf, 0.0, ops.softmax(x, dim))


@rule("_log_softmax")
def _log_softmax(site: Site, x: Value, dim: Value, half_to_float: Value) -> Value:
    x, dim = site.widen(x), axis(x, dim)
    shifted = x - ops.max(x, dim, True)
    return shifted - ops.log(ops.sum(ops.exp(shifted), dim, True))
