"""A subject for an operator that has none of its own."""

import numpy as np
import torch

import shapejit as sj

from .calls import Call, Exactly, Roughly, Subject, as_tuple, finite_part
from .dtypes import NAMES, to_tensor
from .examples import resized

DTYPES = {name: dtype for dtype, name in NAMES.items()}


def subject_from_schema(name):
    """Holds it against PyTorch's function of that name.

    Where PyTorch has none, or refuses the call, the result on contiguous tensors
    stands in. Layouts, plans and devices must then still agree with that.
    """

    def draw_call(draw):
        def make_tensor(example, shape, param):
            names = param["dtypes"]
            if names == ["i32", "i64"]:  # Indices, which must stay in range.
                return torch.from_numpy(np.resize(example, shape) % 2)
            dtype = DTYPES[draw.fixed(" ".join(names), names)]
            return draw.tensor(shape, dtype, extreme=False)

        return Call(resized(name, lambda _: draw.size(130), make_tensor))

    def oracle(**arguments):
        own = [to_tensor(x) for x in as_tuple(getattr(sj, name)(**arguments))]
        try:
            peers = as_tuple(getattr(torch, name)(**arguments))
        except (AttributeError, RuntimeError, TypeError):
            peers = own
        return tuple(map(expectation, peers, (x.dtype for x in own)))

    return Subject(draw_call, oracle)


def expectation(values, dtype):
    if not dtype.is_floating_point:
        return Exactly(values.to(dtype))
    scale = finite_part(values).max() if values.numel() else 0
    return Roughly(values.double(), dtype, 8 * torch.finfo(dtype).eps * scale)
