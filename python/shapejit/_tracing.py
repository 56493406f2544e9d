"""Inference and tracing, which give operators types in place of arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import _core, _operators
from ._schemas import SCHEMAS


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

    program = _core.Program()
    inputs: list[_core.Value] = []

    def declare(argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return [declare(item) for item in argument]
        if isinstance(argument, str | TensorType):
            inputs.append(_add_input(program, str(argument)))
            return inputs[-1]
        return argument

    for name, kind in kinds.items():
        if kind.startswith("tensor") and name in arguments:
            arguments[name] = declare(arguments[name])
    if not inputs:
        raise TypeError(f'{op}: infer needs a type, such as "f32[n,3]", for each array')
    results = getattr(_operators, op)(**arguments)
    values = results if isinstance(results, tuple) else (results,)
    return Inference([_type_of(value) for value in values], program.guards())


def _type_of(value: _core.Value) -> TensorType:
    shape = tuple(size if isinstance(size, int) else -1 for size in value.shape)
    return TensorType(str(value.dtype), shape, repr(value))


def jit(
    function: Callable[..., Any], /, *types: str, device: object = None
) -> _core.Function:
    """Traces `function` into a program, and prepares that for all sizes.

    The function is called once, with a stand-in for each of `types`. It passes
    them to operators, and returns one of their results or a tuple of them.
    Arrays that it passes beside them are copied, and become constants. A question
    about a stand-in's shape or dtype gets the answer that `types` prove, or raises
    TypeError.

    The result takes an array for each type, and `out` and `device` as operators
    do. It is ready for contiguous arrays on `device`, by default the CPU. The
    first call with strided arrays, or on another device, prepares for that too.

    >>> from shapejit import bincount, fmod
    >>> count_digits = jit(lambda x: bincount(fmod(x, 10), length=10), "i64[n]")
    """
    program = _core.Program()
    results = program.trace(function, [_add_input(program, text) for text in types])
    name = str(getattr(function, "__name__", "the function"))
    return _core.Function(name, program, results, device)


def _add_input(program: _core.Program, text: object) -> _core.Value:
    if not isinstance(text, str) or "\0" in text:
        raise TypeError(f'a type is a string such as "f32[n,3]", not {text!r}')
    return program.add_input(text)
