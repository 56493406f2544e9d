"""A call of an operator, and what is expected of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from .dtypes import NAMES, convert, to_tensor


@dataclass(frozen=True)
class Call:
    arguments: dict
    # If set, an eager call is given an `out`, of this dtype.
    out_dtype: torch.dtype | None = None

    @property
    def tensors(self):
        found = []
        self.map(found.append)
        return found

    def map(self, function):
        """The arguments, with `function` applied to each tensor in turn."""

        def visit(value):
            if isinstance(value, list):
                return [visit(item) for item in value]
            return function(value) if isinstance(value, torch.Tensor) else value

        return {name: visit(value) for name, value in self.arguments.items()}

    def using(self, stand_ins):
        """The arguments, with one stand-in for each tensor."""
        remaining = iter(stand_ins)
        return self.map(lambda _: next(remaining))

    def with_tensors(self, tensors):
        return replace(self, arguments=self.using(tensors))

    def __str__(self):
        def describe(tensor):
            elements = tensor.tolist() if 0 < tensor.numel() <= 32 else ""
            return f"{NAMES[tensor.dtype]}{list(tensor.shape)} {elements}"

        return str(self.map(describe))


@dataclass(frozen=True)
class Exactly:
    """A result that must be the same in every bit, but for those of a NaN."""

    values: torch.Tensor

    @property
    def dtype(self):
        return self.values.dtype

    def accepts(self, actual):
        same = (actual == self.values) & (actual.signbit() == self.values.signbit())
        return same | (actual.isnan() & self.values.isnan())


@dataclass(frozen=True)
class Roughly:
    """A result that is within `slack` of `values`, until it is rounded once.

    Where the slack is infinite, any result will do.
    """

    values: torch.Tensor
    dtype: torch.dtype
    slack: torch.Tensor | float

    def accepts(self, actual):
        slack = torch.as_tensor(self.slack, dtype=torch.float64)
        margin = torch.where(self.values.isfinite(), slack, 0)
        low = convert(self.values - margin, self.dtype)
        high = convert(self.values + margin, self.dtype)
        inside = (low <= actual) & (actual <= high)
        return inside | (actual.isnan() & self.values.isnan()) | (slack == math.inf)


def assert_matches(array, expected):
    actual = to_tensor(array)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.values.shape)
    wrong = (~expected.accepts(actual)).nonzero()
    if len(wrong):
        at = tuple(wrong[0].tolist())
        raise AssertionError(
            f"{len(wrong)} of {actual.numel()} elements are wrong; the one at {at} "
            f"is {actual[at].item()}, not {expected.values[at].item()}"
        )


def require(condition):
    """For an oracle to refuse what PyTorch would not, or is never asked."""
    if not condition:
        raise ValueError("shapejit's documentation rules this out")


def finite_part(tensor):
    """Magnitudes for an error bound, to which NaN and infinity add nothing."""
    return tensor.double().abs().nan_to_num(0, 0)


@dataclass(frozen=True)
class Subject:
    """How to test an operator."""

    # Takes a Draw, and gives a Call, which now and then has bad data.
    draw_call: Callable
    # Takes a call's arguments, and gives an Exactly or a Roughly, or a tuple of
    # them. It raises if the call must be refused.
    oracle: Callable

    def expect(self, call):
        """A tuple with an expectation for each result, or None for a refusal."""
        try:
            with np.errstate(all="ignore"):
                expected = self.oracle(**call.map(torch.Tensor.contiguous))
        except (IndexError, RuntimeError, TypeError, ValueError):
            return None
        return as_tuple(expected)


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)
