"""reshape, transpose, slice and expand."""

import math

import torch

from . import dtypes
from .calls import Call, Exactly, Subject, require


def draw_input(draw, ranks):
    return draw.tensor(draw.shape(ranks, 1100), draw.fixed("dtype", dtypes.ALL))


def draw_reshape(draw):
    input = draw_input(draw, [2, 3, 1, 0, 4])
    cut = draw.choice(range(input.ndim + 1))
    shape = [math.prod(input.shape[cut:]), *input.shape[:cut]]
    if draw.one_in(2):
        shape[draw.choice(range(len(shape)))] = -1
    return Call({"input": input, "shape": shape})


def draw_transpose(draw):
    input = draw_input(draw, [2, 3, 1, 4])
    left = list(range(input.ndim))
    dims = [left.pop(draw.choice(range(len(left)))) for _ in range(input.ndim)]
    return Call({"input": input, "dims": None if draw.one_in(4) else dims})


def transpose(input, dims):
    return Exactly(input.permute(dims or list(reversed(range(input.ndim)))))


def draw_slice(draw):
    input = draw_input(draw, [2, 1, 3])
    positions = [None, 0, 1, -1, 3, -4, 40, -40]
    return Call(
        {
            "input": input,
            "dim": draw.choice(range(-input.ndim, input.ndim)),
            "start": draw.choice(positions),
            "end": draw.choice(positions),
            "step": draw.choice([1, 2, -1, 7, -3]),
        }
    )


def slice_(input, dim, start, end, step):
    require(input.ndim > 0)
    positions = range(input.size(dim))[start:end:step]
    return Exactly(input.index_select(dim, torch.tensor(positions, dtype=torch.int64)))


def draw_expand(draw):
    shape = draw.shape([2, 1, 3], 1100)
    kept = [1 if draw.one_in(2) else size for size in shape[draw.choice([0, 1]) :]]
    input = draw.tensor(kept, draw.fixed("dtype", dtypes.ALL))
    if kept and draw.one_in(3):
        shape[-1] = -1
    return Call({"input": input, "shape": shape})


SUBJECTS = {
    "expand": Subject(draw_expand, lambda input, shape: Exactly(input.expand(shape))),
    "reshape": Subject(
        draw_reshape, lambda input, shape: Exactly(input.reshape(shape))
    ),
    "slice": Subject(draw_slice, slice_),
    "transpose": Subject(draw_transpose, transpose),
}
