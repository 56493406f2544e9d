"""The rows' calls in each peer. The functions take shapejit's arguments."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
import torch
from torch.nn import functional

from .._scalars import LONG_NAMES
from ._call import Call
from ._rows import Row

Array = np.typing.NDArray[Any]


def to_numpy(tensor: torch.Tensor) -> Array:
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()


def to_host_tensor(result: Any) -> torch.Tensor:
    if isinstance(result, torch.Tensor):
        return result.cpu()
    array = np.asarray(result)
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _along(dim: int, index: object) -> tuple[Any, ...]:
    return (slice(None),) * dim + (index,)


def _dense_copy(view: torch.Tensor) -> torch.Tensor:
    """Where a peer would return a view, shapejit returns a copy."""
    return view.clone(memory_format=torch.contiguous_format)


def _torch_index_copy(
    x: torch.Tensor, *args: Any, out: torch.Tensor | None = None
) -> torch.Tensor:
    return x.index_copy(*args) if out is None else out.index_copy_(*args)


_PYTORCH: dict[str, Callable[..., Any]] = {
    **{
        op: getattr(torch, op)
        for op in (
            *("add", "addbmm", "bincount", "concat", "div", "exp", "fmod", "logdet"),
            *("logical_and", "logical_not", "lt", "matmul", "mean", "relu"),
            *("scatter_reduce", "softmax", "sum", "where"),
        )
    },
    "cast": lambda x, dtype: x.to(getattr(torch, LONG_NAMES[dtype])),
    "chunk_cat": torch._chunk_cat,
    "expand": lambda x, shape: _dense_copy(x.expand(shape)),
    "gather": lambda x, indices, axis: x.index_select(axis, indices),
    "gaussian_nll_loss": functional.gaussian_nll_loss,
    "gelu": functional.gelu,
    "index_copy": _torch_index_copy,
    "layer_norm": lambda x, weight: functional.layer_norm(x, weight.shape, weight),
    "max": torch.amax,
    "one_hot": functional.one_hot,
    "put_along_axis": lambda arr, index, values, axis: arr.scatter(axis, index, values),
    "rms_norm": lambda x, weight: functional.rms_norm(x, weight.shape, weight, 1e-6),
    "slice": lambda x, dim, *part: x[_along(dim, slice(*part))].clone(),
    "transpose": lambda x, dims=(1, 0): _dense_copy(x.permute(dims)),
    "upsample_nearest": functional.interpolate,
}


def _addbmm(bias: Array, left: Array, right: Array) -> Array:
    left, right = (operand.astype(np.float32, copy=False) for operand in (left, right))
    total: Array = np.tensordot(left, right, axes=((0, 2), (0, 1))) + bias
    return total.astype(bias.dtype, copy=False)


def _chunk_cat(arrays: list[Array], _dim: int, chunks: int, out: Array) -> Array:
    pieces = []
    for array in arrays:
        if missing := -len(array) % chunks:
            padding = np.zeros((missing, *array.shape[1:]), array.dtype)
            array = np.concatenate([array, padding])
        pieces.append(array.reshape(chunks, -1))
    return np.concatenate(pieces, axis=1, out=out)


def _gaussian_nll_loss(mean: Array, target: Array, var: Array) -> Any:
    if var.min() < 0:
        raise ValueError("var is negative")
    var = np.maximum(var, np.float32(1e-6))
    return (np.log(var) + np.square(mean - target) / var).mean() / 2


def _expand(array: Array, shape: tuple[int, ...]) -> Array:
    sizes = [1 if size == -1 else size for size in shape]
    return np.broadcast_to(array, np.broadcast_shapes(array.shape, sizes)).copy()


def _index_copy(
    array: Array, dim: int, index: Array, source: Array, out: Array | None = None
) -> Array:
    result = array.copy("K") if out is None else out
    result[_along(dim, index)] = source
    return result


def _one_hot(indices: Array, classes: int) -> Array:
    result = np.zeros((*indices.shape, classes), np.int64)
    result.reshape(-1)[np.arange(0, result.size, classes) + indices.reshape(-1)] = 1
    return result


def _put_along_axis(arr: Array, indices: Array, values: Array, axis: int) -> Array:
    result = arr.copy()
    np.put_along_axis(result, indices, values, axis)
    return result


def _scatter_reduce(cells: Array, _: int, index: Array, src: Array, how: str) -> Array:
    rows = index if index.ndim == 1 else index[:, 0]
    result = cells.copy()
    (np.maximum if how == "amax" else np.add).at(result, rows, src)
    if how == "mean":
        result /= np.bincount(rows, minlength=len(cells)) + 1
    return result


def _upsample_nearest(array: Array, size: int = 0, scale_factor: int = 0) -> Array:
    if size:
        ratio = np.float32(array.shape[-1]) / np.float32(size)
        return array.take((np.arange(size, dtype=np.float32) * ratio).astype(int), -1)
    if array.flags.c_contiguous:
        return array.repeat(scale_factor, 3).repeat(scale_factor, 2)
    pixels = array.transpose(0, 2, 3, 1)
    return pixels.repeat(scale_factor, 2).repeat(scale_factor, 1).transpose(0, 3, 1, 2)


# What NumPy does in a step or two, and so may do fastest.
NATIVE_TO_NUMPY: dict[str, Callable[..., Any]] = {
    **{
        op: getattr(np, op)
        for op in (
            *("add", "bincount", "exp", "fmod", "logical_and", "logical_not"),
            *("matmul", "max", "mean", "sum", "where"),
        )
    },
    "cast": lambda x, dtype: x.astype(LONG_NAMES[dtype]),
    "concat": np.concatenate,
    "div": lambda x, y, rounding_mode: {"floor": np.floor_divide}[rounding_mode](x, y),
    "expand": _expand,
    "gather": np.take,
    "index_copy": _index_copy,
    "lt": np.less,
    "one_hot": _one_hot,
    "relu": lambda x: np.maximum(x, 0),
    "slice": lambda x, dim, *part: x[_along(dim, slice(*part))].copy("K"),
    "transpose": lambda x, dims=None: x.transpose(dims).copy(),
    "upsample_nearest": _upsample_nearest,
}

_NUMPY: dict[str, Callable[..., Any]] = {
    **NATIVE_TO_NUMPY,
    "addbmm": _addbmm,
    "chunk_cat": _chunk_cat,
    "gaussian_nll_loss": _gaussian_nll_loss,
    "logdet": lambda matrices: np.linalg.slogdet(matrices).logabsdet,
    "put_along_axis": _put_along_axis,
    "scatter_reduce": _scatter_reduce,
}


def eager(call: Call) -> Callable[[], Any]:
    return call.bind(_PYTORCH[call.op])


def compiled(call: Call) -> Callable[[], Any]:
    """With static shapes, which is torch.compile at its fastest."""
    function = _PYTORCH[call.op]
    torch.compiler.reset()
    return call.bind(torch.compile(lambda *a, **k: function(*a, **k), dynamic=False))


def numpy(call: Call) -> Callable[[], Any]:
    return call.map(to_numpy).bind(_NUMPY[call.op])


def _as_one_product(call: Call) -> tuple[torch.Tensor, ...]:
    """addbmm's operands over B*K. The peer is not charged for laying them out."""
    bias, left, right = call.args
    return bias, left.transpose(0, 1).flatten(1), right.flatten(0, 1)


def addmm(call: Call) -> Callable[[], Any]:
    return partial(torch.addmm, *_as_one_product(call))


def openblas(call: Call) -> Callable[[], Any]:
    """The BLAS of NumPy's wheels, in f32. It is not charged for widening either."""
    bias, left, right = (tensor.float().numpy() for tensor in _as_one_product(call))

    def product() -> Array:
        result: Array = left @ right
        result += bias
        return result

    return product


PEERS: dict[str, Callable[[Call], Callable[[], Any]]] = {
    "eager": eager,
    "compile": compiled,
    "numpy": numpy,
    "addmm": addmm,
    "openblas": openblas,
}


def can_run(peer: str, row: Row, device: str) -> bool:
    """`device` is PyTorch's name."""
    return peer in row.peers and (device == "cpu" or peer not in ("numpy", "openblas"))
