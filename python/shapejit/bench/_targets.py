"""Holds the results against the project's targets."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from ._race import Result, StartUp

# From these on, a row counts as large.
_LARGE_TRAFFIC = 16 << 20
_LARGE_FLOPS = 50_000_000
# The share of the copy's bandwidth from which that is what binds a row.
_BOUND = 0.8


@dataclass(frozen=True)
class Verdict:
    target: str
    measured: str
    met: bool


def _each(target: str, values: dict[str, float], least: float) -> Iterator[Verdict]:
    """Every row's value must be at least `least`."""
    if not values:
        return
    short = [f"{row} ({value:.2f})" for row, value in values.items() if value < least]
    measured = f"{len(values) - len(short)} of {len(values)} rows"
    measured += f"; not {', '.join(short)}" if short else ""
    yield Verdict(target, measured, not short)


def _is_large(result: Result) -> bool:
    return result.load.traffic >= _LARGE_TRAFFIC or result.load.flops >= _LARGE_FLOPS


def _is_bound(result: Result) -> bool:
    return not result.load.flops and result.share_of_limit() >= _BOUND


def against_peers(results: list[Result], on_gpu: bool, sizes: str) -> Iterator[Verdict]:
    speedups = {result.row: result.speedup() for result in results if result.peers}
    if speedups:
        mean = statistics.geometric_mean(speedups.values())
        least = 1.5 if on_gpu else 3
        target = f"Geometric mean {least}x the best peer{sizes}"
        yield Verdict(target, f"{mean:.2f}x", mean >= least)
    yield from _each(f"No row slower than its best peer{sizes}", speedups, 1)


def against_the_machine(results: list[Result]) -> Iterator[Verdict]:
    large = list(filter(_is_large, results))
    yield from _each(
        "Large memory-bound rows at 0.8 of a copy's bandwidth",
        {r.row: r.share_of_limit() for r in large if not r.load.flops},
        _BOUND,
    )
    yield from _each(
        "Large f32 addbmm at 0.7 of the multiply-add peak",
        {r.row: r.share_of_limit() for r in large if r.row.startswith("addbmm f32")},
        0.7,
    )


def on_threads(results: list[Result]) -> Iterator[Verdict]:
    unbound = (r for r in results if _is_large(r) and not _is_bound(r))
    yield from _each(
        "Large rows 1.7x faster than on one thread, unless bandwidth binds",
        {r.row: r.one_thread / r.seconds for r in unbound if r.one_thread},
        1.7,
    )


def at_ten_times(results: list[Result]) -> Iterator[Verdict]:
    pairs = [(result, result.tenfold) for result in results if result.tenfold]
    yield from _each(
        "At ten times the work, no less work a second",
        {small.row: 10 * small.seconds / large.seconds for small, large in pairs},
        1,
    )
    yield from _each(
        "At ten times the work, at most ten times the scratch memory",
        {
            small.row: 10 * max(small.load.scratch, 1) / max(large.load.scratch, 1)
            for small, large in pairs
        },
        1,
    )


def at_start_up(ours: StartUp, theirs: StartUp) -> Iterator[Verdict]:
    for what, ratio, least in (
        ("compiles", theirs.cold_next / ours.cold_next, 10),
        ("loads from disk", theirs.warm_next / ours.warm_next, 50),
    ):
        target = f"A kernel {what} {least}x faster than torch.compile's"
        yield Verdict(target, f"{ratio:.0f}x", ratio >= least)
