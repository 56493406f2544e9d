"""matmul, whose slack bounds the error of any order of summing, and int_matmul."""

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


BYTES = [torch.uint8, torch.int8]


def draw_int_matmul(draw):
    *batch, rows, depth, columns = draw.shape([3, 3, 4, 4, 5, 7], 300_000)
    arguments = {}
    for name, matrix in ("input", [rows, depth]), ("other", [depth, columns]):
        dtype = draw.fixed(name, BYTES)
        shape = [depth] if draw.one_in(6) else draw.broadcastable_to(batch) + matrix
        arguments[name] = draw.tensor(shape, dtype)
        if draw.fixed(f"{name} has a zero point", [True, False]):
            by_column = name == "other" and len(shape) > 1 and draw.one_in(2)
            arguments[f"{name}_zero_point"] = draw.tensor([columns] * by_column, dtype)
    return Call(arguments)


def int_matmul(input, other, input_zero_point=None, other_zero_point=None):
    def distances(factor, zero, shapes):
        require(factor.dtype in BYTES)
        if zero is None:
            return factor.long()
        require(zero.dtype == factor.dtype and zero.shape in shapes)
        return factor.long() - zero.long()

    left = distances(input, input_zero_point, [()])
    right = distances(other, other_zero_point, [(), other.shape[1:][-1:]])
    return Exactly(torch.matmul(left, right).int())


SUBJECTS = {
    "matmul": Subject(draw_matmul, matmul),
    "int_matmul": Subject(draw_int_matmul, int_matmul),
}
