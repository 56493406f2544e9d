"""The back end of torch.compile."""

import threading
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch._inductor import config as inductor_config

from .. import _core
from .._explanation import Explanation
from ._floats import steady_floats_fixed
from ._lowering import Lowering, attributes_of, can_freeze
from ._nodes import Node, Tensor, name_of
from ._writes import hoist_writes

Report = Callable[[Explanation], None]
# The places of the frozen inputs, and the ids of the tensors there.
_Key = tuple[tuple[int, ...], tuple[int, ...]]

_NEEDS_GRADIENTS = (
    "shapejit computes no gradients, so a call that needs them runs in PyTorch; "
    "for inference, use torch.no_grad() or torch.inference_mode()"
)
_warned = threading.Event()


def backend(
    graph: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """What torch.compile calls. Its one option is "freezing".

    Inductor's modes, such as "reduce-overhead", change nothing.
    """
    if unknown := set(options or ()) - {"freezing"}:
        raise ValueError(
            f"shapejit has no option {min(unknown)!r}; its only one is 'freezing'"
        )
    freezes = (options or {}).get("freezing", inductor_config.freezing)
    return compile_graph(graph, example_inputs, bool(freezes), lambda _: None)


def compile_graph(
    graph: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    freezes: bool,
    report: Report,
) -> Callable[..., Any]:
    def in_pytorch(module: torch.fx.GraphModule, _: object = None) -> Any:
        _warn_once()
        calls = [node for node in module.graph.nodes if node.op.startswith("call")]
        report(
            Explanation([], Counter((name_of(n), "it needs gradients") for n in calls))
        )
        return module.forward

    if _returns_gradients(graph):
        return in_pytorch(graph)  # type: ignore[no-any-return]
    weights = _weights_of(graph, example_inputs) if freezes else set()
    trace = aot_autograd(
        inference_compiler=lambda module, _: _Compiled(module, weights, report),
        fw_compiler=lambda module, _: make_boxed_func(in_pytorch(module)),
        bw_compiler=lambda module, _: make_boxed_func(module.forward),
        keep_inference_input_mutations=True,
    )
    with steady_floats_fixed(graph):
        return trace(graph, example_inputs)  # type: ignore[no-any-return]


def _warn_once() -> None:
    if not _warned.is_set():
        _warned.set()
        warnings.warn(_NEEDS_GRADIENTS, _core.ShapejitWarning, stacklevel=2)


def _returns_gradients(graph: torch.fx.GraphModule) -> bool:
    results = graph.graph.output_node().all_input_nodes
    fakes = [node.meta.get("example_value") for node in results]
    return any(isinstance(each, torch.Tensor) and each.requires_grad for each in fakes)


def _weights_of(graph: torch.fx.GraphModule, inputs: Sequence[Any]) -> set[int]:
    """The ids of the modules' parameters and buffers."""
    weights = [*graph.parameters(), *graph.buffers()]
    for node, value in zip(
        graph.graph.find_nodes(op="placeholder"), inputs, strict=True
    ):
        source = node.meta["grapharg"].source
        is_buffer = source is not None and "._buffers[" in source.name
        if isinstance(value, torch.nn.Parameter) or is_buffer:
            weights.append(value)
    return set(map(id, weights))


class _Compiled:
    """A graph that is lowered at its first call, when the real weights are at hand.

    Dynamo uses one graph for all modules of a kind, so each set of frozen weights gets
    its own plans.
    """

    _boxed_call = True

    def __init__(
        self, module: torch.fx.GraphModule, weights: set[int], report: Report
    ) -> None:
        hoist_writes(module.graph)
        self._module = module
        self._inputs: list[Node] = module.graph.find_nodes(op="placeholder")
        self._weights = weights
        self._report = report
        self._frozen: tuple[int, ...] | None = None  # Places among the inputs.
        self._last_ids: dict[int, int] = {}  # Of what was last frozen there.
        self._lowered: dict[_Key, Callable[..., Any]] = {}
        self._lowering = threading.Lock()

    def __call__(self, arguments: list[Any]) -> Any:
        if torch.autograd.forward_ad._current_level >= 0:
            _warn_once()
            return self._module(*arguments)
        function = self._lowered.get(_key_of(self._frozen or (), arguments))
        if function is None:
            with self._lowering:
                function = self._find_or_lower(arguments)
        return function(*arguments)

    def _find_or_lower(self, arguments: list[Any]) -> Callable[..., Any]:
        self._frozen = places = self._places_to_freeze(arguments)
        self._last_ids = {place: id(arguments[place]) for place in places}
        key = _key_of(places, arguments)
        if key not in self._lowered:
            weights = [arguments[place] for place in places]
            self._lowered[key] = self._lower(places, weights)
            for each in weights:
                weakref.finalize(each, self._lowered.pop, key, None)
        return self._lowered[key]

    def _places_to_freeze(self, arguments: list[Any]) -> tuple[int, ...]:
        if self._frozen is None:
            return tuple(
                place
                for place, node in enumerate(self._inputs)
                if id(arguments[place]) in self._weights and can_freeze(node)
            )
        changed = {i for i in self._frozen if id(arguments[i]) != self._last_ids[i]}
        if any(isinstance(arguments[i], torch.nn.Parameter) for i in changed):
            return self._frozen
        # The module has assigned new buffers, and may do so in every call.
        return tuple(place for place in self._frozen if place not in changed)

    def _lower(
        self, places: Sequence[int], weights: list[Tensor]
    ) -> Callable[..., Any]:
        constants = attributes_of(self._module)
        constants |= {self._inputs[i]: x for i, x in zip(places, weights, strict=True)}
        lowering = Lowering(self._module, constants)
        lowering.prepare()
        self._report(lowering.explanation())
        return torch.fx.GraphModule(self._module, lowering.graph).forward  # type: ignore[no-any-return]


def _key_of(places: tuple[int, ...], arguments: list[Any]) -> _Key:
    return places, tuple(id(arguments[place]) for place in places)
