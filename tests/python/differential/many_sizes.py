"""Runs an operator at 2,000 sizes, and counts the kernels that it takes."""

import itertools

import numpy as np

import shapejit as sj

from .examples import resized

SIZES = 2000


def make_calls(ones):
    """A call for each `n`, where resizing the operator's example is not enough."""

    def rows(n, dtype="float32"):
        return ones((n, 1 + n % 3), dtype)

    def pair(n):
        return rows(n), ones((n, 1) if n % 2 else (1 + n % 3,))

    def ids(*shape):
        return ones(shape, "int64")

    def matrices(n):
        return (ones((1 + n // 40, 1 + n % 40, 1 + n % 40)),)

    def product(n):
        batch, m, k, columns = 1 + n % 3, 1 + n // 40, 1 + n % 23, 1 + n % 40
        return ones((m, columns)), ones((batch, m, k)), ones((batch, k, columns))

    def image(n):
        return ones((1, 1 + n % 3, 1 + n // 40, 1 + n % 40))

    def weights(n):
        blocks = 1 + n % 3
        return ones((2 + n // 40, 16 * blocks), "uint8"), ones((2 + n // 40, blocks))

    def heads(n, tokens):
        return ones((1, 1 + n % 3, tokens, 2 + n % 5))

    binary = "add div eq fmod ge gt le logical_and logical_or logical_xor lt maximum"
    binary += " minimum mul ne pow sub"
    return dict.fromkeys(binary.split(), pair) | {
        "addbmm": product,
        "append_cache": lambda n: (heads(n, n + 1), heads(n, 1), n),
        "attention": lambda n: (heads(n, 1 + n % 23), *[heads(n, 1 + n // 23)] * 2),
        "avg_pool": lambda n: (image(n), 1),
        "max_pool": lambda n: (image(n), 2, 1, 1),
        "convolution": lambda n: (image(n), ones((1 + n % 23, 1 + n % 3, 1, 1))),
        "int_convolution": lambda n: (
            ones((1, 1 + n % 3, n), "uint8"),
            ones((1 + n % 23, 1 + n % 3, 1), "int8"),
        ),
        "pad": lambda n: (rows(n), (n % 5, 1)),
        "dequantize": weights,
        "quantized_gather": lambda n: (*weights(n), ids(n % 40)),
        "quantized_matmul": lambda n: (ones((n % 40, 32 + n % 3 * 32)), *weights(n)),
        "rotary_embedding": lambda n: (heads(n, n), *[ones((n, 1))] * 2),
        "bincount": lambda n: (ids(n), None, n),
        "bitwise_and": lambda n: (rows(n, "int32"), ones((n, 1), "int32")),
        "chunk_cat": lambda n: ([rows(n)] * (1 + n % 5), 0, 1 + n % 23),
        "concat": lambda n: ([rows(n)] * (1 + n % 5),),
        "elementwise": lambda n: (list(pair(n)), "a * b"),
        "expand": lambda n: (ones((n, 1)), (-1, 1 + n % 5)),
        "gather": lambda n: (rows(n + 1), ids(n)),
        "gaussian_nll_loss": lambda n: (*pair(n), rows(n)),
        "index_copy": lambda n: (ones((n + 1, 1 + n % 3)), 0, ids(n), rows(n)),
        "interpolate": lambda n: (image(n), None, (1, 1 + n % 23 / 4)),
        "logdet": matrices,
        "matmul": lambda n: product(n)[1:],
        "one_hot": lambda n: (ids(1 + n % 3), n),
        "put_along_axis": lambda n: (ones((n + 1, 1 + n % 3)), ids(n, 1), rows(n), 0),
        "reshape": lambda n: (rows(n), (-1,)),
        "scatter_reduce": lambda n: (ones((n + 1,)), 0, ids(n), ones((n,)), "sum"),
        "slice": lambda n: (rows(n), 0, n // 3),
        "slogdet": matrices,
        "topk": lambda n: (ones((n + 3,)), 1 + n % 4),
        "upsample_nearest": lambda n: (image(n), (1 + n % 7, 1 + n % 97)),
    }


def example_at(name, n, ones):
    sizes = itertools.chain([n], itertools.repeat(1 + n % 3))
    return resized(
        name, lambda _: next(sizes), lambda x, shape, _: ones(shape, x.dtype.name)
    )


def count_kernels(name, device):
    def ones(shape, dtype="float32"):
        if not device.startswith(("cuda", "hip")):
            return np.ones(shape, dtype)
        import torch  # Slow to load, and needed only for its GPU memory.

        where = device.replace("hip", "cuda")
        return torch.ones(shape, dtype=getattr(torch, dtype), device=where)

    def loaded():
        return sj.stats()["compiles"] + sj.stats()["disk_hits"]

    # A change of settings drops the kernels in memory. Those on disk are counted.
    sj.set_deterministic(True)
    sj.set_deterministic(False)
    before = loaded()
    own = make_calls(ones).get(name)
    for n in range(1, SIZES + 1):
        if own:
            getattr(sj, name)(*own(n), device=device)
        else:
            getattr(sj, name)(**example_at(name, n, ones), device=device)
    sj.synchronize(device)
    return loaded() - before
