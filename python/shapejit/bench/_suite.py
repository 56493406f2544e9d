"""The command that races models of text, vision and speech in ONNX Runtime."""

import argparse
import importlib.util
import statistics
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from tqdm import tqdm

from ._models import report, worker
from ._models.engine import Array, Sizes
from ._models.onnx_engines import FedModel
from ._models.openvino_engine import OpenVino
from ._models.race import OURS, Maker, Race, Result, largest_difference
from ._models.source import default_cache
from ._models.suite_models import MODELS, file_of
from ._report import describe_machine, number, print_table, write_json

_STOCK, _OPENVINO = "ONNX Runtime", "OpenVINO"
_RUN = Sizes({})


def _relative_error(values: Array, true: Array) -> float:
    """The root of the mean square of the errors, over that of the true values."""
    return float(np.linalg.norm(values - true) / np.linalg.norm(true))


def _race(name: str, cache: Path, race: Race) -> tuple[Result, dict[str, str]]:
    """Also gives the model's row in the table of accuracy."""
    model, threads = MODELS[name], race.threads
    race.announce(f"{name}: making its file")
    path, feed = file_of(model, cache / f"{name}.onnx"), model.feed(0)
    makers: dict[str, Maker] = {
        _STOCK: partial(FedModel, path, threads, False, feed),
        OURS: partial(FedModel, path, threads, True, feed),
    }
    if importlib.util.find_spec("openvino"):
        makers[_OPENVINO] = partial(OpenVino, path, threads, feed)
    result = Result(name, [_RUN])
    with race.run(result, makers, same_weights=False) as contenders:
        outputs = {
            key: each(worker.prepare, _RUN)[0] for key, each in contenders.items()
        }

    stock = outputs[_STOCK]
    if model.original is None:
        kind = "Largest, from ONNX Runtime"
        scale = np.abs(stock).max()
        errors = {
            key: largest_difference(x, stock) / scale for key, x in outputs.items()
        }
    else:
        kind = "Mean, from the f32 model"
        original = file_of(model.original, cache / f"{name}-original.onnx")
        true = onnxruntime.InferenceSession(original).run(None, feed)[0]
        errors = {key: _relative_error(x, true) for key, x in outputs.items()}
    return result, {"Model": name, "Error": kind} | {
        key: f"{error:.2e}" for key, error in errors.items()
    }


def _print_speeds(results: list[Result]) -> dict[str, float]:
    """Returns the geometric mean of how much faster we are than each peer."""
    rows, ratios = [], dict[str, list[float]]()
    for result in results:
        times = {
            key: each.seconds[str(_RUN)] for key, each in result.contenders.items()
        }
        row = {"Model": result.form} | {
            key: number(1e3 * time) for key, time in times.items()
        }
        for peer in sorted(times.keys() - {OURS}):
            ratios.setdefault(peer, []).append(times[peer] / times[OURS])
            row[f"Over {peer}"] = number(ratios[peer][-1])
        rows.append(row)
    print("\nMilliseconds for a run, and how many times faster shapejit is:")
    print_table(rows)
    means = {peer: statistics.geometric_mean(each) for peer, each in ratios.items()}
    print()
    for peer, mean in means.items():
        print(f"Geometric mean: {mean:.2f} times as fast as {peer}.")
    return means


def run(options: argparse.Namespace) -> None:
    names = options.models or list(MODELS)
    if unknown := [name for name in names if name not in MODELS]:
        raise ValueError(
            f"there is no model {unknown[0]}; there are {', '.join(MODELS)}"
        )
    cache = (options.cache or default_cache()) / "suite"
    with tqdm(total=3 * len(names), disable=None, leave=False) as progress:

        def announce(stage: str) -> None:
            progress.update()
            progress.set_description(stage)

        race = Race(options.threads, options.rounds, options.seconds, announce, float)
        races = [_race(name, cache, race) for name in names]
    results = [result for result, _ in races]

    machine = f"{describe_machine(['cpu'])}, {_STOCK} {onnxruntime.__version__}"
    print(f"{machine}; {options.threads} threads.")
    means = _print_speeds(results)
    print("\nErrors, relative to the results' scale:")
    print_table([accuracy for _, accuracy in races], text_columns=2)
    report.print_details(results)
    if options.json:
        write_json(
            options.json,
            {"machine": machine, "geometric_means": means, "models": results},
        )
    if options.plot:
        title = (
            f"{options.threads} threads, against the faster of {' and '.join(means)}"
        )
        report.plot(options.plot, title, results)
