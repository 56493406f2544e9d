"""What a race asks of a contender, and the cases that it times."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

Array = Any
Work = Callable[[], object]


@dataclass(frozen=True)
class Tokens:
    """A decoder reads `new` tokens after `past` others."""

    new: int
    past: int

    def __str__(self) -> str:
        return f"step at {self.past}" if self.past else f"prompt of {self.new}"


@dataclass(frozen=True)
class Sizes:
    """Any other model runs with these values for its inputs' named dims."""

    dims: Mapping[str, int]

    def __str__(self) -> str:
        return " ".join(f"{name}={size}" for name, size in self.dims.items()) or "a run"


Cell = Tokens | Sizes


class Engine(Protocol):
    def prepare(self, cell: Any) -> tuple[Work, list[Array]]:
        """Runs a cell once. Gives a way to run it again, and its results."""


class Decoder:
    """An engine that keeps a cache, for `text` or any other tokens up to as many."""

    def __init__(self, text: Array) -> None:
        self.text = text

    def read(self, tokens: Array, past: int) -> Array:
        """Forgets all but `past` tokens, reads these, and gives the next logits."""
        raise NotImplementedError

    def prepare(self, cell: Tokens) -> tuple[Work, list[Array]]:
        if cell.past:
            self.read(self.text[: cell.past], 0)
        tokens = self.text[cell.past :][: cell.new]
        return lambda: self.read(tokens, cell.past), [self.read(tokens, cell.past)]
