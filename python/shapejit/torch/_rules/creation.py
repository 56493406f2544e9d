"""Operators that make a tensor, or copy one. Layouts are for the partition to give."""

import torch

from ... import _operators as ops
from .._nodes import need
from .site import Site, Value, number, rule

_NARROW_INTEGERS = (torch.uint8, torch.int8, torch.int16)


def _filled(site: Site, value: Value, pin_memory: Value = None, **_: Value) -> Value:
    need(not pin_memory, "it pins memory")
    return ops.expand(site.tensor(value), site.shape)


@rule("zeros", "zeros_like", "new_zeros")
def _zeros(site: Site, *_: Value, **options: Value) -> Value:
    return _filled(site, 0, **options)


@rule("ones", "ones_like", "new_ones")
def _ones(site: Site, *_: Value, **options: Value) -> Value:
    return _filled(site, 1, **options)


@rule("full", "full_like", "new_full", "scalar_tensor", "fill.Scalar", "fill.Tensor")
def _full(site: Site, *arguments: Value, **options: Value) -> Value:
    return _filled(site, arguments[-1], **options)


@rule("arange", "arange.start", "arange.start_step")
def _arange(site: Site, *bounds: Value, pin_memory: Value, **_: Value) -> Value:
    need(not pin_memory, "it pins memory")
    need(not any(isinstance(each, float) for each in bounds), "it has float bounds")
    number(bounds[2:])
    return ops.arange(*(site.promote(each, torch.int64) for each in bounds))


@rule("clone", "lift_fresh_copy", "_to_copy", "prims.convert_element_type")
def _convert(
    site: Site, x: Value, *_: Value, pin_memory: Value = None, **options: Value
) -> Value:
    need(not pin_memory, "it pins memory")
    return _as_pytorch_casts(site, x)


@rule("copy")
def _copy(site: Site, old: Value, new: Value, non_blocking: Value) -> Value:
    return ops.expand(_as_pytorch_casts(site, new), site.shape)


def _as_pytorch_casts(site: Site, x: Value) -> Value:
    """Ours saturates a float, where PyTorch's wraps one for the narrow integers."""
    wraps = x.dtype.is_floating_point and site.dtype in _NARROW_INTEGERS
    return site.tensor(x.long() if wraps else x)
