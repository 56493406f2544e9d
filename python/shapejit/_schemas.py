"""The library's descriptions of its operators."""

import json
from typing import Any

from . import _core

# Its keys are listed beside sj_describe_operator in shapejit.h.
Schema = dict[str, Any]

SCHEMAS: dict[str, Schema] = {
    schema["name"]: schema for schema in map(json.loads, _core.describe_operators())
}

# Each operator's parameters, by name.
PARAMETERS: dict[str, dict[str, dict[str, Any]]] = {
    name: {param["name"]: param for param in schema["params"]}
    for name, schema in SCHEMAS.items()
}

_COMMON_DOC = """
From Python:

- `out`: an array to write to and return, or a tuple with one for each result.
  It may overlap the inputs.
- `device`: as in "cpu", "cuda:0" or "sim". By default, where the arrays are.
"""


def signature(schema: Schema) -> str:
    """As in "fmod(input, other, *, out=None, device=None)"."""
    positional: list[str] = []
    keywords: list[str] = []
    for param in schema["params"]:
        default = f"={param['default']!r}" if "default" in param else ""
        group = keywords if param["keyword_only"] else positional
        group.append(param["name"] + default)
    words = [*positional, "*", *keywords, "out=None", "device=None"]
    return f"{schema['name']}({', '.join(words)})"


def docstring(schema: Schema) -> str:
    """The operator's page, less its heading and signature."""
    page: str = schema["doc"]
    return page.split("\n\n", 2)[2] + _COMMON_DOC
