"""Other libraries' numbers and dtypes, in the library's terms."""

import importlib
import operator
import sys
from typing import Any

# NumPy and PyTorch agree on these.
LONG_NAMES = {
    "bool": "bool",
    "u8": "uint8",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
}
_SHORT_NAMES = {long: short for short, long in LONG_NAMES.items()}


def is_numpy_scalar(cls: type) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and issubclass(cls, numpy.generic)


def numpy_dtype(name: str) -> Any:
    """`name` is as in "f32". NumPy has been imported."""
    if name == "bf16":
        try:
            importlib.import_module("ml_dtypes")
        except ImportError:
            raise TypeError("NumPy needs the package ml_dtypes for bf16") from None
    return sys.modules["numpy"].dtype(LONG_NAMES[name])


def to_number(value: Any) -> int | float | None:
    """The bool, int or float that `value` stands for, if any."""
    if is_numpy_scalar(type(value)) and value.dtype.kind not in "mM":
        value = value.item()
    if isinstance(value, bool):
        return value
    if isinstance(value, float):
        return float(value)
    try:
        return operator.index(value)
    except TypeError:
        return None


def dtype_name(dtype: object) -> str | None:
    """As in "f32". What is not a dtype gets a name that the library refuses."""
    if dtype is None:
        return None
    if isinstance(dtype, type) and is_numpy_scalar(dtype):
        dtype = sys.modules["numpy"].dtype(dtype)
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype)
    return _SHORT_NAMES.get(name.removeprefix("torch."), name)
