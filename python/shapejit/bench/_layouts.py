"""Ordinary calls: each family of operators, in each layout and along each axis."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from .._scalars import LONG_NAMES
from ._call import Call
from ._equivalents import NATIVE_TO_NUMPY
from ._rows import Draw, Row


@dataclass(frozen=True)
class Array:
    """An argument, less its data. By default it has the dtype of its row."""

    stored: tuple[int, ...]  # The shape in memory.
    dims: tuple[int, ...]  # For each of its dims, that in memory.
    gap: int = 0  # Unused elements after each row in memory.
    dtype: str = ""
    # Floats are from -1 to 1, and integers from minus a million to a million, but:
    below: int = 0  # Integers are from 0 to one less than this.
    positive: bool = False  # Floats are from 1 to 3, and integers from 1 to 100.
    distinct: bool = False  # With `below`, no integer occurs twice.

    def permute(self, *dims: int) -> "Array":
        return replace(self, dims=tuple(self.dims[dim] for dim in dims))

    def make(self, draw: Draw, row_dtype: str) -> torch.Tensor:
        *outer, width = map(draw.size, self.stored)
        dtype = getattr(torch, LONG_NAMES[self.dtype or row_dtype])
        values = self._values(draw, (*outer, width + self.gap), dtype)
        return values.to(dtype)[..., :width].permute(self.dims)

    def _values(
        self, draw: Draw, shape: tuple[int, ...], dtype: torch.dtype
    ) -> torch.Tensor:
        if self.distinct:
            return draw.permutations(1, draw.size(self.below))[0, : shape[0]]
        if self.below:
            return draw.ids(draw.size(self.below), *shape)
        values = draw.uniform(*shape)
        if dtype == torch.bool:
            return values > 0
        if dtype.is_floating_point:
            return values.add_(2) if self.positive else values
        return values.mul_(49).add_(51) if self.positive else values.mul_(1e6)


def _array(*shape: int, **options: Any) -> Array:
    return Array(shape, tuple(range(len(shape))), **options)


def _ids(below: int, *shape: int, **options: Any) -> Array:
    return _array(*shape, dtype="i64", below=below, **options)


def _transposed(rows: int, columns: int, **options: Any) -> Array:
    return _array(columns, rows, **options).permute(1, 0)


def _channels_last(n: int, c: int, h: int, w: int) -> Array:
    return _array(n, h, w, c).permute(0, 3, 1, 2)


def _make_call(
    op: str, args: tuple[Any, ...], kwargs: dict[str, Any], dtype: str, draw: Draw
) -> Call:
    def make(value: Any) -> Any:
        if isinstance(value, list):
            return [make(item) for item in value]
        return value.make(draw, dtype) if isinstance(value, Array) else value

    return Call(op, *map(make, args), **kwargs)


Forms = Mapping[str, tuple[Any, ...]]  # A form's name, and its arguments.

# Their float results depend on the order of a sum, or on an approximation.
_INEXACT = {
    *("exp", "gelu", "sum", "mean", "softmax", "layer_norm", "rms_norm", "matmul"),
    *("scatter_reduce", "bincount", "gaussian_nll_loss"),
}


def _rows(title: str, forms: Forms, *deals: str, **kwargs: Any) -> Iterator[Row]:
    """`title` is a family and an operator, or one word for both.

    Each deal gives a row to each form, with its dtypes handed out in turn. A "-"
    among them passes over a form.
    """
    op = title.split()[-1]
    hands = (itertools.cycle(deal.split()) for deal in deals)
    for (form, args), *dtypes in zip(forms.items(), *hands, strict=False):
        for dtype in dtypes:
            if dtype == "-":
                continue
            has_bf16 = "bf16" in (dtype, kwargs.get("dtype"))
            in_numpy = op in NATIVE_TO_NUMPY and not has_bf16
            error = {"f32": 1e-4, "bf16": 2e-2}.get(dtype, 0) if op in _INEXACT else 0
            yield Row(
                f"{title} {form} {dtype}",
                partial(_make_call, op, args, kwargs, dtype),
                error,
                ("eager", "numpy") if in_numpy else ("eager",),
            )


_MILLION, _LONG = 1 << 20, 500_000
_X, _XT = _array(2048, 2048), _transposed(2048, 2048)
# Its strides are no powers of two.
_Y, _YT = _array(1000, 1100), _transposed(1000, 1100)
_IMAGES = _channels_last(8, 64, 56, 56)
_NARROW = _array(_LONG, 3)
_WEIGHTS, _WEIGHTS_T = _array(4096, 1024), _transposed(1024, 4096)

_ONE = {
    "contiguous": (_X,),
    "transposed": (_XT,),
    "channels-last": (_IMAGES,),
    "narrow": (replace(_NARROW, gap=1),),
}
_TWO = {
    "contiguous": (_Y, _Y),
    "transposed": (_XT, _XT),
    "half-transposed": (_Y, _YT),
    "channels-last bias": (_IMAGES, _array(64, 1, 1)),
    "broadcast row": (_Y, _array(1100)),
    "broadcast column": (_Y, _array(1000, 1)),
    "narrow": (_NARROW, _array(3)),
}
_MASKED = {form: (replace(a, dtype="bool"), a, b) for form, (a, b) in _TWO.items()}
_DIVIDED = {
    "by a scalar": (_array(_MILLION), 7),
    "by a tensor": (_array(_MILLION), _array(_MILLION, positive=True)),
    "transposed by a scalar": (_YT, 1000),
    "narrow by a row": (_NARROW, _array(3, positive=True)),
}
_ALONG = {
    "dim 0": (_X, 0),
    "dim 1": (_X, 1),
    "transposed dim 0": (_XT, 0),
    "transposed dim 1": (_XT, 1),
    "channels-last dim 1": (_IMAGES, 1),
    "narrow dim 0": (_NARROW, 0),
    "narrow dim 1": (_NARROW, 1),
}
_REDUCED = {
    "all": (_X,),
    "transposed all": (_XT,),
    **_ALONG,
    "channels-last dims 2,3": (_IMAGES, (2, 3)),
    "middle dim": (_array(100, 110, 90), 1),
}
_NORMALISED = {
    "contiguous": (_Y, _array(1100)),
    "transposed": (_YT, _array(1100)),
    "channels-first": (_array(8, 64, 56, 56).permute(0, 2, 3, 1), _array(64)),
    "narrow": (_NARROW, _array(3)),
}
_PRODUCTS = {
    "dot": (_array(_MILLION), _array(_MILLION)),
    "batch of dots": (_array(20000, 1, 64), _array(20000, 64, 1)),
    "matrix by vector": (_WEIGHTS, _array(1024)),
    "transposed by vector": (_WEIGHTS_T, _array(4096)),
    "row by transposed": (_array(1, 1024), _WEIGHTS_T),
    "batch of 4x4": (_array(20000, 4, 4), _array(20000, 4, 4)),
    "row by matrix": (_array(1, 4096), _WEIGHTS),
    "contiguous": (_array(200, 300), _array(300, 250)),
    "transposed": (_transposed(200, 300), _transposed(300, 250)),
    "broadcast": (_array(50, 30, 70), _array(70, 90)),
    "narrow by 3x3": (_NARROW, _array(3, 3)),
    "narrow inner": (_transposed(3, _LONG), _NARROW),
}
_TRANSPOSES = {
    "contiguous": (_X,),
    "to channels-last": (_array(8, 3, 224, 224), (0, 2, 3, 1)),
    "from channels-last": (_array(8, 56, 56, 64), (0, 3, 1, 2)),
    "narrow": (_NARROW,),
}
_EXPANSIONS = {
    "narrow": (_array(_MILLION, 1), (-1, 3)),
    "broadcast row": (_array(1100), (1000, -1)),
}
_SLICES = {
    "every other column": (_X, 1, 0, None, 2),
    "transposed": (_XT, 0, 1, -1, 1),
    "narrow": (_NARROW, 1, 0, 2, 1),
}
_JOINED = {
    "dim 0": ([_Y, _Y], 0),
    "dim 1": ([_Y, _Y], 1),
    "transposed dim 0": ([_YT, _YT], 0),
    "channels-last dim 1": ([_IMAGES, _IMAGES], 1),
    "narrow dim 1": ([_NARROW, _array(_LONG, 1)], 1),
}
_GATHERED = {
    "dim 0": (_Y, _ids(1000, 1000), 0),
    "dim 1": (_Y, _ids(1100, 1100), 1),
    "transposed dim 0": (_YT, _ids(1000, 1000), 0),
    "channels-last dim 1": (_IMAGES, _ids(64, 64), 1),
    "narrow dim 0": (_NARROW, _ids(_LONG, _LONG), 0),
}
_COPIED_IN = {
    "dim 0": (_Y, 0, _ids(1000, 500, distinct=True), _array(500, 1100)),
    "dim 1": (_Y, 1, _ids(1100, 500, distinct=True), _array(1000, 500)),
    "transposed dim 0": (_YT, 0, _ids(1000, 1000, distinct=True), _YT),
    "narrow dim 0": (_NARROW, 0, _ids(_LONG, _LONG, distinct=True), _NARROW),
}
_SCATTERED = {
    "dim 0": (_Y, 0, _ids(1000, 1000, 1100), _Y),
    "dim 1": (_Y, 1, _ids(1100, 1000, 1100), _Y),
    "transposed dim 0": (_YT, 0, replace(_YT, dtype="i64", below=1000), _YT),
    "narrow dim 0": (_NARROW, 0, _ids(_LONG, _LONG, 3), _NARROW),
}
_CLASSES = {
    "contiguous": (_ids(100, 100, 110), 100),
    "transposed": (_ids(20, 200, 300).permute(1, 0), 20),
    "narrow": (_ids(3, _LONG), 3),
}
_COUNTED = {
    "contiguous": (_array(_MILLION, below=200),),
    "weighted": (_ids(200, _MILLION), _array(_MILLION)),
}
_ENLARGED = {
    "contiguous": (_array(4, 32, 56, 56),),
    "transposed": (_array(4, 32, 56, 56).permute(0, 1, 3, 2),),
    "channels-last": (_channels_last(4, 32, 56, 56),),
    "narrow channels-last": (_channels_last(4, 3, 224, 224),),
}
_LOSSES = {
    form: (a, a, replace(var, positive=True))
    for form, (a, var) in {
        "contiguous": (_Y, _Y),
        "transposed": (_YT, _YT),
        "channels-last": (_IMAGES, _IMAGES),
        "narrow broadcast": (_NARROW, _array(_LONG, 1)),
    }.items()
}

LAYOUT_ROWS = [
    *_rows("unary relu", _ONE, "f32", "bf16 i32"),
    *_rows("unary exp", _ONE, "f32"),
    *_rows("unary gelu", _ONE, "f32 bf16"),
    *_rows("binary add", _TWO, "f32", "i32 bf16"),
    *_rows("compare lt", _TWO, "f32 bf16 i32"),
    *_rows("compare logical_and", _TWO, "- bool"),
    *_rows("where", _MASKED, "i32 f32 bf16"),
    *_rows("cast", _ONE, "f32", dtype="bf16"),
    *_rows("cast", _ONE, "i32 bf16", dtype="f32"),
    *_rows("divide div", _DIVIDED, "i32", "i64 i64 - -", rounding_mode="floor"),
    *_rows("divide fmod", _DIVIDED, "i32"),
    *_rows("reduce sum", _REDUCED, "f32", "bf16 i32"),
    *_rows("reduce mean", _REDUCED, "- f32 - bf16"),
    *_rows("reduce max", _REDUCED, "i32 f32 bf16"),
    *_rows("softmax", _ALONG, "f32", "bf16 -"),
    *_rows("norm layer_norm", _NORMALISED, "f32"),
    *_rows("norm rms_norm", _NORMALISED, "bf16 f32"),
    *_rows("matmul", _PRODUCTS, "f32", "bf16 - bf16 - bf16 i32 - i32 - bf16 - -"),
    *_rows("copy transpose", _TRANSPOSES, "f32", "bf16 u8"),
    *_rows("copy expand", _EXPANSIONS, "f32", "bf16 i32"),
    *_rows("copy slice", _SLICES, "f32 bf16 i32"),
    *_rows("concat", _JOINED, "f32 bf16 f32 i32 f32"),
    *_rows("gather", _GATHERED, "f32", "i32 bf16 - - -"),
    *_rows("index_copy", _COPIED_IN, "f32 bf16 i32"),
    *_rows("scatter_reduce", _SCATTERED, "f32", "i32 bf16 - -", reduce="sum"),
    *_rows("one_hot", _CLASSES, "i64"),
    *_rows("bincount", _COUNTED, "i32 f32", "u8 -"),
    *_rows("upsample_nearest", _ENLARGED, "f32", "- - bf16 u8", scale_factor=2),
    *_rows("gaussian_nll_loss", _LOSSES, "f32 f32 bf16"),
]
