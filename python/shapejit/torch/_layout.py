"""How a tensor's dims lie in memory. Plans take and give contiguous tensors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ._nodes import Node, Tensor, fake_of, mutates, name_of, with_views

# For a size that depends on data. Any that is not special would do.
_SOME_SIZE = 7


class Layout(NamedTuple):
    order: tuple[int, ...]  # The dims, from the outermost.
    is_dense: bool

    @classmethod
    def of(cls, fake: Tensor) -> "Layout":
        sizes, strides = _examples(fake.shape), _examples(fake.stride())
        order = sorted(range(fake.ndim), key=lambda d: (-strides[d], sizes[d] == 1))
        is_dense, count = True, 1
        for dim in reversed(order):
            is_dense &= sizes[dim] == 1 or strides[dim] == count
            count *= sizes[dim]
        return cls(tuple(order), is_dense)

    @property
    def is_permuted(self) -> bool:
        return self.order != tuple(sorted(self.order))

    @property
    def inverse(self) -> tuple[int, ...]:
        return tuple(map(self.order.index, range(len(self.order))))

    def moves_elements(self, fake: Tensor) -> bool:
        """False if only dims of size 1 are out of their places."""
        sizes = fake.shape
        long = [d for d in self.order if not isinstance(sizes[d], int) or sizes[d] > 1]
        return long != sorted(long)

    def impose(self, x: Tensor) -> Tensor:
        """`x` itself if it is dense in this order, and otherwise such a copy."""
        if x.ndim != len(self.order) or x.permute(self.order).is_contiguous():
            return x
        return x.permute(self.order).contiguous().permute(self.inverse)

    def restore(self, contiguous: Tensor) -> Tensor:
        """Undoes the order in place, so that the result is no view."""
        view = contiguous.permute(self.inverse)
        return contiguous.as_strided_(view.shape, view.stride())


def needs_its_gaps(node: Node) -> bool:
    """What stands for a write to a view has the view's strides. Ours are dense."""
    pending, seen = [node], {node}
    while pending:
        each = pending.pop()
        if not _has_gaps(fake_of(each)):
            continue
        readers = {user for view in with_views(each) for user in view.users}
        if any(
            user.op == "output" or "as_strided" in name_of(user) for user in readers
        ):
            return True
        pending += [user for user in readers - seen if not mutates(user)]
        seen |= readers
    return False


def _has_gaps(fake: Any) -> bool:
    if not isinstance(fake, torch.Tensor) or fake.layout != torch.strided:
        return False
    return not Layout.of(fake).is_dense or str(fake.storage_offset()) != "0"


def _examples(sizes: Sequence[Any]) -> list[int]:
    """Their values in the traced call. Comparing the sizes would add guards."""
    hints = [size if isinstance(size, int) else size.node.hint for size in sizes]
    if None not in hints:
        return hints
    return [size if isinstance(size, int) else _evaluate(size) for size in sizes]


def _evaluate(size: Any) -> int:
    expression = size.node.expr
    return int(expression.subs(dict.fromkeys(expression.free_symbols, _SOME_SIZE)))
