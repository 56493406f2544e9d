"""attention, append_cache and rotary_embedding."""

import math

import torch

from . import dtypes
from .calls import Call, Exactly, Roughly, Subject, finite_part, require
from .dtypes import accumulator, convert

NARROW = [torch.float32, torch.float16, torch.bfloat16]


def draw_finite(draw, shape, dtype):
    """A hidden NaN may or may not reach a row, so tests/ops has those cases."""
    return draw.tensor(shape, dtype, extreme=False).nan_to_num(0, 1, -1)


def draw_positions(draw, name, sequences, last):
    """An integer, or a tensor of them, up to `last` and now and then one past it."""
    end = last + 1 + draw.one_in(12)
    dtype = draw.fixed(name, [None, *dtypes.INDICES])
    if dtype is None:
        return draw.choice(range(max(end, 1)))
    return draw.between(draw.choice([[sequences], [1], []]), dtype, 0, end)


def per_sequence(positions, sequences):
    if isinstance(positions, torch.Tensor):
        require(positions.dtype in dtypes.INDICES and positions.ndim <= 1)
    return torch.as_tensor(positions).long().expand(sequences)


def draw_attention(draw):
    batch, groups, group = (draw.size(3) for _ in range(3))
    queries, keys, width = draw.size(33), draw.size(257), draw.size(65)
    dtype = draw.fixed("dtype", NARROW)
    cache = draw.fixed("cache", [dtype, dtype, *NARROW])
    arguments = {
        "query": draw_finite(draw, [batch, groups * group, queries, width], dtype),
        "key": draw_finite(draw, [batch, groups, keys, width], cache),
        "value": draw_finite(draw, [batch, groups, keys, draw.size(65)], cache),
        "is_causal": draw.one_in(2),
        "scale": draw.choice([None, 0.125, -0.5]),
        "window": draw.choice([None, None, 1, 3, 40]),
        "softcap": draw.choice([None, None, 2.0]),
    }
    if mask_dtype := draw.fixed("mask", [None, torch.bool, dtype]):
        shape = draw.broadcastable_to([batch, groups * group, queries, keys])
        mask = draw.tensor(shape, torch.bool)
        if mask_dtype != torch.bool:
            mask = draw_finite(draw, shape, dtype).masked_fill(mask, -math.inf)
        arguments["mask"] = mask
    for name in "lengths", "past":
        if draw.one_in(2):
            arguments[name] = draw_positions(draw, name, batch, keys)
    return Call(arguments)


def attention(
    query, key, value, is_causal, scale, window, softcap, mask=None, **positions
):
    require(all(x.ndim == 4 and x.dtype in NARROW for x in (query, key, value)))
    batch, heads, queries, width = query.shape
    groups, keys = key.shape[1:3]
    require(key.shape == (batch, groups, keys, width))
    require(value.shape[:3] == key.shape[:3] and (window is None or window > 0))
    require(heads == 0 or (groups > 0 and heads % groups == 0))
    bias = torch.zeros(batch, heads, queries, keys, dtype=torch.float64)
    if mask is not None:
        require(mask.dtype in (torch.bool, *NARROW))
        is_flags = mask.dtype == torch.bool
        bias += (mask.double().log() if is_flags else mask).expand(bias.shape)
    lengths = per_sequence(positions.get("lengths", keys), batch)
    past = per_sequence(positions.get("past", (lengths - queries).clamp(0)), batch)
    empty = query.new_zeros(batch, heads, queries, value.size(3))
    if not empty.numel():
        return Exactly(empty)
    require(((lengths >= 0) & (lengths <= keys)).all())

    place = torch.arange(keys)
    behind = past.view(-1, 1, 1, 1) + torch.arange(queries).view(-1, 1) - place
    seen = place < lengths.view(-1, 1, 1, 1)
    if is_causal or window:
        seen = seen & (behind >= 0) & (behind < (window or math.inf))
    bias.masked_fill_(~seen, -math.inf)

    key, value = (
        x.double().repeat_interleave(heads // groups, 1) for x in (key, value)
    )
    scaled = query.double() * (scale or max(width, 1) ** -0.5)
    scores = scaled @ key.mT
    if softcap:
        scores = softcap * (scores / softcap).tanh()
    weights = (scores + bias).softmax(-1).nan_to_num(0)
    # An error in a score is a relative error in its weight.
    magnitude = (weights > 0) * (scaled.abs() @ key.abs().mT + finite_part(bias))
    largest = torch.nn.functional.pad(magnitude, (0, 1)).amax(-1, keepdim=True)
    slack = (32 + 4 * largest) * accumulator(query.dtype).eps * (weights @ value.abs())
    return Roughly(weights @ value, query.dtype, slack + 1e-30)


def draw_append_cache(draw):
    shape = draw.shape([4, 4, 3, 2])
    dim = draw.choice(range(1, len(shape))) - draw.choice([0, len(shape)])
    capacity = shape[dim] + draw.choice([0, 0, 1, 9])
    new = [*shape]
    new[dim] = min(draw.size(9), capacity + draw.one_in(12))
    return Call(
        {
            "cache": draw.tensor(shape, draw.fixed("cache", dtypes.FLOATS)),
            "update": draw.tensor(new, draw.fixed("update", dtypes.FLOATS)),
            "position": draw_positions(draw, "position", shape[0], capacity - new[dim]),
            "capacity": None if capacity == shape[dim] else capacity,
            "dim": dim,
        }
    )


def append_cache(cache, update, position, capacity, dim):
    require(cache.is_floating_point() and update.is_floating_point())
    require(2 <= cache.ndim == update.ndim <= 4 and dim % cache.ndim != 0)
    cache, update = cache.movedim(dim, 1), update.movedim(dim, 1)
    batch, cached, *rest = cache.shape
    capacity, count = cached if capacity is None else capacity, update.size(1)
    require(update.shape == (batch, count, *rest) and capacity >= max(cached, count))
    result = cache.new_zeros(batch, capacity, *rest)
    result[:, :cached] = cache
    for sequence, start in enumerate(per_sequence(position, batch).tolist()):
        if result.numel():
            require(0 <= start <= capacity - count)
            tokens = convert(update[sequence], cache.dtype)
            result[sequence, start : start + count] = tokens
    return Exactly(result.movedim(1, dim))


def draw_rotary_embedding(draw):
    batch, _, tokens, width = shape = draw.shape([4])
    pairs = width // 2 if draw.one_in(2) else min(draw.size(33), width // 2)
    form = draw.fixed("form", ["none", "first", "each"])
    rows = (
        [*draw.choice([[], [1], [batch]]), tokens] if form == "none" else [tokens + 5]
    )
    table = draw.fixed("table", dtypes.FLOATS)
    arguments = {
        "input": draw.tensor(shape, draw.fixed("dtype", dtypes.FLOATS), extreme=False),
        "cos": draw_finite(draw, [*rows, pairs], table),
        "sin": draw_finite(draw, [*rows, pairs], table),
        "interleaved": draw.fixed("interleaved", [False, True]),
    }
    if form == "first":
        arguments["positions"] = draw_positions(draw, "positions", batch, 5)
    elif form == "each":
        each = [draw.choice([1, batch]), tokens]
        end = tokens + 5 + draw.one_in(12)
        arguments["positions"] = draw.between(each, torch.int64, 0, end)
    return Call(arguments)


def rotary_embedding(input, cos, sin, interleaved, positions=None):
    require(input.ndim == 4 and input.is_floating_point() and cos.is_floating_point())
    require((sin.shape, sin.dtype) == (cos.shape, cos.dtype))
    require(cos.ndim == 2 or (cos.ndim == 3 and positions is None))
    batch, _, tokens, width = input.shape
    pairs = cos.size(-1)
    require(2 * pairs <= width)
    if positions is None:
        require(cos.size(-2) == tokens)
    else:
        if isinstance(positions, torch.Tensor) and positions.ndim > 1:
            require(positions.dtype in dtypes.INDICES and positions.size(1) == tokens)
            rows = positions.long().expand(batch, tokens)
        else:
            rows = per_sequence(positions, batch)[:, None] + torch.arange(tokens)
        if not input.numel():
            return Exactly(input)
        require(((rows >= 0) & (rows < len(cos))).all())
        cos, sin = cos[rows], sin[rows]
    cos, sin = (x.double().expand(batch, tokens, pairs)[:, None] for x in (cos, sin))

    first = torch.arange(pairs) * (2 if interleaved else 1)
    second = first + (1 if interleaved else pairs)
    result = input.double().clone()
    x, y = result[..., first], result[..., second]
    result[..., first], result[..., second] = x * cos - y * sin, y * cos + x * sin
    slack = torch.zeros_like(result)
    magnitude = (finite_part(x) + finite_part(y)) * (cos.abs() + sin.abs())
    slack[..., first] = slack[..., second] = magnitude
    return Roughly(result, input.dtype, 2 * accumulator(input.dtype).eps * slack)


SUBJECTS = {
    "append_cache": Subject(draw_append_cache, append_cache),
    "attention": Subject(draw_attention, attention),
    "rotary_embedding": Subject(draw_rotary_embedding, rotary_embedding),
}
