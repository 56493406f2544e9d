"""How to read each library's arrays, and make new ones.

No library is imported for its own sake: whoever passes an array has done that.
"""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

from ._pytorch import Allocator, Screen, version_counter
from ._scalars import LONG_NAMES, is_numpy_scalar, numpy_dtype

Sizes = tuple[int, ...]

_DTYPES = " ".join(LONG_NAMES)


class Framework:
    """Any library whose arrays have DLPack or the buffer protocol."""

    # Makes a result from its shape, dense strides, dtype and GPU (None for the
    # host). Without it, `exchange` allocates, or shapejit does and calls `adopt`.
    empty: Callable[[Sizes, Sizes, str, int | None], Any] | None = None
    # A shortcut for contiguous host results: plain_empty(shape, plain_dtypes[name]).
    plain_empty: Callable[[Sizes, Any], Any] | None = None
    plain_dtypes: dict[str, Any] = {}  # noqa: RUF012
    # PyTorch's shortcut for host results.
    host_allocator: Allocator | None = None
    # The capsule of DLPack's C functions, which cost much less than `export`.
    exchange: object = None
    # A capsule of DLPack 0 cannot say that it is read-only, so it is taken to be.
    always_writable = False
    # Finds the arrays that mean more than their memory says.
    screen: Screen | None = None
    # Called with a tuple of an array that is about to be written.
    will_write: Callable[[tuple[Any]], None] | None = None

    def __init__(self, cls: type) -> None:
        self.uses_buffers = not hasattr(cls, "__dlpack__")
        self.exchange = getattr(cls, "__dlpack_c_exchange_api__", None)
        self._from_dlpack = _find_from_dlpack(cls)

    def export(self, array: Any) -> object:
        """A DLPack capsule, in order with the default stream."""
        try:
            return array.__dlpack__(max_version=(1, 0))
        except TypeError:
            return array.__dlpack__()

    def bfloat16_bits(self, array: Any, function: str, parameter: str) -> object:
        """Views as 16-bit integers what has no usable buffer, if it is bf16."""
        raise TypeError(
            f"{function}: {parameter} has the format {memoryview(array).format!r}; "
            f"the dtypes are {_DTYPES}"
        )

    def adopt(self, result: object) -> object:
        """Turns a DLPack array into one of the library's own, if it has a way."""
        return self._from_dlpack(result) if self._from_dlpack else result

    def stream(self, gpu: int) -> int | None:
        """The handle of the current stream, if it is known."""
        return None


class NumPy(Framework):
    def __init__(self, numpy: Any) -> None:
        self.uses_buffers = True
        self._numpy = numpy
        self.plain_dtypes = {
            name: numpy.dtype(long)
            for name, long in LONG_NAMES.items()
            if name != "bf16"
        }
        self.plain_empty = numpy.empty
        self.empty = self._empty

    def _empty(self, shape: Sizes, strides: Sizes, dtype: str, gpu: int | None) -> Any:
        # Unlike a view with those strides, this owns its memory.
        return self._numpy.empty_like(
            _prototype(strides),
            self.plain_dtypes.get(dtype) or numpy_dtype(dtype),
            shape=shape,
        )

    def bfloat16_bits(self, array: Any, function: str, parameter: str) -> object:
        if array.dtype.name == "bfloat16" and array.dtype.isnative:
            return array.view("uint16")
        raise TypeError(
            f"{function}: {parameter} has the dtype {array.dtype}; "
            f"the dtypes are {_DTYPES}"
        )


@functools.lru_cache(256)
def _prototype(strides: Sizes) -> Any:
    """A small NumPy array whose dims lie in memory in the order of `strides`."""
    order = sorted(range(len(strides)), key=lambda dim: -strides[dim])
    array = sys.modules["numpy"].empty((2,) * len(order), "u1")
    return array.transpose([order.index(dim) for dim in range(len(order))])


class PyTorch(Framework):
    """PyTorch makes its own results: a tensor from DLPack cannot be resized."""

    always_writable = True

    def __init__(self, torch: Any, cls: type) -> None:
        self.uses_buffers = False
        self.exchange = getattr(cls, "__dlpack_c_exchange_api__", None)
        self.screen = Screen(torch, cls)
        self.will_write = version_counter(torch)
        self._torch = torch
        self.empty = self._empty
        with contextlib.suppress(AttributeError):
            self.host_allocator = Allocator(torch)

    def _empty(self, shape: Sizes, strides: Sizes, dtype: str, gpu: int | None) -> Any:
        torch, device = self._torch, "cpu" if gpu is None else f"cuda:{gpu}"
        # On the host, PyTorch has no class for this error.
        no_memory = RuntimeError if gpu is None else torch.cuda.OutOfMemoryError
        try:
            return torch.empty_strided(
                shape, strides, dtype=getattr(torch, LONG_NAMES[dtype]), device=device
            )
        except no_memory as error:
            raise MemoryError(f"a result cannot be allocated: {error}") from error

    def export(self, array: Any) -> object:
        return self._torch.to_dlpack(array)

    def stream(self, gpu: int) -> int | None:
        return int(self._torch.cuda.current_stream(gpu).cuda_stream)


def _find_from_dlpack(cls: type) -> Callable[[object], object] | None:
    """Looks in the modules that enclose the class and its bases."""
    for base in cls.__mro__:
        # JAX's arrays are defined in jaxlib.
        name = base.__module__.replace("jaxlib", "jax.numpy", 1)
        while name:
            if function := getattr(sys.modules.get(name), "from_dlpack", None):
                return function  # type: ignore[no-any-return]
            name = name.rpartition(".")[0]
    return None


def find(cls: type, has_buffer: bool) -> Framework | None:
    """None if the instances of `cls` are not arrays."""
    numpy = sys.modules.get("numpy")
    if numpy is not None and issubclass(cls, numpy.ndarray):
        # The elements under a mask would be taken for data.
        return None if hasattr(cls, "mask") else NumPy(numpy)
    torch = sys.modules.get("torch")
    if torch is not None and issubclass(cls, torch.Tensor):
        return PyTorch(torch, cls)
    if is_numpy_scalar(cls) or not (has_buffer or hasattr(cls, "__dlpack__")):
        return None
    return Framework(cls)


def default_type(on_gpu: bool) -> type:
    """The kind of array that decides the results of a call that is given none."""
    numpy = sys.modules.get("numpy")
    return memoryview if on_gpu or numpy is None else numpy.ndarray
