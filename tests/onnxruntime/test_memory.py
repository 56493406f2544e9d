"""A session holds each weight once, and no wider than the model does."""

import os
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from sessions import VERBOSE, model_of, parse, whole

SIDE = 2048

MEASURE = """
import ctypes
import re
import sys
import numpy as np
from sessions import make_options, parse, with_plugin
from shapejit.onnxruntime import session

def resident_bytes():
    ctypes.CDLL(None).malloc_trim(0)
    with open("/proc/self/status") as status:
        return int(re.search(r"RssAnon:\\s*(\\d+)", status.read())[1]) << 10

first = with_plugin(parse("(float x) => (float y) { y = Neg(x) }"))
sessions = []
for path in sys.argv[1:]:
    before = resident_bytes()
    options = make_options()
    options.add_session_config_entry(
        "optimization.disable_specified_optimizers", "ConstantFolding"
    )
    sessions.append(session(path, options))
    (x,) = sessions[-1].get_inputs()
    sessions[-1].run(None, {"x": np.ones(x.shape, np.float32)})
    print(resident_bytes() - before)
"""

# Each has the weights v and w, of this dtype.
GRAPHS = {
    "f16": (
        "FLOAT16",
        """h = Cast<to=10>(x)  a = MatMul(h, v)  b = Gemm<transB=1>(a, w)
           y = Cast<to=1>(b)""",
    ),
    "f16 in several uses": (
        "FLOAT16",
        """h = Cast<to=10>(x)  a = MatMul(h, v)  b = MatMul(a, v)
           c = Gemm<transB=1>(b, v)  d = MatMul(c, w)  e = MatMul(d, w)
           y = Cast<to=1>(e)""",
    ),
    "bf16": (
        "BFLOAT16",
        "h = Cast<to=16>(x)  a = MatMul(h, v)  b = MatMul(a, w)  y = Cast<to=1>(b)",
    ),
    "bf16 that is cast": (
        "BFLOAT16",
        "p = Cast<to=1>(v)  q = Cast<to=1>(w)  a = MatMul(x, p)  y = MatMul(a, q)",
    ),
    "in several partitions": (
        "FLOAT",
        """a = MatMul(x, v)  b = MatMul(a, w)  c = Atan(b)  d = MatMul(c, w)
           y = MatMul(d, v)""",
    ),
}


@pytest.fixture(scope="module")
def growth(tmp_path_factory):
    """How many times its weights' bytes each graph's session keeps resident."""
    random = np.random.default_rng(0)
    folder = tmp_path_factory.mktemp("models")
    paths = []
    for element_type, body in GRAPHS.values():
        dtype = onnx.helper.tensor_dtype_to_np_dtype(
            getattr(onnx.TensorProto, element_type)
        )
        model = parse(f"(float[1, {SIDE}] x) => (float[] y) {{ {body} }}")
        for name in "vw":
            weight = random.random((SIDE, SIDE), np.float32).astype(dtype)
            model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
        paths.append(folder / f"{len(paths)}.onnx")
        onnx.save(model, paths[-1])
    output = subprocess.check_output(
        [sys.executable, "-c", MEASURE, *paths],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    )
    return {
        name: int(grown) / path.stat().st_size
        for name, path, grown in zip(GRAPHS, paths, output.split(), strict=True)
    }


@pytest.mark.parametrize("name", GRAPHS)
def test_weights_are_held_once_and_narrow(growth, name):
    # A second or a wider copy of either weight would make it 1.5.
    assert 0.9 < growth[name] < 1.3


@pytest.mark.parametrize("external", [False, True])
def test_a_small_table_is_read_in_place_only_beside_mapped_weights(
    external, tmp_path, capfd
):
    random = np.random.default_rng(0)
    table, weights = random.random((600, 512), "f4"), random.random((512, 900), "f4")
    feed = {"ids": np.int64([599, 3])}
    nodes = "rows = Gather(table, ids)  y = MatMul(rows, weights)"
    model = model_of(nodes, feed, {"table": table, "weights": weights})
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=external)
    session = whole(tmp_path / "model.onnx", log_level=VERBOSE)
    (held,) = re.findall(r"constants\D+(\d+)", capfd.readouterr().err)
    assert (int(held) < table.nbytes + weights.nbytes) == external
    (y,) = session.run(None, feed)
    np.testing.assert_allclose(y, table[feed["ids"]] @ weights, rtol=1e-5)
