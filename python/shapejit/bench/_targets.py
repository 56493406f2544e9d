"""Holds the results against the project's targets."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from ._equivalents import PEERS, can_run
from ._race import Result, StartUp
from ._rows import ROWS

# From these on, a row counts as large.
_LARGE_TRAFFIC = 16 << 20
_LARGE_FLOPS = 50_000_000
# The share of the copy's bandwidth from which that is what binds a row.
_BOUND = 0.8


@dataclass(frozen=True)
class Verdict:
    target: str
    measured: str
    # "met", "missed", or "partial" if what was left out could decide it.
    outcome: str


def _has_every_row(results: list[Result]) -> bool:
    return {result.row for result in results} == {row.name for row in ROWS}


def _each(
    target: str, values: dict[str, float], least: float, is_whole: bool
) -> Iterator[Verdict]:
    """Every row's value must be at least `least`."""
    if not values:
        return
    short = [f"{row} ({value:.2f})" for row, value in values.items() if value < least]
    measured = f"{len(values) - len(short)} of {len(values)} rows"
    if short:
        yield Verdict(target, f"{measured}; not {', '.join(short)}", "missed")
    else:
        yield Verdict(target, measured, "met" if is_whole else "partial")


def _is_large(result: Result) -> bool:
    return result.load.traffic >= _LARGE_TRAFFIC or result.load.flops >= _LARGE_FLOPS


def _is_bound(result: Result) -> bool:
    return not result.load.flops and result.share_of_limit() >= _BOUND


def against_peers(results: list[Result], device: str, sizes: str) -> Iterator[Verdict]:
    """`device` is PyTorch's name."""
    speedups = {result.row: result.speedup() for result in results if result.peers}
    if not speedups:
        return
    is_whole = _has_every_row(results) and all(
        peer in result.peers
        for result in results
        for peer in PEERS
        if can_run(peer, result.row, device)
    )
    peers = [peer for peer in PEERS if any(peer in r.peers for r in results)]
    mean = statistics.geometric_mean(speedups.values())
    least = 3 if device == "cpu" else 1.5
    yield Verdict(
        f"Geometric mean {least}x the best peer{sizes}",
        f"{mean:.2f}x over {len(speedups)} of {len(ROWS)} rows,"
        f" against {', '.join(peers)}",
        "partial" if not is_whole else "met" if mean >= least else "missed",
    )
    yield from _each(f"No row slower than its best peer{sizes}", speedups, 1, is_whole)


def against_the_machine(results: list[Result]) -> Iterator[Verdict]:
    large = list(filter(_is_large, results))
    yield from _each(
        "Large memory-bound rows at 0.8 of a copy's bandwidth",
        {r.row: r.share_of_limit() for r in large if not r.load.flops},
        _BOUND,
        _has_every_row(results),
    )
    yield from _each(
        "Large f32 addbmm at 0.7 of the multiply-add peak",
        {r.row: r.share_of_limit() for r in large if r.row.startswith("addbmm f32")},
        0.7,
        _has_every_row(results),
    )


def on_two_threads(results: list[Result]) -> Iterator[Verdict]:
    unbound = (r for r in results if _is_large(r) and not _is_bound(r))
    yield from _each(
        "Large rows 1.7x faster on two threads than one, unless bandwidth binds",
        {r.row: r.one_thread / r.seconds for r in unbound if r.one_thread},
        1.7,
        _has_every_row(results),
    )


def at_ten_times(results: list[Result]) -> Iterator[Verdict]:
    pairs = [(result, result.tenfold) for result in results if result.tenfold]
    yield from _each(
        "At ten times the work, no less work a second",
        {small.row: 10 * small.seconds / large.seconds for small, large in pairs},
        1,
        _has_every_row(results),
    )
    yield from _each(
        "At ten times the work, at most ten times the scratch memory",
        {
            small.row: 10 * max(small.load.scratch, 1) / max(large.load.scratch, 1)
            for small, large in pairs
        },
        1,
        _has_every_row(results),
    )


def at_start_up(ours: StartUp, theirs: StartUp) -> Iterator[Verdict]:
    for what, ratio, least in (
        ("compiles", theirs.cold_next / ours.cold_next, 10),
        ("loads from disk", theirs.warm_next / ours.warm_next, 50),
    ):
        target = f"A kernel {what} {least}x faster than torch.compile's"
        yield Verdict(target, f"{ratio:.0f}x", "met" if ratio >= least else "missed")
