"""The command that times one operator over sizes, dtypes, layouts and devices."""

import argparse
import itertools
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from tqdm import tqdm

import shapejit as sj

from . import _limits
from ._call import Call, array_device
from ._plots import plot_sweep
from ._process import wait_until_idle
from ._report import describe_machine, number, print_table, rate, write_json
from ._timing import Work, empty_disk_cache, restart, time_calls
from ._words import Case, check_words, has_dtype_variable, make_call


@dataclass(frozen=True)
class Point:
    """The times are seconds."""

    case: Case
    traffic: int  # Bytes read and written.
    flops: int
    eager: float
    symbolic: float  # A run of a plan that knows no size.
    static: float  # A run of one that knows them all.
    limit: float  # At the copy's bandwidth or at peak, whichever takes longer.
    compile: float  # Preparing the symbolic plan, with an empty cache.
    load: float  # The same, from the disk cache.


def run(options: argparse.Namespace) -> None:
    """Points that fail are named after the others have been reported."""
    cases = _cases(options)
    title = " ".join([options.op, *options.arguments])
    machine = describe_machine(options.device)
    print(f"{machine}\n{title}", flush=True)
    points, failures = [], []
    for case in tqdm(cases, disable=None, leave=False):
        try:
            points.append(_measure(options, case))
        except (IndexError, MemoryError, RuntimeError, TypeError, ValueError) as error:
            label = ", ".join(filter(None, (_sizes(case), _series(case))))
            failures.append(f"{label}: {error}")
    print_table([_cells(point) for point in points], text_columns=4)
    if points and options.json:
        report = {"points": points, "failures": failures}
        write_json(options.json, {"machine": machine, "call": title, **report})
    if points and options.plot:
        _plot(title, points, options.plot)
    if failures:
        heading = f"{len(failures)} of {len(cases)} points failed"
        raise RuntimeError("\n".join([heading, *failures]))


def _cases(options: argparse.Namespace) -> list[Case]:
    names = [name for name, _ in options.size]
    check_words(options.arguments, names)
    if has_dtype_variable(options.arguments):
        dtypes = options.dtype or ["f32"]
    elif options.dtype:
        raise ValueError("no argument uses --dtype; write one like T[n]")
    else:
        dtypes = [""]
    sizes = itertools.product(*(values for _, values in options.size))
    return [
        Case(dict(zip(names, values, strict=True)), dtype, layout, device, threads)
        for device, threads, dtype, layout, values in itertools.product(
            options.device, options.threads, dtypes, options.layout, sizes
        )
    ]


def _measure(options: argparse.Namespace, case: Case) -> Point:
    device = case.device
    call = make_call(options.op, options.arguments, case)
    sj.set_num_threads(case.threads)
    torch.set_num_threads(case.threads)
    with empty_disk_cache():
        compile_seconds = _time_preparing(call, device)
        load_seconds = _time_preparing(call, device)
        out = call.eager(device)()
        sj.synchronize(device)
        traffic, flops = call.traffic(out), call.flops(out)
        works: dict[str, Work] = {
            "eager": Call(call.op, *call.args, **call.kwargs, out=out).eager(device)
        }
        for name in ("symbolic", "static"):
            plan = call.jit(device, static=name == "static")
            works[name] = partial(plan, *call.inputs(), out=out)
        works["copy"], works["stream"] = _limits.copies(traffic, device)
        if flops:
            dtype = torch.float64 if call.inputs()[0].itemsize == 8 else torch.float32
            works["peak"], peak_flops = _limits.multiply_adds(dtype, device)
        times = _take_turns(works, options, device)
    limit = min(times["copy"], times["stream"])
    if flops:
        limit = max(limit, times["peak"] * flops / peak_flops)
    launches = times["eager"], times["symbolic"], times["static"]
    return Point(case, traffic, flops, *launches, limit, compile_seconds, load_seconds)


def _time_preparing(call: Call, device: str) -> float:
    restart()
    # A kernel that nobody would sweep starts the compiler and the linker.
    flag = torch.zeros(1, dtype=torch.bool, device=array_device(device))
    sj.logical_xor(flag, flag.short(), out=flag.double(), device=device)
    start = time.perf_counter()
    call.jit(device, static=False)
    return time.perf_counter() - start


def _take_turns(
    works: dict[str, Work], options: argparse.Namespace, device: str
) -> dict[str, float]:
    times = defaultdict(list)
    for work in works.values():
        work()
    for _ in range(options.rounds):
        for name, work in works.items():
            wait_until_idle()
            times[name].append(time_calls(work, options.seconds, device))
    return {name: min(values) for name, values in times.items()}


def _sizes(case: Case) -> str:
    return " ".join(f"{name}={size}" for name, size in case.sizes.items())


def _series(case: Case) -> str:
    parts = case.dtype, case.layout, case.device, f"threads: {case.threads}"
    return ", ".join(filter(None, parts))


def _cells(point: Point) -> dict[str, str]:
    case = point.case
    return {
        "Sizes": _sizes(case),
        "T": case.dtype,
        "Layout": case.layout,
        "Device": case.device,
        "Threads": str(case.threads),
        "Eager, µs": number(point.eager * 1e6),
        "Rate": rate(point.traffic, point.flops, point.eager),
        "Of limit": f"{point.limit / point.eager:.0%}",
        "Compile, ms": number(point.compile * 1e3),
        "Load, ms": number(point.load * 1e3),
        "Plan, µs": number(point.symbolic * 1e6),
        "Static gain": number(point.symbolic / point.static),
    }


def _plot(title: str, points: list[Point], path: Path) -> None:
    series = defaultdict(list)
    for point in points:
        work, seconds = point.flops or point.traffic, point.eager
        series[_series(point.case)].append(
            (point.traffic, seconds, work / seconds / 1e9, point.limit / seconds)
        )
    plot_sweep(title, "GFLOP/s" if points[-1].flops else "GB/s", series, path)
