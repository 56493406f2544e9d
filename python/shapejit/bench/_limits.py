"""Work that shows what the machine can do at best."""

import itertools
from functools import partial

import torch

import shapejit as sj

from ._call import array_device
from ._timing import Work


def copies(traffic: int, device: str) -> list[Work]:
    """Ways to read and write that many bytes in all. The fastest is the limit.

    PyTorch's stores go through the caches. shapejit's go round them if the
    arrays do not fit there.
    """
    source = torch.ones(traffic // 8 + 1, device=array_device(device))
    copy = torch.zeros_like(source)
    return [partial(copy.copy_, source), partial(sj.cast, source, "f32", out=copy)]


def multiply_adds(dtype: torch.dtype, device: str) -> tuple[Work, int]:
    """A loop of nothing but multiply-adds in registers, and its flops."""
    constants = itertools.count(1)

    # In a tree, few of them wait for another; and no two are the same.
    def tree(depth: int) -> str:
        if depth == 0:
            return f"fma(a,a,T({next(constants)}))"
        return f"fma({','.join(tree(depth - 1) for _ in range(3))})"

    source, where = tree(4), array_device(device)
    x = torch.ones(1 << (18 if where == "cpu" else 26), dtype=dtype, device=where)
    loop = partial(sj.elementwise, [x], source, out=torch.empty_like(x))
    return loop, 2 * source.count("fma") * len(x)
