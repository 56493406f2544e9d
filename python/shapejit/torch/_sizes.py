"""PyTorch's symbolic integers, as the sizes of one program."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .._sizes import Size, are_proved_equal, max_size, min_size
from .._stand_in import StandIn
from ._nodes import Node, Tensor, UnsupportedError, need

# PyTorch traces as if no size were below this, but an export serves those too.
_ASSUMED_LEAST = 2
_MAX_POWER = 8

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *factors: math.prod(factors),
    "Pow": pow,
    "FloorDiv": lambda a, b: a // b,
    "CleanDiv": lambda a, b: a // b,
    "CeilDiv": lambda a, b: -(-a // b),
    "Mod": lambda a, b: a % b,
    "PythonMod": lambda a, b: a % b,
    "Max": lambda *sizes: functools.reduce(max_size, sizes),
    "Min": lambda *sizes: functools.reduce(min_size, sizes),
}


class Source(NamedTuple):
    """Where a call finds a size: in a node that is an integer, or a tensor's dim."""

    node: Node
    dim: int | None


class Sizes:
    """Gives each expression one size, so that what PyTorch knows to be equal is."""

    def __init__(
        self,
        sources: Mapping[Any, Source],
        add_input: Callable[[str, Source, int], Size],
    ) -> None:
        """`add_input` takes a type, and a sign. The input is max(sign * source, 0)."""
        self._sources = sources
        self._add_input = add_input
        self._known: dict[Any, int | Size] = {}

    def of(self, size: Any) -> int | Size:
        if isinstance(size, int):
            return size
        return self._translate(size.node.expr, size.node.shape_env)

    def dims_text(self, sizes: Sequence[Any]) -> str:
        """For the type of an input."""
        return ",".join(map(self._dim_text, sizes))

    def conform(self, value: StandIn, fake: Tensor) -> StandIn:
        """Gives a value the sizes that its dims' expressions have had so far."""
        shape = [
            size
            if isinstance(size, int)
            else self._known.setdefault(size.node.expr, own)
            for size, own in zip(fake.shape, value.shape, strict=True)
        ]
        same = all(map(are_proved_equal, shape, value.shape))
        return value if same else value.reshape(shape)

    def _dim_text(self, size: Any) -> str:
        if isinstance(size, int):
            return str(size)
        expression = size.node.expr
        if expression.is_Integer:
            return str(expression)
        if expression.is_Symbol and expression not in self._known:
            return _declaration(expression, size.node.shape_env)
        is_named = expression.is_Symbol and str(self._known[expression]) == str(
            expression
        )
        return str(expression) if is_named else "-1"

    def _translate(self, expression: Any, environment: Any) -> int | Size:
        if expression.is_Integer:
            return int(expression)
        if expression not in self._known:
            try:
                size = self._compute(expression, environment)
            except UnsupportedError:
                if expression not in self._sources:
                    raise
                size = self._read(expression, environment)
            self._known[expression] = size
        return self._known[expression]

    def _compute(self, expression: Any, environment: Any) -> int | Size:
        reason = f"the size '{expression}' has no translation"
        kind = type(expression).__name__
        need(kind in _FUNCTIONS, reason)
        operands = [self._translate(each, environment) for each in expression.args]
        is_number = isinstance(operands[-1], int)
        need(kind != "Pow" or (is_number and operands[1] in range(_MAX_POWER)), reason)
        size = _FUNCTIONS[kind](*operands)
        need(isinstance(size, int | Size), reason)
        return size  # type: ignore[no-any-return]

    def _read(self, expression: Any, environment: Any) -> int | Size:
        source = self._sources[expression]
        name = f"size{len(self._known)}"
        if source.dim is None and environment.bound_sympy(expression).lower < 0:
            above = self._add_input(f"{name}_above", source, 1)
            return above - self._add_input(f"{name}_below", source, -1)  # type: ignore[no-any-return]
        if expression.is_Symbol:
            name = _declaration(expression, environment)
        return self._add_input(name, source, 1)


def _declaration(symbol: Any, environment: Any) -> str:
    bounds = environment.bound_sympy(symbol)
    least = f">={bounds.lower}" if bounds.lower > _ASSUMED_LEAST else ""
    most = f"<={bounds.upper}" if bounds.upper < 2**62 else ""
    return f"{symbol}{least}{most}"
