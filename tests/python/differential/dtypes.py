"""shapejit's dtypes as PyTorch's, and the rules for converting between them."""

import ml_dtypes
import numpy as np
import torch

NAMES = {
    torch.bool: "bool",
    torch.uint8: "u8",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
ALL = list(NAMES)
NUMBERS = ALL[1:]
FLOATS = [dtype for dtype in NUMBERS if dtype.is_floating_point]
INTEGERS = [dtype for dtype in NUMBERS if not dtype.is_floating_point]
INDICES = [torch.int64, torch.int32]


def kind(dtype):
    """Orders bool, the integers and the floats."""
    return (dtype != torch.bool) + dtype.is_floating_point


def accumulator(dtype):
    """The limits of the narrowest dtype in which floats may be computed."""
    return torch.finfo(torch.promote_types(dtype, torch.float32))


def to_numpy_dtype(dtype):
    name = str(dtype).removeprefix("torch.")
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def to_tensor(array):
    """A copy on the host of a NumPy array or scalar, or of a tensor."""
    if isinstance(array, torch.Tensor):
        return array.cpu().clone()
    if array.dtype == ml_dtypes.bfloat16:
        return to_tensor(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(np.array(array, order="C"))


def convert(tensor, dtype):
    """As Tensor.to, but rounds only once, and saturates floats to integers."""
    if dtype in INTEGERS and tensor.is_floating_point():
        limits = torch.iinfo(dtype)
        wide = tensor.double().nan_to_num(0)
        inside = wide.clamp(limits.min, min(limits.max, 2**63 - 1024)).to(dtype)
        return inside.masked_fill(wide >= limits.max, limits.max)
    if dtype in (torch.float16, torch.bfloat16):
        return _round_to_odd(tensor.double()).to(dtype)
    return tensor.to(dtype)


def _round_to_odd(wide):
    """An f32 that rounds to 16 bits as `wide` would."""
    near = wide.float()
    bits = near.view(torch.int32) - (near.abs() > wide.abs()).int()
    return (bits | (near != wide).int()).view(torch.float32)


def holds(dtype, scalar):
    """Floats round any scalar. PyTorch would wrap or truncate one to an integer."""
    if dtype not in INTEGERS:
        return True
    limits = torch.iinfo(dtype)
    return limits.min <= scalar <= limits.max and scalar == int(scalar)


def as_tensor(value, dtype):
    """A tensor as it is, and a scalar as a 0-d tensor of `dtype`."""
    if isinstance(value, torch.Tensor):
        return value
    if not holds(dtype, value):
        raise ValueError(f"{dtype} cannot hold {value}")
    wide = torch.float64 if isinstance(value, float) else torch.int64
    return convert(torch.tensor(value, dtype=wide), dtype)
