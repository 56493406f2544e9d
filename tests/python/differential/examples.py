"""Calls that are made from the example in an operator's schema.

They serve each operator for which no module has calls of its own.
"""

import json

import numpy as np

from shapejit._scalars import LONG_NAMES
from shapejit._schemas import SCHEMAS


def parse_value(text):
    """A word of `shapejit run`: a tensor, a number, a list of those, or a name."""
    dtype, colon, elements = text.partition(":")
    if colon and dtype in LONG_NAMES:
        return np.array(json.loads(elements), LONG_NAMES[dtype])
    if text == "None":
        return None
    for candidate in (text, f"[{text}]"):
        try:
            return json.loads(candidate)
        except ValueError:
            continue
    return text


def example_of(name):
    """The example's arguments, by name."""
    params = {param["name"]: param for param in SCHEMAS[name]["params"]}
    arguments, positional = {}, []
    for word in SCHEMAS[name]["example"]:
        key, equals, text = word.partition("=")
        if equals and key in params:
            arguments[key] = parse_value(text)
        else:
            positional.append(parse_value(word))
    for key, param in params.items():
        if param["kind"] == "tensors":
            arguments[key], positional = positional, []
        elif positional and param["kind"].startswith("tensor") and key not in arguments:
            arguments[key] = positional.pop(0)
    return arguments


def resized(name, new_size, make_array):
    """The example with other sizes. Dims that were equal stay so, and so does 1.

    `new_size` is asked once for each size, and for each argument that is a size.
    """
    params = {param["name"]: param for param in SCHEMAS[name]["params"]}
    sizes = {1: 1}

    def size_for(old):
        if old not in sizes:
            sizes[old] = new_size(old)
        return sizes[old]

    def resize(value, param):
        if isinstance(value, list):
            return [resize(item, param) for item in value]
        if isinstance(value, np.ndarray):
            return make_array(value, [size_for(size) for size in value.shape], param)
        return size_for(value) if param.get("size") else value

    return {key: resize(value, params[key]) for key, value in example_of(name).items()}
