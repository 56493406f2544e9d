"""Turns a function into a plan."""

import inspect
import operator
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, overload

from . import _core
from ._inlining import Inliner
from ._profile import Profile, ProfileStep
from ._scalars import to_number
from ._sizes import Size
from ._stand_in import StandIn
from ._symbolic import is_array
from ._trace import PlainSize, Trace, size_symbol, trace_of

State = Mapping[int, int | str]

_POSITIONAL = (
    inspect.Parameter.POSITIONAL_ONLY,
    inspect.Parameter.POSITIONAL_OR_KEYWORD,
)


class _Result(NamedTuple):
    value: _core.Handle
    size: PlainSize | None  # If the function returned one.
    state: int | None  # The argument whose memory it is.


class Jitted(_core.Function):
    """What `jit` returns.

    It keeps nothing of the function but its name and docstring, so that the arrays
    which that refers to can be freed.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        types: Sequence[str],
        state: State,
        relaxed: bool,
        device: object,
    ) -> None:
        self.__name__ = str(getattr(function, "__name__", "the function"))
        self.__qualname__ = getattr(function, "__qualname__", self.__name__)
        self.__module__ = getattr(function, "__module__", "shapejit")
        self.__doc__ = function.__doc__
        self._names = [each.name for each in _parameters(function)][: len(types)]
        self.__signature__ = _signature(self._names, len(types))
        self._trace = trace = Trace()
        with trace.under_way():
            arguments = [*map(trace.add_input, types)]
            returned = function(*arguments)
            self._returns_tuple = isinstance(returned, list | tuple)
            values = [*returned] if self._returns_tuple else [returned]
            states = self._find_states(state, arguments, values)
            self._results = [
                self._add_result(value, states.get(index))
                for index, value in enumerate(values)
            ]
        is_size = [size_symbol(text) is not None for text in types]
        super().__init__(
            self.__name__, trace.program, is_size, self._returns_tuple, relaxed, device
        )

    def __repr__(self) -> str:
        types = ", ".join(text for text, _ in self._trace.inputs)
        return f"<jitted {self.__name__}({types})>"

    def __copy__(self) -> "Jitted":
        return self

    def __deepcopy__(self, memo: object) -> "Jitted":
        return self

    def profile(self, *inputs: Any, runs: int = 10, device: object = None) -> Profile:
        """Calls the function `runs` times, and times each step of its plan.

        These are real calls, so each of them writes the arguments that are state.
        """
        runs = operator.index(runs)
        if runs < 1:
            raise ValueError(f"runs ({runs}) must be at least 1")
        table, bytes_limit, operations_limit, totals = self._profile(
            inputs, runs, device
        )
        steps = [
            ProfileStep(description, *(total / runs for total in costs))
            for description, *costs in totals
        ]
        return Profile(steps, runs, bytes_limit, operations_limit, table)

    def _find_states(
        self, state: State, arguments: list[Any], values: list[Any]
    ) -> dict[int, int]:
        """For each result that is an argument's memory, that argument."""
        states = {}
        for result, named in state.items():
            index = self._names.index(named) if named in self._names else named
            if not isinstance(result, int) or not 0 <= result < len(values):
                raise ValueError(
                    f"state: {self.__name__} has no result {result!r}; a key is the "
                    'number of a result, as in state={1: "cache"}'
                )
            if not isinstance(index, int) or not 0 <= index < len(arguments):
                raise ValueError(f"state: {self.__name__} has no argument {named!r}")
            if not isinstance(arguments[index], StandIn):
                raise TypeError(
                    f"state: the argument {named!r} is a size, not an array"
                )
            states[result] = index
        returned = {i for result, i in states.items() if values[result] is arguments[i]}
        for index, argument in enumerate(arguments):
            changed = isinstance(argument, StandIn) and argument._memory.writes > 0
            if changed and index not in returned:
                name = self._names[index] if index < len(self._names) else index
                raise TypeError(
                    f"{self.__name__} changes its argument {name} in place. To write "
                    "to the caller's array, return it and declare that, as in "
                    f"state={{0: {name!r}}}. Otherwise write a = a + b for a += b"
                )
        return states

    def _add_result(self, value: Any, state: int | None) -> _Result:
        trace = self._trace
        size = None
        if isinstance(value, StandIn) or is_array(value):
            handle = trace.stand_in_for(value)._read()
        elif isinstance(value, Size) or type(to_number(value)) is int:
            size = trace.lower_size(value)
            (handle,) = trace.emit_call("from_size", {"size": size})
        elif to_number(value) is not None:
            handle = trace.scalar(value)._read()
        else:
            raise TypeError(
                f"{self.__name__} must return a stand-in, an array, a size or a "
                f"number, or a flat tuple of them, not {type(value).__name__}"
            )
        memory = None if state is None else trace.inputs[state][1]
        assert not isinstance(memory, int)
        trace.program.add_output(handle, memory)
        return _Result(handle, size, state)

    # The base class calls these two for the calls that it does not serve itself.

    def _call_with_keywords(
        self, inputs: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        try:
            bound = self.__signature__.bind(*inputs, **keywords)
        except TypeError as error:
            raise TypeError(f"{self.__name__}: {error}") from None
        return self(*bound.args, **bound.kwargs)

    def _inline(self, inputs: tuple[Any, ...], out: object, device: object) -> Any:
        if out is not None or device is not None:
            raise TypeError(f"{self.__name__}: a traced call takes no out or device")
        trace = trace_of(inputs)
        inliner = Inliner(trace, self._trace, self, self.__name__)
        inliner.run(inputs)
        results: list[Any] = []
        for own, size, state in self._results:
            if size is not None and state is None:
                results.append(trace.size(inliner.translate(size)))
                continue
            value = StandIn(trace, inliner.translate(own))
            if value.ndim == 0:
                value = value.astype(value.dtype)  # No longer a scalar, if it was.
            if state is not None:
                argument = trace.stand_in_for(inputs[state])
                argument._update(value)
                value = argument
            results.append(value)
        return tuple(results) if self._returns_tuple else results[0]


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """The positional ones, as far as they can be found."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [each for each in parameters if each.kind in _POSITIONAL]


def _signature(names: list[str], count: int) -> inspect.Signature:
    make = inspect.Parameter
    parameters = [make(name, make.POSITIONAL_OR_KEYWORD) for name in names]
    if len(names) < count:
        parameters.append(make("_inputs", make.VAR_POSITIONAL))
    options = [name for name in ("out", "device") if name not in names]
    parameters += [make(name, make.KEYWORD_ONLY, default=None) for name in options]
    return inspect.Signature(parameters)


def _annotated_types(function: Callable[..., Any]) -> list[str]:
    types = []
    for parameter in _parameters(function):
        text = _type_in(parameter.annotation, getattr(function, "__globals__", {}))
        if text is None and parameter.default is not parameter.empty:
            break
        if text is None:
            raise TypeError(
                f'jit needs a type for {parameter.name}: write @sj.jit("f32[n,3]"), '
                f'or annotate it, as in {parameter.name}: Annotated[Any, "f32[n,3]"]'
            )
        types.append(text)
    return types


def _type_in(annotation: Any, names: dict[str, Any]) -> str | None:
    if typing.get_origin(annotation) is typing.Annotated:
        found = (_type_in(each, names) for each in annotation.__metadata__)
        return next(filter(None, found), None)
    if not isinstance(annotation, str):
        return None
    # An annotation that has been postponed is its own source.
    if "'" in annotation or '"' in annotation:
        return _type_in(eval(annotation, names), names)
    return annotation if annotation.rstrip().endswith("]") else None


@overload
def jit(
    function: Callable[..., Any],
    /,
    *types: str,
    state: State | None = None,
    relaxed: bool = False,
    device: object = None,
) -> Jitted: ...


@overload
def jit(
    *types: str,
    state: State | None = None,
    relaxed: bool = False,
    device: object = None,
) -> Callable[[Callable[..., Any]], Jitted]: ...


def jit(
    *args: Any,
    state: State | None = None,
    relaxed: bool = False,
    device: object = None,
) -> Any:
    """Traces a function into a program, and prepares that for all sizes.

    Write `jit(function, *types)`, or use `jit(*types)` as a decorator. With no types,
    they are those in the function's annotations.

    The function is called once. For a type such as "f32[n,64]" it gets a stand-in,
    which works like an array, and for one such as "size[past<=4096]" a size. Arrays
    that meet a stand-in are copied, and become constants. A question about a shape or
    dtype gets the answer that the types prove, or raises TypeError.

    The result takes an array or an int for each type, and `out` and `device` as
    operators do. Given stand-ins, it becomes part of the function that calls it.

    - `state`: for each result that is to be an argument's memory, its number and that
      argument's name or number, as in {1: "cache"}.
    - `relaxed`: lets the plan reorder float sums and keep more precision. Otherwise it
      gives the bits that eager calls would.
    - `device`: where it is ready for contiguous arrays, by default the CPU. The first
      call with strided arrays, or on another device, prepares for that too.

    >>> @jit("f32[n,64]")
    ... def centre(x):
    ...     return x - x.sum(0) / x.shape[0]
    """
    if state is not None and not isinstance(state, Mapping):
        raise TypeError('state maps results to arguments, as in state={1: "cache"}')
    has_function = bool(args) and callable(args[0])
    types = args[1:] if has_function else args
    for text in types:
        if not isinstance(text, str):
            raise TypeError(f'a type is a string such as "f32[n,3]", not {text!r}')

    def decorate(function: Callable[..., Any]) -> Jitted:
        declared = types or _annotated_types(function)
        return Jitted(function, declared, state or {}, bool(relaxed), device)

    return decorate(args[0]) if has_function else decorate
