"""Rewrites a functional graph of ATen's operators to call partitions.

Nodes keep their order, but that one which is left runs before the open partition if it
needs nothing of that. Views and arithmetic on sizes belong to no partition: whoever
reads them takes them anew. So a view that is returned is PyTorch's own, and aliases
what it would.
"""

import operator
from collections import Counter
from collections.abc import Mapping
from typing import Any

import torch

from .._explanation import Explanation
from ._nodes import (
    Node,
    Tensor,
    UnsupportedError,
    check_tensor,
    fake_of,
    is_arithmetic_on_sizes,
    is_empty,
    is_item,
    is_operator,
    mutates,
    name_of,
    need,
)
from ._partition import Partition, SizeArgument, can_be_taken_in
from ._rules import RULES
from ._sizes import Source


class Lowering:
    def __init__(self, source: torch.fx.GraphModule, constants: Mapping[Node, Tensor]):
        """`constants` are the inputs and attributes that plans may copy and pack."""
        self.graph = torch.fx.Graph()
        self._constants = constants
        self._emitted: dict[Node, Node] = {}
        self._sources: dict[Any, Source] = {}
        self._open: Partition | None = None
        self._homes: dict[Node, Partition] = {}
        self._calls: dict[Partition, Node] = {}
        self._left = Counter[tuple[str, str]]()
        for node in source.graph.nodes:
            self._visit(node)

    def explanation(self) -> Explanation:
        return Explanation([each.kinds for each in self._calls], self._left)

    def prepare(self) -> None:
        """Compiles every kernel. `graph` can then be run."""
        for partition, call in self._calls.items():
            if not partition.prepare():
                self.graph.erase_node(call)

    def _visit(self, node: Node) -> None:
        if node.op == "output":
            self._close()
            self._emit(node)
        elif node.op == "placeholder":
            self._emit(node)
        elif _waits_for_readers(node):
            pass
        elif is_item(node) and node.args[0] in self._homes:
            self._homes[node] = self._homes[node.args[0]]
            self._homes[node].add(node)
        elif is_item(node):
            self._emit(node)
        else:
            self._claim_or_leave(node)

    def _claim_or_leave(self, node: Node) -> None:
        try:
            partition = self._partition_for(node)
            partition.add(node)
        except UnsupportedError as reason:
            is_check = name_of(node).startswith("_assert")
            if isinstance(node.target, torch._ops.OperatorBase) and not is_check:
                self._left[name_of(node), str(reason)] += 1
            if mutates(node):
                self._close()
            self._emit(node)
        else:
            self._homes[node] = partition

    def _partition_for(self, node: Node) -> Partition:
        has_rule = name_of(node) in RULES or name_of(node) == "copy_"
        need(is_operator(node) and has_rule, "there is no rule for this operator")
        fake = fake_of(node)
        first = fake[0] if isinstance(fake, list | tuple) else fake
        check_tensor(first)
        need(not is_empty(first), "a tensor is empty")
        if self._open is not None and self._open.device != first.device:
            self._close()
        if self._open is None:
            self._open = Partition(first.device, self._constants, self._sources)
        return self._open

    def _close(self) -> None:
        partition, self._open = self._open, None
        if partition is not None and partition.kinds:
            arguments = tuple(map(self._argument, partition.arguments))
            self._calls[partition] = self.graph.call_function(
                partition.runner.as_function(), arguments
            )

    def _argument(self, argument: Node | SizeArgument) -> Node:
        if not isinstance(argument, SizeArgument):
            return self._find(argument)
        size = self._size_at(argument.source)
        if argument.source.dim is not None:
            return size
        signed = self.graph.call_function(operator.mul, (size, argument.sign))
        return self.graph.call_function(max, (signed, 0))

    def _size_at(self, source: Source) -> Node:
        holder = self._find(source.node)
        if source.dim is None:
            return holder
        return self.graph.call_method("size", (holder, source.dim))

    def _find(self, node: Node) -> Node:
        """What gives the node's value in the new graph."""
        if node in self._emitted:
            return self._emitted[node]
        fake, home = fake_of(node), self._homes.get(node)
        if isinstance(fake, torch.SymInt) and fake.node.expr in self._sources:
            return self._size_at(self._sources[fake.node.expr])
        if home is None:
            return self._emit(node)
        if home is self._open:
            self._close()
        if mutates(node):
            return self._find(node.args[0])
        call = self._calls[home]
        with self.graph.inserting_after(call):
            result = self.graph.call_function(
                operator.getitem, (call, home.add_output(node))
            )
        self._emitted[node] = result
        return result

    def _emit(self, node: Node) -> Node:
        found = {each: self._find(each) for each in node.all_input_nodes}
        copy = self._emitted[node] = self.graph.node_copy(node, found.__getitem__)
        copy.meta = {}
        fake = fake_of(node)
        if isinstance(fake, torch.SymInt):
            self._sources.setdefault(fake.node.expr, Source(node, None))
        elif isinstance(fake, torch.Tensor) and not fake.is_nested:
            for dim, size in enumerate(fake.shape):
                if not isinstance(size, int):
                    self._sources.setdefault(size.node.expr, Source(node, dim))
        return copy


def _waits_for_readers(node: Node) -> bool:
    # The assertion has none, and repeats what tracing has checked.
    if node.op == "get_attr" or name_of(node) == "_assert_tensor_metadata":
        return True
    return can_be_taken_in(node) or is_arithmetic_on_sizes(node)


def can_freeze(node: Node) -> bool:
    """Whether an input or an attribute is a tensor of fixed sizes that is only read."""
    fake = fake_of(node)
    return (
        isinstance(fake, torch.Tensor)
        and all(isinstance(size, int) for size in fake.shape)
        and not any(mutates(user) and user.args[0] is node for user in node.users)
    )


def attributes_of(module: torch.fx.GraphModule) -> dict[Node, Tensor]:
    """Those that can be frozen."""
    nodes = filter(can_freeze, module.graph.find_nodes(op="get_attr"))
    return {node: operator.attrgetter(node.target)(module) for node in nodes}
