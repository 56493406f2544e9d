"""What a lowered graph calls to run one partition."""

import ctypes
from collections.abc import Callable
from typing import Any

import torch

from .. import _core
from ._nodes import Tensor

_Adapters = list[tuple[int, Callable[[Tensor], Tensor]]]
_NAME = "shapejit"


class Runner:
    _threads = 0  # PyTorch's, when the library last followed it.

    def __init__(self, device: torch.device) -> None:
        # What to do to some of a call's arguments and results, by their places.
        self.arguments: _Adapters = []
        self.results: _Adapters = []
        self._device = device
        # Results are of the kind of the first array, so a call needs one.
        self._anchor: list[Tensor] = []
        self._function: Callable[..., tuple[Tensor, ...]]

    def prepare(self, program: _core.Program, is_size: list[bool]) -> None:
        if all(is_size):
            program.add_input("u8[1]")
            self._anchor = [torch.zeros(1, dtype=torch.uint8, device=self._device)]
            is_size = [*is_size, False]
        self._follow_threads()
        self._function = _core.Function(
            _NAME, program, is_size, True, True, self._device
        )

    def as_function(self) -> Callable[..., list[Tensor]]:
        """PyTorch's graphs call functions, and not methods."""

        def partition(*arguments: Any) -> list[Tensor]:
            return self._run(arguments)

        return partition

    def _run(self, given: tuple[Any, ...]) -> list[Tensor]:
        self._follow_threads()
        arguments = [*given, *self._anchor]
        for place, adapt in self.arguments:
            arguments[place] = adapt(arguments[place])
        if torch.autograd.profiler._is_profiler_enabled:
            with torch.profiler.record_function(_NAME):
                results = list(self._function(*arguments))
        else:
            results = list(self._function(*arguments))
        for place, adapt in self.results:
            results[place] = adapt(results[place])
        return results

    @classmethod
    def _follow_threads(cls) -> None:
        if cls._threads != torch.get_num_threads():
            cls._threads = torch.get_num_threads()
            _core.borrow_threads(cls._threads, _find_openmp())


def _find_openmp() -> int:
    """The address of PyTorch's GOMP_parallel, or 0 if it has other threads."""
    function = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return 0 if function is None else ctypes.cast(function, ctypes.c_void_p).value or 0
