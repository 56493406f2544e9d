"""ONNX Runtime's own nodes for attention, against its CPU provider.

Those of the standard are in test_nodes.py.
"""

import re

import numpy as np
import onnxruntime as ort
import pytest
from sessions import (
    VERBOSE,
    assert_same,
    assert_whole_and_same,
    model_of,
    unclaimed,
    whole,
    with_plugin,
    without_plugin,
)

HEADS, GROUPS, SIZE = 4, 2, 16
CLOSE = {"rtol": 1e-4, "atol": 1e-5}
CACHES = ("past_k", "past_v")
OUTPUTS = ("y", "present_k", "present_v")
DIMS = {
    "q": f"b,s,{HEADS * SIZE}",
    "k": f"b,s,{GROUPS * SIZE}",
    "v": f"b,s,{GROUPS * SIZE}",
    "qkv": f"b,s,{(HEADS + 2 * GROUPS) * SIZE}",
    "past_k": f"b,{GROUPS},c,d",
    "past_v": f"b,{GROUPS},c,d",
    "last": "b",
    "ids": "b,s",
    "bias": "b,1,s,t",
}
APART = "q, k, v, past_k, past_v, last, total, cos, sin"
RANDOM = np.random.default_rng(0)
ANGLES = RANDOM.uniform(0, 7, (40, SIZE // 2)).astype("f4")
TABLES = {"cos": np.cos(ANGLES), "sin": np.sin(ANGLES)}


def normal(*shape):
    return RANDOM.standard_normal(shape, "f4")


def step(tokens, room, lengths, inputs=APART):
    batch, total = len(lengths), max(*lengths, tokens)
    feed = {
        "q": normal(batch, tokens, HEADS * SIZE),
        "k": normal(batch, tokens, GROUPS * SIZE),
        "v": normal(batch, tokens, GROUPS * SIZE),
        "qkv": normal(batch, tokens, (HEADS + 2 * GROUPS) * SIZE),
        "past_k": normal(batch, GROUPS, room, SIZE),
        "past_v": normal(batch, GROUPS, room, SIZE),
        "last": np.int32(lengths) - 1,
        "total": np.array(total, "i4"),
        "ids": RANDOM.integers(0, 30, (batch, tokens)),
        "bias": normal(batch, 1, tokens, total),
    }
    return {name: x for name, x in feed.items() if name in inputs.split(", ")}


def grouped(attributes="", inputs=APART, constants=TABLES):
    node = f"""{", ".join(OUTPUTS)} = com.microsoft.GroupQueryAttention
        <num_heads={HEADS}, kv_num_heads={GROUPS} {attributes}>({inputs})"""
    feed = step(1, 1, [1], inputs)
    return model_of(node, feed, constants, outputs=OUTPUTS, dims=DIMS)


def assert_same_where_valid(actual, expected, lengths):
    """Neither the caches nor the result are specified past the end of a sequence."""
    assert [x.shape for x in actual] == [x.shape for x in expected]
    for b, length in enumerate(lengths):
        ours, theirs = (
            [y[b, :length], k[b, :, :length], v[b, :, :length]]
            for y, k, v in (actual, expected)
        )
        assert_same(ours, theirs, **CLOSE)


# The new tokens, the length of the past tensors, and each sequence's length.
STEPS = [
    (7, 0, [7]),
    (7, 0, [7, 3, 1]),
    (5, 12, [2, 5]),
    (1, 8, [9, 4]),
    (1, 20, [9, 17, 1]),
    (3, 6, [9]),
    (3, 20, [11]),
]


@pytest.mark.parametrize(
    ("attributes", "inputs"),
    [
        (", do_rotary=1", APART),
        (", do_rotary=1", APART.replace("q, k, v", 'qkv, "", ""')),
        (", do_rotary=1, rotary_interleaved=1", APART + ", ids"),
        (", local_window_size=3, softcap=1.5, scale=0.4", APART),
        (", causal=0", APART + ', "", bias'),
    ],
)
def test_grouped_heads(attributes, inputs):
    model = grouped(attributes, inputs)
    ours, theirs = whole(model), without_plugin(model)
    for tokens, room, lengths in STEPS:
        feed = step(tokens, room, lengths, inputs)
        assert_same_where_valid(ours.run(None, feed), theirs.run(None, feed), lengths)


def run_in_place(session, feed):
    """Binds each past as the present too, and returns the first output."""
    binding = session.io_binding()
    values = {name: ort.OrtValue.ortvalue_from_numpy(x) for name, x in feed.items()}
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_output("y")
    for past, present in zip(CACHES, OUTPUTS[1:], strict=True):
        binding.bind_ortvalue_output(present, values[past])
    session.run_with_iobinding(binding)
    return binding.get_outputs()[0].numpy()


def test_a_shared_buffer_gets_only_the_new_position():
    model = grouped(", do_rotary=1")
    lengths = [9, 4]
    feed = step(1, 20, lengths)
    expected = without_plugin(model).run(None, feed)
    for name in CACHES:
        for b, length in enumerate(lengths):
            feed[name][b, :, length - 1 :] = np.nan
    before = {name: feed[name].copy() for name in CACHES}
    y = run_in_place(whole(model), feed)
    assert_same_where_valid([y, *map(feed.get, CACHES)], expected, lengths)
    for name in CACHES:
        changed = feed[name].view("i4") != before[name].view("i4")
        assert np.argwhere(changed.any((1, 3))).tolist() == [[0, 8], [1, 3]]


@pytest.mark.parametrize(
    ("room", "first_lengths", "counts"),
    [(6, [2], [1, 2, 1, 1, 1, 1, 9, 1, 3]), (3, [8], [1, 2]), (6, [5, 2], [1] * 9)],
)
def test_a_cache_that_slides(room, first_lengths, counts):
    model = grouped(", do_rotary=1, local_window_size=3, sliding_window_cache=1")
    ours = whole(model)
    # The CPU provider takes no padding here, so it keeps the whole past.
    theirs = without_plugin(grouped(", do_rotary=1, local_window_size=3"))
    sliding = without_plugin(model)
    lengths = np.array(first_lengths)
    feed = step(max(lengths), room, lengths)
    short = {name: feed[name] for name in CACHES}
    long = {name: normal(len(lengths), GROUPS, 40, SIZE) for name in CACHES}
    for count in [0, *counts]:
        if count > 0:
            lengths += count
            feed = step(count, room, lengths)
        expected = [run_in_place(theirs, feed | long)]
        if len(lengths) == 1:
            # It can go on from the caches that the plug-in has left.
            assert_same(sliding.run(["y"], feed | short), expected, **CLOSE)
        assert_same([run_in_place(ours, feed | short)], expected, **CLOSE)


@pytest.mark.parametrize(
    "changes",
    [
        {"last": np.int32([20])},
        {"last": np.int32([-5])},
        {"last": np.int32([2**31 - 1])},
        {"total": np.array(30, "i4")},
        {"total": np.array(0, "i4")},
        {"total": np.array(-1, "i4")},
        {"past_k": normal(1, GROUPS, 20, 8), "past_v": normal(1, GROUPS, 20, 8)},
    ],
)
def test_lengths_that_do_not_fit_are_errors(changes):
    session = whole(grouped(", do_rotary=1"))
    feed = step(1, 20, [9])
    expected = session.run(None, feed)
    with pytest.raises(Exception, match="INVALID_ARGUMENT"):
        session.run(None, feed | changes)
    assert_same(session.run(None, feed), expected)


@pytest.mark.parametrize(
    ("attributes", "more_inputs"), [(", smooth_softmax=1", ""), ("", ', "", "", sink')]
)
def test_what_no_rule_knows_is_left(attributes, more_inputs):
    model = grouped(attributes, APART + more_inputs, TABLES | {"sink": normal(HEADS)})
    assert unclaimed(with_plugin(model)) == ["GroupQueryAttention"]


def test_an_f16_cache():
    feed = step(1, 8, [9, 9])
    feed = {n: x.astype("f2") if x.dtype == "f4" else x for n, x in feed.items()}
    node = f"""{", ".join(OUTPUTS)} = com.microsoft.GroupQueryAttention
        <num_heads={HEADS}, kv_num_heads={GROUPS}, do_rotary=1>({APART})"""
    tables = {name: x.astype("f2") for name, x in TABLES.items()}
    model = model_of(node, feed, tables, outputs=OUTPUTS, dims=DIMS)
    assert_whole_and_same(model, feed, rtol=2**-8, atol=2**-8)


@pytest.mark.parametrize("tokens", [1, 5])
@pytest.mark.parametrize(
    ("attributes", "inputs"),
    [
        (", unidirectional=1", 'q, k, v, "", "", "", past_k, past_v'),
        (", unidirectional=1", "q, k, v"),
        (", scale=0.3", "q, k, v, shift, kept, bias, past_k, past_v"),
        ("", 'q, k, v, "", lengths'),
        ("", "q, past_k, past_v"),
    ],
)
def test_multi_head(attributes, inputs, tokens):
    width = HEADS * SIZE
    tensors = {
        "q": normal(2, tokens, width),
        "k": normal(2, 5, width),
        "v": normal(2, 5, width),
        "shift": normal(3 * width),
        "kept": np.int32([[1, 0, 1, 1, 0, 1, 1, 0], [0, 0, 1, 1, 1, 1, 1, 1]]),
        "lengths": np.int32([5, 2]),
        "bias": normal(1, HEADS, tokens, 8),
        "past_k": normal(2, HEADS, 3, SIZE),
        "past_v": normal(2, HEADS, 3, SIZE),
    }
    feed = {name: x for name, x in tensors.items() if name in inputs.split(", ")}
    outputs = OUTPUTS if len(feed) > 4 else ("y",)
    node = f"""{", ".join(outputs)} =
        com.microsoft.MultiHeadAttention<num_heads={HEADS} {attributes}>({inputs})"""
    dims = {"q": f"2,s,{width}", "bias": f"1,{HEADS},s,8"}
    model = model_of(node, feed, outputs=outputs, dims=dims)
    assert_whole_and_same(model, feed, **CLOSE)


@pytest.mark.parametrize(
    ("attributes", "shape", "positions"),
    [
        ("interleaved=0", (2, 3, HEADS * SIZE), [[5, 1, 39], [0, 1, 2]]),
        ("interleaved=1", (2, HEADS, 3, SIZE), [7]),
        (f"num_heads=2, rotary_embedding_dim={SIZE}", (2, 3, 48), [7]),
    ],
)
def test_rotary_embedding(attributes, shape, positions):
    feed = {"x": normal(*shape), "ids": np.int64(positions)}
    node = f"y = com.microsoft.RotaryEmbedding<{attributes}>(x, ids, cos, sin)"
    assert_whole_and_same(model_of(node, feed, TABLES), feed, **CLOSE)


@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_a_fixed_cache_is_neither_copied_nor_widened(dtype, capfd):
    random = np.random.default_rng(0)
    feed = {
        "cache": random.standard_normal((1, 40, 32)).astype(dtype),
        "x": random.standard_normal((1, 1, 32)).astype(dtype),
        "place": np.int64([4]),
        "length": np.int64([5]),
    }
    nodes = """new = TensorScatter(cache, x, place)
        y = Attention<q_num_heads=2, kv_num_heads=2>(x, new, new, , , , length)"""
    model = model_of(nodes, feed, outputs=("y", "new"), opset=24)
    session = whole(model, log_level=VERBOSE)
    steps = re.findall(r"\b\d+: (\w+\(.*\[1,40,.*)", capfd.readouterr().err)
    touching = [step.partition("(")[0] for step in steps if "a view" not in step]
    assert touching == ["append_cache"]
    tolerance = 4 * np.finfo(dtype).eps
    expected = without_plugin(model).run(None, feed)
    assert_same(session.run(None, feed), expected, tolerance, tolerance)
