"""The command that runs the rows beside PyTorch and NumPy."""

import argparse
import re
import statistics
import time
from contextlib import closing
from dataclasses import dataclass, field, replace

from tqdm import tqdm

from ._call import array_device
from ._equivalents import PEERS
from ._layouts import LAYOUT_ROWS
from ._process import seconds_used_by_others
from ._race import Heat, Race, Result, StartUp, time_start_up
from ._report import describe_machine, number, print_table, rate, write_json
from ._rows import NEIGHBOURS, ROWS, Row

# How many of its slowest rows a table's summary names.
_SLOWEST = 5


@dataclass
class Table:
    title: str
    rows: list[Row]
    heat: Heat
    results: list[Result] = field(default_factory=list)

    def speedups(self) -> dict[str, float]:
        return {result.row: result.speedup() for result in self.results if result.peers}


def run(options: argparse.Namespace) -> None:
    tables = _choose_tables(options)
    device, threads = options.device, options.threads
    machine = f"{describe_machine([device])}; {device}, {threads} threads."
    start, used = time.monotonic(), seconds_used_by_others()
    jobs = [(table, row) for table in tables.values() for row in table.rows]
    race = Race(options.peers, device, threads, options.rounds)
    with closing(race), tqdm(jobs, disable=None, leave=False) as progress:
        for table, row in progress:
            progress.set_description(row.name)
            table.results.append(race.run(row, table.heat))
    starters = ["shapejit", *({"compile"} & {*options.peers})]
    start_up = {
        peer: time_start_up(peer, device, threads)
        for peer in starters
        if "startup" in options.parts
    }
    seconds = time.monotonic() - start
    others = max(seconds_used_by_others() - used, 0) / seconds
    machine += (
        f"\nIt took {seconds:.0f} s, while other work kept {others:.2f} cores busy."
    )

    print(machine)
    for table in tables.values():
        _print(table)
    print_table([_start_up_cells(*item) for item in start_up.items()])
    if options.json:
        results = {name: table.results for name, table in tables.items()}
        write_json(options.json, {"machine": machine, **results, "startup": start_up})
    if options.plot:
        # Importing matplotlib takes as long as several rows.
        from ._plots import plot_speedups

        speedups = {name: table.speedups() for name, table in tables.items()}
        plot_speedups(options.plot, **speedups)


def _choose_tables(options: argparse.Namespace) -> dict[str, Table]:
    """Every table, with the rows that the options choose from it."""
    parts, heat = {*options.parts}, Heat(options.seconds)
    can_scale = options.threads > 1 and array_device(options.device) == "cpu"
    scaling = replace(
        heat, one_thread="threads" in parts and can_scale, tenfold="tenfold" in parts
    )
    quick = Heat(options.seconds / 3, limit=False)
    offered: list[str] = []

    def table(title: str, wanted_by: set[str], rows: list[Row], heat: Heat) -> Table:
        rows = rows if wanted_by & parts else []
        offered.extend(row.name for row in rows)
        return Table(title, [r for r in rows if re.search(options.rows, r.name)], heat)

    tables = {
        "base": table("Workloads", {"base", "threads", "tenfold"}, ROWS, scaling),
        "odd": table(
            "With odd sizes, about a fifth smaller",
            {"odd"},
            ROWS,
            replace(heat, odd=True),
        ),
        "neighbours": table("At neighbouring sizes", {"odd"}, NEIGHBOURS, heat),
        "layouts": table("Layouts, axes and dtypes", {"layouts"}, LAYOUT_ROWS, quick),
    }
    if offered and not any(table.rows for table in tables.values()):
        names = "\n".join(dict.fromkeys(offered))
        raise ValueError(f"no row matches {options.rows!r}; the rows are:\n{names}")
    return tables


def _print(table: Table) -> None:
    if not table.results:
        return
    print(f"\n{table.title}:")
    print_table([_peer_cells(result) for result in table.results])
    if speedups := table.speedups():
        print(f"\n{summarise(speedups)}")
    if table.heat.one_thread or table.heat.tenfold:
        print_table([_scaling_cells(result) for result in table.results])


def summarise(speedups: dict[str, float]) -> str:
    mean = statistics.geometric_mean(speedups.values())
    behind = sum(speedup < 1 for speedup in speedups.values())
    slowest = sorted(speedups, key=speedups.__getitem__)[:_SLOWEST]
    return (
        f"Geometric mean: {mean:.2f} times as fast as the best peer."
        f" Rows behind it: {behind} of {len(speedups)}.\n"
        f"Slowest: {'; '.join(f'{row} ({speedups[row]:.2f})' for row in slowest)}."
    )


def _peer_cells(result: Result) -> dict[str, str]:
    cells = {"Row, µs": result.row, "shapejit": number(result.seconds * 1e6)}
    for peer in PEERS:
        seconds = result.peers.get(peer)
        flag = "wrong, " if peer in result.wrong else ""
        cells[peer] = flag + number(seconds and seconds * 1e6)
    return cells | {
        "Times faster": number(result.speedup()) if result.peers else "",
        "Rate": rate(result.load.traffic, result.load.flops, result.seconds),
        "Of limit": f"{result.limit / result.seconds:.0%}" if result.limit else "",
    }


def _scaling_cells(result: Result) -> dict[str, str]:
    alone, large = result.one_thread, result.tenfold
    return {
        "Row": result.row,
        "Gain over one thread": number(alone and alone / result.seconds),
        "Scratch, KiB": _kibibytes(result.load.scratch),
        "Tenfold: scratch, KiB": _kibibytes(large.load.scratch) if large else "",
        "Time grows": number(large.seconds / result.seconds) if large else "",
        "Limit's time grows": number(large.limit / result.limit)
        if large and large.limit and result.limit
        else "",
    }


def _kibibytes(size: int | None) -> str:
    return "" if size is None else f"{size / 1024:,.0f}"


def _start_up_cells(peer: str, times: StartUp) -> dict[str, str]:
    return {
        "Start-up, ms": peer,
        "Cold, first": number(times.cold_first * 1e3),
        "Cold, next": number(times.cold_next * 1e3),
        "Warm, first": number(times.warm_first * 1e3),
        "Warm, next": number(times.warm_next * 1e3),
    }
