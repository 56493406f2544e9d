"""Races the contenders on one form of a model, each in a process of its own."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from .._process import Process
from . import worker
from .engine import Array, Cell, Engine, Tokens

T = TypeVar("T")
Maker = Callable[[], Engine]

OURS = "shapejit"


@dataclass(frozen=True)
class Accuracy:
    """Against a reference: a model that PyTorch runs in f32."""

    logit_error: float  # The root of the mean square.
    divergence: float  # Kullback and Leibler's, as a mean over tokens.
    perplexity: float
    reference_perplexity: float


@dataclass(frozen=True, order=True)
class Start:
    seconds: float
    peak_bytes: int


@dataclass
class Figures:
    """One contender's. Those that do not apply to it are None."""

    start: Start
    kernels: int  # Compiled or loaded while it started.
    cold_start: Start | None = None
    late_kernels: int = 0  # Compiled or loaded by runs.
    partitions: int | None = None
    nodes_left: int | None = None
    seconds: dict[str, float] = field(default_factory=dict)  # By cell.
    peak_bytes: int = 0
    accuracy: Accuracy | None = None
    greedy_tokens: int | None = None  # How many equal PyTorch's, before one does not.


@dataclass
class Result:
    form: str
    cells: Sequence[Cell]
    contenders: dict[str, Figures] = field(default_factory=dict)
    # The largest between our results and a peer's, where both have the same weights.
    difference: float | None = None
    weight_bytes: int | None = None  # What our step reads.
    bandwidth: float | None = None  # Bytes a second that the machine read beside it.

    def first_step(self) -> Tokens | None:
        """That with the shortest past, which does little but read the weights."""
        steps = [cell for cell in self.cells if isinstance(cell, Tokens) and cell.past]
        return min(steps, key=lambda cell: cell.past, default=None)

    def best_peer(self, cell: Cell) -> float | None:
        peers = [each for name, each in self.contenders.items() if name != OURS]
        return min((peer.seconds[str(cell)] for peer in peers), default=None)

    def speedups(self) -> dict[str, float]:
        ours = self.contenders[OURS].seconds
        peers = {str(cell): self.best_peer(cell) for cell in self.cells}
        return {cell: theirs / ours[cell] for cell, theirs in peers.items() if theirs}


class Contender:
    def __init__(self, name: str, threads: int, **variables: str) -> None:
        self._name = name
        self._process = Process(threads, SHAPEJIT_LOG="info", **variables)

    def __call__(self, function: Callable[..., T], *args: Any) -> T:
        """Calls one of the worker's functions."""
        try:
            return self._process.start(function, *args).result()
        except Exception as error:  # ONNX Runtime's have no other base.
            raise RuntimeError(f"{self._name}: {error}") from error

    def start(self, make: Maker) -> Start:
        return Start(self(worker.start, make), self(worker.peak_bytes))

    def close(self) -> None:
        self._process.close()


@dataclass(frozen=True)
class Race:
    threads: int
    rounds: int
    seconds: float  # The length of a turn.
    announce: Callable[[str], None]  # Is told of each stage as it begins.
    measure_bandwidth: Callable[[], float]

    @contextmanager
    def run(
        self, result: Result, makers: Mapping[str, Maker], same_weights: bool
    ) -> Iterator[dict[str, Contender]]:
        """Times the result's cells, and then lends the contenders for other work."""
        with ExitStack() as stack:
            self.announce(f"{result.form}: starting")
            contenders = {}
            for name, make in makers.items():
                each = stack.enter_context(closing(Contender(name, self.threads)))
                figures = Figures(each.start(make), each(worker.count_new_kernels))
                contenders[name], result.contenders[name] = each, figures
            if claims := contenders[OURS](worker.claims):
                ours = result.contenders[OURS]
                ours.partitions, ours.nodes_left = claims
            for cell in result.cells:
                self.announce(f"{result.form}: {cell}")
                outputs = [each(worker.prepare, cell) for each in contenders.values()]
                if same_weights:
                    gaps = [result.difference or 0, *map(largest_difference, *outputs)]
                    result.difference = max(gaps)
                self._take_turns(result, cell, contenders)
            for name, each in contenders.items():
                result.contenders[name].peak_bytes = each(worker.peak_bytes)
            yield contenders
            for name, each in contenders.items():
                result.contenders[name].late_kernels = each(worker.count_new_kernels)

    def _take_turns(
        self, result: Result, cell: Cell, contenders: Mapping[str, Contender]
    ) -> None:
        times: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(self.rounds):
            for name, each in contenders.items():
                times[name].append(each(worker.take_turn, self.seconds))
            if cell == result.first_step():
                result.bandwidth = max(result.bandwidth or 0, self.measure_bandwidth())
        for name, turns in times.items():
            result.contenders[name].seconds[str(cell)] = min(turns)

    def time_starts(self, result: Result, makers: Mapping[str, Maker]) -> None:
        """Ours with an empty kernel cache, and then each one's best start."""
        self.announce(f"{result.form}: starting afresh")

        def start(name: str, cache: str) -> Start:
            each = Contender(name, self.threads, SHAPEJIT_CACHE_DIR=cache)
            with closing(each):
                return each.start(makers[name])

        with tempfile.TemporaryDirectory() as cache:
            result.contenders[OURS].cold_start = start(OURS, cache)
            for _ in range(self.rounds):
                for name, figures in result.contenders.items():
                    figures.start = min(figures.start, start(name, cache))


def largest_difference(ours: Array, theirs: Array) -> float:
    """It is infinite if the shapes differ, or if only one has a NaN somewhere."""
    ours, theirs = np.asarray(ours, "f8"), np.asarray(theirs, "f8")
    if ours.shape != theirs.shape:
        return np.inf
    differ = ~np.isclose(ours, theirs, rtol=0, atol=0, equal_nan=True)
    gaps = np.abs(ours[differ] - theirs[differ])
    return float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0))
