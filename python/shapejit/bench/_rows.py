"""The calls on which shapejit is held against its peers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, bfloat16, float16, float32

from ._call import Call

M4 = 4 << 20


@dataclass(frozen=True)
class Variant:
    odd: bool = False  # Whether sizes are about a fifth smaller, and odd.
    scale: int = 1  # Multiplies the work, through one size of each row.
    growth: int = 1  # The same, to fill a GPU: so a product grows in its result.


class Draw:
    """Sizes for a variant, and data that is the same in every process."""

    def __init__(self, variant: Variant) -> None:
        self._variant = variant
        self.random = np.random.default_rng(0)

    def size(self, size: int) -> int:
        return round(size * 0.8) | 1 if self._variant.odd else size

    def shape(self, first: int, *others: int) -> tuple[int, ...]:
        """Its first size is the one that scales."""
        factor = self._variant.scale * self._variant.growth
        return (self.size(first) * factor, *map(self.size, others))

    def product_shape(self, b: int, m: int, k: int, n: int) -> tuple[int, ...]:
        """Only a larger result gives a GPU more to do at once."""
        b, m, k, n = map(self.size, (b, m, k, n))
        side = math.isqrt(self._variant.growth)
        return b * self._variant.scale, m * side, k, n * side

    def uniform(self, *shape: int, dtype: torch.dtype = float32) -> Tensor:
        """From -1 to 1."""
        values = torch.empty(shape)
        self.random.random(dtype=np.float32, out=values.numpy())
        return values.mul_(2).sub_(1).to(dtype)

    def ids(self, limit: int, *shape: int) -> Tensor:
        return torch.from_numpy(self.random.integers(limit, size=shape))

    def permutations(self, rows: int, length: int) -> Tensor:
        ordered = np.broadcast_to(np.arange(length), (rows, length))
        return torch.from_numpy(self.random.permuted(ordered, axis=1)).contiguous()


def bincount(draw: Draw, count: int, bins: int, weighted: bool = False) -> Call:
    ids = draw.ids(draw.size(bins), *draw.shape(count))
    return Call("bincount", ids, *([draw.uniform(len(ids))] if weighted else []))


def zipf_bincount(draw: Draw) -> Call:
    # The logarithm is uniform, so an id's share is inverse to its rank.
    ranks = (draw.size(49152) + 1) ** draw.random.random(draw.shape(M4))
    return Call("bincount", torch.from_numpy(ranks.astype(np.int64) - 1))


def one_hot(draw: Draw, shape: tuple[int, ...], classes: int) -> Call:
    classes = draw.size(classes)
    return Call("one_hot", draw.ids(classes, *draw.shape(*shape)), classes)


def chunk_cat(
    draw: Draw, shapes: list[tuple[int, ...]], chunks: int, dtype: torch.dtype
) -> Call:
    tensors = [draw.uniform(*draw.shape(*shape), dtype=bfloat16) for shape in shapes]
    width = sum(-(-len(tensor) // chunks) * tensor[0].numel() for tensor in tensors)
    out = torch.full((chunks, width), torch.nan, dtype=dtype)
    return Call("chunk_cat", tensors, 0, chunks, out=out)


def put_along_axis(draw: Draw, rows: int, columns: int, picks: int) -> Call:
    rows, columns, picks = draw.shape(rows, columns, picks)
    indices = draw.permutations(rows, columns)[:, :picks].contiguous()
    arr, values = draw.uniform(rows, columns), draw.uniform(rows, picks)
    return Call("put_along_axis", arr, indices, values, 1)


def scatter(draw: Draw, shape: tuple[int, ...], targets: int, reduce: str) -> Call:
    src, targets = draw.uniform(*draw.shape(*shape)), draw.size(targets)
    index = draw.ids(targets, len(src), *[1] * (src.ndim - 1)).expand_as(src)
    cells = draw.uniform(targets, *src.shape[1:])
    return Call("scatter_reduce", cells, 0, index, src, reduce)


def index_copy(draw: Draw, positions: int) -> Call:
    batch, heads, length, width, positions = draw.shape(8, 8, 2048, 128, positions)
    cache = draw.uniform(batch, heads, length, width, dtype=bfloat16)
    source = draw.uniform(batch, heads, positions, width, dtype=bfloat16)
    index = torch.arange(positions) + (length - positions) // 2
    return Call("index_copy", cache, 2, index, source, out=cache)


def fmod(draw: Draw, count: int, dtype: torch.dtype) -> Call:
    dividends = (100 * draw.uniform(*draw.shape(count))).to(dtype)
    return Call("fmod", dividends, (10 * draw.uniform(len(dividends))).to(dtype))


def fmod_by_scalar(draw: Draw) -> Call:
    return Call("fmod", draw.ids(1 << 41, *draw.shape(M4)) - (1 << 40), 1000003)


def logdet(draw: Draw, batch: int, order: int) -> Call:
    """Well conditioned, with positive determinants and pivots in random rows."""
    batch, order = draw.shape(batch, order)
    dominant = draw.uniform(batch, order, order) + (order + 1) * torch.eye(order)
    matrices = dominant[torch.arange(batch)[:, None], draw.permutations(batch, order)]
    matrices[:, 0] *= torch.linalg.slogdet(matrices).sign[:, None]
    return Call("logdet", matrices)


def double_images(draw: Draw, shape: tuple[int, ...], channels_last: bool) -> Call:
    images = draw.uniform(*draw.shape(*shape))
    if channels_last:
        images = images.to(bfloat16, memory_format=torch.channels_last)
    return Call("upsample_nearest", images, scale_factor=2)


def stretch_signals(draw: Draw) -> Call:
    signals = draw.uniform(*draw.shape(8, 64, 4000))
    return Call("upsample_nearest", signals, size=draw.size(6100))


def and_of_masks(draw: Draw, columns: int = 1024) -> Call:
    batch, rows, columns = draw.shape(8, 1024, columns)
    masks = (draw.uniform(batch, 1, size, columns) > 0 for size in (rows, 1))
    return Call("logical_and", *masks)


def and_of_floats(draw: Draw) -> Call:
    return Call("logical_and", *(draw.uniform(*draw.shape(M4)).relu_() for _ in "ab"))


def not_of_left_half(draw: Draw) -> Call:
    rows, columns, half = draw.shape(2048, 2048, 1024)
    return Call("logical_not", draw.ids(2, rows, columns).int()[:, :half])


def addbmm(draw: Draw, sizes: tuple[int, ...], dtype: torch.dtype = float32) -> Call:
    b, m, k, n = draw.product_shape(*sizes)
    shapes = (m, n), (b, m, k), (b, k, n)
    return Call("addbmm", *(draw.uniform(*shape, dtype=dtype) for shape in shapes))


def gaussian_nll_loss(draw: Draw, shape: tuple[int, ...]) -> Call:
    mean, target, spread = (draw.uniform(*draw.shape(*shape)) for _ in range(3))
    return Call("gaussian_nll_loss", mean, target, spread + 1.1)


@dataclass(frozen=True)
class Row:
    name: str
    make: Callable[[Draw], Call]
    # The error allowed a peer, as a share of the largest result. With 0 there is
    # none, for shapejit either.
    tolerance: float = 0
    peers: tuple[str, ...] = ("eager", "compile", "numpy")


def _row(name: str, make: Callable[..., Call], *args: object, error: float = 0) -> Row:
    products = ("addmm", "openblas") if make is addbmm else ()
    return Row(name, partial(_make, make, args), error, Row.peers + products)


def _make(make: Callable[..., Call], args: tuple[object, ...], draw: Draw) -> Call:
    return make(draw, *args)


_LAYER = [*2 * [(2048, 2048)], *2 * [(512, 2048)], *3 * [(5632, 2048)], *2 * [(2048,)]]
_RAGGED = [(129 + 3 * i, 256) for i in range(32)]
_EDGES = (1166243, 32), 169343
_SUMS = 1e-4

ROWS = [
    _row("bincount 32K into 256", bincount, 32768, 256),
    _row("bincount 16M into 100", bincount, 4 * M4, 100),
    _row("bincount 4M Zipf into 49152", zipf_bincount),
    _row("bincount 4M weighted into 1024", bincount, M4, 1024, True, error=_SUMS),
    _row("one_hot 19x16x15 to 2048", one_hot, (19, 16, 15), 2048),
    _row("one_hot 4096x2 to 8", one_hot, (4096, 2), 8),
    _row("chunk_cat layer bf16 to f32", chunk_cat, _LAYER, 8, float32),
    _row("chunk_cat 32 ragged bf16", chunk_cat, _RAGGED, 4, bfloat16),
    _row("put_along_axis 4096x256 from 8", put_along_axis, 4096, 256, 8),
    _row("put_along_axis 32x129280 permuted", put_along_axis, 32, 129280, 129280),
    _row("scatter_reduce 10556x16 sum", scatter, (10556, 16), 2708, "sum", error=_SUMS),
    _row("scatter_reduce 1166243x32 sum", scatter, *_EDGES, "sum", error=_SUMS),
    _row("scatter_reduce 1166243x32 amax", scatter, *_EDGES, "amax"),
    _row("scatter_reduce 4M into 1024 mean", scatter, (M4,), 1024, "mean", error=_SUMS),
    _row("index_copy 1 position", index_copy, 1),
    _row("index_copy 512 positions", index_copy, 512),
    _row("fmod f32 1024", fmod, 1024, float32),
    _row("fmod f32 4M", fmod, M4, float32),
    _row("fmod f16 4M", fmod, M4, float16),
    _row("fmod i64 4M by a scalar", fmod_by_scalar),
    _row("logdet 100000x3x3", logdet, 100000, 3, error=_SUMS),
    _row("logdet 4096x8x8", logdet, 4096, 8, error=_SUMS),
    _row("logdet 256x32x32", logdet, 256, 32, error=_SUMS),
    _row("logdet 1x512x512", logdet, 1, 512, error=_SUMS),
    _row("upsample f32 256x40x40 by 2", double_images, (1, 256, 40, 40), False),
    _row("upsample bf16 channels-last by 2", double_images, (1, 192, 240, 416), True),
    _row("upsample f32 4000 to 6100", stretch_signals),
    _row("logical_and bool 8x1024x1024", and_of_masks),
    _row("logical_and f32 4M", and_of_floats),
    _row("logical_not half of 2048x2048", not_of_left_half),
    _row("addbmm f32 64x32x32x32", addbmm, (64, 32, 32, 32), error=_SUMS),
    _row("addbmm f32 12x128x64x768", addbmm, (12, 128, 64, 768), error=_SUMS),
    _row("addbmm f32 8x512x512x512", addbmm, (8, 512, 512, 512), error=_SUMS),
    # PyTorch rounds to bf16 after each batch.
    _row("addbmm bf16 8x512x512x512", addbmm, (8, 512, 512, 512), bfloat16, error=2e-2),
    _row("gaussian_nll_loss 256x1", gaussian_nll_loss, (256, 1), error=_SUMS),
    _row(
        "gaussian_nll_loss 8x480x640", gaussian_nll_loss, (8, 1, 480, 640), error=_SUMS
    ),
]

# Sizes beside the listed ones, at which a kernel that suits only those would show.
NEIGHBOURS = [
    *(
        _row(f"logdet {batch}x{order}x{order}", logdet, batch, order, error=_SUMS)
        for order in (2, 4, 5, 7, 9, 17, 33)
        for batch in [400_000 // order**2]
    ),
    *(_row(f"logical_and bool 8x1024x{n}", and_of_masks, n) for n in (67, 849, 1031)),
]
