"""The methods of a stand-in that reduce it, as NumPy or PyTorch spells them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _operators as ops

if TYPE_CHECKING:
    from ._stand_in import StandIn

Dims = int | Sequence[int] | None

_NUMPY_NAMES = {"axis", "keepdims", "ddof"}
_PYTORCH_NAMES = {"dim", "keepdim", "correction"}


def _bind(
    method: str, args: tuple[Any, ...], options: dict[str, Any], *extras: str
) -> tuple[Dims, bool]:
    """The dims, and whether to keep them."""
    if unknown := set(options) - {"axis", "dim", "keepdims", "keepdim", *extras}:
        raise TypeError(f"{method}() of a stand-in takes no {min(unknown)}")
    dims = [*args[:1], *(options[name] for name in ("axis", "dim") if name in options)]
    keep = [*args[1:], *(options[name] for name in options if "keepdim" in name)]
    if len(dims) > 1 or len(keep) > 1 or not all(type(a) is bool for a in args[1:]):
        raise TypeError(
            f"{method}() of a stand-in takes one axis or dim, and one keepdims or "
            "keepdim, which is a bool"
        )
    return dims[0] if dims else None, bool(keep and keep[0])


def _in_dtype(x: StandIn, options: dict[str, Any]) -> StandIn:
    return x if options.get("dtype") is None else x.astype(options["dtype"])


def total(x: StandIn, *args: Any, **options: Any) -> StandIn:
    """Takes axis or dim, keepdims or keepdim, and dtype."""
    dims, keep = _bind("sum", args, options, "dtype")
    return _in_dtype(ops.sum(_in_dtype(x, options), dims, keep), options)


def mean(x: StandIn, *args: Any, **options: Any) -> StandIn:
    """Takes axis or dim, keepdims or keepdim, and dtype."""
    dims, keep = _bind("mean", args, options, "dtype")
    result: StandIn = ops.mean(_in_dtype(x, options), dims, keep)
    return result


def amax(x: StandIn, *args: Any, **options: Any) -> StandIn:
    """Takes axis or dim, and keepdims or keepdim."""
    result: StandIn = ops.max(x, *_bind("amax", args, options))
    return result


def amin(x: StandIn, *args: Any, **options: Any) -> StandIn:
    """Takes axis or dim, and keepdims or keepdim."""
    dims, keep = _bind("amin", args, options)
    if x.dtype.is_floating_point:
        return -amax(-x, dims, keep)
    return ~amax(~x, dims, keep)


def argmax(x: StandIn, *args: Any, **options: Any) -> StandIn:
    """Takes axis or dim, and keepdims or keepdim."""
    dim: Any
    dim, keep = _bind("argmax", args, options)
    result: StandIn = ops.argmax(x, dim, keep)
    return result


def cumsum(x: StandIn, *args: Any, **options: Any) -> StandIn:
    """Takes axis or dim, and dtype. With neither of the first, it flattens."""
    dim: Any
    dim, _ = _bind("cumsum", args, options, "dtype")
    terms = _in_dtype(x.flatten() if dim is None else x, options)
    return _in_dtype(ops.cumsum(terms, dim or 0), options)


def _refuse_pytorchs_pair(
    method: str, args: tuple[Any, ...], options: dict[str, Any]
) -> None:
    dims, _ = _bind(method, args, options)
    is_numpys = options and set(options) <= _NUMPY_NAMES
    if not (dims is None or isinstance(dims, tuple) or is_numpys):
        raise TypeError(
            f"{method}({dims}) gives the values in NumPy, but values and indices in "
            f"PyTorch; write {method}(axis={dims}) or a{method}({dims}) for the values"
        )


def largest(x: StandIn, *args: Any, **options: Any) -> StandIn:
    """NumPy's max. PyTorch's, which gives indices too, is refused."""
    _refuse_pytorchs_pair("max", args, options)
    return amax(x, *args, **options)


def smallest(x: StandIn, *args: Any, **options: Any) -> StandIn:
    """NumPy's min. PyTorch's, which gives indices too, is refused."""
    _refuse_pytorchs_pair("min", args, options)
    return amin(x, *args, **options)


def any_true(x: StandIn, *args: Any, **options: Any) -> StandIn:
    """Takes axis or dim, and keepdims or keepdim."""
    return total(x.bool(), *_bind("any", args, options)) > 0


def all_true(x: StandIn, *args: Any, **options: Any) -> StandIn:
    """Takes axis or dim, and keepdims or keepdim."""
    return total(~x.bool(), *_bind("all", args, options)) < 1


def _variance(
    method: str, x: StandIn, args: tuple[Any, ...], options: dict[str, Any]
) -> StandIn:
    """In f32 at least."""
    dims, keep = _bind(method, args, options, "ddof", "correction")
    names = set(options)
    correction = options.get("ddof", options.get("correction"))
    if correction is None and names:
        correction = 0 if names <= _NUMPY_NAMES else None
        correction = 1 if names <= _PYTORCH_NAMES else correction
    if correction is None or len(args) > 1:
        raise TypeError(
            f"{method}() divides by n in NumPy, but by n - 1 in PyTorch; give it "
            "ddof=0 or correction=1, and keepdim by name"
        )
    if x.dtype in ("f16", "bf16"):
        x = x.astype("f32")
    centred = x - mean(x, dims, True)
    reduced = range(x.ndim) if dims is None else dims
    listed = reduced if isinstance(reduced, Sequence) else [reduced]
    count = math.prod([x.shape[dim] for dim in listed], start=ops.from_size(1))
    divisor = ops.maximum(count - correction, 0)
    result: StandIn = ops.div(total(centred * centred, dims, keep), divisor)
    return result


def var(x: StandIn, *args: Any, **options: Any) -> StandIn:
    """Takes axis or dim, keepdims or keepdim, and ddof or correction."""
    return _variance("var", x, args, options).to(x.dtype)


def std(x: StandIn, *args: Any, **options: Any) -> StandIn:
    """Takes axis or dim, keepdims or keepdim, and ddof or correction."""
    return _variance("std", x, args, options).sqrt().to(x.dtype)
