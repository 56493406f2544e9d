"""Plots, in the format that the file's suffix names."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter


def _save(figure: Figure, path: Path) -> None:
    # Text that stays text keeps an SVG file small.
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)


Speedups = Mapping[str, float]  # By the name of a row, whose first word is its family.


def plot_speedups(
    path: Path, base: Speedups, odd: Speedups, neighbours: Speedups, layouts: Speedups
) -> None:
    """A panel for each kind of table, with a line for each family."""
    by_dtype: dict[str, dict[str, float]] = {"f32": {}, "bf16": {}, "Integers": {}}
    for row, speedup in layouts.items():
        by_dtype.get(row.split()[-1], by_dtype["Integers"])[row] = speedup
    panels: dict[str, Mapping[str, Speedups]] = {
        "Workloads": {"Listed sizes": base, "Odd sizes": odd, "Neighbours": neighbours},
        "Layouts, axes and dtypes": by_dtype,
    }
    panels = {title: series for title, series in panels.items() if any(series.values())}
    count = max(len(panels), 1)
    figure = Figure((5 * count, 4.8), layout="constrained")
    figure.supxlabel("Times as fast as the best peer", fontsize="medium")
    grid = figure.subplots(1, count, sharex=True, squeeze=False)
    for axes, (title, series) in zip(grid[0], panels.items(), strict=False):
        axes.set_title(title, fontsize="medium", pad=20)
        _draw_dots(axes, series)
    _save(figure, path)


def _draw_dots(axes: Axes, series: Mapping[str, Speedups]) -> None:
    families = sorted({row.split()[0] for rows in series.values() for row in rows})
    for lane, (label, speedups) in enumerate(series.items()):
        lines = [families.index(row.split()[0]) + (lane - 1) / 5 for row in speedups]
        if speedups:
            style = f"C{lane}{'osD'[lane]}"
            axes.plot(
                [*speedups.values()], lines, style, label=label, ms=3.5, alpha=0.8
            )
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}" if x >= 1 else f"1/{1 / x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_yticks(range(len(families)), families)
    axes.set_ylim(len(families) - 0.5, -0.5)
    axes.grid(color="0.9")
    _add_legend_above(axes, 3)


def _add_legend_above(axes: Axes, columns: int) -> None:
    axes.legend(
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=columns,
        frameon=False,
        borderaxespad=0,
        fontsize="small",
    )


def plot_models(
    path: Path,
    title: str,
    speedups: Mapping[str, Speedups],
    memory: Mapping[str, Mapping[str, float]],
) -> None:
    """Both map the name of a series to its figure for each form."""
    forms = list(dict.fromkeys(form for each in memory.values() for form in each))
    bars = len(forms) * (len(speedups) + 1)
    figure = Figure((10, 2 + bars / 7), layout="constrained")
    figure.suptitle(title, fontsize="medium")
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    shades = matplotlib.colormaps["viridis"].resampled(len(speedups) + 1)
    _draw_bars(left, forms, speedups, map(shades, range(len(speedups))), "%.2f")
    _draw_bars(right, forms, memory, ["0.65", "C1"], "%.0f")
    left.axvline(1, color="0.3", linewidth=1, linestyle=":")
    left.set_xlabel("Times as fast as the peer")
    right.set_xlabel("Peak memory, MiB")
    left.set_yticks(range(len(forms)), forms)
    left.set_ylim(len(forms) - 0.5, -0.5)
    _save(figure, path)


def _draw_bars(
    axes: Axes,
    groups: list[str],
    series: Mapping[str, Mapping[str, float]],
    colors: Iterable[Any],
    style: str,
) -> None:
    height = 0.8 / max(len(series), 1)
    for lane, (label, color) in enumerate(zip(series, colors, strict=True)):
        middle = (lane + 0.5) * height - 0.4
        lines = [groups.index(group) + middle for group in series[label]]
        values = [*series[label].values()]
        bars = axes.barh(lines, values, height, label=label, color=color)
        axes.bar_label(bars, fmt=style, padding=2, fontsize="x-small")
    axes.margins(x=0.1)
    if series:
        _add_legend_above(axes, 4 if max(map(len, series)) < 16 else 2)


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
