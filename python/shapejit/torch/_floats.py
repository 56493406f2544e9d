"""Makes constants of Python's floats, until one is seen to change.

With dynamic=True, Dynamo makes an input of every float, such as a norm's epsilon. Most
operators need a number, so PyTorch then fixes those and traces everything again. To fix
them first halves the time, and lets the library compile them in.
"""

import contextlib
from collections.abc import Iterator

import torch
from torch._dynamo.symbolic_convert import TensorifyState
from torch._guards import TracingContext
from torch.fx.experimental.symbolic_shapes import guard_scalar

# By the function that is compiled, and where in its arguments the float is.
_first_values: dict[tuple[object, str], float] = {}


@contextlib.contextmanager
def steady_floats_fixed(module: torch.fx.GraphModule) -> Iterator[None]:
    """For the time in which Dynamo's graph is traced. Each gets a guard."""
    symbols = set(_fix_steady_floats(module)) - TensorifyState.force_specializations
    # These need no second trace. If they stayed, no later one could let them vary.
    TensorifyState.force_specializations |= symbols
    try:
        yield
    finally:
        TensorifyState.force_specializations -= symbols


def _fix_steady_floats(module: torch.fx.GraphModule) -> Iterator[str]:
    """Gives their symbols."""
    function = TracingContext.get().traced_code[0]
    for node in module.graph.find_nodes(op="placeholder"):
        argument = node.meta["grapharg"]
        number = getattr(node.meta["example_value"], "item_memo", None)
        if not argument.pass_arg_as_tensor or not isinstance(number, torch.SymFloat):
            continue
        value = number.node.hint
        is_steady = (
            _first_values.setdefault((function, argument.source.name), value) == value
        )
        if is_steady and all(user.target == "item" for user in node.users):
            yield str(number.node._expr)
            for user in list(node.users):
                user.replace_all_uses_with(guard_scalar(number))
                module.graph.erase_node(user)
    module.recompile()
