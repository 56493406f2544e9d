"""Statically quantised models, which run on their codes from end to end."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from sessions import (
    VERBOSE,
    assert_whole_and_same,
    floats,
    model_of,
    unclaimed,
    whole,
    with_plugin,
    without_plugin,
)

NETWORK = """
    a = Conv<pads=[1,1,1,1]>(x, w1, b)  c = Relu(a)
    d = MaxPool<kernel_shape=[2,2], strides=[2,2]>(c)
    e = Conv<pads=[1,1,1,1], group=24>(d, w2, b)  f = Conv(e, w3, b)  g = Add(f, d)
    h = Reshape(g, rows)  i = Transpose<perm=[0,2,1]>(h)
    j = MatMul(h, i)  y = MatMul(j, w4)"""
WEIGHTS = {
    "w1": floats(24, 3, 3, 3) / 5,
    "w2": floats(24, 1, 3, 3) / 3,
    "w3": floats(24, 24, 1, 1) / 5,
    "w4": floats(24, 40),
    "b": floats(24) / 4,
    "rows": np.array([0, 24, -1]),
}
FEED = {"x": floats(4, 3, 14, 10)}
ORIGINAL = model_of(NETWORK, FEED, WEIGHTS, dims={"x": "n,3,h,w"})


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = iter([FEED])

    def get_next(self):
        return next(self.feeds, None)


def quantised(path, **settings):
    quantization.quantize_static(
        onnx.shape_inference.infer_shapes(ORIGINAL), path, Calibration(), **settings
    )
    return path


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"per_channel": True, "activation_type": quantization.QuantType.QUInt8},
        {
            "activation_type": quantization.QuantType.QUInt8,
            "weight_type": quantization.QuantType.QUInt8,
        },
    ],
    ids=["i8", "by channel", "u8"],
)
def test_products_are_of_bytes_and_as_close_as_stock(settings, tmp_path, capfd):
    model = quantised(tmp_path / "model.onnx", **settings)
    (ours,) = whole(model, log_level=VERBOSE).run(None, FEED)
    plan = capfd.readouterr().err.partition("shapejit plans ")[2]
    assert plan.count("int_matmul(") == 3  # One is the pointwise convolution.
    assert plan.count("convolve(input i8") + plan.count("convolve(input u8") == 2
    assert "pool(input f32" not in plan
    (true,) = without_plugin(ORIGINAL).run(None, FEED)
    # Unoptimised, it computes what the file says, in floats.
    (theirs,) = without_plugin(model, optimise=False).run(None, FEED)
    assert np.linalg.norm(ours - true) < 1.02 * np.linalg.norm(theirs - true)
    assert np.linalg.norm(ours - theirs) < 0.2 * np.linalg.norm(theirs - true)


def test_what_follows_a_quantised_convolution_that_is_left_stays_with_it(tmp_path):
    model = quantised(tmp_path / "model.onnx")
    left = set(unclaimed(with_plugin(model, leave=["Conv"], claim_all=False)))
    assert {"Conv", "MaxPool", "Add"} <= left
    assert "MatMul" not in left


@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_conv_integer_is_exact(dtype):
    random = np.random.default_rng(0)
    limits = np.iinfo(dtype)
    x, w = (
        random.choice([limits.min, limits.max, 3], s).astype(dtype)
        for s in [(2, 10, 8, 8), (18, 5, 3, 3)]
    )
    constants = {"w": w, "xz": np.array(7, dtype), "wz": np.array(100, dtype)}
    model = model_of(
        "y = ConvInteger<pads=[1,2,1,0], group=2>(x, w, xz, wz)", {"x": x}, constants
    )
    assert_whole_and_same(model, {"x": x})
