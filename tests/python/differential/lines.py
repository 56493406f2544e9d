"""cumsum, argmax and topk."""

import torch

from . import dtypes
from .calls import Call, Exactly, Subject, require
from .dtypes import convert


def draw_cumsum(draw):
    input = draw.tensor(draw.shape(), draw.fixed("dtype", dtypes.ALL))
    return Call({"input": input, "dim": draw.axis(max(input.ndim, 1))})


def cumsum(input, dim):
    require(-max(input.ndim, 1) <= dim < max(input.ndim, 1))
    if not input.is_floating_point():
        return Exactly(input.cumsum(dim))
    # PyTorch copies a 0-d input, and so keeps -0.
    return Exactly(convert(input.double().cumsum(dim) + 0.0, input.dtype))


def draw_argmax(draw):
    input = draw.tensor(draw.shape(), draw.fixed("dtype", dtypes.NUMBERS))
    dim = None if draw.one_in(4) else draw.axis(max(input.ndim, 1))
    return Call({"input": input, "dim": dim, "keepdim": draw.one_in(2)})


def argmax(input, dim, keepdim):
    return Exactly(torch.argmax(input, dim, keepdim))


def draw_topk(draw):
    input = draw.tensor(draw.shape([1, 2, 3]), draw.fixed("dtype", dtypes.NUMBERS))
    dim = draw.axis(input.ndim)
    k = min(draw.size(70), input.size(dim) + draw.one_in(12))
    largest = draw.fixed("largest", [True, False])
    return Call({"input": input, "k": k, "dim": dim, "largest": largest})


def topk(input, k, dim, largest):
    torch.topk(input, k, dim)
    require(input.dtype != torch.bool and (input.ndim > 0 or k == 1))
    # PyTorch's topk leaves the order of equal elements open.
    results = torch.sort(input, dim=dim, descending=largest, stable=True)
    return tuple(Exactly(x.narrow(dim, 0, k) if x.ndim else x) for x in results)


SUBJECTS = {
    "argmax": Subject(draw_argmax, argmax),
    "cumsum": Subject(draw_cumsum, cumsum),
    "topk": Subject(draw_topk, topk),
}
