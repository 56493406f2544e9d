"""Says what runs where."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._explanation import Explanation
from ._backend import compile_graph
from ._export import lower


def explain(model: Any, /, *args: Any, **kwargs: Any) -> Explanation:
    """Compiles a module or a function, and calls it once with these arguments.

    The result says which operators ran in which partitions, and why others ran in
    PyTorch. An exported program takes no arguments, and is not run.
    """
    if isinstance(model, torch.export.ExportedProgram):
        return lower(model)[1].explanation()
    graphs: list[Explanation] = []

    def recorder(
        graph: torch.fx.GraphModule, inputs: Sequence[Any]
    ) -> Callable[..., Any]:
        return compile_graph(graph, inputs, False, graphs.append)

    # Code of its own, or each call would count towards the model's limit of recompiles.
    def call() -> Any:
        return model(*args, **kwargs)

    call.__code__ = call.__code__.replace()
    with torch.no_grad():
        torch.compile(call, backend=recorder, dynamic=True)()
    return Explanation(
        [kinds for graph in graphs for kinds in graph.partitions],
        sum((graph.left for graph in graphs), Counter()),
    )
