"""addbmm, logdet, slogdet and gaussian_nll_loss, which round as they go.

The slack of each is a bound on the error of any order of evaluation.
"""

import math
from functools import reduce

import numpy as np
import torch

from . import dtypes
from .calls import Call, Exactly, Roughly, Subject, finite_part, require
from .dtypes import accumulator, as_tensor, convert, holds, to_tensor
from .products import sum_slack


def draw_addbmm(draw):
    dtype = draw.fixed("dtype", dtypes.NUMBERS + dtypes.FLOATS)
    addend = draw.fixed("addend", [dtype] * 30 + dtypes.NUMBERS)
    batch, rows, depth, columns = draw.shape([4], 300_000)
    factors = [1, 0, -2, 3] + [0.5, -1.25] * dtype.is_floating_point
    shapes = {
        "batch1": [batch, rows, depth],
        "batch2": [batch, depth, columns],
    }
    arguments = {
        name: draw.tensor(shape, dtype, extreme=False) for name, shape in shapes.items()
    }
    input = draw.tensor(draw.broadcastable_to([rows, columns]), addend, extreme=False)
    scalars = {"beta": draw.choice(factors), "alpha": draw.choice(factors)}
    return Call({"input": input} | arguments | scalars)


def addbmm(input, batch1, batch2, beta, alpha):
    given = (input, batch1, batch2)
    require(all(x.dtype in dtypes.NUMBERS for x in given))
    dtype = reduce(torch.promote_types, [x.dtype for x in given])
    if not dtype.is_floating_point:
        require(holds(torch.int64, alpha) and holds(torch.int64, beta))
        wide = [x.long() for x in given]
        return Exactly(torch.addbmm(*wide, beta=beta, alpha=alpha).to(dtype))
    input, left, right = (convert(x, dtype).double() for x in given)
    magnitude = torch.addbmm(
        *map(finite_part, (input, left, right)), beta=abs(beta), alpha=abs(alpha)
    )
    # A BLAS may skip zeros, and with them infinities and NaNs. einsum does not.
    product = to_tensor(np.einsum("bmk,bkn->mn", left.numpy(), right.numpy()))
    values = alpha * product + (beta * input if beta else 0)
    terms = left.size(0) * left.size(2) + 2
    return Roughly(values, dtype, sum_slack(terms, dtype, magnitude))


def draw_matrices(draw):
    dtype = draw.fixed("dtype", [torch.float32, torch.float64])
    # The small orders are compiled in.
    order = draw.fixed("order", range(9))
    if draw.one_in(2):
        order = draw.choice([17, 31, 33, 64, 70, 130])
    shape = [*draw.shape([0, 1, 1, 2, 3], 20_000 // (order + 4) ** 2), order, order]
    matrices = draw.rng.standard_normal(shape)
    # A heavy diagonal makes the bound tight, and shuffled rows need pivoting.
    matrices += draw.choice([0, 3]) * math.sqrt(order) * np.eye(order)
    matrices = matrices[..., draw.rng.permutation(order), :]
    if order and not draw.one_in(3):
        matrices[..., 0] *= np.linalg.slogdet(matrices).sign[..., None]
    matrices *= draw.choice([1, 1, 1e-12, 1e12])
    if order and draw.one_in(6):
        np.moveaxis(matrices, draw.choice([-1, -2]), 0)[order // 2] = 0
    input = to_tensor(matrices).to(dtype)
    if draw.one_in(4):
        input = draw.plant(input, [math.nan, math.nan, math.inf, -math.inf])
    return Call({"input": input})


def slogdet(input):
    torch.slogdet(input)
    matrices = input.double()
    order = input.size(-1)
    sign, log = map(to_tensor, np.linalg.slogdet(matrices.numpy()))

    finite = matrices.nan_to_num(0, 0, 0)
    zeros = matrices == 0
    singular = zeros.all(-1).any(-1) | zeros.all(-2).any(-1)
    # Perturbing A by dA changes its log determinant by trace(inverse(A) dA).
    inverse = torch.linalg.inv_ex(finite).inverse
    condition = finite.norm(dim=(-1, -2)) * inverse.norm(dim=(-1, -2))
    eps = torch.finfo(input.dtype).eps
    slack = 4 * eps * (condition + finite_part(log) + order)
    slack = torch.where(slack < 0.5, slack, math.inf).masked_fill(singular, 0)
    # What an infinity gives depends on the order of elimination.
    slack = slack.masked_fill(matrices.isinf().any(-1).any(-1), math.inf)

    has_nan = matrices.isnan().any(-1).any(-1)
    sign, log = (x.masked_fill(has_nan, math.nan) for x in (sign, log))
    slack = slack.masked_fill(has_nan, 0)
    sign_slack = slack.masked_fill(slack.isfinite(), 0)
    return Roughly(sign, input.dtype, sign_slack), Roughly(log, input.dtype, slack)


def logdet(input):
    sign, log = slogdet(input)
    values = log.values.masked_fill(sign.values < 0, math.nan)
    return Roughly(values, log.dtype, log.slack)


def draw_gaussian_nll_loss(draw):
    dtype = draw.fixed("dtype", dtypes.FLOATS)
    other = draw.fixed("other", [dtype] * 8 + dtypes.FLOATS)
    shape = draw.shape()
    own = draw.broadcastable_to(shape) if draw.one_in(4) else shape
    var_shape = draw.choice([own, own, own[:-1], draw.ones_in(own), []])
    var = draw.tensor(var_shape, dtype, extreme=False).abs()
    if draw.one_in(16):
        var = draw.plant(var, [-1, -math.inf])
    arguments = {
        "input": draw.tensor(own, dtype, extreme=False),
        "target": draw.tensor(draw.broadcastable_to(shape), other, extreme=False),
        "var": draw.choice([2.5, 0.0, 3, -1.0]) if draw.one_in(8) else var,
        "full": draw.fixed("full", [False, True]),
        "eps": draw.choice([1e-6, 0.75]),
        "reduction": draw.fixed("reduction", ["none", "mean", "sum"]),
    }
    return Call(arguments)


def gaussian_nll_loss(input, target, var, full, eps, reduction):
    given = [x.dtype for x in (input, target, var) if isinstance(x, torch.Tensor)]
    require(all(dtype.is_floating_point for dtype in given))
    dtype = reduce(torch.promote_types, given)
    require(isinstance(var, torch.Tensor) or var >= 0)
    input, target = input.double(), target.double()
    var = as_tensor(var, torch.float64).double()
    # PyTorch lets var broadcast in only one dim.
    if var.ndim not in (0, input.ndim):
        require(var.shape == input.shape[:-1])
        var = var.unsqueeze(-1)
    var.expand(input.shape)
    # Elements of var that no loss uses are not checked.
    input, target, var = torch.broadcast_tensors(input, target, var)
    values = torch.nn.functional.gaussian_nll_loss(
        input, target, var, full, eps, reduction
    )
    var = var.clamp(min=eps)
    magnitude = finite_part(var.log()) + finite_part((input - target) ** 2 / var) + 1
    if reduction != "none":
        # Sums are in blocks or trees, so their error grows slowly.
        magnitude = getattr(magnitude, reduction)() * math.log2(input.numel() + 2)
    return Roughly(values, dtype, 4 * accumulator(dtype).eps * magnitude)


SUBJECTS = {
    "addbmm": Subject(draw_addbmm, addbmm),
    "gaussian_nll_loss": Subject(draw_gaussian_nll_loss, gaussian_nll_loss),
    "logdet": Subject(draw_matrices, logdet),
    "slogdet": Subject(draw_matrices, slogdet),
}
