"""What runs in a contender's process."""

import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .._process import wait_until_idle
from .engine import Array, Cell, Engine, Work

T = TypeVar("T")

_KERNEL_LINE = re.compile(rb"shapejit: (compiled|loaded) ")


class _Log:
    """Takes over standard error, where SHAPEJIT_LOG=info names each kernel.

    The plug-in has no other way to tell, and a warm disk cache hides nothing from it.
    """

    def __init__(self) -> None:
        self._terminal = os.dup(2)
        self._file, path = tempfile.mkstemp()
        self._lines = Path(path).open("rb")  # noqa: SIM115
        Path(path).unlink()
        os.dup2(self._file, 2)

    def count_new_kernels(self) -> int:
        """Passes all other lines on."""
        lines = self._lines.readlines()
        others = [line for line in lines if not _KERNEL_LINE.match(line)]
        os.write(self._terminal, b"".join(others))
        return len(lines) - len(others)


_log: _Log
_engine: Any
_work: Work


def start(make: Callable[[], Engine]) -> float:
    """Returns the seconds that it took."""
    global _engine, _log
    _log = _Log()
    begin = time.perf_counter()
    _engine = make()
    return time.perf_counter() - begin


def count_new_kernels() -> int:
    return _log.count_new_kernels()


def claims() -> tuple[int, int] | None:
    return _engine.claims() if hasattr(_engine, "claims") else None


def ask(question: Callable[[Any], T]) -> T:
    return question(_engine)


def peak_bytes() -> int:
    """Unlike getrusage, this does not count the parent's memory at the fork."""
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) << 10


def prepare(cell: Cell) -> list[Array]:
    global _work
    _work, results = _engine.prepare(cell)
    wait_until_idle()
    return results


def take_turn(seconds: float) -> float:
    """The median time of a run, over at least one."""
    times: list[float] = []
    while not times or sum(times) < seconds:
        begin = time.perf_counter()
        _work()
        times.append(time.perf_counter() - begin)
    wait_until_idle()
    return statistics.median_low(times)


def predict(passages: Array) -> Array:
    """The logits for each passage's second half, after its first as a prompt."""
    half = passages.shape[1] // 2
    logits = []
    for tokens in passages:
        logits.append(_engine.read(tokens[:half], 0))
        logits += [
            _engine.read(tokens[i : i + 1], i) for i in range(half, 2 * half - 1)
        ]
    wait_until_idle()
    return np.array(logits)


def continue_greedily(prompt: Array, count: int) -> Array:
    tokens, past = [*prompt], 0
    for _ in range(count):
        logits = _engine.read(tokens[past:], past)
        past = len(tokens)
        tokens.append(logits.argmax())
    wait_until_idle()
    return np.array(tokens)
