"""Convolutions, pools, padding and resizing, held against the CPU provider."""

import numpy as np
import pytest
from sessions import (
    VERBOSE,
    assert_same,
    assert_whole_and_same,
    compare,
    floats,
    model_of,
    whole,
    without_plugin,
)

SIGNALS = [{"x": floats(*shape)} for shape in [(2, 6, 37), (1, 6, 300)]]
IMAGES = [{"x": floats(*shape)} for shape in [(2, 6, 13, 9), (1, 6, 24, 31)]]


def check(nodes, feeds, **constants):
    dims = "n,6,h,w" if feeds is IMAGES else "n,6,t"
    model = model_of(nodes, feeds[0], constants, dims={"x": dims})
    assert_whole_and_same(model, *feeds, atol=2e-5)


@pytest.mark.parametrize(
    ("attributes", "shape"),
    [
        ("", (20, 6, 1, 1)),
        ("pads=[1,1,1,1]", (35, 6, 3, 3)),
        ("pads=[3,0,1,2], strides=[2,3], dilations=[2,1]", (7, 6, 3, 4)),
        ('auto_pad="SAME_UPPER", strides=[2,2]', (16, 6, 3, 3)),
        ('auto_pad="SAME_LOWER", strides=[3,2]', (16, 6, 2, 4)),
        ("group=2, pads=[1,1,1,1]", (22, 3, 3, 3)),
        ("group=6, pads=[2,2,2,2], strides=[2,1]", (6, 1, 5, 5)),
        ("group=6", (12, 1, 2, 2)),
        ("pads=[36,36], dilations=[12]", (17, 6, 7)),
        ("pads=[3,3], strides=[6]", (1, 6, 12)),
    ],
)
def test_conv(attributes, shape):
    node = f"Conv<{attributes}>" if attributes else "Conv"
    feeds = IMAGES if len(shape) == 4 else SIGNALS
    check(f"y = {node}(x, w, b)", feeds, w=floats(*shape), b=floats(shape[0]))


@pytest.mark.parametrize(
    ("attributes", "shape"),
    [
        ("strides=[8], pads=[4,4]", (6, 18, 16)),
        ("strides=[2], pads=[1,1], output_padding=[1], group=6", (6, 1, 3)),
        ("strides=[5]", (6, 1, 3)),
        ("strides=[4,3], dilations=[2,2], pads=[1,0,2,3], group=2", (6, 5, 3, 4)),
        ('strides=[2,2], auto_pad="SAME_UPPER"', (6, 4, 3, 3)),
    ],
)
def test_conv_transpose(attributes, shape):
    feeds = IMAGES if len(shape) == 4 else SIGNALS
    check(f"y = ConvTranspose<{attributes}>(x, w)", feeds, w=floats(*shape))


@pytest.mark.parametrize(
    "node",
    [
        "MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>",
        "MaxPool<kernel_shape=[2,3], strides=[2,2], dilations=[2,1], ceil_mode=1>",
        'MaxPool<kernel_shape=[3,3], strides=[2,2], auto_pad="SAME_UPPER">',
        "AveragePool<kernel_shape=[3,2], pads=[1,0,2,1]>",
        "AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1],"
        " count_include_pad=1>",
        "GlobalAveragePool",
        "GlobalMaxPool",
    ],
)
def test_pools(node):
    check(f"y = {node}(x)", IMAGES)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(mode):
    pads = np.array([0, 0, 2, -1, 0, 0, 3, 4])
    check(f'y = Pad<mode="{mode}">(x, pads, v)', IMAGES, pads=pads, v=np.float32(2.5))


@pytest.mark.parametrize(
    ("mode", "coordinates", "rounding", "scale"),
    [
        ("nearest", "asymmetric", "floor", 41),
        ("nearest", "asymmetric", "floor", 300),
        ("nearest", "asymmetric", "floor", 1.5),
        ("nearest", "asymmetric", "round_prefer_floor", 2),
        ("nearest", "half_pixel", "round_prefer_ceil", 2),
        ("nearest", "half_pixel", "ceil", 0.5),
        ("nearest", "align_corners", "round_prefer_ceil", 3),
        ("linear", "half_pixel", "floor", 2),
        ("linear", "pytorch_half_pixel", "floor", 1 / 3),
        ("linear", "align_corners", "floor", 2.5),
        ("linear", "asymmetric", "floor", 4),
    ],
)
def test_resize(mode, coordinates, rounding, scale):
    node = f"""y = Resize<mode="{mode}", nearest_mode="{rounding}",
        coordinate_transformation_mode="{coordinates}">(x, "", scales)"""
    check(node, IMAGES, scales=np.float32([1, 1, 2, scale]))


NETWORK = """
    a = Conv<pads=[1,1,1,1], strides=[2,2]>(x, w1)
    b = BatchNormalization(a, gain, bias, bias, gain)  c = HardSwish(b)
    d = MaxPool<kernel_shape=[2,2]>(c)  e = Conv<pads=[1,1,1,1], group=16>(d, w2, bias)
    f = InstanceNormalization(e, gain, bias)  g = Add(f, d)  h = LeakyRelu(g)
    i = GlobalAveragePool(h)  j = Sigmoid(i)  k = Mul(h, j)
    l = Resize(k, "", twice)  m = Concat<axis=1>(l, l)  n = Pad(m, pads)
    o = Conv(n, w3)  p = GlobalMaxPool(o)  y = Flatten(p)"""
WEIGHTS = {
    "w1": floats(16, 6, 3, 3),
    "w2": floats(16, 1, 3, 3),
    "w3": floats(5, 32, 2, 2) / 10,
    "gain": floats(16) ** 2 + 1,
    "bias": floats(16),
    "twice": np.float32([1, 1, 2, 2]),
    "pads": np.array([0, 1, 1, 0, 0, -1, 0, 2]),
}


def test_a_chain_keeps_its_channels_last_and_compiles_for_no_new_size(
    capfd, monkeypatch
):
    monkeypatch.setenv("SHAPEJIT_LOG", "info")
    model = model_of(NETWORK, IMAGES[0], WEIGHTS, dims={"x": "n,6,h,w"})
    ours, theirs = (
        whole(model, optimise=False, log_level=VERBOSE),
        without_plugin(model),
    )
    plan = capfd.readouterr().err.partition("shapejit plans ")[2]
    # Only the input and the last few numbers are ever seen the other way round.
    assert plan.count("transpose(input f32[n,6,h,w])") == 1
    assert plan.count("transpose(input f32[n,") == 2
    for height, width in [(5, 5), (32, 17), (6, 90)]:
        feed = {"x": floats(2, 6, height, width)}
        assert_same(ours.run(None, feed), theirs.run(None, feed), atol=1e-4)
    assert "shapejit: " not in capfd.readouterr().err


def test_f16_weights_and_images():
    x, w = floats(1, 6, 9, 9).astype("f2"), floats(20, 6, 3, 3).astype("f2")
    model = model_of("a = Conv(x, w)  y = Relu(a)", {"x": x}, {"w": w})
    assert_whole_and_same(model, {"x": x}, rtol=1e-3)


@pytest.mark.parametrize("ceil_mode", [0, 1])
def test_a_mean_does_not_count_what_a_short_input_lacks(ceil_mode):
    feeds = [{"x": floats(1, 1, n, 5)} for n in (4, 1, 2)]
    node = f"""y = AveragePool<kernel_shape=[4,2], strides=[4,2], pads=[1,0,0,0],
        count_include_pad=1, ceil_mode={ceil_mode}>(x)"""
    compare(model_of(node, feeds[0], dims={"x": "1,1,n,m"}), *feeds)


@pytest.mark.parametrize(
    "attributes",
    [
        'mode="linear"',
        'coordinate_transformation_mode="tf_half_pixel_for_nn",'
        ' nearest_mode="round_prefer_ceil"',
    ],
)
def test_a_resize_to_the_same_size_changes_nothing(attributes):
    feed = {"x": np.float32([[[[1, np.inf, 3, 4]]]])}
    constants = {"none": np.float32([]), "sizes": np.int64([1, 1, 1, 4])}
    node = f"y = Resize<{attributes}>(x, none, none, sizes)"
    compare(model_of(node, feed, constants, dims={"x": "1,1,1,n"}, opset=11), feed)
