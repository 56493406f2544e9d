"""Compiles with the back end, and compares with eager PyTorch."""

import copy

import torch
from torch.utils._pytree import tree_leaves

import shapejit.torch


def floats(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def compiled(function, **options):
    return torch.compile(function, backend="shapejit", dynamic=True, options=options)


def tensors_in(tree):
    return [x for x in tree_leaves(tree) if torch.is_tensor(x)]


def assert_same(actual, expected, tolerance=1e-5):
    """In values, dtypes and strides."""
    for x, y in zip(tensors_in(actual), tensors_in(expected), strict=True):
        torch.testing.assert_close(x, y, rtol=tolerance, atol=tolerance)
        assert all(x.stride(d) == y.stride(d) for d in range(x.ndim) if x.size(d) > 1)


def aliases(tensors):
    memories = [x.untyped_storage().data_ptr() for x in tensors]
    return [memories.index(memory) for memory in memories]


def compare(function, *calls, left=(), partitions=1, tolerance=1e-5):
    """Also compares what becomes of the arguments, and which tensors share memory."""
    explanation = shapejit.torch.explain(function, *copy.deepcopy(calls[0]))
    assert sorted(kind for kind, _ in explanation.left) == sorted(left)
    assert len(explanation.partitions) == partitions
    ours = compiled(function)
    for call in calls:
        outcomes = []
        for each in (ours, function):
            arguments = copy.deepcopy(call)
            torch.manual_seed(0)
            outcomes.append(tensors_in([each(*arguments), arguments]))
        assert_same(*outcomes, tolerance)
        assert aliases(outcomes[0]) == aliases(outcomes[1])
