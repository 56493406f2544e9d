"""Inference, which gives an operator types in place of arrays."""

from dataclasses import dataclass
from typing import Any

from . import _operators
from ._schemas import SCHEMAS
from ._stand_in import StandIn
from ._trace import Trace, size_symbol


@dataclass(frozen=True)
class TensorType:
    """A dtype and a shape, in which -1 is a size that is not known yet."""

    dtype: str
    shape: tuple[int, ...]
    text: str  # As in "f32[n,3]".

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Inference:
    """An operator's results, and the rules that only a run can check, in words."""

    outputs: list[TensorType]
    guards: list[str]


def infer(op: str, /, *args: Any, **kwargs: Any) -> Inference:
    """Finds the types of an operator's results, without running it.

    The arguments are the operator's, with types such as "f32[n,3]" for arrays.
    Positional ones pass over the parameters that are given by name.

    >>> infer("one_hot", "i64[n]", num_classes=4).outputs[0].shape
    (-1, 4)
    """
    if op not in SCHEMAS:
        raise ValueError(
            f"unknown operator {op!r}; the operators are {', '.join(SCHEMAS)}"
        )
    kinds = {param["name"]: param["kind"] for param in SCHEMAS[op]["params"]}
    unnamed = [name for name in kinds if name not in kwargs]
    if len(args) > len(unnamed):
        raise TypeError(f"{op}: too many positional arguments")
    arguments = dict(zip(unnamed, args, strict=False), **kwargs)

    trace = Trace()

    def declare(argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return [declare(item) for item in argument]
        if isinstance(argument, str | TensorType):
            return trace.add_input(str(argument))
        return argument

    for name, argument in arguments.items():
        is_size = isinstance(argument, str) and size_symbol(argument) is not None
        if is_size or kinds.get(name, "").startswith("tensor"):
            arguments[name] = declare(argument)
    if not trace.inputs and any(kind.startswith("tensor") for kind in kinds.values()):
        raise TypeError(f'{op}: infer needs a type, such as "f32[n,3]", for each array')
    if arguments.get("out") is not None or arguments.get("device") is not None:
        raise TypeError(f"{op}: infer takes no out or device")
    with trace.under_way():
        results = getattr(_operators, op)(**arguments)
    values = results if isinstance(results, tuple) else (results,)
    return Inference([_type_of(value) for value in values], trace.program.guards())


def _type_of(value: StandIn) -> TensorType:
    shape = tuple(size if isinstance(size, int) else -1 for size in value.shape)
    return TensorType(str(value.dtype), shape, repr(value))
