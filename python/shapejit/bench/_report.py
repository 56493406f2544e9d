"""Tables in Markdown, JSON files and a description of the machine."""

import dataclasses
import importlib.metadata
import json
import platform
import re
from collections.abc import Sequence
from pathlib import Path

import torch

import shapejit as sj

from ._call import array_device


def describe_machine(devices: Sequence[str]) -> str:
    """Raises ValueError if a GPU is missing."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    parts = [model[1] if model else platform.machine()]
    for gpu in sorted({*map(array_device, devices)} - {"cpu"}):
        if torch.device(gpu).index >= torch.cuda.device_count():
            raise ValueError(f"PyTorch, which makes the arrays, does not find {gpu}")
        parts.append(torch.cuda.get_device_name(gpu))
    parts += [f"shapejit {sj.__version__}", f"PyTorch {torch.__version__}"]
    parts += [f"NumPy {importlib.metadata.version('numpy')}"]
    return ", ".join([*parts, f"Python {platform.python_version()}"])


def number(value: float | None) -> str:
    """At least three digits, and no exponent."""
    if value is None:
        return ""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def rate(traffic: int, flops: int, seconds: float) -> str:
    return (
        f"{number((flops or traffic) / seconds / 1e9)} {'GFLOP' if flops else 'GB'}/s"
    )


def print_table(rows: Sequence[dict[str, str]], text_columns: int = 1) -> None:
    """The keys are the headings. A column with nothing in it is left out."""
    if not rows:
        return
    columns = []
    for index, heading in enumerate(rows[0]):
        cells = [row[heading] for row in rows]
        width = max(3, *map(len, (heading, *cells)))
        is_text = index < text_columns
        rule = "-" * width if is_text else "-" * (width - 1) + ":"
        align = str.ljust if is_text else str.rjust
        if any(cells):
            columns.append([align(cell, width) for cell in (heading, rule, *cells)])
    print()
    for line in zip(*columns, strict=True):
        print(f"| {' | '.join(line)} |")


def write_json(path: Path, report: dict[str, object]) -> None:
    path.write_text(json.dumps(report, indent=1, default=dataclasses.asdict) + "\n")
