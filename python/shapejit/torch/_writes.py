"""Brings a graph's writes to its inputs forward, to the nodes that compute them.

A functional graph ends with them. There, a partition could not work in place if any
node that is left came between.
"""

import operator
from typing import Any

import torch

from ._nodes import Node, fake_of, is_view, name_of, with_views


def hoist_writes(graph: torch.fx.Graph) -> None:
    places: dict[Node, float] = {node: i for i, node in enumerate(graph.nodes)}
    for write in [node for node in graph.nodes if name_of(node) == "copy_"]:
        target, source = write.args[:2]
        if target.op not in ("placeholder", "get_attr"):
            continue
        readers = [user for view in with_views(target) for user in view.users]
        earlier = [each for each in readers if places[each] < places[write]]
        last = max([target, source, *earlier], key=places.__getitem__)
        while last.next.op == "placeholder" or last.next.target is operator.getitem:
            last = last.next
        if last.next is not write:
            last.append(write)
        places[write] = (places[last] + places[write.next]) / 2
        is_computed = source.op == "call_function" and not is_view(source)
        if is_computed and _is_alike(target, source) and not _is_returned(source):
            # Later partitions read the target, so that no copy is made for them.
            for user in [each for each in source.users if places[each] > places[write]]:
                user.replace_input_with(source, write)
        write.meta["val"] = fake_of(target)


def _is_alike(first: Node, second: Node) -> bool:
    def type_of(fake: Any) -> tuple[object, ...]:
        # As text, since comparing symbols would add guards.
        return fake.dtype, fake.device, str(fake.shape), str(fake.stride())

    return type_of(fake_of(first)) == type_of(fake_of(second))


def _is_returned(node: Node) -> bool:
    return any(user.op == "output" for view in with_views(node) for user in view.users)
