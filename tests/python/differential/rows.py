"""gather, concat, and the operators that reduce or normalise along rows."""

import math
from functools import partial, reduce

import numpy as np
import torch

from . import dtypes
from .calls import Call, Exactly, Roughly, Subject, finite_part, require
from .dtypes import accumulator, convert

RANKS = [1, 2, 3, 2, 3, 4, 5]


def draw_gather(draw):
    shape = draw.shape(RANKS, 1100)
    axis = draw.axis(len(shape))
    size = shape[axis]
    index_dtype = draw.fixed("index", dtypes.INDICES)
    indices = draw.between(draw.shape([1, 0, 2, 3], 70), index_dtype, -size, size)
    if draw.one_in(12):
        indices = draw.plant(indices, [size, -size - 1, torch.iinfo(index_dtype).min])
    input = draw.tensor(shape, draw.fixed("dtype", dtypes.ALL))
    return Call({"input": input, "indices": indices, "axis": axis})


def gather(input, indices, axis):
    require(indices.dtype in dtypes.INDICES)
    size = input.size(axis)
    axis %= input.ndim
    shape = (*input.shape[:axis], *indices.shape, *input.shape[axis + 1 :])
    require(len(shape) <= 8)
    if math.prod(shape) == 0:
        return Exactly(input.new_empty(shape))
    slices = torch.from_numpy(np.arange(size).take(indices.flatten().numpy()))
    return Exactly(input.index_select(axis, slices).reshape(shape))


def draw_concat(draw):
    dtype = draw.fixed("dtype", dtypes.ALL)
    other = draw.fixed("other", [dtype] * 20 + dtypes.ALL)
    shape = draw.shape(RANKS, 300)
    dim = draw.axis(len(shape))
    tensors = []
    for _ in range(draw.choice([2, 1, 3, 5])):
        tensors.append(draw.tensor(shape, draw.choice([dtype, other])))
        shape[dim] = draw.size(70)
    return Call({"tensors": tensors, "dim": dim})


def concat(tensors, dim):
    # PyTorch passes over any tensor of shape [0], and then over dim too.
    require(len({x.ndim for x in tensors}) == 1)
    tensors[0].size(dim)
    dtype = reduce(torch.promote_types, [x.dtype for x in tensors])
    return Exactly(torch.cat([convert(x, dtype) for x in tensors], dim))


def draw_reduction(choices, draw):
    input = draw.tensor(draw.shape(), draw.fixed("dtype", choices), extreme=False)
    rank = max(input.ndim, 1)
    dims = draw.permutation(rank)[: draw.choice(range(1, rank + 1))]
    dim = draw.choice([draw.axis(rank), None, [d - rank * (d % 2) for d in dims]])
    return Call({"input": input, "dim": dim, "keepdim": draw.one_in(2)})


def summed(function, input, dim, keepdim):
    require(dim != [])
    if not input.is_floating_point():
        return Exactly(function(input, dim, keepdim))
    # Sums are in blocks and trees, so their error hardly grows with their length.
    slack = (
        64 * accumulator(input.dtype).eps * function(finite_part(input), dim, keepdim)
    )
    return Roughly(function(input.double(), dim, keepdim), input.dtype, slack)


def amax(input, dim, keepdim):
    require(dim != [])
    values = torch.amax(input, () if dim is None else dim, keepdim)
    # Either zero is the larger one.
    return (
        Roughly(values.double(), input.dtype, 0)
        if input.is_floating_point()
        else Exactly(values)
    )


def draw_softmax(draw):
    input = draw.tensor(draw.shape(), draw.fixed("dtype", dtypes.FLOATS))
    return Call({"input": input, "dim": draw.axis(input.ndim)})


def softmax(input, dim):
    require(input.is_floating_point())
    require(-max(input.ndim, 1) <= dim < max(input.ndim, 1))
    values = torch.softmax(input.double(), dim)
    limits = accumulator(input.dtype)
    # The rounding of a difference from the largest element grows in exp.
    relative = (16 + finite_part(values.log())) * limits.eps
    return Roughly(values, input.dtype, relative * finite_part(values) + limits.tiny)


def draw_norm(names, draw):
    dtype = draw.fixed("dtype", dtypes.FLOATS)
    other = draw.fixed("other", [dtype, dtype, torch.float32])
    shape = draw.shape(RANKS)
    dim = draw.axis(len(shape))
    given = {
        name: draw.tensor(shape[dim:], other, extreme=False)
        for name in names
        if not draw.one_in(3)
    }
    # PyTorch's f64 holds the square of any narrower float.
    input = draw.tensor(shape, dtype, extreme=dtype != torch.float64)
    return Call({"input": input, "eps": draw.choice([1e-5, 0.5]), "dim": dim} | given)


def norm(function, input, eps, dim, **affine):
    require(all(x.is_floating_point() for x in (input, *affine.values())))
    input.size(dim)
    shape = input.shape[dim:]
    require(all(x.shape == shape for x in affine.values()))
    weight, bias = (
        affine.get(name, torch.tensor(neutral)).double()
        for name, neutral in (("weight", 1), ("bias", 0))
    )
    plain = function(input.double(), shape, eps=eps)
    magnitude = (1 + finite_part(plain)) * finite_part(weight) + finite_part(bias)
    slack = 32 * accumulator(input.dtype).eps * magnitude
    # An infinite weight makes much of any error in an element near the mean.
    slack = slack.masked_fill(weight.isinf() & (plain.abs() < 1e-4), math.inf)
    return Roughly(plain * weight + bias, input.dtype, slack)


SUBJECTS = {
    "concat": Subject(draw_concat, concat),
    "gather": Subject(draw_gather, gather),
    "layer_norm": Subject(
        partial(draw_norm, ["weight", "bias"]),
        partial(norm, torch.nn.functional.layer_norm),
    ),
    "max": Subject(partial(draw_reduction, dtypes.ALL), amax),
    "mean": Subject(
        partial(draw_reduction, dtypes.FLOATS), partial(summed, torch.mean)
    ),
    "rms_norm": Subject(
        partial(draw_norm, ["weight"]), partial(norm, torch.nn.functional.rms_norm)
    ),
    "softmax": Subject(draw_softmax, softmax),
    "sum": Subject(partial(draw_reduction, dtypes.ALL), partial(summed, torch.sum)),
}
