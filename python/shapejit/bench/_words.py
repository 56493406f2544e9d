"""Makes a call from the words of a sweep's command line."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .._scalars import LONG_NAMES
from ._call import Call, array_device, copy_to

_TENSOR = re.compile(rf"(T|{'|'.join(LONG_NAMES)})\[([\w,]*)\](?:<(\w+))?")


@dataclass(frozen=True)
class Case:
    """What one point of a sweep fills in."""

    sizes: Mapping[str, int]
    dtype: str
    layout: str
    device: str
    threads: int

    def size(self, word: str) -> int:
        if word.isdecimal():
            return int(word)
        if word not in self.sizes:
            raise ValueError(f"{word!r} has no values; add --size {word}=1024,65536")
        return self.sizes[word]


def has_dtype_variable(words: Sequence[str]) -> bool:
    return any(match[1] == "T" for word in words for match in _TENSOR.finditer(word))


def check_words(words: Sequence[str], sizes: Sequence[str]) -> None:
    """Refuses what no point of the sweep could use."""
    if any(word.startswith("out=") for word in words):
        raise ValueError("leave out out=; a sweep makes its own output")
    values = " ".join(re.sub(r"^\w+=", "", word) for word in words)
    for name in sizes:
        if sizes.count(name) > 1:
            raise ValueError(f"--size names {name} twice; write --size {name}=4,8")
        if name not in re.findall(r"\w+", values):
            raise ValueError(f"no argument uses --size {name}")


def make_call(op: str, words: Sequence[str], case: Case) -> Call:
    torch.manual_seed(0)
    args, kwargs = [], {}
    for word in words:
        if named := re.fullmatch(r"(\w+)=(.*)", word, re.DOTALL):
            kwargs[named[1]] = _value(named[2], case)
        else:
            args.append(_value(word, case))
    return Call(op, *args, **kwargs)


def _value(word: str, case: Case) -> Any:
    if match := _TENSOR.fullmatch(word):
        return _tensor(match, case)
    if re.fullmatch(rf"\[({_TENSOR.pattern},?)+\]", word):
        return [_tensor(match, case) for match in _TENSOR.finditer(word)]
    if re.fullmatch(r"\[[-\w., ]+\]", word):
        return [
            case.size(item) if item.isidentifier() else _value(item, case)
            for item in re.findall(r"[-\w.]+", word)
        ]
    if word in case.sizes:
        return case.sizes[word]
    if word in ("true", "false"):
        return word == "true"
    try:
        return ast.literal_eval(word)
    except (SyntaxError, ValueError):
        return word


def _largest(dtype: torch.dtype) -> float:
    if dtype == torch.bool:
        return 1
    return (torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)).max


def _tensor(match: re.Match[str], case: Case) -> torch.Tensor:
    name, dims, bound = match.groups()
    dtype = getattr(torch, LONG_NAMES[case.dtype if name == "T" else name])
    shape = [case.size(dim) for dim in dims.split(",") if dim]
    if case.layout == "transposed":
        tensor = torch.empty(shape[::-1], dtype=dtype).permute(
            tuple(reversed(range(len(shape))))
        )
    elif case.layout == "strided":
        tensor = torch.empty([*shape, 2], dtype=dtype)[..., 0]
    else:
        tensor = torch.empty(shape, dtype=dtype)
    if bound:
        if case.size(bound) - 1 > _largest(dtype):
            raise ValueError(f"the bound in {match[0]} is too large for its dtype")
        tensor.random_(0, max(case.size(bound), 1))
    elif dtype.is_floating_point:
        tensor.uniform_(0.5, 2)
    else:
        tensor.random_(0, 2 if dtype == torch.bool else 100)
    where = array_device(case.device)
    return tensor if where == "cpu" else copy_to(where, tensor)
