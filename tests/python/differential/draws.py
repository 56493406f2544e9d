"""Draws the parts of a call.

Hypothesis chooses, and can shrink, all but the elements of tensors. Those come
in bulk from a generator that it seeds.
"""

import math

import numpy as np
import torch
from hypothesis import strategies as st

from .dtypes import convert

SHORT_SIZES = [2, 3, 1, 2, 3, 1, 4, 5, 7, 8] * 2 + [0]
# Around the lengths of vectors, warps and blocks, and enough for several tasks.
LONG_SIZES = [15, 16, 17, 33, 64, 65, 130, 257, 1025, 9001]


class Draw:
    def __init__(self, draw_from, max_elements):
        self._draw_from = draw_from
        self._max_elements = max_elements
        self._fixed = {}
        self.rng = np.random.default_rng(self.choice(range(2**16)))

    def choice(self, options):
        return self._draw_from(st.sampled_from(options))

    def one_in(self, count):
        return self.choice(range(count)) == count - 1

    def fixed(self, name, options):
        """A choice that costs a compile, so all calls of an example share it."""
        if name not in self._fixed:
            self._fixed[name] = self.choice(options)
        return self._fixed[name]

    def permutation(self, count):
        return self._draw_from(st.permutations(range(count)))

    def size(self, limit=40_000):
        limit = min(limit, self._max_elements)
        sizes = LONG_SIZES if self.one_in(4) else SHORT_SIZES
        return self.choice([size for size in sizes if size <= limit] or [1])

    def shape(self, ranks=(1, 2, 3, 0, 1, 2, 3, 4, 5, 7), limit=40_000):
        """At most `limit` elements."""
        shape = []
        limit = min(limit, self._max_elements)
        for _ in range(self.choice(ranks)):
            shape.append(self.size(limit))
            limit //= max(shape[-1], 1)
        return [shape[d] for d in self.permutation(len(shape))]

    def axis(self, rank):
        rank = max(rank, 1)
        return self.choice([*range(rank), *range(-rank, 0)])

    def ones_in(self, shape):
        return [1 if self.one_in(4) else size for size in shape]

    def broadcastable_to(self, shape):
        missing = self.choice(range(len(shape) + 1)) if self.one_in(3) else 0
        return self.ones_in(shape[missing:])

    def scalar(self, dtype):
        """A Python number that `dtype` holds."""
        return self.tensor([], dtype).item()

    def tensor(self, shape, dtype, extreme=True):
        """Any values. The finite floats are moderate unless `extreme`."""
        count = math.prod(shape)
        if dtype == torch.bool:
            elements = torch.from_numpy(self.rng.random(count) < 0.5)
        elif dtype.is_floating_point:
            elements = self._floats(count, dtype, extreme)
        else:
            elements = self._integers(count, dtype)
        return self._fold(elements, shape)

    def between(self, shape, dtype, low, high):
        """Integers from `low` up to, but without, `high`."""
        elements = self.rng.integers(low, max(high, low + 1), math.prod(shape))
        return self._fold(torch.from_numpy(elements).to(dtype), shape)

    def plant(self, tensor, values):
        """A copy in which one element, if there is any, is one of `values`."""
        planted = tensor.clone(memory_format=torch.contiguous_format)
        if tensor.numel():
            planted.view(-1)[self.rng.integers(tensor.numel())] = self.choice(values)
        return planted

    def _integers(self, count, dtype):
        low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
        small = self.rng.integers(max(low, -4), 5, count)
        wide = self.rng.integers(low, high, count, endpoint=True)
        edges = self.rng.choice([low, low + 1, high, high // 2 + 1], count)
        return self._mix(small, wide, edges).to(dtype)

    def _floats(self, count, dtype, extreme):
        limits = torch.finfo(dtype)
        halves = self.rng.integers(-6, 7, count) / 2
        wide = 3 * self.rng.standard_normal(count)
        edges = [0.0, -0.0, math.inf, -math.inf, math.nan]
        if extreme:
            edges += [limits.max, limits.min, limits.tiny, limits.tiny * limits.eps]
            span = math.log2(limits.max) - 8
            wide *= 2 ** (self.choice([0, 8, span]) * self.rng.uniform(-1, 1, count))
        elif not self.one_in(2):
            # Moderate values get summed, and a sum that is NaN shows little.
            edges = [0.0, -0.0]
        return convert(self._mix(halves, wide, self.rng.choice(edges, count)), dtype)

    def _mix(self, common, wide, edges):
        count = len(common)
        edge_share = self.choice([0, 1 / (count + 1), 0.2])
        mixed = np.where(
            self.rng.random(count) < self.choice([0, 0.5, 1]), wide, common
        )
        return torch.from_numpy(
            np.where(self.rng.random(count) < edge_share, edges, mixed)
        )

    def _fold(self, elements, shape):
        """Mostly contiguous; else expanded, or windows that overlap."""
        tensor = elements.reshape(shape)
        if tensor.numel() < 2 or not self.one_in(6):
            return tensor
        strides = [self.choice([0, 1, stride]) for stride in tensor.stride()]
        return elements.as_strided(shape, strides)
