"""Runs the examples in the tables of docs/differences.md."""

import math
import re
from functools import partial

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import shapejit as sj
from shapejit._schemas import SCHEMAS

from .dtypes import NAMES, to_numpy_dtype, to_tensor


def pytest_generate_tests(metafunc):
    page = (metafunc.config.rootpath / "docs" / "differences.md").read_text()
    libraries = ("PyTorch", "NumPy", "ONNX")
    metafunc.parametrize(
        ("library", "their_example", "our_example", "theirs", "ours"),
        [row for library in libraries for row in read_examples(page, library)],
    )


def read_examples(page, library):
    """For each row: the library's example, ours, its outcome, and ours."""
    section = page.split(f"\n## {library}\n")[1].split("\n## ")[0]
    for row in re.findall(r"^\| (?!Difference)(.*) \|$", section, re.MULTILINE):
        title, *cells = row.split(" | ")
        examples, theirs, ours = (re.findall("`(.*?)`", cell) for cell in cells)
        yield pytest.param(library, examples[0], examples[-1], *theirs, *ours, id=title)


def run_onnx_node(op, *inputs, **attributes):
    helper = onnx.helper
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    feeds = {name: x for name, x in zip(names, inputs, strict=True) if name}
    declared = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
        )
        for name, x in feeds.items()
    ]
    node = helper.make_node(op, names, ["y"], **attributes)
    output = helper.make_empty_tensor_value_info("y")
    model = helper.make_model_gen_version(
        helper.make_graph([node], op, declared, [output]),
        opset_imports=[helper.make_opsetid("", 21)],
    )
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)[0]


def functions_of(library):
    if library == "PyTorch":
        functional = vars(torch.nn.functional)
        return vars(torch) | functional | {"chunk_cat": torch._chunk_cat}
    if library == "NumPy":
        return vars(np) | {"slogdet": np.linalg.slogdet}
    ops = (schema.name for schema in onnx.defs.get_all_schemas())
    return {op: partial(run_onnx_node, op) for op in ops}


def show(value):
    if isinstance(value, list):
        return f"[{','.join(map(show, value))}]"
    return str(value).lower() if isinstance(value, bool) else f"{value:.4g}"


def outcome(example, functions, make_array):
    """As in "f32:[1,2]", or the name of the exception."""
    arrays = {name: partial(make_array, dtype=dtype) for dtype, name in NAMES.items()}
    try:
        result = eval(example, functions | arrays | {"nan": math.nan})
    except Exception as error:
        return type(error).__name__
    if result is None:
        return "None"
    tensor = to_tensor(result)
    return f"{NAMES[tensor.dtype]}:{show(tensor.tolist())}"


def make_numpy_array(values, dtype):
    return np.array(values, to_numpy_dtype(dtype))


@pytest.mark.filterwarnings("ignore:invalid value encountered in slogdet")
def test_difference(library, their_example, our_example, theirs, ours, device, place):
    def run_ours(name, *args, **kwargs):
        result = getattr(sj, name)(*args, **kwargs, device=device)
        sj.synchronize(device)
        return result

    def make_ours(values, dtype):
        return place(torch.tensor(values, dtype=dtype))

    make_theirs = torch.tensor if library == "PyTorch" else make_numpy_array
    assert outcome(their_example, functions_of(library), make_theirs) == theirs
    our_functions = {name: partial(run_ours, name) for name in SCHEMAS}
    assert outcome(our_example, our_functions, make_ours) == ours
