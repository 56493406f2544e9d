"""The command that races the back end of torch.compile against Inductor."""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter

import numpy as np
from tqdm import tqdm

from ._models import worker
from ._models.race import OURS, Contender, largest_difference
from ._models.torch_engine import MODELS, TorchModel
from ._report import describe_machine, number, print_table, write_json

_EAGER, _TRACING, _INDUCTOR = "eager", "aot_eager", "inductor"
_FROZEN = ", frozen"
_CONTENDERS = [_EAGER, _TRACING, _INDUCTOR, OURS, _INDUCTOR + _FROZEN, OURS + _FROZEN]
_WARM = ", warm"


@dataclass
class Result:
    """Each figure is by contender."""

    model: str
    first_seconds: dict[str, float] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)
    share_outside: float = 0  # Of our time.


def _start(
    stack: ExitStack, model: str, name: str, threads: int, caches: str
) -> Contender:
    """Inductor keeps some of what it compiles in the temporary folder."""
    variables = ("SHAPEJIT_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR")
    contender = Contender(name, threads, **dict.fromkeys(variables, caches))
    stack.callback(contender.close)
    backend = None if name == _EAGER else name.removesuffix(_FROZEN)
    contender.start(partial(TorchModel, model, backend, name.endswith(_FROZEN)))
    return contender


def _race(
    model: str, options: argparse.Namespace, announce: Callable[[str], None]
) -> Result:
    result = Result(model)
    first_seconds = partial(worker.ask, attrgetter("first_seconds"))
    with ExitStack() as stack:
        contenders = {}
        for name in _CONTENDERS:
            announce(f"{model}: {name}")
            caches = stack.enter_context(tempfile.TemporaryDirectory())
            contenders[name] = _start(stack, model, name, options.threads, caches)
            result.first_seconds[name] = contenders[name](first_seconds)
            if name in (_INDUCTOR, OURS):
                with ExitStack() as briefly:
                    again = _start(briefly, model, name, options.threads, caches)
                    result.first_seconds[name + _WARM] = again(first_seconds)
        contenders.pop(_TRACING).close()

        outputs = {
            name: each(worker.prepare, None)[0] for name, each in contenders.items()
        }
        for name, output in outputs.items():
            scale = float(np.abs(outputs[_EAGER]).max())
            result.errors[name] = largest_difference(output, outputs[_EAGER]) / scale
        for _ in range(options.rounds):
            for name, each in contenders.items():
                turn = each(worker.take_turn, options.seconds)
                result.seconds[name] = min(turn, result.seconds.get(name, turn))
        result.share_outside = contenders[OURS](
            worker.ask, TorchModel.share_outside_partitions
        )
    return result


def _print_figures(
    figures: dict[str, dict[str, float]], unit: float, pairs: dict[str, tuple[str, str]]
) -> dict[str, float]:
    """Adds the ratio of each pair of contenders, and returns their geometric means."""
    ratios = {
        title: {model: times[theirs] / times[ours] for model, times in figures.items()}
        for title, (theirs, ours) in pairs.items()
    }
    print_table(
        [
            {"Model": model}
            | {name: number(unit * time) for name, time in times.items()}
            | {title: number(ratio[model]) for title, ratio in ratios.items()}
            for model, times in figures.items()
        ]
    )
    means = {
        title: statistics.geometric_mean(each.values())
        for title, each in ratios.items()
    }
    print(
        "\nGeometric means:",
        "; ".join(f"{t.lower()} {m:.2f}" for t, m in means.items()),
    )
    return means


def run(options: argparse.Namespace) -> None:
    names = options.models or list(MODELS)
    if unknown := [name for name in names if name not in MODELS]:
        raise ValueError(
            f"there is no model {unknown[0]}; there are {', '.join(MODELS)}"
        )
    with tqdm(
        total=len(_CONTENDERS) * len(names), disable=None, leave=False
    ) as progress:

        def announce(stage: str) -> None:
            progress.update()
            progress.set_description(stage)

        results = [_race(name, options, announce) for name in names]

    machine = describe_machine(["cpu"])
    print(f"{machine}; {options.threads} threads.")
    print("\nSeconds until the first result, with empty caches unless they are warm:")
    means = _print_figures(
        {each.model: each.first_seconds for each in results},
        1,
        {"Sooner": (_INDUCTOR, OURS), "Tracing alone": (_INDUCTOR, _TRACING)},
    )
    print("\nMilliseconds for a run, and how many times faster shapejit is:")
    means |= _print_figures(
        {each.model: each.seconds for each in results},
        1e3,
        {
            "Over eager": (_EAGER, OURS),
            "Over Inductor": (_INDUCTOR, OURS),
            "Both frozen": (_INDUCTOR + _FROZEN, OURS + _FROZEN),
        },
    )
    print("\nThe largest difference from eager, over its result's largest element:")
    print_table(
        [
            {"Model": each.model}
            | {
                name: f"{error:.1e}"
                for name, error in each.errors.items()
                if name != _EAGER
            }
            | {"Time outside partitions": f"{each.share_outside:.0%}"}
            for each in results
        ]
    )
    if options.json:
        write_json(
            options.json,
            {"machine": machine, "geometric_means": means, "models": results},
        )
