"""The command that runs the rows beside PyTorch and NumPy."""

import argparse
import re
import time
from contextlib import closing

from tqdm import tqdm

from . import _targets
from ._call import array_device
from ._equivalents import PEERS
from ._plots import plot_speedups
from ._race import Race, Result, StartUp, time_start_up
from ._report import describe_machine, number, print_table, rate, write_json
from ._rows import ROWS
from ._timing import seconds_used_by_others


def run(options: argparse.Namespace) -> None:
    rows = [row for row in ROWS if re.search(options.rows, row.name)]
    if not rows:
        names = "\n".join(row.name for row in ROWS)
        raise ValueError(f"no row matches {options.rows!r}; the rows are:\n{names}")
    device, threads, parts = options.device, options.threads, options.parts
    where = array_device(device)
    on_gpu = where != "cpu"
    one_thread = "threads" in parts and threads > 1 and not on_gpu
    tenfold = "tenfold" in parts
    jobs = [(row, False) for row in rows if {"base", "threads", "tenfold"} & {*parts}]
    jobs += [(row, True) for row in rows if "odd" in parts]

    machine = f"{describe_machine([device])}; {device}, {threads} threads."
    start, used = time.monotonic(), seconds_used_by_others()
    base: list[Result] = []
    odd: list[Result] = []
    race = Race(options.peers, device, threads, options.rounds, options.seconds)
    with closing(race), tqdm(jobs, disable=None, leave=False) as progress:
        for row, is_odd in progress:
            progress.set_description(row.name)
            (odd if is_odd else base).append(
                race.run(
                    row,
                    odd=is_odd,
                    one_thread=one_thread and not is_odd,
                    tenfold=tenfold and not is_odd,
                )
            )
    starters = ["shapejit", *({"compile"} & {*options.peers})]
    start_up = {
        peer: time_start_up(peer, device, threads)
        for peer in starters
        if "startup" in parts
    }
    seconds = time.monotonic() - start
    others = max(seconds_used_by_others() - used, 0) / seconds
    machine += (
        f"\nIt took {seconds:.0f} s, while other work kept {others:.2f} cores busy."
    )

    verdicts = [
        *_targets.against_peers(base, where, ""),
        *_targets.against_peers(odd, where, ", with odd sizes"),
        *([] if on_gpu else _targets.against_the_machine(base)),
        *(_targets.on_two_threads(base) if threads == 2 else []),
        *_targets.at_ten_times(base),
    ]
    if "compile" in start_up:
        verdicts += _targets.at_start_up(start_up["shapejit"], start_up["compile"])

    print(machine)
    print_table([_peer_cells(result) for result in base])
    if odd:
        print("\nWith odd sizes, about a fifth smaller:")
        print_table([_peer_cells(result) for result in odd])
    if one_thread or tenfold:
        print_table([_scaling_cells(result) for result in base])
    print_table([_start_up_cells(*item) for item in start_up.items()])
    print_table([_verdict_cells(verdict) for verdict in verdicts], text_columns=3)
    if options.json:
        tables = {"base": base, "odd": odd, "startup": start_up, "targets": verdicts}
        write_json(options.json, {"machine": machine, **tables})
    if options.plot:
        series = {
            label: {result.row: result.speedup() for result in results if result.peers}
            for label, results in (("Listed sizes", base), ("Odd sizes", odd))
        }
        plot_speedups(series, options.plot)


def _peer_cells(result: Result) -> dict[str, str]:
    cells = {"Row, µs": result.row, "shapejit": number(result.seconds * 1e6)}
    for peer in PEERS:
        seconds = result.peers.get(peer)
        flag = "wrong, " if peer in result.wrong else ""
        cells[peer] = flag + number(seconds and seconds * 1e6)
    return cells | {
        "Times faster": number(result.speedup()) if result.peers else "",
        "Rate": rate(result.load.traffic, result.load.flops, result.seconds),
        "Of limit": f"{result.share_of_limit():.0%}",
    }


def _scaling_cells(result: Result) -> dict[str, str]:
    alone, large = result.one_thread, result.tenfold
    return {
        "Row": result.row,
        "Gain over one thread": number(alone and alone / result.seconds),
        "Scratch, KiB": f"{result.load.scratch / 1024:,.0f}",
        "Tenfold: scratch, KiB": f"{large.load.scratch / 1024:,.0f}" if large else "",
        "Time grows": number(large.seconds / result.seconds) if large else "",
        "Limit's time grows": number(large.limit / result.limit) if large else "",
    }


def _start_up_cells(peer: str, times: StartUp) -> dict[str, str]:
    return {
        "Start-up, ms": peer,
        "Cold, first": number(times.cold_first * 1e3),
        "Cold, next": number(times.cold_next * 1e3),
        "Warm, first": number(times.warm_first * 1e3),
        "Warm, next": number(times.warm_next * 1e3),
    }


def _verdict_cells(verdict: _targets.Verdict) -> dict[str, str]:
    return {
        "Target": verdict.target,
        "Verdict": verdict.outcome,
        "Measured": verdict.measured,
    }
