"""Operators as Python functions: signatures, arguments, errors and inference."""

import builtins
import inspect
import pickle
import re
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch

import shapejit as sj
from shapejit._schemas import SCHEMAS

ROOT = Path(__file__).parents[2]


def command(*words):
    return subprocess.check_output(
        [sys.executable, "-m", "shapejit", *words], text=True
    )


def test_functions_match_the_command_lines_reference():
    pages = ("\n" + command("ops", "--all")).split("\n## ")[1:]
    assert [page.split()[0] for page in pages] == list(SCHEMAS)
    for page in pages:
        name, signature, text = page.split("\n\n", 2)
        function = getattr(sj, name)
        assert name in sj.__all__ or hasattr(builtins, name)
        assert function.__doc__.startswith(text)
        *own, out, device = inspect.signature(function).parameters.values()
        namespace = {}
        exec(f"def {signature.strip()}: pass", namespace)
        assert inspect.Signature(own) == inspect.signature(namespace[name])
        assert (str(out), str(device)) == ("out=None", "device=None")
        assert out.kind == inspect.Parameter.KEYWORD_ONLY


def test_stubs_are_current():
    generator = ROOT / "python/stubs/generate.py"
    wanted = subprocess.check_output([sys.executable, generator], text=True)
    current = (ROOT / "python/shapejit/_operators.pyi").read_text() == wanted
    assert current, "the type stubs are stale; run scripts/operators"


def test_functions_pickle_by_name():
    assert pickle.loads(pickle.dumps(sj.fmod)) is sj.fmod


def test_keywords_in_any_order(run):
    index, source = torch.tensor([2]), torch.tensor([7.0])
    result = run(sj.index_copy, source=source, index=index, dim=0, input=torch.zeros(3))
    assert result.tolist() == [0, 0, 7]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: sj.fmod(x), TypeError, r"other is missing.*fmod\(input, other"),
        (lambda x: sj.fmod(x, x, x), TypeError, "too many positional"),
        (lambda x: sj.fmod(x, x, input=x), TypeError, "input is given twice"),
        (lambda x: sj.fmod(x, x, mode=1), TypeError, "unknown argument 'mode'"),
        (lambda x: sj.one_hot(x, x), TypeError, "num_classes must be an integer"),
        (lambda x: sj.one_hot(x, 2.0), TypeError, "num_classes must be an integer"),
        (lambda x: sj.fmod(x, {}), TypeError, "other cannot take the type dict"),
        (lambda x: sj.fmod(x, 1j), TypeError, "other cannot take the type complex"),
        (lambda x: sj.fmod(x, np.timedelta64(1, "ns")), TypeError, "timedelta"),
        (lambda x: sj.fmod(x, [1, 2, 3]), TypeError, "other must be a tensor"),
        (lambda x: sj.fmod(x, [[1]]), TypeError, "other cannot take the type list"),
        (lambda x: sj.fmod(x, 2**63), ValueError, "does not fit in 64 bits"),
        (lambda x: sj.fmod(x, x[:2]), sj.ShapeError, r"i64\[3\].*i64\[2\]"),
        (lambda x: sj.fmod(x, x, out=3), TypeError, "out must be an array"),
        (lambda x: sj.fmod(x, x, out=(x, x)), TypeError, "one array for each"),
        (lambda x: sj.fmod(x, x, out=np.arange(4)), sj.ShapeError, r"\[3\]"),
        (lambda x: sj.fmod(x, x, device="tpu"), sj.DeviceError, "tpu"),
        (lambda x: sj.fmod(x, x, device="cpu\0"), ValueError, "null"),
        (lambda x: sj.bincount(x * 1.0), TypeError, r"x \(f64\)"),
        (lambda x: sj.one_hot(x, dtype=np.uint16), (TypeError, ValueError), "uint16"),
        (lambda x: sj.one_hot(x, 2**58), MemoryError, "allocate"),
        (lambda x: sj.one_hot(torch.tensor(x), 2**58), MemoryError, "allocate"),
        (lambda x: sj.scatter_reduce(x, 0, x, x, "sum\0"), ValueError, "null"),
        (lambda x: sj.scatter_reduce(x, 0, x, x, "max"), ValueError, "amax"),
        (lambda x: sj.scatter_reduce(x, 1, x, x, "sum"), IndexError, "dim"),
        (lambda x: sj.set_num_threads(0), ValueError, "at least 1"),
    ],
)
def test_wrong_calls(call, error, message):
    with pytest.raises(error, match=message):
        call(np.arange(3))


def test_error_classes():
    assert issubclass(sj.ShapeError, ValueError)
    assert type(pickle.loads(pickle.dumps(sj.DeviceError("x")))) is sj.DeviceError


def test_bad_data_leaves_the_device_usable(run):
    zeros = torch.zeros(3)
    with pytest.raises(IndexError, match="3"):
        run(sj.index_copy, zeros, 0, torch.tensor([3]), torch.ones(1))
    result = run(sj.index_copy, zeros, 0, torch.tensor([1]), torch.ones(1))
    assert result.tolist() == [0, 1, 0]


@pytest.mark.parametrize("profile", ["sim", "sim:wave64"])
def test_the_simulator_takes_host_arrays_and_reports_from_the_call(profile):
    zeros, one = np.zeros(3, "f4"), np.ones(1, "f4")
    with pytest.raises(IndexError, match="3"):
        sj.index_copy(zeros, 0, np.array([3]), one, device=profile)
    result = sj.index_copy(zeros, 0, np.array([1]), one, device=profile)
    assert result.tolist() == [0, 1, 0]


def test_device_may_be_pytorchs():
    assert sj.fmod(torch.tensor([5.0]), 3, device=torch.device("cpu")).item() == 2


@pytest.mark.parametrize(
    "scalar",
    [np.float64(2), np.float16(2), np.int64(2), np.uint32(2), ml_dtypes.bfloat16(2)],
    ids=lambda scalar: type(scalar).__name__,
)
def test_numpy_scalars_do_not_widen_an_array(scalar):
    result = sj.fmod(np.array([5], "f4"), scalar)
    assert (result.dtype, result.tolist()) == (np.float32, [1])


def test_numpy_scalars_as_attributes():
    result = sj.one_hot(np.array([-1]), np.int32(2), wrap_negative=np.True_)
    assert result.tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("dtype", "wanted"),
    [
        ("f32", torch.float32),
        ("float32", torch.float32),
        (np.float32, torch.float32),
        (np.dtype("f4"), torch.float32),
        (torch.float32, torch.float32),
        (np.longlong, torch.int64),
        (None, torch.int64),
        (np.bool_, torch.bool),
        (bool, torch.bool),
        (torch.bfloat16, torch.bfloat16),
        (ml_dtypes.bfloat16, torch.bfloat16),
    ],
)
def test_dtype_arguments(dtype, wanted):
    assert sj.one_hot(torch.tensor([1]), 2, dtype=dtype).dtype == wanted


def test_infer():
    result = sj.infer("bincount", "i64[n]", minlength=5)
    assert (result.outputs[0].dtype, result.outputs[0].shape) == ("i64", (-1,))
    assert result.guards == []
    (output,) = sj.infer("one_hot", "i32[t,8]", 4, dtype=np.float16).outputs
    assert (str(output), output.shape) == ("f16[t,8,4]", (-1, 8, 4))


def test_infer_judges_each_comparison_by_itself():
    options = {"axis": 0, "broadcast": False}
    with pytest.raises(sj.ShapeError, match=r"indices dim 0 \(5\)"):
        sj.infer("put_along_axis", "f32[-1]", "i64[5]", "f32[3]", **options)
    result = sj.infer("put_along_axis", "f32[3]", "i64[5]", "f32[-1]", **options)
    assert len(result.guards) == 1
    assert "values" in result.guards[0]


def test_infer_takes_attributes_in_place_or_by_name():
    in_place = sj.infer("scatter_reduce", "f32[3]", 0, "i64[n]", "f32[n]", "sum")
    by_name = sj.infer(
        "scatter_reduce", "f32[3]", "i64[n]", "f32[n]", dim=0, reduce="sum"
    )
    assert in_place == by_name


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("nothing",), ValueError, "the operators are .*fmod"),
        (("fmod", "f32[", 1), ValueError, r"f32\["),
        (("fmod", "f32[2]", 1, 1), TypeError, "too many"),
        (("fmod", np.ones(2), 1), TypeError, "needs a type"),
    ],
)
def test_wrong_inferences(arguments, error, message):
    with pytest.raises(error, match=message):
        sj.infer(*arguments)


def test_new_sizes_load_no_kernels(run):
    def loaded():
        stats = sj.stats()
        return stats["compiles"] + stats["disk_hits"]

    before, hits = loaded(), sj.stats()["memory_hits"]
    for size in range(1, 2001):
        run(sj.fmod, torch.ones(size), 2.0)
    assert loaded() - before <= 16
    assert sj.stats()["memory_hits"] - hits >= 2000 - 16


def test_the_examples_in_the_docs():
    page = (ROOT / "docs/python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_infer_takes_lists():
    (output,) = sj.infer("chunk_cat", ["f32[4,3]", "f32[n]"], 0, 2).outputs
    assert output.shape == (2, -1)


def test_a_star_import_leaves_the_builtins_alone():
    names = {}
    exec("from shapejit import *", names)
    assert "fmod" in names
    assert not {"abs", "max", "pow", "slice", "sum"} & set(names)
