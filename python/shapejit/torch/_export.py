"""Programs from torch.export."""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch

from ._lowering import Lowering, attributes_of
from ._nodes import Node, is_operator, mutates, name_of
from ._writes import hoist_writes

ExportedProgram: TypeAlias = torch.export.ExportedProgram

_SCOPES = ("wrap_with_set_grad_enabled", "wrap_with_autocast")


def decompose(program: ExportedProgram) -> ExportedProgram:
    """The program in the operators that `prepare` takes. That traces it once more.

    Save the result, and `prepare` traces nothing at start-up.
    """
    if not any(map(_is_high_level, program.graph.nodes)):
        return program
    defaults = torch.export.default_decompositions()
    return program.run_decompositions(
        {op: defaults[op] for op in defaults.keys() if _is_composite(op)}  # noqa: SIM118
    )


def prepare(program: ExportedProgram) -> Callable[..., Any]:
    """A function that does what `program.module()` does, for inference.

    Its weights are constants. Every kernel is compiled before this returns.
    """
    module, lowering = lower(program)
    lowering.prepare()
    lowering.graph.set_codegen(module.graph._codegen)
    return torch.no_grad()(torch.fx.GraphModule(module, lowering.graph).forward)  # type: ignore[no-any-return]


def lower(program: ExportedProgram) -> tuple[torch.fx.GraphModule, Lowering]:
    module = decompose(program).module()
    hoist_writes(module.graph)
    return module, Lowering(module, attributes_of(module))


def _is_high_level(node: Node) -> bool:
    if is_operator(node):
        is_about_sizes = name_of(node).startswith("sym_")
        return mutates(node) or (_is_composite(node.target) and not is_about_sizes)
    return name_of(node) in _SCOPES


def _is_composite(op: Any) -> bool:
    """Whether PyTorch itself always runs it as other operators."""
    key = torch._C.DispatchKey.CompositeImplicitAutograd
    return bool(op.has_kernel_for_dispatch_key(key))
