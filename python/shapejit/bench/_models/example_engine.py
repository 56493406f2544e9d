"""The engine of examples/generate.py as a contender."""

import runpy
from collections.abc import Callable
from pathlib import Path

import shapejit as sj

from .engine import Array, Decoder


class Example(Decoder):
    def __init__(self, file: Path, folder: Path, bits: int, text: Array) -> None:
        super().__init__(text)
        self._model = runpy.run_path(str(file))["load"](folder, bits, len(text))

    def read(self, tokens: Array, past: int) -> Array:
        return self._model(tokens, past)


def round_trip(file: Path, bits: int) -> Callable[[Array], Array]:
    """Gives a weight as it is once the example has quantised it."""
    quantize = runpy.run_path(str(file))["quantize"]
    return lambda weight: sj.dequantize(
        *quantize(weight, bits), bits=bits, width=weight.shape[1], dtype="f32"
    )
