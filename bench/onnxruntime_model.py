"""Times a sentence encoder in ONNX Runtime, on its CPU provider and on shapejit.

PYTHONPATH=build/release/python build/venv/bin/python bench/onnxruntime_model.py

Each provider has a process of its own. They take turns, so that a busy moment
does not fall on one alone, and the best time of each counts.
"""

import argparse
import itertools
import multiprocessing
import os
import re
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

PROVIDERS = ("CPUExecutionProvider", "shapejit")
BATCHES = (1, 8, 32)
LENGTHS = (7, 16, 61, 128, 256)
TURN_SECONDS = 0.1
# ONNX Runtime's threads spin for a while after a run, and would slow the other.
PAUSE_SECONDS = 0.1
TOLERANCE = 1e-4

session: Any = None  # One in each worker.


def start(provider: str, model: str, threads: int) -> tuple[float, float]:
    """Makes this worker's session. Gives the seconds in all, and for imports."""
    global session
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    begin = imported = time.perf_counter()
    if provider == "shapejit":
        import shapejit.onnxruntime  # Here, so that the other worker does not pay.

        imported = time.perf_counter()
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        session = shapejit.onnxruntime.session(model, options)
    else:
        session = onnxruntime.InferenceSession(model, options, [provider])
    return time.perf_counter() - begin, imported - begin


def tokens(batch: int, length: int) -> dict[str, Any]:
    """Random sentences, of which all but the first are padded."""
    random = np.random.default_rng(0)
    lengths = np.array([length, *random.integers(1, length + 1, batch - 1)])
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {
        "input_ids": random.integers(1000, 30000, mask.shape) * mask,
        "attention_mask": mask,
        "token_type_ids": np.zeros_like(mask),
    }


def result(feed: dict[str, Any]) -> Any:
    return session.run(None, feed)[0]


def take_turn(feed: dict[str, Any]) -> float:
    """The best time of at least one run."""
    times: list[float] = []
    while sum(times) < TURN_SECONDS:
        begin = time.perf_counter()
        session.run(None, feed)
        times.append(time.perf_counter() - begin)
    time.sleep(PAUSE_SECONDS)
    return min(times)


def peak_megabytes() -> float:
    """Unlike getrusage, this does not count the parent's memory at the fork."""
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 1024


def new_worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def start_afresh(provider: str, model: str, threads: int) -> tuple[float, ...]:
    """What `start` gives in a new process, and that process's peak megabytes."""
    with new_worker() as worker:
        seconds = worker.submit(start, provider, model, threads).result()
        return (*seconds, worker.submit(peak_megabytes).result())


def compare(
    model: str, threads: int, rounds: int, batches: list[int], lengths: list[int]
) -> None:
    cold, _, cold_peak = start_afresh("shapejit", model, threads)
    warm = [[start_afresh(p, model, threads) for p in PROVIDERS] for _ in range(rounds)]
    best_starts = [min(each) for each in zip(*warm, strict=True)]
    starts, imports, peaks = map(list, zip(*best_starts, strict=True))
    with new_worker() as theirs, new_worker() as ours:

        def on_both(function: Any, *arguments: Any) -> list[Any]:
            return [w.submit(function, *arguments).result() for w in (theirs, ours)]

        def show(label: str, figures: list[float]) -> float:
            ratio = figures[0] / figures[1]
            print(f"{label:28}{figures[0]:10.2f}{figures[1]:10.2f}{ratio:8.2f}")
            return ratio

        for worker, provider in zip((theirs, ours), PROVIDERS, strict=True):
            worker.submit(start, provider, model, threads).result()
        print(f"ONNX Runtime {onnxruntime.__version__}, {threads} threads.")
        print(f"{'':28}{'CPU':>10}{'shapejit':>10}{'ratio':>8}")
        show("Start-up, cold cache (s)", [starts[0], cold])
        show("  its peak memory (MiB)", [peaks[0], cold_peak])
        show("Start-up, warm cache (s)", starts)
        show("  without importing shapejit", [starts[0], starts[1] - imports[1]])
        show("  its peak memory (MiB)", peaks)
        ratios, errors = [], []
        for batch, length in itertools.product(batches, lengths):
            feed = tokens(batch, length)
            expected, actual = on_both(result, feed)
            np.testing.assert_allclose(actual, expected, rtol=0, atol=TOLERANCE)
            errors.append(np.abs(actual - expected).max())
            turns = [on_both(take_turn, feed) for _ in range(rounds)]
            best = [1e3 * min(times) for times in zip(*turns, strict=True)]
            ratios.append(show(f"Batch {batch}, length {length} (ms)", best))
        print(f"{'Geometric mean':48}{statistics.geometric_mean(ratios):8.2f}")
        show("Peak memory (MiB)", on_both(peak_megabytes))
        print(f"The largest difference between the results is {max(errors):.1e}.")


def main() -> None:
    # The workers import this file too, and their memory is measured.
    from huggingface_hub import hf_hub_download

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--batches", type=int, nargs="+", default=BATCHES)
    parser.add_argument("--lengths", type=int, nargs="+", default=LENGTHS)
    arguments = parser.parse_args()
    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    with tempfile.TemporaryDirectory() as empty_cache:
        os.environ["SHAPEJIT_CACHE_DIR"] = empty_cache
        compare(model, **vars(arguments))


if __name__ == "__main__":
    main()
