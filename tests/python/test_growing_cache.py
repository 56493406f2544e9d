"""Attention to a past that concat has joined to the new keys and values."""

import numpy as np
import pytest

import shapejit as sj

RANDOM = np.random.default_rng(0)


def step(query, past_key, key, past_value, value, mask):
    key, value = sj.concat([past_key, key], 2), sj.concat([past_value, value], 2)
    return sj.attention(query, key, value, mask, is_causal=True), key, value


@pytest.mark.parametrize(("dtype", "heads", "width"), [("f4", 6, 64), ("f2", 80, 37)])
def test_a_plan_copies_the_past_as_it_attends(dtype, heads, width):
    name = f"f{8 * int(dtype[1])}"
    parts = [f"{name}[b,2,{tokens},{width}]" for tokens in ("old", "new")]
    plan = sj.jit(step, f"f32[b,{heads},new,{width}]", *parts, *parts, "bool[b,1,1,-1]")
    assert ": concat(" not in plan.describe()
    for batch, old, new in [
        (2, 701, 1),
        (2, 530, 2),
        (1, 1000, 7),
        (40, 33, 1),
        (1, 0, 3),
        (1, 5, 0),
        (0, 5, 1),
    ]:
        query = RANDOM.standard_normal((batch, heads, new, width), "f4")
        caches = [
            RANDOM.standard_normal((batch, 2, tokens, width)).astype(dtype)
            for tokens in (old, new, old, new)
        ]
        # The blocks that this hides are not read, but must still be copied.
        mask = np.broadcast_to(
            np.arange(old + new) % 300 > 100, (batch, 1, 1, old + new)
        )
        arguments = query, *caches, mask.copy()
        for actual, expected in zip(plan(*arguments), step(*arguments), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)
