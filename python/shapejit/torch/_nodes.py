"""What the nodes of PyTorch's graphs are, and the fake values that they carry."""

import operator
from collections.abc import Iterator
from typing import Any, TypeAlias

import torch

from .._scalars import LONG_NAMES

Node: TypeAlias = torch.fx.Node
Tensor: TypeAlias = torch.Tensor

DTYPES = {getattr(torch, long): short for short, long in LONG_NAMES.items()}
MAX_RANK = 8
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


class UnsupportedError(Exception):
    """Says why a node is left to PyTorch. No other error leaves one."""


def need(condition: object, reason_if_not: str) -> None:
    if not condition:
        raise UnsupportedError(reason_if_not)


def fake_of(node: Node) -> Any:
    return node.meta.get("val")


def name_of(node: Node) -> str:
    """As in "add.Tensor", "relu" or "prims.convert_element_type"."""
    if is_operator(node):
        return str(node.target).removeprefix("aten.").removesuffix(".default")
    return str(getattr(node.target, "__name__", node.target))


def is_operator(node: Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload)


def is_item(node: Node) -> bool:
    """Whether it picks one of another node's results."""
    return node.target is operator.getitem


def is_view(node: Node) -> bool:
    if is_item(node):
        return is_view(node.args[0])
    return is_operator(node) and (
        node.target.is_view or name_of(node) == "_unsafe_view"
    )


def mutates(node: Node) -> bool:
    return is_operator(node) and node.target._schema.is_mutable


def is_arithmetic_on_sizes(node: Node) -> bool:
    if node.op != "call_function" or not isinstance(fake_of(node), _SYMBOLIC):
        return False
    if is_operator(node):
        return name_of(node).startswith("sym_")
    is_higher_order = isinstance(node.target, torch._ops.OperatorBase)
    return not is_item(node) and not is_higher_order


def with_views(node: Node) -> Iterator[Node]:
    yield node
    for user in node.users:
        if is_view(user) and user.args[0] is node:
            yield from with_views(user)


def is_empty(fake: Tensor) -> bool:
    return any(isinstance(size, int) and size == 0 for size in fake.shape)


def check_tensor(fake: object) -> None:
    """Refuses what is not plain memory of one of our dtypes."""
    need(isinstance(fake, torch.Tensor), "a value is not known to be a tensor")
    tensor: Tensor = fake
    need(tensor.dtype in DTYPES, f"a tensor has the dtype {tensor.dtype}")
    need(tensor.device.type in ("cpu", "cuda"), f"a tensor is on {tensor.device}")
    need(
        tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_neg()),
        "a tensor is sparse, nested or lazily negated",
    )
    need(tensor.ndim <= MAX_RANK, f"a tensor has more than {MAX_RANK} dims")
