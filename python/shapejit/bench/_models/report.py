"""The tables and the plot of a race of models."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from .._report import number, print_table
from .engine import Cell, Tokens
from .race import OURS, Figures, Result

GREEDY_TOKENS = 48


def print_speeds(title: str, peer: str, results: Sequence[Result]) -> None:
    if not results or not results[0].cells:
        return
    unit = "tokens a second" if isinstance(results[0].cells[0], Tokens) else "ms"
    print(f"\n{title}, in {unit}:")
    rows = [
        {
            "Form": result.form,
            "Cell": str(cell),
            peer: _speed(cell, result.best_peer(cell)),
            OURS: _speed(cell, result.contenders[OURS].seconds[str(cell)]),
            "Times faster": number(result.speedups().get(str(cell))),
        }
        for result in results
        for cell in result.cells
    ]
    print_table(rows, text_columns=2)
    if ratios := speedups(results):
        slowest = min(ratios, key=ratios.__getitem__)
        print(
            f"\nGeometric mean: {statistics.geometric_mean(ratios.values()):.2f} times"
            f" as fast as {peer}. Slowest: {slowest} ({ratios[slowest]:.2f})."
        )


def speedups(results: Sequence[Result]) -> dict[str, float]:
    return {
        f"{result.form}, {cell}": ratio
        for result in results
        for cell, ratio in result.speedups().items()
    }


def _speed(cell: Cell, seconds: float | None) -> str:
    if seconds is None:
        return ""
    return number(cell.new / seconds if isinstance(cell, Tokens) else seconds * 1e3)


def print_details(results: Sequence[Result]) -> None:
    everyone = [
        ({"Form": result.form, "Contender": name}, figures)
        for result in results
        for name, figures in result.contenders.items()
    ]
    print("\nStart-up and memory:")
    print_table([key | _memory_cells(each) for key, each in everyone], text_columns=2)
    print("\nshapejit's plans:")
    print_table([_plan_cells(result) for result in results])
    if rows := [key | cells for key, f in everyone if (cells := _accuracy_cells(f))]:
        print("\nAccuracy, against PyTorch in f32:")
        print_table(rows, text_columns=2)


def _memory_cells(figures: Figures) -> dict[str, str]:
    cold = figures.cold_start
    return {
        "Cold start, s": number(cold.seconds) if cold else "",
        "Its peak, MiB": number(cold.peak_bytes / 2**20) if cold else "",
        "Start, s": number(figures.start.seconds),
        "Peak by then, MiB": number(figures.start.peak_bytes / 2**20),
        "Peak in all, MiB": number(figures.peak_bytes / 2**20),
    }


def _plan_cells(result: Result) -> dict[str, str]:
    ours, rate, share = result.contenders[OURS], None, None
    if result.weight_bytes and result.bandwidth:
        rate = result.weight_bytes / ours.seconds[str(result.first_step())]
        share = rate / result.bandwidth
    return {
        "Form": result.form,
        "Partitions": _or_blank(ours.partitions, "d"),
        "Nodes left": _or_blank(ours.nodes_left, "d"),
        "Kernels": str(ours.kernels),
        "Late kernels": str(ours.late_kernels),
        "Difference": _or_blank(result.difference, ".1e"),
        "Weights, MB": number(result.weight_bytes and result.weight_bytes / 1e6),
        "Step, GB/s": number(rate and rate / 1e9),
        "Machine, GB/s": number(result.bandwidth and result.bandwidth / 1e9),
        "Of bandwidth": _or_blank(share, ".0%"),
    }


def _accuracy_cells(figures: Figures) -> dict[str, str]:
    if not (accuracy := figures.accuracy):
        return {}
    greedy = figures.greedy_tokens
    excess = accuracy.perplexity / accuracy.reference_perplexity - 1
    return {
        "Logit error": f"{accuracy.logit_error:.3g}",
        "Divergence": f"{accuracy.divergence:.4f}",
        "Perplexity": f"{accuracy.perplexity:.3f}",
        "Above PyTorch's": f"{excess:+.2%}",
        "Greedy tokens": "" if greedy is None else f"{greedy} of {GREEDY_TOKENS}",
    }


def _or_blank(value: float | None, style: str) -> str:
    return "" if value is None else format(value, style)


def plot(path: Path, title: str, results: Sequence[Result]) -> None:
    from .._plots import plot_models  # Importing matplotlib takes a second.

    ratios: dict[str, dict[str, float]] = {}
    memory: dict[str, dict[str, float]] = {"The peer": {}, OURS: {}}
    for result in results:
        for cell, ratio in result.speedups().items():
            ratios.setdefault(cell, {})[result.form] = ratio
        peaks = {name: each.peak_bytes for name, each in result.contenders.items()}
        memory[OURS][result.form] = peaks.pop(OURS) / 2**20
        if peaks:
            memory["The peer"][result.form] = min(peaks.values()) / 2**20
    plot_models(path, title, ratios, memory)
