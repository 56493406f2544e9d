"""A process for each contender. This imports nothing large, as memory is measured."""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def _variables(threads: int) -> dict[str, str]:
    pools = "SHAPEJIT", "OMP", "OPENBLAS", "MKL"
    return {f"{pool}_NUM_THREADS": str(threads) for pool in pools} | {
        # Threads spin for some milliseconds, which bridges calls but not turns.
        "KMP_BLOCKTIME": "2",
        "OPENBLAS_THREAD_TIMEOUT": "22",
    }


def _end_with_parent() -> None:
    """Or a command that is killed would leave gigabytes behind."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class Process:
    """A Python process, which starts at the first call."""

    def __init__(self, threads: int, **variables: str) -> None:
        self._variables = _variables(threads) | variables
        self._executor = ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _end_with_parent
        )

    def start(self, function: Callable[..., T], *args: Any) -> Future[T]:
        with environment(**self._variables):
            return self._executor.submit(function, *args)

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)


def wait_until_idle() -> None:
    """Thread pools spin after a job, and would take a core from the next one."""
    nap = 0.002
    for _ in range(100):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 4:
            return


def seconds_used_by_others() -> float:
    """Processor time so far, less that of this process and its ended children."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Sets variables for a while."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
