"""Times eager and jitted calls on tiny arrays, beside PyTorch's own.

PYTHONPATH=build/release/python build/venv/bin/python bench/python_calls.py
"""

import timeit

import torch

import shapejit as sj

CALLS = 2_000
ROUNDS = 100

# PyTorch's call, and the same in shapejit.
STATEMENTS = [
    ("torch.fmod(x, y)", "sj.fmod(x, y)"),
    ("torch.fmod(x, 2.0)", "sj.fmod(x, 2.0)"),
    ("torch.fmod(x, y, out=z)", "sj.fmod(x, y, out=z)"),
    ("torch.eq(x, y)", "sj.eq(x, y)"),
    ("torch.logical_not(x)", "sj.logical_not(x)"),
    ("torch.bincount(ids)", "sj.bincount(ids)"),
    ("torch.nn.functional.one_hot(ids, 8)", "sj.one_hot(ids, 8)"),
    ("torch.index_copy(x, 0, ids, y)", "sj.index_copy(x, 0, ids, y)"),
    (
        "torch.scatter_reduce(x, 0, ids, y, 'sum')",
        "sj.scatter_reduce(x, 0, ids, y, 'sum')",
    ),
    ("torch.relu(x + y)", "fused(x, y)"),
]


def best_nanoseconds(timers):
    """Takes turns, so that a busy moment does not fall on one timer alone."""
    rounds = [[timer.timeit(CALLS) for timer in timers] for _ in range(ROUNDS)]
    return [min(times) / CALLS * 1e9 for times in zip(*rounds, strict=True)]


def main():
    tensors = {
        "x": torch.arange(8.0),
        "y": torch.full((8,), 3.0),
        "z": torch.empty(8),
        "ids": torch.arange(8),
    }
    names = {"sj": sj, "fused": sj.jit(lambda x, y: (x + y).relu(), *["f32[n]"] * 2)}
    arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
    print(f"Nanoseconds for 8 elements, with PyTorch {torch.__version__}.")
    print(f"{'':40}{'PyTorch':>10}{'on tensors':>12}{'on NumPy':>10}")
    for theirs, ours in STATEMENTS:
        times = best_nanoseconds(
            [
                timeit.Timer(theirs, globals={"torch": torch, **tensors}),
                timeit.Timer(ours, globals={**names, **tensors}),
                timeit.Timer(ours, globals={**names, **arrays}),
            ]
        )
        print("{:40}{:10.0f}{:12.0f}{:10.0f}".format(ours, *times))


if __name__ == "__main__":
    main()
