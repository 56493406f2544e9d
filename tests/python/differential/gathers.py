"""chunk_cat, upsample_nearest and interpolate."""

import math

import numpy as np
import torch

from . import dtypes
from .calls import Call, Exactly, Subject, require
from .dtypes import convert

SCALES = [2, 1, 3, 4, 0.5, 1.5, 1.2, 2.2, 0.7, 1 / 3, 2.0, 5]


def draw_chunk_cat(draw):
    dtype = draw.fixed("from", dtypes.ALL)
    outer = draw.shape([0, 0, 1, 2], 16)
    ranks = draw.choice([[1], [2], [1, 2, 3]])
    shapes = [draw.shape(ranks, 1100) for _ in range(draw.choice([2, 1, 3, 5]))]
    tensors = [draw.tensor(outer + shape, dtype) for shape in shapes]
    negative = len(ranks) == 1 and draw.one_in(2)
    arguments = {
        "tensors": tensors,
        "dim": -ranks[0] if negative else len(outer),
        "num_chunks": draw.choice([2, 1, 3, 4, 8, 17]),
    }
    to = draw.fixed("to", [None] * 10 + dtypes.ALL)
    if draw.one_in(3):
        return Call(arguments, out_dtype=to)
    return Call(arguments | {"dtype": to})


def chunk_cat(tensors, dim, num_chunks, dtype=None):
    # PyTorch can crash on a 0-d tensor.
    require(all(x.ndim for x in tensors))
    # It refuses empty tensors, so it judges the call on small stand-ins.
    torch._chunk_cat([x.new_zeros([1] * x.ndim) for x in tensors], dim, num_chunks)
    dim %= tensors[0].ndim
    outer = tensors[0].shape[:dim]
    require(all(x.shape[:dim] == outer for x in tensors))
    if filled := [x for x in tensors if x.numel()]:
        joined = torch._chunk_cat(filled, dim, num_chunks)
    else:
        width = sum(
            -(-x.size(dim) // num_chunks) * math.prod(x.shape[dim + 1 :])
            for x in tensors
        )
        joined = tensors[0].new_empty((*outer, num_chunks, width))
    return Exactly(convert(joined, dtype or joined.dtype))


def draw_resizing(draw):
    spatial = draw.shape([1, 2, 3], 300)
    shape = draw.shape([2], 70 if math.prod(spatial) < 30 else 8) + spatial
    arguments = {"input": draw.tensor(shape, draw.fixed("dtype", dtypes.ALL))}
    if draw.one_in(2):
        name, each = "size", draw.shape([len(spatial)], 1100)
    else:
        name, each = "scale_factor", [draw.choice(SCALES) for _ in spatial]
    return arguments | {name: min(each) if draw.one_in(3) else each}


def draw_upsample_nearest(draw):
    return Call(draw_resizing(draw) | {"exact": draw.one_in(2)})


def draw_interpolate(draw):
    mode = draw.choice(["nearest", "nearest-exact"])
    return Call(draw_resizing(draw) | {"mode": mode})


def interpolate(input, mode, size=None, scale_factor=None):
    require(input.ndim >= 3)
    spatial = input.shape[2:]
    # PyTorch takes few dtypes and no empty dims, so it is given positions.
    filled = [n or 99 for n in spatial] if size is None else spatial
    positions = torch.arange(math.prod(filled)).float().view(1, 1, *filled)
    picked = torch.nn.functional.interpolate(positions, size, scale_factor, mode)[0, 0]
    if size is not None:
        return Exactly(input.flatten(2)[:, :, picked.long()])

    # It ignores some fractional scales, so their rule is applied here.
    for d, scale in enumerate(np.broadcast_to(scale_factor, len(spatial))):
        places = np.arange(picked.size(d) if spatial[d] else 0, dtype=np.float32)
        places += 0.5 if mode == "nearest-exact" else 0
        sources = np.minimum(np.floor(places * np.float32(1 / scale)), spatial[d] - 1)
        input = input.index_select(2 + d, torch.from_numpy(sources).long())
    return Exactly(input)


def upsample_nearest(input, exact, **how):
    return interpolate(input, "nearest-exact" if exact else "nearest", **how)


SUBJECTS = {
    "chunk_cat": Subject(draw_chunk_cat, chunk_cat),
    "interpolate": Subject(draw_interpolate, interpolate),
    "upsample_nearest": Subject(draw_upsample_nearest, upsample_nearest),
}
