"""matmul, whose slack is a bound on the error of any order of summing."""

import numpy as np
import torch

from . import dtypes
from .calls import Call, Exactly, Roughly, Subject, finite_part, require
from .dtypes import accumulator, convert, to_tensor


def sum_slack(terms, dtype, magnitude):
    """In f32, no term meets more than 1,024 roundings of half an eps each."""
    if dtype != torch.float64:
        terms = min(terms, 512)
    return terms * accumulator(dtype).eps * magnitude


def draw_matmul(draw):
    dtype = draw.fixed("dtype", dtypes.NUMBERS + dtypes.FLOATS)
    other = draw.fixed("other", [dtype] * 30 + dtypes.NUMBERS)
    *batch, rows, depth, columns = draw.shape([3, 3, 4, 4, 5, 7], 300_000)

    def factor(matrix, dtype):
        shape = [depth] if draw.one_in(6) else draw.broadcastable_to(batch) + matrix
        return draw.tensor(shape, dtype, extreme=False)

    input = factor([rows, depth], dtype)
    return Call({"input": input, "other": factor([depth, columns], other)})


def matmul(input, other):
    require(input.dtype in dtypes.NUMBERS and other.dtype in dtypes.NUMBERS)
    dtype = torch.promote_types(input.dtype, other.dtype)
    if not dtype.is_floating_point:
        return Exactly(torch.matmul(input.long(), other.long()).to(dtype))
    left, right = (convert(x, dtype).double() for x in (input, other))
    magnitude = torch.matmul(finite_part(left), finite_part(right))
    # A BLAS may skip zeros, and with them infinities and NaNs. einsum does not.
    m, n = "m" * (left.ndim > 1), "n" * (right.ndim > 1)
    values = np.einsum(f"...{m}k,...k{n}->...{m}{n}", left.numpy(), right.numpy())
    slack = sum_slack(left.size(-1), dtype, magnitude)
    return Roughly(to_tensor(np.asarray(values)), dtype, slack)


SUBJECTS = {"matmul": Subject(draw_matmul, matmul)}
