"""Elementwise operators."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ... import _operators as ops
from ..._sizes import Size, are_proved_equal
from ..._stand_in import StandIn
from .._nodes import need
from .site import RULES, Site, Value, dtype_of, need_floats, rule


def _directly(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda site, *operands: function(*map(site.promote, operands))


def _scaling(function: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch does not round a factor or a term with no dims to a narrow float."""

    def apply(site: Site, x: Value, y: Value) -> Value:
        keeps = isinstance(y, StandIn) and y.ndim == 0
        return function(site.promote(x), site.widen(y) if keeps else site.promote(y))

    return apply


def _comparing(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(site: Site, x: Value, y: Value) -> Value:
        dtype = torch.result_type(*map(_example, (x, y)))
        return function(site.promote(x, dtype), site.promote(y, dtype))

    return apply


def _example(x: Value) -> Value:
    """What promotes as `x` does."""
    if isinstance(x, StandIn):
        return torch.empty([1] * min(x.ndim, 1), dtype=dtype_of(x), device="meta")
    return 0 if isinstance(x, Size) else x


def _testing(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda site, *operands: function(*operands)


for _name in ("abs", "cos", "erf", "exp", "log", "neg", "rsqrt", "sin", "sqrt"):
    RULES[_name] = _directly(getattr(ops, _name))
for _name in ("maximum", "minimum", "relu", "sigmoid", "silu", "tanh"):
    RULES[_name] = _directly(getattr(ops, _name))
for _name in ("eq", "ge", "gt", "le", "lt", "ne"):
    rule(f"{_name}.Tensor", f"{_name}.Scalar")(_comparing(getattr(ops, _name)))
for _name in ("logical_and", "logical_not", "logical_or", "logical_xor"):
    RULES[_name] = _testing(getattr(ops, _name))
rule("pow.Tensor_Tensor", "pow.Scalar")(_directly(ops.pow))
rule("fmod.Tensor", "fmod.Scalar")(_directly(ops.fmod))
rule("bitwise_and.Tensor", "bitwise_and.Scalar")(_directly(ops.bitwise_and))
rule("mul.Tensor", "mul.Scalar")(_scaling(ops.mul))
rule("div.Tensor", "div.Scalar", "true_divide.Tensor")(_scaling(ops.div))


def _times(site: Site, x: Value, factor: Value) -> Value:
    if are_proved_equal(factor, 1):
        return site.promote(x)
    return site.widen(x) * site.widen(factor)


@rule("add.Tensor", "add.Scalar")
def _add(site: Site, x: Value, y: Value, alpha: Value) -> Value:
    return site.promote(x) + _times(site, y, alpha)


@rule("sub.Tensor", "sub.Scalar")
def _sub(site: Site, x: Value, y: Value, alpha: Value) -> Value:
    return site.promote(x) - _times(site, y, alpha)


@rule("rsub.Tensor", "rsub.Scalar")
def _rsub(site: Site, x: Value, y: Value, alpha: Value) -> Value:
    return _sub(site, y, x, alpha)


@rule("div.Tensor_mode", "floor_divide")
def _divide_and_round(
    site: Site, x: Value, y: Value, rounding_mode: Value = "floor"
) -> Value:
    # PyTorch rounds the quotient to a narrow float first, which moves whole steps.
    is_narrow = site.dtype in (torch.float16, torch.bfloat16)
    need(not (is_narrow and rounding_mode == "trunc"), "it truncates a narrow float")
    return ops.div(site.promote(x), site.promote(y), rounding_mode=rounding_mode)


@rule("remainder.Tensor", "remainder.Scalar")
def _remainder(site: Site, x: Value, y: Value) -> Value:
    return site.promote(x) % site.promote(y)


@rule("pow.Tensor_Scalar")
def _power(site: Site, x: Value, exponent: Value) -> Value:
    if isinstance(exponent, float) and abs(exponent) == 0.5:
        return (ops.sqrt if exponent > 0 else ops.rsqrt)(site.promote(x))
    need(site.dtype != torch.bool, "it is of bools")
    return ops.pow(site.promote(x), site.promote(exponent))


@rule("reciprocal")
def _reciprocal(site: Site, x: Value) -> Value:
    return 1.0 / site.promote(x)


@rule("round")
def _round(site: Site, x: Value) -> Value:
    return ops.round(x) if site.dtype.is_floating_point else x


@rule("floor")
def _floor(site: Site, x: Value) -> Value:
    if not site.dtype.is_floating_point:
        return x
    nearest = ops.round(x)
    return ops.where(nearest > x, nearest - 1, nearest)


@rule("ceil")
def _ceil(site: Site, x: Value) -> Value:
    return -_floor(site, -x) if site.dtype.is_floating_point else x


@rule("isnan")
def _isnan(site: Site, x: Value) -> Value:
    return x != x


@rule("isinf")
def _isinf(site: Site, x: Value) -> Value:
    need_floats(x)
    return abs(x) == math.inf


@rule("bitwise_not")
def _bitwise_not(site: Site, x: Value) -> Value:
    return ~x


@rule("bitwise_or.Tensor")
def _bitwise_or(site: Site, x: Value, y: Value) -> Value:
    return site.tensor(x) | site.tensor(y)


@rule("where.self")
def _where(site: Site, condition: Value, x: Value, y: Value) -> Value:
    return ops.where(condition.bool(), site.promote(x), site.promote(y))


@rule("masked_fill.Scalar", "masked_fill.Tensor")
def _masked_fill(site: Site, x: Value, mask: Value, value: Value) -> Value:
    return ops.where(mask, site.tensor(value), x)


@rule("clamp", "clamp.Tensor", "clamp_min", "clamp_min.Tensor", "hardtanh")
def _clamp(site: Site, x: Value, least: Value, most: Value = None) -> Value:
    need(site.dtype != torch.bool, "it is of bools")
    bounds = [None if each is None else site.promote(each) for each in (least, most)]
    return ops.clamp(site.promote(x), *bounds)


@rule("clamp_max", "clamp_max.Tensor")
def _clamp_max(site: Site, x: Value, most: Value) -> Value:
    return _clamp(site, x, None, most)


@rule("gelu")
def _gelu(site: Site, x: Value, approximate: Value) -> Value:
    return ops.gelu(x, approximate=approximate)


@rule("leaky_relu")
def _leaky_relu(site: Site, x: Value, slope: Value) -> Value:
    return ops.where(x > 0, x, x * slope)


@rule("hardsigmoid")
def _hardsigmoid(site: Site, x: Value) -> Value:
    return ops.clamp(site.widen(x) + 3, 0, 6) / 6


@rule("hardswish")
def _hardswish(site: Site, x: Value) -> Value:
    x = site.widen(x)
    return x * ops.clamp(x + 3, 0, 6) / 6


@rule("elu")
def _elu(site: Site, x: Value, alpha: Value, scale: Value, input_scale: Value) -> Value:
    x = site.widen(x)
    power = x * input_scale
    # It is exp(power) - 1, with nothing cancelled.
    below = ops.tanh(power / 2) * (ops.exp(power) + 1)
    return ops.where(x > 0, x * scale, below * (alpha * scale))


@rule("softplus")
def _softplus(site: Site, x: Value, beta: Value = 1, threshold: Value = 20) -> Value:
    x = site.widen(x)
    term = ops.exp(x * beta)
    total = term + 1
    # The quotient makes up for what the sum has rounded away.
    logarithm = ops.where(total == 1, term, ops.log(total) * (term / (total - 1)))
    return ops.where(x * beta > threshold, x, logarithm / beta)


@rule("mish")
def _mish(site: Site, x: Value) -> Value:
    return site.widen(x) * ops.tanh(_softplus(site, x))
