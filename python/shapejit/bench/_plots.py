"""Plots, in the format that the file's suffix names."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter


def _save(figure: Figure, path: Path) -> None:
    # Text that stays text keeps an SVG file small.
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)


def plot_speedups(series: Mapping[str, Mapping[str, float]], path: Path) -> None:
    """Each series maps rows to their ratios."""
    rows = max(1, *map(len, series.values()))
    figure = Figure((8, 1.2 + 0.2 * rows), layout="constrained")
    axes = figure.subplots()
    for (label, ratios), marker in zip(series.items(), "ox", strict=False):
        if ratios:
            axes.plot(list(ratios.values()), list(ratios), marker, label=label)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel("Times faster than the best peer")
    axes.set_ylim(rows - 0.5, -0.5)
    axes.grid(color="0.9")
    axes.legend()
    _save(figure, path)


def plot_sweep(
    title: str,
    unit: str,
    series: Mapping[str, list[tuple[int, float, float, float]]],
    path: Path,
) -> None:
    """A point is its bytes, seconds, rate in `unit` and share of the limit."""
    figure = Figure((12, 4), layout="constrained")
    figure.suptitle(title)
    headings = "Seconds", unit, "Share of the machine's limit"
    for column, axes in enumerate(figure.subplots(1, 3), 1):
        for label, points in series.items():
            values = list(zip(*sorted(points), strict=True))
            axes.plot(values[0], values[column], "o-", label=label)
        axes.set(xscale="log", xlabel="Bytes read and written")
        axes.set_ylabel(headings[column - 1])
        axes.grid(color="0.9")
        if column == 1:
            axes.set_yscale("log")
            axes.legend(fontsize="small")
        else:
            axes.set_ylim(bottom=0)
    _save(figure, path)
