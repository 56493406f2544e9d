"""put_along_axis, scatter_reduce and index_copy."""

import math

import torch

from . import dtypes
from .calls import Call, Exactly, Roughly, Subject, finite_part, require
from .dtypes import accumulator, as_tensor

REDUCTIONS = ["assign", "sum", "prod", "mean", "amin", "amax"]
SYNONYMS = {"add": "sum", "mul": "prod", "multiply": "prod"}


def draw_indices(draw, shape, axis, size, unique):
    dtype = draw.fixed("indices", dtypes.INDICES)
    if unique:
        line = torch.from_numpy(draw.rng.permutation(size)[: shape[axis]]).to(dtype)
        return line.expand(*shape[:axis], *shape[axis + 1 :], -1).movedim(-1, axis)
    indices = draw.between(shape, dtype, -size, size)
    if draw.one_in(10):
        limits = torch.iinfo(dtype)
        return draw.plant(indices, [size, -size - 1, limits.min, limits.max])
    if draw.one_in(4) and indices.numel():
        # One index for a whole slice of features.
        return indices[(..., *[slice(1)] * (len(shape) - axis - 1))].expand(shape)
    return indices


def draw_updates(draw, broadcast, unique):
    """The arguments of put_along_axis up to include_self, in order."""
    dtype = draw.fixed("dtype", dtypes.ALL + dtypes.FLOATS)
    reduce = draw.fixed("reduce", REDUCTIONS * 2 + list(SYNONYMS))
    extreme = reduce in ("assign", "amin", "amax")
    arr = draw.tensor(draw.shape(limit=10_000), dtype, extreme)
    axis = draw.axis(arr.ndim)
    shape = list(arr.shape) or [1]
    size = shape[axis]
    count = draw.size(20_000 * max(size, 1) // max(arr.numel(), size, 1))
    if broadcast:
        shape[axis] = min(count, size) if unique else count
        values_shape = draw.broadcastable_to(shape)
        shape = [*draw.ones_in(shape)[: axis % len(shape)], *shape[axis:]]
    else:
        shape = [n - (n > 1 and draw.one_in(4)) for n in shape]
        shape[axis] = min(count, size) if unique else count
        values_shape = [n + draw.one_in(4) for n in shape]
    indices = draw_indices(draw, shape, axis % len(shape), size, unique)
    values = draw.tensor(values_shape, dtype, extreme)
    if draw.one_in(8):
        values = draw.tensor([], dtype, extreme).item()
    return arr, indices, values, axis, reduce, draw.fixed("self", [True, False])


def draw_put_along_axis(draw):
    broadcast = not draw.one_in(3)
    unique = draw.fixed("unique", [False, False, False, True])
    names = ["arr", "indices", "values", "axis", "reduce", "include_self"]
    arguments = dict(zip(names, draw_updates(draw, broadcast, unique), strict=True))
    return Call(arguments | {"broadcast": broadcast, "unique_indices": unique})


def draw_scatter_reduce(draw):
    names = ["input", "index", "src", "dim", "reduce", "include_self"]
    return Call(dict(zip(names, draw_updates(draw, False, False), strict=True)))


def draw_index_copy(draw):
    dtype = draw.fixed("dtype", dtypes.ALL)
    unique = draw.fixed("unique", [False, False, True])
    input = draw.tensor(draw.shape(limit=10_000), dtype)
    dim = draw.axis(input.ndim)
    shape = list(input.shape) or [1]
    size = shape[dim]
    count = draw.size(20_000 * max(size, 1) // max(input.numel(), size, 1))
    index = draw_indices(draw, [count], 0, size, unique)
    shape[dim] = len(index)
    if len(index) == 1 and draw.one_in(2):
        index = index[0]
    source = draw.tensor(shape, dtype)
    arguments = {"input": input, "dim": dim, "index": index, "source": source}
    return Call(arguments | {"unique_indices": unique})


def wrap(index, input, dim):
    require(index.dtype in dtypes.INDICES)
    size = torch.atleast_1d(input).size(dim)
    return torch.where(index < 0, index.long() + size, index)


def unless_promise_broken(expected, unique_indices, index, input, dim):
    hits = torch.zeros_like(input, dtype=torch.int64)
    if unique_indices and (hits.scatter(dim, index, 1, reduce="add") > 1).any():
        return Roughly(input.double(), input.dtype, math.inf)
    return expected


def scatter_reduce(input, dim, index, src, reduce, include_self):
    index = wrap(index, input, dim)
    if not isinstance(src, torch.Tensor):
        src = as_tensor(src, input.dtype).expand(index.shape).contiguous()
    if index.numel() == 0:
        # PyTorch checks nothing then.
        shapes = [torch.atleast_1d(x).shape for x in (index, src, input)]
        require(src.dtype == input.dtype)
        for d, (own, values, cells) in enumerate(zip(*shapes, strict=True)):
            require(own <= values and (own <= cells or d == dim % len(shapes[0])))
    assigned = input.scatter(dim, index, src)
    if reduce == "assign":
        return Exactly(assigned)
    reduce = SYNONYMS.get(reduce, reduce)

    def scatter(convert, reduce):
        cells, terms = convert(input), convert(src)
        return cells.scatter_reduce(
            dim, index, terms, reduce, include_self=include_self
        )

    if not input.is_floating_point():
        return Exactly(scatter(torch.Tensor.long, reduce).to(input.dtype))
    values = scatter(torch.Tensor.double, reduce)
    limits = accumulator(input.dtype)
    terms = scatter(lambda x: torch.ones_like(x, dtype=torch.float64), "sum")
    if reduce in ("amin", "amax"):
        slack = 0
    elif reduce == "prod":
        # Whether a product leaves the range on its way depends on the order.
        reach = scatter(lambda x: finite_part(x.double().abs().log()), "sum")
        slack = terms * limits.eps * finite_part(values)
        slack = slack.masked_fill(reach > -math.log(limits.tiny), math.inf)
    else:
        slack = terms * limits.eps * scatter(finite_part, reduce)
    return Roughly(values, input.dtype, slack)


def put_along_axis(
    arr, indices, values, axis, reduce, include_self, broadcast, unique_indices
):
    if broadcast:
        shape = list(arr.shape) or [1]
        indices = torch.atleast_1d(indices)
        values = as_tensor(values, arr.dtype)
        require(values.ndim <= indices.ndim == len(shape))
        values = values[(None,) * (len(shape) - values.ndim)]
        shape[axis] = indices.size(axis)
        # Indices that are empty in a dim fit anything there.
        for d in [d for d, size in enumerate(indices.shape) if size == 0]:
            shape[d] = 0
            values = values.narrow(d, 0, 0)
        indices, values = (x.expand(shape).contiguous() for x in (indices, values))
    expected = scatter_reduce(arr, axis, indices, values, reduce, include_self)
    indices = wrap(indices, arr, axis)
    return unless_promise_broken(expected, unique_indices, indices, arr, axis)


def index_copy(input, dim, index, source, unique_indices):
    index = wrap(index, input, dim)
    # PyTorch would take a 0-d source for any input.
    require(max(source.ndim, 1) == max(input.ndim, 1))
    input.index_copy(dim, index, source)
    # Unlike index_copy, scatter lets the last write win on any number of threads.
    source = torch.atleast_1d(source)
    index = index.flatten().expand_as(source.movedim(dim, -1)).movedim(-1, dim)
    expected = Exactly(input.scatter(dim, index.contiguous(), source))
    return unless_promise_broken(expected, unique_indices, index, input, dim)


SUBJECTS = {
    "index_copy": Subject(draw_index_copy, index_copy),
    "put_along_axis": Subject(draw_put_along_axis, put_along_axis),
    "scatter_reduce": Subject(draw_scatter_reduce, scatter_reduce),
}
