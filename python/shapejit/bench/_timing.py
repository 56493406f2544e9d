"""Clocks, and a runtime that starts afresh."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

import shapejit as sj

from ._call import array_device
from ._process import environment

Work = Callable[[], object]


def time_batch(work: Work, calls: int, device: str) -> float:
    """Seconds for each call, until the device has done them all."""
    where = array_device(device)
    start = time.perf_counter()
    for _ in range(calls):
        work()
    if where != "cpu":
        torch.cuda.synchronize(where)
    return (time.perf_counter() - start) / calls


def time_calls(work: Work, seconds: float, device: str) -> float:
    """The median time of a call, over about `seconds` in all."""
    # The first call warms the caches and wakes the threads, so it counts only
    # if it is too long for that to matter.
    first = time_batch(work, 1, device)
    if first > 5 * seconds:
        return first
    second = time_batch(work, 1, device)
    if second > seconds:
        return second
    calls = int(seconds / 10 / second) + 1
    deadline = time.perf_counter() + seconds
    times = [time_batch(work, calls, device)]
    while time.perf_counter() < deadline:
        times.append(time_batch(work, calls, device))
    return statistics.median(times)


@contextmanager
def empty_disk_cache() -> Iterator[None]:
    """From the next restart() on, shapejit uses a new folder for a while."""
    try:
        with (
            tempfile.TemporaryDirectory() as folder,
            environment(SHAPEJIT_CACHE_DIR=folder),
        ):
            yield
    finally:
        restart()


def restart() -> None:
    """Drops the kernels in memory, and has shapejit read its variables again."""
    # Any change of a setting does that, and this one can be changed back.
    sj.set_deterministic(True)
    sj.set_deterministic(False)
