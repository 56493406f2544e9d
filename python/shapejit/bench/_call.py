"""A call of an operator, and how much work it is."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import shapejit as sj

from .._scalars import dtype_name


class Call:
    """An operator's name and arguments. Its arrays are PyTorch's, at first."""

    def __init__(self, op: str, /, *args: Any, **kwargs: Any) -> None:
        self.op, self.args, self.kwargs = op, args, kwargs

    def bind(self, function: Callable[..., Any]) -> Callable[[], Any]:
        return partial(function, *self.args, **self.kwargs)

    def eager(self, device: str) -> Callable[[], Any]:
        # Naming a device costs time, and the arrays already name most of them.
        named = {} if device == array_device(device) else {"device": device}
        return partial(getattr(sj, self.op), *self.args, **self.kwargs, **named)

    def map(self, convert: Callable[[torch.Tensor], Any]) -> "Call":
        """Converts each tensor, and one that is passed twice only once."""
        converted: dict[int, Any] = {}

        def visit(value: Any) -> Any:
            if isinstance(value, list):
                return [visit(item) for item in value]
            if not isinstance(value, torch.Tensor):
                return value
            if id(value) not in converted:
                converted[id(value)] = convert(value)
            return converted[id(value)]

        args = [visit(value) for value in self.args]
        kwargs = {name: visit(value) for name, value in self.kwargs.items()}
        return Call(self.op, *args, **kwargs)

    def without_out(self) -> "Call":
        kwargs = {name: value for name, value in self.kwargs.items() if name != "out"}
        return Call(self.op, *self.args, **kwargs)

    def inputs(self) -> list[torch.Tensor]:
        tensors: list[torch.Tensor] = []
        self.without_out().map(tensors.append)
        return tensors

    def jit(self, device: str, *, static: bool) -> Any:
        """A plan that takes `inputs()`, and knows all of their sizes or none."""

        def traced(*values: Any) -> Any:
            remaining = iter(values)
            call = self.without_out().map(lambda _: next(remaining))
            return call.bind(getattr(sj, self.op))()

        def type_of(tensor: torch.Tensor) -> str:
            sizes = (str(size if static else -1) for size in tensor.shape)
            return f"{dtype_name(tensor.dtype)}[{','.join(sizes)}]"

        return sj.jit(traced, *map(type_of, self.inputs()), device=device)

    def traffic(self, result: Any) -> int:
        """The bytes that must be read and written, if each is touched once."""
        inputs = self.inputs()
        if self.op == "index_copy" and result is inputs[0]:
            return size_in_bytes(inputs[1]) + 2 * size_in_bytes(inputs[2])
        results = result if isinstance(result, tuple) else (result,)
        return sum(map(size_in_bytes, [*inputs, *results]))

    def flops(self, result: Any) -> int:
        """Zero for the operators that mostly move memory."""
        inputs = self.inputs()
        if self.op == "addbmm":
            return 2 * inputs[-2].numel() * inputs[-1].shape[-1]
        if self.op == "matmul":
            return 2 * int(result.numel()) * inputs[0].shape[-1]
        if self.op in ("logdet", "slogdet"):
            return 2 * inputs[0].numel() * inputs[0].shape[-1] // 3
        return 0


def array_device(device: str) -> str:
    """PyTorch's name for where a device's arrays are."""
    if device.startswith(("cuda", "hip")):
        return device.replace("hip", "cuda")
    return "cpu"


def size_in_bytes(tensor: torch.Tensor) -> int:
    """An expanded dim counts once."""
    dims = zip(tensor.shape, tensor.stride(), strict=True)
    return tensor.itemsize * math.prod(size for size, stride in dims if stride != 0)


def copy_to(device: str, tensor: torch.Tensor) -> torch.Tensor:
    """A copy with the same strides, gaps and expanded dims included."""
    storage = torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(
        tensor.untyped_storage()
    )
    return storage.to(device, copy=True).as_strided(
        tensor.shape, tensor.stride(), tensor.storage_offset()
    )
