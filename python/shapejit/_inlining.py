"""Makes the body of a jitted function part of the program that calls it."""

import functools
from collections.abc import Sequence
from typing import Any

from . import _core
from ._core import EQUAL, GREATER, LESS, Handle
from ._dim_texts import declaration, evaluate, split_dims
from ._scalars import to_number
from ._schemas import PARAMETERS
from ._sizes import Size, are_proved_equal
from ._stand_in import StandIn
from ._symbolic import is_array
from ._trace import PlainSize, Step, Trace, size_symbol


class Inliner:
    """Takes the steps of `callee`, which `function` was made from, again in `trace`."""

    def __init__(
        self, trace: Trace, callee: Trace, function: _core.Function, name: str
    ) -> None:
        self._trace = trace
        self._callee = callee
        self._function = function
        self._name = name
        self._symbols: dict[str, int | Size] = {}
        self._handles: dict[Handle, PlainSize] = {}

    def run(self, arguments: Sequence[Any]) -> None:
        self._bind(arguments)
        for step in self._callee.steps:
            for own, result in zip(step.results, self._take(step), strict=True):
                if isinstance(own, Handle):
                    self._handles[own] = result

    def translate(self, item: Any) -> Any:
        """Puts the caller's values and sizes in the place of the callee's."""
        if isinstance(item, tuple):
            return tuple(map(self.translate, item))
        return self._handles[item] if isinstance(item, Handle) else item

    def _take(self, step: Step) -> Sequence[PlainSize]:
        trace = self._trace
        match step.kind, self.translate(step.arguments):
            case "call", (op, arguments):
                translated = {
                    name: self._translate_argument(PARAMETERS[op][name], argument)
                    for name, argument in arguments.items()
                }
                return trace.emit_call(op, translated)
            case "dim", arguments:
                return [trace.emit_dim(*arguments)]
            case "combination", arguments:
                return [trace.emit_combination(*arguments)]
            case "rule", arguments:
                trace.emit_rule(*arguments)
                return []
        (number,), (original,) = step.arguments, step.results
        assert isinstance(original, Handle)
        add = functools.partial(self._copy_constant, number)
        return [trace.borrow_constant(original, add)]

    def _copy_constant(self, number: int) -> Handle:
        try:
            return self._function._copy_constant(number, self._trace.program)
        except ValueError as error:
            raise ValueError(
                f"{self._name} cannot become part of another function, because "
                f"{error}. Compute that from the array outside the function"
            ) from None

    def _translate_argument(self, parameter: dict[str, Any], argument: Any) -> Any:
        takes_sizes = parameter["kind"] == "dims" or "size" in parameter
        if not (takes_sizes and isinstance(argument, str)):
            return self.translate(argument)
        sizes = [evaluate(dim, self._symbols) for dim in split_dims(argument)]
        lowered = tuple(map(self._trace.lower_size, sizes))
        return lowered[0] if parameter["kind"] == "int" else lowered

    def _bind(self, arguments: Sequence[Any]) -> None:
        """Checks the arguments against the callee's types, as a run of it would."""
        inputs = self._callee.inputs
        admitted = [self._admit(*each) for each in enumerate(arguments)]
        shapes = [a.shape if isinstance(a, StandIn) else (a,) for a in admitted]
        for (text, _), shape in zip(inputs, shapes, strict=True):
            for dim, size in zip(split_dims(text), shape, strict=True):
                if symbol := declaration(dim):
                    self._symbols.setdefault(symbol[0], size)
        for index, (text, own) in enumerate(inputs):
            rule = f"input {index} of {self._name} must be {text}"
            dims = zip(split_dims(text), shapes[index], strict=True)
            wanted = [self._check_dim(dim, size, rule) for dim, size in dims]
            value = admitted[index]
            if not isinstance(value, StandIn):
                self._trace.require(value, GREATER | EQUAL, 0, rule)
                lowered = self._trace.lower_size(wanted[0])
            elif value._is_scalar:
                lowered = value.to(value.dtype)._read()
            elif all(map(are_proved_equal, value.shape, wanted)):
                lowered = value._read()
            else:
                # The steps may rely on sizes that the callee's types prove equal.
                lowered = value.expand(wanted)._read()
            if isinstance(own, Handle):
                self._handles[own] = lowered

    def _admit(self, index: int, argument: Any) -> StandIn | int | Size:
        text, own = self._callee.inputs[index]
        complaint = f"{self._name}: input {index} must be {text}, not "
        if size_symbol(text) is not None:
            size = argument if isinstance(argument, Size) else to_number(argument)
            if not isinstance(size, int | Size):
                raise TypeError(complaint + repr(argument))
            return size
        if not (isinstance(argument, StandIn) or is_array(argument)):
            raise TypeError(complaint + type(argument).__name__)
        value = self._trace.stand_in_for(argument)
        assert isinstance(own, Handle)
        dtype, rank, _ = self._callee.program.describe_value(own)
        if value.dtype != dtype:
            raise TypeError(complaint + repr(value))
        if value.ndim != rank:
            raise _core.ShapeError(complaint + repr(value))
        return value

    def _check_dim(self, dim: str, size: int | Size, rule: str) -> int | Size:
        """Returns the size in the callee's terms."""
        if dim == "-1":
            return size
        require = self._trace.require
        name, bounds = declaration(dim) or (dim, {})
        wanted: int | Size = evaluate(name, self._symbols)
        require(size, EQUAL, wanted, rule)
        if "<=" in bounds:
            require(size, LESS | EQUAL, bounds["<="], rule)
        if ">=" in bounds:
            require(size, GREATER | EQUAL, bounds[">="], rule)
        if "%" in bounds:
            require(size % bounds["%"], EQUAL, 0, rule)
        return wanted
