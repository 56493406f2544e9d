"""Builds a program from what a traced function does, and notes each step.

The steps can be taken again in another program, which is how one jitted function
becomes part of another.
"""

import contextlib
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from . import _core
from ._core import Handle
from ._scalars import dtype_name, to_number
from ._schemas import PARAMETERS, SCHEMAS
from ._sizes import NO_BOUND, Size
from ._stand_in import StandIn
from ._symbolic import Symbolic, is_array

# A size as the program takes it.
PlainSize = int | Handle
_Ints = tuple[int, ...]
# An array's address, dtype, shape and strides.
_Layout = tuple[int, _Ints, _Ints, _Ints]


class Step(NamedTuple):
    """A call of one of Trace's emit methods, or the making of a constant."""

    kind: str
    arguments: tuple[Any, ...]
    results: Sequence[PlainSize]


class _Constant(NamedTuple):
    number: int
    handle: Handle
    # Which of the array's dims in the order of memory each of the constant's is.
    order: _Ints


def size_symbol(text: str) -> str | None:
    """What a type such as "size[past<=64]" declares, or None for an array's type."""
    head, _, rest = text.strip().partition("[")
    return rest[:-1] if head.strip() == "size" and rest.endswith("]") else None


class Trace:
    def __init__(self) -> None:
        self.program = _core.Program()
        self.steps: list[Step] = []
        # The type of each input, and what it became.
        self.inputs: list[tuple[str, PlainSize]] = []
        self._is_open = True
        self._constant_count = 0
        self._arrays: dict[object, _Constant] = {}
        # The constants of other functions, by their handles there.
        self._borrowed: dict[Handle, Handle] = {}

    @contextlib.contextmanager
    def under_way(self) -> Iterator[None]:
        """Afterwards nothing can be added, so plans may read the program freely."""
        token = _core.current_trace.set(self)
        try:
            yield
        finally:
            _core.current_trace.reset(token)
            self._is_open = False
            self._arrays.clear()
            self._borrowed.clear()

    def check_open(self) -> None:
        if not self._is_open:
            raise ValueError("a value was used after its trace ended")

    # ---- In the program's own terms ----

    def emit_call(self, op: str, arguments: dict[str, Any]) -> list[Handle]:
        self.check_open()
        results = self.program.add_call(op, arguments, SCHEMAS[op]["results"])
        self.steps.append(Step("call", (op, arguments), results))
        return results

    def emit_dim(self, value: Handle, dim: int) -> PlainSize:
        size = self.program.get_dim(value, dim)
        if self._is_open and isinstance(size, Handle):
            self.steps.append(Step("dim", (value, dim), [size]))
        return size

    def emit_combination(self, operation: int, *sizes: PlainSize) -> PlainSize:
        self.check_open()
        size = self.program.combine_sizes(operation, *sizes)
        self.steps.append(Step("combination", (operation, *sizes), [size]))
        return size

    def emit_rule(
        self, left: PlainSize, orders: int, right: PlainSize, rule: str
    ) -> None:
        self.check_open()
        self.program.require(left, orders, right, rule)
        self.steps.append(Step("rule", (left, orders, right, rule), []))

    def borrow_constant(self, original: Handle, add: Callable[[], Handle]) -> Handle:
        """Calls `add` only the first time that another function's constant is met."""
        self.check_open()
        if original not in self._borrowed:
            self._borrowed[original] = add()
            self._note_constant(self._borrowed[original])
        return self._borrowed[original]

    def _note_constant(self, handle: Handle) -> int:
        self.steps.append(Step("constant", (self._constant_count,), [handle]))
        self._constant_count += 1
        return self._constant_count - 1

    def _snapshot(self, array: Any, layout: _Layout, as_it_lies: bool) -> Handle:
        """One constant serves an array and its transposes, until they change."""
        self.check_open()
        address, dtype, shape, strides = layout
        dims = range(len(shape))
        in_memory = sorted(dims, key=lambda dim: (-abs(strides[dim]), -shape[dim]))
        key = (address, dtype, *((shape[dim], strides[dim]) for dim in in_memory))
        known = self._arrays.get(key)
        order = tuple(in_memory[at] for at in known.order) if known else ()
        if not known or not self.program.holds_array(known.number, array, order):
            order = tuple(in_memory if as_it_lies and len(dims) == 2 else dims)
            handle = self.program.add_array(array, order)
            known = self._arrays[key] = _Constant(
                self._note_constant(handle), handle, tuple(map(in_memory.index, order))
            )
        if order == tuple(dims):
            return known.handle
        back = {"input": known.handle, "dims": tuple(map(order.index, dims))}
        return self.emit_call("transpose", back)[0]

    # ---- In the terms of the traced function ----

    def add_input(self, text: object) -> Any:
        if not isinstance(text, str) or "\0" in text:
            raise TypeError(f'a type is a string such as "f32[n,3]", not {text!r}')
        if (symbol := size_symbol(text)) is not None:
            self.inputs.append((text, self.program.add_size_input(symbol)))
            return self.size(self.inputs[-1][1])
        handle = self.program.add_input(text)
        self.inputs.append((text, handle))
        return StandIn(self, handle)

    def size(self, size: PlainSize, is_dim: bool = False) -> int | Size:
        if isinstance(size, int):
            return size
        least, most, text = self.program.describe_size(size)
        least = max(least, 0 if is_dim else -NO_BOUND)
        return least if least == most else Size(self, size, least, text)

    def lower_size(self, size: int | Size) -> PlainSize:
        return self.lower(size) if isinstance(size, Size) else operator.index(size)

    def lower(self, value: Symbolic) -> Handle:
        if value._trace is not self:
            raise ValueError(f"{value} is a value of another trace")
        self.check_open()
        return value._read()

    def require(
        self, left: int | Size, orders: int, right: int | Size, rule: str
    ) -> None:
        """Has each run check that `left` stands to `right` in one of `orders`."""
        self.emit_rule(self.lower_size(left), orders, self.lower_size(right), rule)

    def stand_in_for(self, value: Any) -> StandIn:
        """`value` is a stand-in or an array, which becomes a constant."""
        if isinstance(value, StandIn):
            self.lower(value)
            return value
        layout = _core.layout_of(value, "jit", "an array")
        if layout is None:
            raise TypeError(f"expected an array, not {type(value).__name__}")
        result = StandIn(self, self._snapshot(value, layout, as_it_lies=True))
        result._memory.is_constant = True
        return result

    def scalar(self, value: Any, like: StandIn | None = None) -> StandIn:
        """A number or a size, as a stand-in with no dims.

        An integer must fit the dtype of `like`.
        """
        number = value if isinstance(value, Size) else to_number(value)
        if number is None:
            raise TypeError(
                f"expected an array or a number, not {type(value).__name__}"
            )
        one: StandIn = self.call("from_size", {"size": 1})
        if like is not None and not isinstance(number, float):
            one = one.to(like.dtype)
        elif isinstance(number, bool):
            return one <= int(number)
        return one * number

    def convert(self, value: Any, like: StandIn) -> StandIn:
        """What an assignment of `value` to `like` would store."""
        if not _is_tensor(value):
            value = self.scalar(value, like)
        return self.stand_in_for(value).to(like.dtype)

    def call(self, op: str, arguments: dict[str, Any]) -> Any:
        """An operator's result, or a tuple of them."""
        kinds = {name: PARAMETERS[op][name]["kind"] for name in arguments}
        operands = [
            item
            for name, kind in kinds.items()
            if kind.startswith("tensor")
            for item in _items(arguments[name])
        ]
        arrays = [each for each in operands if _is_tensor(each)]

        lowered = {
            name: self._lower_argument(op, name, argument, has_tensor=bool(arrays))
            for name, argument in arguments.items()
        }
        is_scalar = (op == "from_size" or "tensor_or_scalar" in kinds.values()) and all(
            isinstance(each, StandIn) and each._is_scalar for each in arrays
        )
        results = [StandIn(self, r, is_scalar) for r in self.emit_call(op, lowered)]
        return results[0] if len(results) == 1 else tuple(results)

    def _lower_argument(self, op: str, name: str, value: Any, has_tensor: bool) -> Any:
        if isinstance(value, list | tuple):
            return tuple(self._lower_argument(op, name, v, has_tensor) for v in value)
        kind = PARAMETERS[op][name]["kind"]
        # With no tensor at all, the result would cease to be a scalar in a program
        # that knows the size.
        needs_tensor = (
            not has_tensor if kind == "tensor_or_scalar" else "tensor" in kind
        )
        if isinstance(value, Size) and needs_tensor:
            return self.emit_call("from_size", {"size": self.lower(value)})[0]
        if isinstance(value, Symbolic):
            return self.lower(value)
        if (layout := _core.layout_of(value, op, name)) is not None:
            # A product reads a transpose as fast as it does a matrix.
            return self._snapshot(value, layout, as_it_lies=op == "matmul")
        return dtype_name(value) if kind == "dtype" else value


def _items(argument: Any) -> Sequence[Any]:
    return argument if isinstance(argument, list | tuple) else (argument,)


def _is_tensor(value: object) -> bool:
    return isinstance(value, StandIn) or is_array(value)


def trace_of(arguments: Sequence[Any]) -> Trace:
    """That of the first stand-in or size, or else the one under way."""
    for argument in arguments:
        for item in _items(argument):
            if isinstance(item, Symbolic):
                return item._trace
    trace: Trace = _core.current_trace.get()
    return trace


def call(op: str, arguments: dict[str, Any]) -> Any:
    """What an operator does when it is to be traced."""
    return trace_of([*arguments.values()]).call(op, arguments)


def constant(array: Any) -> Any:
    """During a trace, a stand-in for a copy of `array`. Otherwise, `array` itself.

    An array that meets a stand-in in an operator becomes a constant by itself. This is
    for indexing one, as in `constant(table)[ids]` or `constant(positions)[:n]`.
    """
    trace = _core.current_trace.get()
    return array if trace is None else trace.stand_in_for(array)
