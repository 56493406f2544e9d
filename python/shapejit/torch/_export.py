"""Programs from torch.export."""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch.utils._pytree import tree_leaves

from ._layout import Layout
from ._lowering import Lowering, attributes_of
from ._nodes import Node, Tensor, fake_of, is_operator, mutates, name_of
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
    _impose_layouts(module.graph, lowering.graph)
    lowering.graph.set_codegen(module.graph._codegen)
    forward = torch.fx.GraphModule(module, lowering.graph).forward

    def serve(*args: Any, **kwargs: Any) -> Any:
        inputs = tree_leaves((args, kwargs)) if torch.is_grad_enabled() else []
        if any(getattr(each, "requires_grad", False) for each in inputs):
            raise ValueError(
                "an input requires grad, and a prepared program records no gradients; "
                "call its detach(), or use torch.no_grad()"
            )
        with torch.no_grad():
            return forward(*args, **kwargs)

    return serve


def _impose_layouts(source: torch.fx.Graph, lowered: torch.fx.Graph) -> None:
    """An export has no guards on strides, though its views count on the example's."""
    inputs = lowered.find_nodes(op="placeholder")
    for traced, given in zip(source.find_nodes(op="placeholder"), inputs, strict=True):
        fake = fake_of(traced)
        if not isinstance(fake, torch.Tensor) or fake.layout != torch.strided:
            continue
        with lowered.inserting_after(inputs[-1]):
            laid_out = lowered.call_function(_lay_out, (given, Layout.of(fake).order))
        given.replace_all_uses_with(
            laid_out, lambda user, own=laid_out: user is not own
        )
        if any(mutates(user) and user.args[0] is traced for user in traced.users):
            with lowered.inserting_before(lowered.output_node()):
                lowered.call_function(_write_back, (given, laid_out))


def _lay_out(x: Tensor, order: tuple[int, ...]) -> Tensor:
    return Layout(order, is_dense=True).impose(x)


def _write_back(given: Tensor, laid_out: Tensor) -> None:
    if laid_out is not given:
        given.copy_(laid_out)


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
