"""Near misses of a call, and types for its tensors with some dims unknown."""

from dataclasses import replace

import torch

from . import dtypes
from .dtypes import NAMES, convert


def resize(tensor, dim, size):
    """Cuts a dim short, or lengthens it with repeats, or zeros if it is empty."""
    if tensor.size(dim) == 0:
        return tensor.new_zeros((*tensor.shape[:dim], size, *tensor.shape[dim + 1 :]))
    return tensor.index_select(dim, torch.arange(size) % tensor.size(dim))


def with_other_sizes(draw, call):
    """Changes one dim of one tensor, or every dim that has the same size."""
    tensors = call.tensors
    dims = [(i, d) for i, tensor in enumerate(tensors) for d in range(tensor.ndim)]
    if not dims:
        return call
    i, d = draw.choice(dims)
    old = tensors[i].size(d)
    new = draw.choice([old + 1, max(old - 1, 0), 1, 0])
    alike = [(i, d) for i, d in dims if tensors[i].size(d) == old]
    for which, dim in alike if draw.one_in(2) else [(i, d)]:
        tensors[which] = resize(tensors[which], dim, new)
    return call.with_tensors(tensors)


def with_other_tensor(draw, call):
    """Changes the rank or the dtype of one tensor."""
    tensors = call.tensors
    if not tensors:
        return call
    i = draw.choice(range(len(tensors)))
    tensor = tensors[i]
    if draw.one_in(2):
        # Small values, since an id decides how much is allocated.
        tensors[i] = convert(tensor.double().clamp(-9, 9), draw.choice(dtypes.ALL))
    elif tensor.numel() and tensor.ndim and draw.one_in(2):
        tensors[i] = tensor.select(draw.axis(tensor.ndim), 0)
    else:
        tensors[i] = tensor.unsqueeze(draw.axis(tensor.ndim + 1))
    return call.with_tensors(tensors)


def with_other_attribute(draw, call):
    """Changes an integer or a choice, or the length of a list."""
    names = [name for name, x in call.arguments.items() if type(x) in (int, list, str)]
    if not names:
        return with_other_sizes(draw, call)
    name = draw.choice(names)
    value = call.arguments[name]
    if isinstance(value, str):
        value = "median"
    elif isinstance(value, list):
        value = draw.choice([value[1:], value + value[:1]])
    else:
        value = draw.choice([0, -1, -2, 1, 2, 3, -4, 9])
    return replace(call, arguments=call.arguments | {name: value})


def draw_near_miss(draw, call):
    """It is for the oracle to say whether the result is still a valid call."""
    change = draw.choice([with_other_sizes, with_other_tensor, with_other_attribute])
    return change(draw, call)


class Signature:
    """Types that `tensors` have. Each dim is static, anonymous or named."""

    def __init__(self, draw, tensors):
        forms = draw.choice(
            [["{}", "-1", "n{}"], ["{}", "-1"], ["-1"], ["n{}"], ["{}"]]
        )
        self._dims = [[draw.choice(forms).format(n) for n in x.shape] for x in tensors]
        self.types = [
            f"{NAMES[tensor.dtype]}[{','.join(dims)}]"
            for tensor, dims in zip(tensors, self._dims, strict=True)
        ]

    def admits(self, tensors):
        """For tensors that differ from the first ones only in their sizes."""
        named = {}
        return all(
            named.setdefault(dim, size) == size
            if dim.startswith("n")
            else int(dim) in (-1, size)
            for tensor, dims in zip(tensors, self._dims, strict=True)
            for dim, size in zip(dims, tensor.shape, strict=True)
        )
