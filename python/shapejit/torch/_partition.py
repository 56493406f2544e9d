"""Translates some of a graph's nodes into one program."""

import operator
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch

from .. import _core
from .._sizes import Size, are_proved_equal
from .._stand_in import StandIn
from .._trace import Trace
from ._layout import Layout, needs_its_gaps
from ._nodes import (
    DTYPES,
    Node,
    Tensor,
    check_tensor,
    fake_of,
    is_empty,
    is_item,
    is_view,
    name_of,
    need,
)
from ._rules import RULES, Site
from ._runner import Runner
from ._sizes import Sizes, Source


class SizeArgument(NamedTuple):
    """It is max(sign * source, 0)."""

    source: Source
    sign: int


class Partition:
    """It takes in the views that its nodes read, and what those view is an input."""

    def __init__(
        self,
        device: torch.device,
        constants: Mapping[Node, Tensor],
        sources: Mapping[Any, Source],
    ) -> None:
        self.device = device
        self.kinds = Counter[str]()
        self.arguments: list[Node | SizeArgument] = []
        self.runner = Runner(device)
        self._constants = constants
        self._trace = Trace()
        self._sizes = Sizes(sources, self._add_size_input)
        self._values: dict[Node, Any] = {}
        self._numbers: dict[tuple[str, str], StandIn] = {}
        # The inputs that are the caller's own memory, as the program has them.
        self._writable: dict[Node, tuple[StandIn, Layout | None]] = {}
        self._output_count = 0

    def add(self, node: Node) -> None:
        """Raises UnsupportedError if the node is to be left."""
        token = _core.current_trace.set(self._trace)
        try:
            is_write = name_of(node) == "copy_"
            self._values[node] = self._write(node) if is_write else self._apply(node)
        finally:
            _core.current_trace.reset(token)
        if not is_item(node):
            self.kinds[name_of(node)] += 1

    def add_output(self, node: Node) -> int:
        """Returns its place among the results."""
        layout, value = Layout.of(fake_of(node)), self._values[node]
        if layout.is_permuted:
            self.runner.results.append((self._output_count, layout.restore))
            value = value.permute(layout.order)
        return self._emit_output(value, None)

    def prepare(self) -> bool:
        """Compiles its kernels. Returns False if nothing needs it to run."""
        if self._output_count > 0:
            is_size = [isinstance(each, SizeArgument) for each in self.arguments]
            self.runner.prepare(self._trace.program, is_size)
        return self._output_count > 0

    def _emit_output(self, value: StandIn, state: StandIn | None) -> int:
        memory = None if state is None else state._read()
        self._trace.program.add_output(value._read(), memory)
        self._output_count += 1
        return self._output_count - 1

    def _apply(self, node: Node) -> Any:
        if is_item(node):
            return self._value_of(node.args[0])[node.args[1]]
        need(name_of(node) in RULES, "there is no rule for this operator")
        fake = fake_of(node)
        fakes = fake if isinstance(fake, list | tuple) else [fake]
        wanted = range(len(fakes)) if is_view(node) else _used_results(node)
        for index in wanted:
            check_tensor(fakes[index])
        need(is_view(node) or not needs_its_gaps(node), "its result has gaps")
        site = Site(fakes[0], len(fakes), self._sizes.of, self._number)
        args, kwargs = self._arguments_of(node)
        given = RULES[name_of(node)](site, *args, **kwargs)
        values = given if isinstance(given, list | tuple) else [given]
        need(max(wanted, default=0) < len(values), "it has a result that we lack")
        results = {
            i: self._sizes.conform(values[i].to(DTYPES[fakes[i].dtype]), fakes[i])
            for i in wanted
        }
        return results if fakes is fake else results[0]

    def _arguments_of(self, node: Node) -> tuple[list[Any], dict[str, Any]]:
        """All that the schema has, with values in the place of nodes."""
        args, kwargs = [], {}
        for index, parameter in enumerate(node.target._schema.arguments):
            given = (
                node.args[index]
                if index < len(node.args)
                else node.kwargs.get(parameter.name, parameter.default_value)
            )
            need(not isinstance(given, complex), "a number is complex")
            argument = torch.fx.map_arg(given, lambda each: self._operand(node, each))
            if parameter.kwarg_only:
                kwargs[parameter.name] = argument
            else:
                args.append(argument)
        return args, kwargs

    def _operand(self, reader: Node, node: Node) -> Any:
        fake = fake_of(node)
        if isinstance(fake, torch.SymInt | int):
            return self._sizes.of(fake)
        need(not isinstance(fake, torch.SymFloat), "it takes a float that varies")
        check_tensor(fake)
        need(fake.device == self.device or _is_host_scalar(fake), "it changes device")
        if is_empty(fake):
            need(name_of(reader) == "cat", "a tensor is empty")
            return None
        return self._value_of(node)

    def _value_of(self, node: Node) -> Any:
        if node not in self._values:
            if node in self._constants:
                constant = self._constants[node].detach().cpu()
                self._values[node] = self._trace.stand_in_for(constant)
            elif can_be_taken_in(node):
                self._values[node] = self._apply(node)
            else:
                self._values[node] = self._add_tensor_input(node)
        return self._values[node]

    def _add_tensor_input(self, node: Node) -> StandIn:
        fake = fake_of(node)
        layout = Layout.of(fake)
        permutes = layout.is_dense and layout.moves_elements(fake)
        adapt: Callable[[Tensor], Tensor] | None = None
        if fake.device != self.device:
            adapt = operator.methodcaller("to", self.device)
        elif not layout.is_dense:
            adapt = operator.methodcaller("contiguous")
        elif permutes:
            adapt = operator.methodcaller("permute", layout.order)
        if adapt is not None:
            self.runner.arguments.append((len(self.arguments), adapt))
        sizes = [fake.shape[d] for d in layout.order] if permutes else fake.shape
        text = f"{DTYPES[fake.dtype]}[{self._sizes.dims_text(sizes)}]"
        value: StandIn = self._trace.add_input(text)
        self.arguments.append(node)
        if adapt is None or permutes:
            self._writable[node] = value, layout if permutes else None
        return self._sizes.conform(
            value.permute(layout.inverse) if permutes else value, fake
        )

    def _add_size_input(self, symbol: str, source: Source, sign: int) -> Size:
        self.arguments.append(SizeArgument(source, sign))
        size: Size = self._trace.add_input(f"size[{symbol}]")
        return size

    def _number(self, number: Any, dtype: torch.dtype) -> StandIn:
        """A constant with no dims. Equal ones are one, so that equal calls are too."""
        key = repr(number), DTYPES[dtype]
        if key not in self._numbers:
            tensor = torch.scalar_tensor(number, dtype=dtype, device="cpu")
            self._numbers[key] = self._trace.stand_in_for(tensor)
        return self._numbers[key]

    def _write(self, node: Node) -> StandIn:
        """Makes the destination of a copy_ state."""
        old, new = (self._operand(node, each) for each in node.args[:2])
        need(node.args[0] in self._writable, "it writes to a view, or one with gaps")
        memory, layout = self._writable[node.args[0]]
        value: StandIn = new.to(old.dtype)
        if value.ndim != old.ndim or not all(
            map(are_proved_equal, value.shape, old.shape)
        ):
            value = value.expand(old.shape)
        stored = value if layout is None else value.permute(layout.order)
        need(
            all(map(are_proved_equal, stored.shape, memory.shape)),
            "the sizes of what it writes are not proved to fit",
        )
        self._emit_output(stored, memory)
        return value


def can_be_taken_in(node: Node) -> bool:
    """Whether it is a view that a partition which reads it can take itself."""
    return is_view(node) and name_of(node.args[0] if is_item(node) else node) in RULES


def _is_host_scalar(fake: Tensor) -> bool:
    return bool(fake.ndim == 0 and fake.device.type == "cpu")


def _used_results(node: Node) -> list[int]:
    if not isinstance(fake_of(node), list | tuple):
        return [0]
    need(all(map(is_item, node.users)), "its results are used as one")
    return [user.args[1] for user in node.users]
