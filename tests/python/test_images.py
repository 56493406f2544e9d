"""Image operators beside PyTorch's functions, whose conventions they follow."""

import pytest
import torch
from torch.nn import functional

import shapejit as sj

torch.manual_seed(0)
IMAGES, FILTERS = torch.randn(2, 6, 11, 14), torch.randn(6, 3, 3, 2)
WINDOW = {"stride": (2, 3), "padding": (1, 0), "dilation": (1, 2)}


def test_convolutions():
    bias = torch.randn(6)
    torch.testing.assert_close(
        sj.convolution(IMAGES, FILTERS, bias, groups=2, **WINDOW),
        functional.conv2d(IMAGES, FILTERS, bias, groups=2, **WINDOW),
    )
    torch.testing.assert_close(
        sj.convolution(IMAGES, FILTERS, transposed=True, output_padding=1, **WINDOW),
        functional.conv_transpose2d(IMAGES, FILTERS, output_padding=1, **WINDOW),
    )


@pytest.mark.parametrize("ceil_mode", [False, True])
def test_pools(ceil_mode):
    arguments = IMAGES, 3, 2, 1
    torch.testing.assert_close(
        sj.max_pool(*arguments, 2, ceil_mode),
        functional.max_pool2d(*arguments, 2, ceil_mode),
    )
    torch.testing.assert_close(
        sj.avg_pool(*arguments, ceil_mode), functional.avg_pool2d(*arguments, ceil_mode)
    )


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
def test_pad(mode):
    assert sj.pad(IMAGES, (3, 1, 0, 2), mode).equal(
        functional.pad(IMAGES, (3, 1, 0, 2), mode)
    )


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("how", [{"size": (7, 33)}, {"scale_factor": 1.7}], ids=str)
def test_bilinear(how, align_corners):
    how = how | {"mode": "bilinear", "align_corners": align_corners}
    torch.testing.assert_close(
        sj.interpolate(IMAGES, **how), functional.interpolate(IMAGES, **how)
    )
