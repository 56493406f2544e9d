"""bincount and one_hot."""

import math
from functools import reduce

import numpy as np
import torch

from . import dtypes
from .calls import Call, Exactly, Roughly, Subject, finite_part, require
from .dtypes import as_tensor, convert, to_tensor


def draw_bincount(draw):
    dtype = draw.fixed("ids", dtypes.INTEGERS)
    weights = draw.fixed("weights", [None] * 5 + [torch.float32] * 2 + dtypes.ALL)
    bins = draw.size(min(torch.iinfo(dtype).max, 9001))
    if draw.fixed("has length", [False, True]):
        x = draw.between(draw.shape([1, 2, 3], 2000), dtype, -2, bins + 2)
        arguments = {"x": x, "length": min(bins, 1025)}
    else:
        x = draw.between(draw.shape([1]), dtype, 0, bins)
        if dtype.is_signed and draw.one_in(8):
            x = draw.plant(x, [-1, torch.iinfo(dtype).min])
        arguments = {"x": x, "minlength": draw.size()}
    if weights is not None:
        arguments["weights"] = draw.tensor(x.shape, weights, extreme=False)
    return Call(arguments)


def bincount(x, weights=None, minlength=0, length=None):
    require(x.dtype in dtypes.INTEGERS)
    require(weights is None or weights.shape == x.shape)
    if length is None:
        shape = torch.bincount(x, weights, minlength).shape
        kept = torch.ones_like(x, dtype=torch.bool)
        ids = x.long()
    else:
        require(length >= 0 and x.ndim >= 1)
        shape = (*x.shape[:-1], length)
        kept = (x >= 0) & (x.long() < length)
        ids = x + length * torch.arange(math.prod(shape[:-1])).view(*shape[:-1], 1)

    def total(terms):
        terms = None if terms is None else terms[kept].double().numpy()
        bins = np.bincount(ids[kept].numpy(), terms, math.prod(shape))
        return to_tensor(bins).reshape(shape)

    if weights is None:
        return Exactly(total(None))
    dtype = torch.float32 if weights.dtype == torch.float32 else torch.float64
    slack = total(None) * torch.finfo(dtype).eps * total(finite_part(weights)).double()
    return Roughly(total(weights).double(), dtype, slack)


def draw_one_hot(draw):
    classes = draw.size(1025)
    shape = draw.shape(limit=20_000 // (classes + 3))
    index_dtype = draw.fixed("indices", dtypes.INDICES)
    arguments = {
        "indices": draw.between(shape, index_dtype, -classes - 2, classes + 2),
        "num_classes": draw.fixed("measured", [0, 0, -1]) or classes,
        "axis": draw.axis(len(shape) + 1),
        "dtype": draw.fixed("dtype", [None] * 5 + dtypes.ALL),
        "wrap_negative": draw.fixed("wrap", [False, True]),
    }
    if arguments["num_classes"] != -1 and draw.one_in(4):
        limits = torch.iinfo(index_dtype)
        extremes = [limits.min, limits.max, limits.max // 2 + 1]
        arguments["indices"] = draw.plant(arguments["indices"], extremes)
    for name in ("on_value", "off_value"):
        if dtype := draw.fixed(name, [None] * 10 + dtypes.ALL):
            arguments[name] = draw.tensor(draw.shape([0, 1, 2], 8), dtype)
        elif draw.one_in(2):
            arguments[name] = draw.choice([7, 0, True, 100, -63])
    return Call(arguments)


def one_hot(indices, num_classes, axis, dtype, wrap_negative, on_value=1, off_value=0):
    require(indices.dtype in dtypes.INDICES and num_classes >= -1)
    given = [x.dtype for x in (on_value, off_value) if isinstance(x, torch.Tensor)]
    dtype = dtype or reduce(torch.promote_types, given or [torch.int64])
    on, off = (
        convert(as_tensor(value, dtype).flatten()[0], dtype)
        for value in (on_value, off_value)
    )
    indices = indices.long()
    if num_classes == -1:
        num_classes = max([-1, *indices.flatten().tolist()]) + 1
    if wrap_negative:
        indices = torch.where(indices < 0, indices + num_classes, indices)
    # PyTorch refuses an index out of range, so those get a class that is cut off.
    indices = indices.masked_fill((indices < 0) | (indices > num_classes), num_classes)
    hot = torch.nn.functional.one_hot(indices, num_classes + 1)[..., :-1]
    require(hot.ndim <= 8)
    return Exactly(torch.where(hot.bool(), on, off).movedim(-1, axis))


SUBJECTS = {
    "bincount": Subject(draw_bincount, bincount),
    "one_hot": Subject(draw_one_hot, one_hot),
}
