"""Runs a row in each peer's process, taking turns so that all meet the same noise."""

import tempfile
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from . import _equivalents, _runner
from ._call import array_device
from ._process import Process
from ._rows import Row, Variant
from ._runner import Load, WrongResultError

# A row on a GPU grows until it has about this much traffic, or arrays this large.
_GPU_TRAFFIC = 256 << 20
_GPU_FOOTPRINT = 1 << 30
# A peer this many times slower than the best, and than a turn, gets only one.
_HOPELESS = 3


def _new_process(threads: int, **variables: str) -> Process:
    return Process(
        threads,
        # Results come from a heap that never shrinks, in huge pages, so that page
        # faults decide nothing.
        GLIBC_TUNABLES="glibc.malloc.mmap_max=0:glibc.malloc.hugetlb=1"
        f":glibc.malloc.trim_threshold={1 << 40}",
        TORCHINDUCTOR_COMPILE_THREADS="1",
        **variables,
    )


def gpu_growth(load: Load) -> int:
    return max(min(_GPU_TRAFFIC // load.traffic, _GPU_FOOTPRINT // load.footprint), 1)


@dataclass
class Result:
    """One row. The times are seconds, and those not asked for are None."""

    row: str
    load: Load
    seconds: float
    limit: float | None  # What it would take at the copy's bandwidth or at peak.
    peers: dict[str, float]
    # Peers that failed the check. They count, or a wrong one would flatter us.
    wrong: list[str] = field(default_factory=list)
    one_thread: float | None = None
    tenfold: "Result | None" = None

    def best_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    def speedup(self) -> float:
        return self.peers[self.best_peer()] / self.seconds


@dataclass(frozen=True)
class Heat:
    """How a row is run, and what is measured beside shapejit and its peers."""

    seconds: float  # The length of a turn.
    odd: bool = False
    limit: bool = True
    one_thread: bool = False
    tenfold: bool = False


class Race:
    def __init__(
        self, peers: list[str], device: str, threads: int, rounds: int
    ) -> None:
        self._peers, self._device, self._rounds = peers, device, rounds
        self._ours, self._alone = _new_process(threads), _new_process(1)
        self._theirs = {peer: _new_process(threads) for peer in peers}

    def close(self) -> None:
        for process in (self._ours, self._alone, *self._theirs.values()):
            process.close()

    def run(self, row: Row, heat: Heat) -> Result:
        variant = Variant(heat.odd, growth=self._growth(row, heat.odd))
        one_thread, tenfold = heat.one_thread, heat.tenfold
        where = array_device(self._device)
        runners: dict[str, Process] = {}

        def enter(
            key: str, process: Process, prepare: Callable[..., Load], *args: Any
        ) -> Future[Load]:
            runners[key] = process
            return process.start(prepare, key, *args, self._device)

        def enter_row(key: str, process: Process, peer: str, size: Variant) -> Any:
            prepare = partial(_runner.prepare_row, scratch=one_thread or tenfold)
            return enter(key, process, prepare, peer, row, size)

        ours = {"shapejit": enter_row("shapejit", self._ours, "shapejit", variant)}
        if one_thread:
            alone = enter_row("alone", self._alone, "shapejit", variant)
        if tenfold:
            larger = replace(variant, scale=10)
            ours["tenfold"] = enter_row("tenfold", self._ours, "shapejit", larger)
        theirs = {
            peer: enter_row(peer, self._theirs[peer], peer, variant)
            for peer in self._peers
            if _equivalents.can_run(peer, row, where)
        }
        loads = {key: future.result() for key, future in ours.items()}
        limits = {
            key: enter(f"{key} limit", self._ours, _runner.prepare_limit, load).result()
            for key, load in loads.items()
            if heat.limit
        }
        if one_thread:
            alone.result()
        wrong = []
        for peer, future in theirs.items():
            try:
                future.result()
            except WrongResultError:
                wrong.append(peer)

        times = self._take_turns(runners, heat.seconds)

        def result(key: str) -> Result:
            load, limit = loads[key], times.get(f"{key} limit")
            if limit and load.flops:
                limit *= load.flops / limits[key].flops
            return Result(row.name, load, times[key], limit, {})

        main = result("shapejit")
        main.peers = {peer: times[peer] for peer in theirs}
        main.wrong, main.one_thread = wrong, times.get("alone")
        main.tenfold = result("tenfold") if tenfold else None
        return main

    def _growth(self, row: Row, odd: bool) -> int:
        if array_device(self._device) == "cpu":
            return 1
        arguments = "shapejit", "shapejit", row, Variant(odd), self._device
        load = self._ours.start(_runner.prepare_row, *arguments).result()
        return gpu_growth(load)

    def _take_turns(
        self, runners: dict[str, Process], seconds: float
    ) -> dict[str, float]:
        times: dict[str, list[float]] = {key: [] for key in runners}
        peers = [key for key in runners if key in self._peers]

        def is_hopeless(key: str) -> bool:
            if key not in peers or not all(times[peer] for peer in peers):
                return False
            best = min(min(times[peer]) for peer in peers)
            return times[key][0] > _HOPELESS * max(best, seconds)

        for _ in range(self._rounds):
            for key, process in runners.items():
                if not is_hopeless(key):
                    turn = _runner.measure, key, seconds, self._device
                    times[key].append(process.start(*turn).result())
        for process in set(runners.values()):
            process.start(_runner.forget).result()
        return {key: min(values) for key, values in times.items()}


@dataclass(frozen=True)
class StartUp:
    """Seconds for a process's first operator and its next, by the disk cache."""

    cold_first: float
    cold_next: float
    warm_first: float
    warm_next: float


def time_start_up(peer: str, device: str, threads: int) -> StartUp:
    times: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in ("cold", "warm"):
            process = _new_process(
                threads, SHAPEJIT_CACHE_DIR=folder, TORCHINDUCTOR_CACHE_DIR=folder
            )
            try:
                times += process.start(_runner.time_first_calls, peer, device).result()
            finally:
                process.close()
    return StartUp(*times)
