"""Convolutions, pools, pad and resample."""

import math

import numpy as np
import torch
from torch.nn import functional

from . import dtypes
from .calls import Call, Exactly, Roughly, Subject, finite_part, require
from .dtypes import accumulator, convert
from .products import BYTES, sum_slack

NUMPY_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def draw_per_dim(draw, rank, options):
    return (
        draw.choice(options)
        if draw.one_in(3)
        else [draw.choice(options) for _ in range(rank)]
    )


def per_dim(numbers, rank, least):
    numbers = np.atleast_1d(numbers).tolist()
    require(len(numbers) in (1, rank) and min(numbers) >= least)
    return numbers * (rank // len(numbers))


def margins(padding, rank):
    """Those before each spatial dim, and those after."""
    padding = np.atleast_1d(padding).tolist()
    require(len(padding) in (1, rank, 2 * rank) and min(padding) >= 0)
    both = padding * (2 * rank // len(padding))
    return both[:rank], both[rank:]


def padded(x, befores, afters, value=0.0):
    amounts = [
        n for pair in reversed([*zip(befores, afters, strict=True)]) for n in pair
    ]
    return functional.pad(x, amounts, value=value)


def draw_windows(draw, rank):
    return {
        "stride": draw_per_dim(draw, rank, [1, 2, 1, 3]),
        "padding": draw_per_dim(draw, draw.choice([rank, 2 * rank]), [0, 1, 2]),
        "dilation": draw_per_dim(draw, rank, [1, 1, 2, 5]),
    }


def draw_factors(draw, input_dtype, weight_dtype):
    rank, groups = draw.choice([1, 2]), draw.choice([1, 1, 2, 5, 19])
    inputs, outputs = (1, 1) if draw.one_in(4) else draw.shape([2], 600 // groups)
    taps = [draw.choice([1, 2, 3]) for _ in range(rank)]
    spatial = [size + draw.choice([0, 4]) for size in draw.shape([rank], 260)]
    transposed = draw.one_in(3)
    filters = [groups * inputs, outputs] if transposed else [groups * outputs, inputs]
    return draw_windows(draw, rank) | {
        "input": draw.tensor(
            [draw.choice([1, 2]), groups * inputs, *spatial], input_dtype, extreme=False
        ),
        # What a padding's zeros make of a weight that is not finite is left open.
        "weight": draw.tensor(filters + taps, weight_dtype, extreme=False).nan_to_num(
            1, 2, 3
        ),
        "transposed": transposed,
        "output_padding": draw.choice([0, 1]) if transposed else 0,
        "groups": groups,
    }, groups * outputs


def convolve(x, w, stride, padding, dilation, transposed, output_padding, groups):
    """In f64, a tap at a time, so that no infinity or NaN is skipped or spread."""
    rank = x.ndim - 2
    require(rank in (1, 2) and w.ndim == x.ndim and groups > 0 and len(w) % groups == 0)
    require(
        x.size(1) == (len(w) if transposed else w.size(1) * groups) and all(w.shape[2:])
    )
    stride, dilation = per_dim(stride, rank, 1), per_dim(dilation, rank, 1)
    extra, (befores, afters) = per_dim(output_padding, rank, 0), margins(padding, rank)
    require(transposed or not any(extra))
    spans = [d * (k - 1) + 1 for d, k in zip(dilation, w.shape[2:], strict=True)]
    x = x.unflatten(1, (groups, x.size(1) // groups))
    w = w.unflatten(0, (groups, len(w) // groups))
    if transposed:
        w, counts = w.transpose(1, 2), x.shape[3:]
        sizes = [(counts[d] - 1) * stride[d] + spans[d] + extra[d] for d in range(rank)]
        require(all(sizes[d] > befores[d] + afters[d] for d in range(rank)))
    else:
        x = padded(x, befores, afters)
        require(all(x.size(3 + d) >= spans[d] for d in range(rank)))
        sizes = counts = [
            (x.size(3 + d) - spans[d]) // stride[d] + 1 for d in range(rank)
        ]
    y = x.new_zeros((len(x), groups, w.size(1), *sizes))
    for tap in np.ndindex(*w.shape[3:]):
        spread = (
            ...,
            *(
                slice(t * d, t * d + n * s, s)
                for t, d, n, s in zip(tap, dilation, counts, stride, strict=True)
            ),
        )
        factors = (x if transposed else x[spread]).numpy(), w[(..., *tap)].numpy()
        y[spread if transposed else ...] += torch.from_numpy(
            np.einsum("ngc...,goc->ngo...", *factors)
        )
    if transposed:
        y = padded(y, [-n for n in befores], [-n for n in afters])
    return y.flatten(1, 2)


def by_channel(numbers, result):
    require(numbers.shape in [(), result.shape[1:2]])
    return numbers.double().reshape(
        -1 if numbers.numel() else 0, *[1] * (result.ndim - 2)
    )


def draw_convolution(draw):
    dtype = draw.fixed("dtype", dtypes.FLOATS)
    arguments, channels = draw_factors(draw, dtype, dtype)
    if draw.fixed("has a bias", [True, False]):
        arguments["bias"] = draw.tensor([channels], dtype, extreme=False)
    return Call(arguments)


def convolution(input, weight, bias=None, **how):
    require(all(x is None or x.is_floating_point() for x in (input, weight, bias)))
    dtype = torch.promote_types(input.dtype, weight.dtype)
    values = convolve(input.double(), weight.double(), **how)
    magnitude = convolve(finite_part(input), finite_part(weight), **how)
    if bias is not None:
        values, magnitude = (
            values + by_channel(bias, values),
            magnitude + finite_part(by_channel(bias, values)),
        )
    terms = weight.numel() // max(values.size(1), 1) + 1
    return Roughly(values, dtype, sum_slack(terms, dtype, magnitude))


def draw_int_convolution(draw):
    input, weight = draw.fixed("input", BYTES), draw.fixed("weight", BYTES)
    arguments, channels = draw_factors(draw, input, weight)
    arguments["input_zero_point"] = draw.tensor([], input)
    if draw.fixed("the weights have zero points", [True, False]):
        arguments["weight_zero_point"] = draw.tensor(
            draw.choice([[], [channels]]), weight
        )
    return Call(arguments)


def int_convolution(input, weight, input_zero_point, weight_zero_point=None, **how):
    require(input.dtype in BYTES and weight.dtype in BYTES)
    require(input_zero_point.dtype == input.dtype and input_zero_point.ndim == 0)
    distances = input.double() - input_zero_point.double()
    sums = convolve(distances, weight.double(), **how)
    if weight_zero_point is not None:
        require(weight_zero_point.dtype == weight.dtype)
        ones = torch.ones(weight.shape, dtype=torch.float64)
        sums -= by_channel(weight_zero_point, sums) * convolve(distances, ones, **how)
    return Exactly(sums.int())


def draw_pool(draw, dtypes):
    rank = draw.choice([1, 2])
    spatial = [size + draw.choice([0, 4]) for size in draw.shape([rank], 130)]
    shape = [draw.choice([1, 2]), draw.size(70), *spatial]
    return draw_windows(draw, rank) | {
        "input": draw.tensor(shape, draw.fixed("dtype", dtypes), extreme=False),
        "kernel_size": draw_per_dim(draw, rank, [2, 3, 1]),
        "ceil_mode": draw.one_in(2),
    }


def windows(x, margin, beyond, kernel_size, stride, padding, dilation, ceil_mode):
    """Puts the taps along a last dim. The padding is `margin`, then `beyond`."""
    rank = x.ndim - 2
    require(rank in (1, 2))
    taps, stride, dilation = (
        per_dim(n, rank, 1) for n in (kernel_size, stride, dilation)
    )
    befores, afters = margins(padding, rank)
    sizes = x.shape[2:]
    slack = [s - 1 if ceil_mode else 0 for s in stride]
    x = padded(padded(x, befores, afters, margin), [0] * rank, slack, beyond)
    for d in range(rank):
        x = x.unfold(2 + d, dilation[d] * (taps[d] - 1) + 1, stride[d])[
            ..., :: dilation[d]
        ]
        if ceil_mode:
            x = x.narrow(
                2 + d,
                0,
                min(x.size(2 + d), math.ceil((sizes[d] + befores[d]) / stride[d])),
            )
    return x.flatten(2 + rank)


def max_pool(input, **how):
    require(input.dtype in dtypes.NUMBERS)
    exact = input.double() if input.is_floating_point() else input.long()
    lowest = -math.inf if input.is_floating_point() else torch.iinfo(input.dtype).min
    largest = windows(exact, lowest, lowest, **how).amax(-1)
    # Of two zeros, either is the largest.
    return (
        Roughly(largest, input.dtype, 0)
        if input.is_floating_point()
        else Exactly(largest.to(input.dtype))
    )


def avg_pool(input, count_include_pad, **how):
    require(input.is_floating_point())
    taps = windows(input.double(), 0, 0, **how)
    counts = windows(torch.ones_like(input).double(), count_include_pad, 0, **how).sum(
        -1
    )
    slack = torch.finfo(torch.float64).eps * taps.size(-1) * finite_part(taps).sum(-1)
    return Roughly(taps.sum(-1) / counts.clamp(min=1), input.dtype, slack)


def draw_pad(draw):
    dtype = draw.fixed("dtype", dtypes.ALL)
    input = draw.tensor(draw.shape([1, 2, 3, 4], 4000), dtype)
    count = 2 * draw.choice(range(1, input.ndim + 1))
    return Call(
        {
            "input": input,
            "pad": [draw.choice([0, 1, 2, -1, 9]) for _ in range(count)],
            "mode": draw.fixed("mode", ["constant", "constant", *NUMPY_MODES]),
            "value": draw.tensor([], dtype),
        }
    )


def pad(input, pad, mode, value):
    require(
        pad and len(pad) % 2 == 0 and len(pad) <= 2 * input.ndim and value.ndim == 0
    )
    require(mode == "constant" or mode in NUMPY_MODES)
    for d, (before, after) in enumerate(zip(pad[::2], pad[1::2], strict=True)):
        dim, size = -1 - d, input.size(-1 - d)
        require(size + min(before, 0) + min(after, 0) >= 0)
        margins = max(before, 0), max(after, 0)
        if mode == "constant":
            places = np.pad(np.arange(size), margins, constant_values=size)
            edge = convert(value, input.dtype).expand(
                *input.shape[:dim], 1, *input.shape[input.ndim - d :]
            )
            input = torch.cat([input, edge], dim)
        else:
            places = np.pad(np.arange(size), margins, NUMPY_MODES[mode])
        kept = places[max(-before, 0) : len(places) + min(after, 0)]
        input = input.index_select(dim, torch.from_numpy(kept.copy()))
    return Exactly(input)


def draw_resample(draw):
    input = draw.tensor(
        draw.shape([1, 2, 3], 4000), draw.fixed("dtype", dtypes.FLOATS), extreme=False
    )
    positions = draw.tensor([draw.size(70)], torch.float32, extreme=False)
    return Call({"input": input, "positions": positions, "dim": draw.axis(input.ndim)})


def resample(input, positions, dim):
    require(
        input.is_floating_point() and positions.dtype in (torch.float32, torch.float64)
    )
    require(
        input.ndim > 0
        and positions.ndim == 1
        and (input.size(dim) or not len(positions))
    )
    x, last = input.double().movedim(dim, -1), input.size(dim) - 1
    places = positions.double().clamp(0, last)
    low = places.nan_to_num(0).long()
    below, above, share = x[..., low], x[..., (low + 1).clamp(max=last)], places - low
    eps = accumulator(torch.promote_types(input.dtype, positions.dtype)).eps
    slack = (
        2
        * max(eps, torch.finfo(positions.dtype).eps)
        * (finite_part(below) + finite_part(above))
    )
    values = torch.where(share == 0, below, below * (1 - share) + above * share)
    return Roughly(values.movedim(-1, dim), input.dtype, slack.movedim(-1, dim))


SUBJECTS = {
    "avg_pool": Subject(
        lambda draw: Call(
            draw_pool(draw, dtypes.FLOATS) | {"count_include_pad": draw.one_in(2)}
        ),
        avg_pool,
    ),
    "convolution": Subject(draw_convolution, convolution),
    "int_convolution": Subject(draw_int_convolution, int_convolution),
    "max_pool": Subject(lambda draw: Call(draw_pool(draw, dtypes.NUMBERS)), max_pool),
    "pad": Subject(draw_pad, pad),
    "resample": Subject(draw_resample, resample),
}
