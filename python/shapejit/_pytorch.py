"""Which of PyTorch's tensors are more than memory, and how it makes new ones."""

import ctypes
from collections.abc import Callable
from typing import Any

from ._scalars import LONG_NAMES

_UNSEEN = "which cannot see what shapejit does"


class Allocator:
    """Raises AttributeError if this PyTorch lacks a function."""

    def __init__(self, torch: Any) -> None:
        library = ctypes.CDLL(torch._C.__file__)

        def address(name: str) -> int | None:
            return ctypes.cast(library[name], ctypes.c_void_p).value

        self.empty_strided = address("aoti_torch_empty_strided")
        self.get_data = address("aoti_torch_get_data_ptr")
        self.destroy = address("aoti_torch_delete_tensor_object")
        # THPVariable_Wrap(const at::TensorBase&). A handle points to such a tensor.
        self.wrap = address("_Z16THPVariable_WrapRKN2at10TensorBaseE")
        self.host = library.aoti_torch_device_type_cpu()
        self.dtypes = {
            name: library[f"aoti_torch_dtype_{long}"]()
            for name, long in LONG_NAMES.items()
        }


def version_counter(torch: Any) -> Callable[[tuple[Any]], None]:
    """What tells autograd that the tensor in a tuple is about to be written."""
    increment: Callable[[Any], None] = torch._C._increment_version
    try:
        increment(())
    except TypeError:
        # Older releases take the tensor itself.
        return lambda tensors: increment(*tensors)
    return increment


class Screen:
    """For the tensors of one class. The attributes say when `check` is needed."""

    def __init__(self, torch: Any, cls: Any) -> None:
        self._torch = torch
        # Fake, distributed and masked tensors are of the first kind.
        self.is_opaque = (
            cls.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
            or issubclass(cls, torch.nn.parameter.UninitializedTensorMixin)
        )
        self.is_tracing = torch._C._is_tracing
        self.count_modes = torch._C._len_torch_dispatch_stack
        self.forward_ad = vars(torch.autograd.forward_ad)
        self.requires_grad = torch.Tensor.requires_grad
        self.is_grad_enabled = torch.is_grad_enabled
        self.is_neg = torch.Tensor.is_neg
        self.storage_offset = torch.Tensor.storage_offset

    def check(self, tensor: Any, function: str, parameter: str) -> None:
        if self.is_opaque:
            raise TypeError(
                f"{function}: {parameter} is a {type(tensor).__name__}, "
                "whose elements are not simply those in its memory"
            )
        if complaint := self._complaint(tensor):
            raise ValueError(f"{function}: {parameter} {complaint}")

    def _complaint(self, tensor: Any) -> str | None:
        torch = self._torch
        if torch._C._is_tracing():
            return f"is being traced by torch.jit.trace, {_UNSEEN}"
        if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY):
            return f"is being traced by make_fx, {_UNSEEN}"
        if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            return f"belongs to a transform of torch.func, such as vmap, {_UNSEEN}"
        if tensor.is_neg():
            return "is negated lazily; call its resolve_neg()"
        if tensor.requires_grad and torch.is_grad_enabled():
            return (
                "requires grad, and shapejit records no gradients; "
                "call its detach(), or use torch.no_grad()"
            )
        if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
            return (
                "has a forward-mode tangent, and shapejit computes no derivatives; "
                "call its detach()"
            )
        return None
