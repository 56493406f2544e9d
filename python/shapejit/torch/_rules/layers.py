"""Products, convolutions, pools, norms and attention."""

import torch

from ... import _operators as ops
from ..._sizes import are_proved_equal
from .._nodes import need
from .site import Site, Value, need_floats, number, rule


@rule("mm", "bmm", "mv", "dot")
def _product(site: Site, x: Value, y: Value) -> Value:
    need_floats(x, y)
    return x @ y


@rule("addmm", "baddbmm")
def _product_and_sum(
    site: Site, bias: Value, x: Value, y: Value, beta: Value, alpha: Value
) -> Value:
    product = _product(site, x, y)
    if number(alpha) != 1:
        product = site.widen(product) * alpha
    if number(beta) == 0:
        return product
    return product + (bias if beta == 1 else site.widen(bias) * beta)


def _for_each_dim(numbers: Value, rank: Value) -> Value:
    return [*number(numbers)] * (rank if len(numbers) == 1 else 1)


def _at_both_ends(padding: Value, rank: Value) -> Value:
    return _for_each_dim(padding, rank) * 2


@rule("convolution")
def _convolution(
    site: Site,
    x: Value,
    weight: Value,
    bias: Value,
    stride: Value,
    padding: Value,
    dilation: Value,
    transposed: Value,
    output_padding: Value,
    groups: Value,
) -> Value:
    need_floats(x, weight, bias)
    need(weight.ndim in (3, 4), "it does not have 1 or 2 spatial dims")
    rank = weight.ndim - 2
    return ops.convolution(
        x,
        weight,
        bias,
        _for_each_dim(stride, rank),
        _at_both_ends(padding, rank),
        _for_each_dim(dilation, rank),
        transposed,
        _for_each_dim(output_padding, rank) if transposed else 0,
        number(groups),
    )


def _pool(
    pool: Value, x: Value, taps: Value, stride: Value, padding: Value, **options: Value
) -> Value:
    images = x if x.ndim == 4 else x.unsqueeze(0)
    taps, stride = _for_each_dim(taps, 2), _for_each_dim(stride or taps, 2)
    pooled = pool(images, taps, stride, _at_both_ends(padding, 2), **options)
    return pooled if x.ndim == 4 else pooled[0]


@rule("max_pool2d_with_indices")
def _max_pool(
    site: Site,
    x: Value,
    taps: Value,
    stride: Value,
    padding: Value,
    dilation: Value,
    ceil_mode: Value,
) -> Value:
    dilation = _for_each_dim(dilation, 2)
    return _pool(
        ops.max_pool, x, taps, stride, padding, dilation=dilation, ceil_mode=ceil_mode
    )


@rule("avg_pool2d")
def _avg_pool(
    site: Site,
    x: Value,
    taps: Value,
    stride: Value,
    padding: Value,
    ceil_mode: Value,
    counts_pads: Value,
    divisor: Value,
) -> Value:
    need_floats(x)
    need(divisor is None, "it has a divisor of its own")
    return _pool(
        ops.avg_pool,
        x,
        taps,
        stride,
        padding,
        ceil_mode=ceil_mode,
        count_include_pad=counts_pads,
    )


@rule("_adaptive_avg_pool2d")
def _adaptive_avg_pool(site: Site, x: Value, counts: Value) -> Value:
    sizes = list(zip(x.shape[-2:], number(counts), strict=True))
    is_even = all(isinstance(size, int) and size % count == 0 for size, count in sizes)
    need(is_even, "its windows are not known to be alike")
    taps = [size // count for size, count in sizes]
    return _avg_pool(site, x, taps, taps, [0], False, True, None)


@rule("native_layer_norm")
def _layer_norm(
    site: Site, x: Value, shape: Value, weight: Value, bias: Value, eps: Value
) -> Value:
    return ops.layer_norm(x, weight, bias, eps, dim=-len(shape))


@rule("_fused_rms_norm")
def _rms_norm(site: Site, x: Value, shape: Value, weight: Value, eps: Value) -> Value:
    if eps is None:
        eps = torch.finfo(torch.promote_types(site.dtype, torch.float32)).eps
    return ops.rms_norm(x, weight, eps, dim=-len(shape))


def _by_channel(site: Site, numbers: Value, x: Value) -> Value:
    return site.widen(numbers).reshape([-1] + [1] * (x.ndim - 2))


@rule("native_group_norm")
def _group_norm(
    site: Site,
    x: Value,
    weight: Value,
    bias: Value,
    batch: Value,
    channels: Value,
    positions: Value,
    groups: Value,
    eps: Value,
) -> Value:
    rows = site.widen(x).reshape(batch, groups, channels // number(groups) * positions)
    y = ops.layer_norm(rows, eps=eps).reshape(x.shape)
    if weight is not None:
        y = y * _by_channel(site, weight, x)
    return y if bias is None else y + _by_channel(site, bias, x)


@rule("_native_batch_norm_legit_no_training")
def _batch_norm(
    site: Site,
    x: Value,
    weight: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    momentum: Value,
    eps: Value,
) -> Value:
    scale = ops.rsqrt(site.widen(variance) + eps)
    if weight is not None:
        scale = scale * site.widen(weight)
    shift = (0.0 if bias is None else site.widen(bias)) - site.widen(mean) * scale
    return site.widen(x) * _by_channel(site, scale, x) + _by_channel(site, shift, x)


@rule("_scaled_dot_product_flash_attention_for_cpu")
def _attention(
    site: Site,
    query: Value,
    key: Value,
    value: Value,
    dropout: Value,
    is_causal: Value,
    attn_mask: Value = None,
    scale: Value = None,
) -> Value:
    need(dropout == 0, "it has dropout")
    need(site.dtype != torch.float64, "it is of f64")
    # PyTorch's first query is at the first key, however many keys there are.
    past = 0 if is_causal else None
    return ops.attention(
        query, key, value, attn_mask, is_causal=is_causal, scale=scale, past=past
    )


@rule("_scaled_dot_product_flash_attention")
def _flash_attention(
    site: Site,
    query: Value,
    key: Value,
    value: Value,
    dropout: Value,
    is_causal: Value,
    debugs: Value,
    scale: Value,
) -> Value:
    need(
        not is_causal or are_proved_equal(query.shape[2], key.shape[2]),
        "it is causal, with more or fewer keys than queries",
    )
    return _attention(site, query, key, value, dropout, is_causal, None, scale)


@rule("_scaled_dot_product_efficient_attention", "_scaled_dot_product_cudnn_attention")
def _biased_attention(
    site: Site,
    query: Value,
    key: Value,
    value: Value,
    bias: Value,
    keeps_sums: Value,
    dropout: Value,
    is_causal: Value,
    *_: Value,
    scale: Value,
) -> Value:
    return _attention(site, query, key, value, dropout, is_causal, bias, scale)
