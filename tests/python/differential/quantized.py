"""The operators on quantised weights."""

import numpy as np
import torch

from . import dtypes
from .calls import Call, Exactly, Roughly, Subject, finite_part, require
from .dtypes import convert, to_tensor
from .heads import NARROW, draw_finite
from .products import BYTES, sum_slack


def draw_format(draw):
    block_size = draw.fixed("block size", [32, 32, 16, 64, None])
    return {"bits": draw.fixed("bits", [4, 8]), "block_size": block_size}


def layout(depth, bits, block_size):
    """The blocks of a row, and how many codes each has with any padding."""
    require(bits in (4, 8) and block_size in (None, 16, 32, 64))
    if block_size is None:
        return 1, depth + depth % (8 // bits)
    return -(-depth // block_size), block_size


def in_blocks(matrix, blocks, length):
    padded = torch.nn.functional.pad(matrix, (0, blocks * length - matrix.size(-1)))
    return padded.reshape(*matrix.shape[:-1], blocks, length)


def draw_quantize(draw):
    input = draw_finite(draw, draw.shape([2]), draw.fixed("dtype", NARROW))
    symmetric = draw.fixed("symmetric", [True, False])
    return Call({"input": input, "symmetric": symmetric, **draw_format(draw)})


def quantize(input, symmetric, bits, block_size):
    require(input.ndim == 2 and input.dtype in NARROW)
    x = in_blocks(input.float(), *layout(input.size(1), bits, block_size))
    with_zero = torch.nn.functional.pad(x, (0, 1))
    above, below = (y.amax(2, keepdim=True).abs() for y in (with_zero, -with_zero))
    middle, highest = 2 ** (bits - 1), torch.tensor(2.0**bits - 1)
    if not symmetric:
        scales = above / highest + below / highest
    elif bits == 4:
        scales = torch.where(above > below, above, -below) / -middle
    else:
        scales = torch.maximum(above, below) / torch.tensor(middle - 1.0)
    scales = scales.to(input.dtype)

    def steps(y):
        return torch.where(scales == 0, 0, y / scales.float()).round()

    zeros = steps(below).clamp(0, highest)
    if symmetric:
        zeros = torch.full_like(zeros, middle)
    codes = (steps(x) + zeros).clamp(0, highest).byte().flatten(1)
    if bits == 4:
        codes = codes[:, ::2] | codes[:, 1::2] << 4
    return Exactly(codes), Exactly(scales[..., 0]), Exactly(zeros[..., 0].byte())


def draw_dynamic_quantize(draw):
    return Call({"input": draw_finite(draw, draw.shape(), draw.fixed("dtype", NARROW))})


def dynamic_quantize(input):
    require(input.dtype in NARROW)
    low, high = torch.nn.functional.pad(input.float().flatten(), (0, 1)).aminmax()
    scale = torch.where(low == high, 1, (high - low) / torch.tensor(255.0))
    zero = (-low / scale).round()
    codes = ((input.float() / scale).round() + zero).clamp(0, 255)
    return Exactly(codes.byte()), Exactly(scale), Exactly(zero.byte())


def draw_weights(draw, rows, depth):
    arguments = draw_format(draw)
    blocks, length = layout(depth, **arguments)
    code = draw.fixed("code", BYTES) if arguments["bits"] == 8 else torch.uint8
    shape = [rows, blocks * length * arguments["bits"] // 8]
    arguments["codes"] = draw.tensor(shape, code)
    arguments["scales"] = draw_finite(draw, [rows, blocks], draw.fixed("scale", NARROW))
    if zero := draw.fixed("zero", [None, None, code, torch.float32]):
        arguments["zero_points"] = draw_finite(draw, [rows, blocks], zero)
    return arguments


def factors(depth, codes, scales, bits, block_size, zero_points=None):
    """The code, the zero point and the scale of each weight, in f32."""
    require(codes.ndim == 2 and codes.dtype in BYTES and scales.dtype in NARROW)
    require(bits == 8 or codes.dtype == torch.uint8)
    depth = codes.size(1) * 8 // max(bits, 1) if depth is None else depth
    blocks, length = layout(depth, bits, block_size)
    if zero_points is None:
        middle = 2 ** (bits - 1) * (codes.dtype == torch.uint8)
        zero_points = torch.full(scales.shape, middle, dtype=codes.dtype)
    require(zero_points.dtype in (codes.dtype, *NARROW) and depth >= 0)
    require(scales.shape == zero_points.shape == (len(codes), blocks))
    if bits == 4:
        codes = torch.stack([codes & 15, codes >> 4], 2).flatten(1)
    require(codes.size(1) == blocks * length)
    spread = (x.repeat_interleave(length, 1) for x in (zero_points, scales))
    return [x[:, :depth].float() for x in (codes, *spread)]


def draw_dequantize(draw):
    rows, depth = draw.shape([2])
    width = depth if draw.one_in(2) else None
    return Call({**draw_weights(draw, rows, depth), "width": width})


def dequantize(width, **weights):
    codes, zeros, scales = factors(width, **weights)
    return Exactly(convert((codes - zeros) * scales, weights["scales"].dtype))


def draw_quantized_gather(draw):
    arguments = draw_dequantize(draw).arguments
    rows, dtype = len(arguments["codes"]), draw.fixed("index", dtypes.INDICES)
    shape = draw.shape([0, 1, 2], 20)
    indices = draw.between(shape, dtype, -rows, rows + draw.one_in(12))
    return Call({**arguments, "indices": indices})


def quantized_gather(indices, **arguments):
    require(indices.dtype in dtypes.INDICES)
    table = dequantize(**arguments).values
    if not table.size(1):
        return Exactly(table.new_zeros(*indices.shape, 0))
    return Exactly(table[indices.long()[None]][0])


def draw_quantized_matmul(draw):
    *rows, columns, depth = draw.shape([2, 3, 3, 4], 300_000)
    input = draw.tensor([*rows, depth], draw.fixed("dtype", NARROW), extreme=False)
    activations = draw.fixed("activations", ["float", "int8"])
    weights = draw_weights(draw, columns, depth)
    return Call({"input": input, **weights, "activations": activations})


def rounded_to_int8(input, block_size):
    depth = input.size(-1)
    x = in_blocks(input.float(), -(-depth // block_size), block_size)
    largest = x.abs().amax(-1, keepdim=True)
    integers = (x * torch.where(largest > 0, torch.tensor(127.0) / largest, 0)).round()
    return (integers * (largest.double() / 127)).flatten(-2)[..., :depth]


def quantized_matmul(input, activations, **weights):
    require(input.ndim > 0 and input.dtype in NARROW)
    require(activations in ("float", "int8"))
    codes, zeros, scales = (x.double() for x in factors(input.size(-1), **weights))
    left = input.double()
    if activations == "int8":
        left = rounded_to_int8(input, weights["block_size"] or 32)
    # A BLAS may skip zeros, and with them infinities and NaNs. einsum does not.
    right = (codes - zeros) * scales
    values = np.asarray(np.einsum("...k,nk->...n", left.numpy(), right.numpy()))
    # Codes and zero points may be summed apart, and signed ones made unsigned.
    offset = 256 * (weights["codes"].dtype == torch.int8)
    reach = (codes.abs() + zeros.abs() + offset) * scales.abs()
    slack = sum_slack(left.size(-1) + 4, input.dtype, finite_part(left) @ reach.T)
    return Roughly(to_tensor(values), input.dtype, slack)


SUBJECTS = {
    "dequantize": Subject(draw_dequantize, dequantize),
    "dynamic_quantize": Subject(draw_dynamic_quantize, dynamic_quantize),
    "quantize": Subject(draw_quantize, quantize),
    "quantized_gather": Subject(draw_quantized_gather, quantized_gather),
    "quantized_matmul": Subject(draw_quantized_matmul, quantized_matmul),
}
