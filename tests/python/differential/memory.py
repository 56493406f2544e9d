"""Lays the tensors of a call out in one buffer, with any strides and overlaps."""

from dataclasses import dataclass

import numpy as np
import torch

from .dtypes import to_numpy_dtype


@dataclass(frozen=True)
class View:
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    start: int  # The lowest address, in elements.

    @property
    def end_byte(self):
        return (self.start + sum(map(abs, self._reaches())) + 1) * self.dtype.itemsize

    def in_numpy(self, buffer):
        size = self.dtype.itemsize
        first = self.start - sum(reach for reach in self._reaches() if reach < 0)
        strides = [stride * size for stride in self.strides]
        dtype = to_numpy_dtype(self.dtype)
        return np.ndarray(self.shape, dtype, buffer, first * size, strides)

    def in_torch(self, buffer):
        return buffer.view(self.dtype).as_strided(self.shape, self.strides, self.start)

    def _reaches(self):
        pairs = zip(self.shape, self.strides, strict=True)
        return [max(size - 1, 0) * stride for size, stride in pairs]


class Memory:
    """Holds `tensors`, and then outputs, amid random bytes."""

    def __init__(self, draw, tensors, on_gpu):
        self._draw = draw
        self._tensors = tensors
        self._end = 0
        self._all_contiguous = draw.one_in(2)
        # Only NumPy has negative strides.
        self.uses_numpy = not on_gpu and draw.one_in(2)
        self.inputs = [self._add_input(tensor) for tensor in tensors]
        self.outputs = []
        self.may_overlap = False

    def add_output(self, dtype, shape):
        draw = self._draw
        twins = [
            view
            for view, tensor in zip(self.inputs, self._tensors, strict=True)
            if (view.dtype, view.shape) == (dtype, shape) and tensor.is_contiguous()
        ]
        # Outputs must not overlap each other.
        place = draw.choice(["apart", "twin", "across"]) if not self.outputs else ""
        if place == "twin" and twins:
            view = draw.choice(twins)
        elif place == "across" and self.inputs:
            host = draw.choice(self.inputs)
            start = host.start * host.dtype.itemsize // dtype.itemsize
            start = max(start + draw.choice([1, -1, 0, 2, 9]), 0)
            view = self._add(dtype, shape, self._strides(shape), start)
        else:
            view = self._add(dtype, shape, self._strides(shape))
        self.may_overlap |= place in ("twin", "across")
        self.outputs.append(view)

    def fill(self):
        """The bytes before the call."""
        size = (self._end // 64 + 2) * 64
        buffer = self._draw.rng.integers(0, 256, size, dtype=np.uint8)
        for view, tensor in zip(self.inputs, self._tensors, strict=True):
            raw = tensor.flatten().clone(memory_format=torch.contiguous_format)
            elements = raw.view(torch.uint8).numpy() if raw.numel() else b""
            target = view.in_numpy(buffer)
            target[...] = np.frombuffer(elements, target.dtype).reshape(view.shape)
        return buffer

    def _add_input(self, tensor):
        shape = tuple(tensor.shape)
        # Elements that are repeated stay so.
        strides = self._strides(shape) if tensor.is_contiguous() else tensor.stride()
        return self._add(tensor.dtype, shape, strides)

    def _add(self, dtype, shape, strides, start=None):
        if start is None:
            aligned = (self._end // 64 + 1) * 64 // dtype.itemsize
            start = aligned + self._draw.choice([0, 0, 1, 3])
        view = View(dtype, shape, tuple(strides), start)
        self._end = max(self._end, view.end_byte)
        return view

    def _strides(self, shape):
        draw = self._draw
        plain = self._all_contiguous or draw.one_in(3)
        order = range(len(shape)) if plain else draw.permutation(len(shape))
        strides = [0] * len(shape)
        stride = 1 if plain else draw.choice([1, 1, 2, 3])
        for d in reversed(order):
            backwards = not plain and self.uses_numpy and draw.one_in(4)
            strides[d] = -stride if backwards else stride
            stride = stride * max(shape[d], 1) + (not plain and draw.one_in(3))
        return strides
