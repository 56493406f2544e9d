"""A result that the library allocates is laid out as PyTorch's is."""

import itertools
from functools import partial

import pytest
import torch

import shapejit as sj

SHAPE = (2, 3, 4, 5)


def stored_in(order, shape=SHAPE):
    """A tensor whose dims lie in memory in that order, the outermost first."""
    stored = torch.rand([shape[d] for d in order])
    return stored.permute([order.index(d) for d in range(len(order))])


@pytest.fixture
def expect_same(device, place):
    def expect_same(ours, theirs, *tensors):
        tensors = [place(x) for x in tensors]
        result, expected = ours(*tensors, device=device), theirs(*tensors)
        assert result.stride() == expected.stride()
        assert torch.equal(result, expected)

    return expect_same


def test_elementwise_results_follow_their_inputs(expect_same):
    for order in itertools.permutations(range(4)):
        x = stored_in(order)
        expect_same(sj.neg, torch.neg, x)
        expect_same(sj.neg, torch.neg, x[:, :, ::2])
        for other in [torch.rand(SHAPE), torch.rand(3, 1, 1), x[:1].expand(SHAPE)]:
            expect_same(sj.add, torch.add, x, other)
            expect_same(sj.add, torch.add, other, x)


def test_so_does_that_of_a_fused_chain(expect_same, device):
    types = "f32[n,c,h,w]", "f32[c,1,1]"
    chain = sj.jit(lambda x, b: sj.relu(sj.sub(x, b)), *types, device=device)
    tensors = stored_in([0, 2, 3, 1]), torch.rand(3, 1, 1)
    expect_same(chain, lambda x, b: (x - b).relu(), *tensors)


@pytest.mark.parametrize("dim", range(4))
def test_concat_is_channels_last_if_all_its_tensors_are(expect_same, dim):
    for order in [[0, 2, 3, 1], [0, 1, 2, 3], [3, 2, 1, 0]]:
        expect_same(
            lambda *tensors, device: sj.concat(list(tensors), dim, device=device),
            lambda *tensors: torch.cat(tensors, dim),
            stored_in([0, 2, 3, 1]),
            stored_in(order),
        )


def test_a_slice_is_laid_out_as_its_clone(expect_same):
    ours = partial(sj.slice, dim=2, start=1)
    expect_same(ours, lambda x: x[:, :, 1:].clone(), stored_in([0, 2, 3, 1]))


def test_copies_of_other_views_are_contiguous():
    x = stored_in([0, 2, 3, 1])
    for result in [sj.transpose(x), sj.reshape(x, SHAPE), sj.expand(x, SHAPE)]:
        assert result.is_contiguous()
