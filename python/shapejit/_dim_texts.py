"""Reads texts of types and dims with other sizes in the place of their symbols.

The library has already found each text to be well formed.
"""

import ast
import functools
import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from ._sizes import max_size, min_size

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}


def split_dims(text: str) -> list[str]:
    """The dims of "f32[n,3]", "[n,3]" or "n,3", without spaces."""
    dims, depth = [""], 0
    for character in "".join(text.split()).rpartition("[")[2].rstrip("]"):
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            dims.append("")
        else:
            dims[-1] += character
    return dims if dims[0] else []


def declaration(dim: str) -> tuple[str, dict[str, int]] | None:
    """The name and bounds of a dim such as "n%4<=64". None if it is no symbol."""
    match = re.fullmatch(r"([A-Za-z_]\w*)((?:(?:<=|>=|%)\d+)*)", dim)
    if match is None:
        return None
    bounds = re.findall(r"(<=|>=|%)(\d+)", match[2])
    return match[1], {kind: int(number) for kind, number in bounds}


def _broadcast(first: Any, second: Any) -> Any:
    return max_size(first, second) * min_size(min_size(first, second), 1)


def _scale(size: Any, factor: float) -> Any:
    if float(factor).is_integer():
        return size * int(factor)
    if isinstance(size, int):
        return math.floor(size * factor)
    numerator, denominator = factor.as_integer_ratio()
    # Such a product is exact in double for any size that memory can hold.
    if numerator < 2**10:
        return size * numerator // denominator
    raise ValueError(
        f"a function whose types or dims scale a size by {factor} can become part of "
        "another only where that size is known"
    )


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "floordiv": operator.floordiv,
    "ceildiv": lambda size, divisor: -(-size // divisor),
    "max": lambda *sizes: functools.reduce(max_size, sizes),
    "broadcast": lambda *sizes: functools.reduce(_broadcast, sizes),
    "scale": _scale,
}


def _value_of(node: ast.expr, symbols: Mapping[str, Any]) -> Any:
    match node:
        case ast.Name(id=name):
            return symbols[name[1:]]
        case ast.UnaryOp(operand=operand):
            return -_value_of(operand, symbols)
        case ast.BinOp(left=left, op=op, right=right):
            function, operands = _OPERATORS[type(op)], [left, right]
        case ast.Call(func=ast.Name(id=name), args=operands):
            function = _FUNCTIONS[name[1:]]
        case _:
            return ast.literal_eval(node)
    return function(*(_value_of(operand, symbols) for operand in operands))


def evaluate(dim: str, symbols: Mapping[str, Any]) -> Any:
    """An int or a Size."""
    # Python would refuse a symbol that is one of its keywords, and leading zeros.
    text = re.sub(r"(?<![\w.])(?=[A-Za-z_])", "_", dim)
    text = re.sub(r"(?<![\w.])0+(?=\d)", "", text)
    return _value_of(ast.parse(text, mode="eval").body, symbols)
