"""Arrays come in without copies, and results go out in the caller's type."""

import array
import ctypes as c
import sys
import types
import weakref

import ml_dtypes
import numpy as np
import pytest
import torch

import shapejit as sj
from shapejit._scalars import LONG_NAMES


class Foreign:
    """An array of a library that is known only through DLPack."""

    def __init__(self, inner):
        self.inner = inner

    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()


class Unversioned(Foreign):
    def __dlpack__(self, stream=None):
        return self.inner.__dlpack__()


class Adopting(Foreign):
    __module__ = "some_library.arrays"


class WithoutExchange(torch.Tensor):
    """Stands for the tensors of an older PyTorch."""

    __dlpack_c_exchange_api__ = None


def capsule_function(name, result, *arguments):
    return c.PYFUNCTYPE(result, *arguments)((f"PyCapsule_{name}", c.pythonapi))


open_capsule = capsule_function(
    "GetPointer", c.POINTER(c.c_void_p), c.py_object, c.c_char_p
)
new_capsule = capsule_function("New", c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)
EXCHANGE = b"dlpack_exchange_api"
PYTORCHS = open_capsule(torch.Tensor.__dlpack_c_exchange_api__, EXCHANGE)[:7]
TakesObject = c.PYFUNCTYPE(c.c_int, c.py_object, c.c_void_p)


@TakesObject
def view_object(array, out):
    return TakesObject(PYTORCHS[5])(array.inner, out)


@TakesObject
def from_object(array, out):
    status = TakesObject(PYTORCHS[3])(array.inner, out)
    managed = c.cast(out, c.POINTER(c.POINTER(c.c_uint64)))[0]
    managed[3] = array.read_only  # Its flags.
    return status


class Exchanging(Foreign):
    """Of a library with DLPack's C functions, which it borrows from PyTorch."""

    table = (c.c_void_p * 7)(*PYTORCHS)
    table[3], table[5] = (c.cast(f, c.c_void_p) for f in (from_object, view_object))
    __dlpack_c_exchange_api__ = new_capsule(table, EXCHANGE, None)

    def __init__(self, x):
        self.read_only = not x.flags.writeable
        self.inner = torch.from_numpy(x.copy() if self.read_only else x)


def from_numpy(x):
    return torch.from_numpy(x).as_subclass(WithoutExchange)


KINDS = {
    "numpy": np.asarray,
    "pytorch": torch.from_numpy,
    "older pytorch": from_numpy,
    "dlpack": Foreign,
    "exchange": Exchanging,
    "buffer": memoryview,
}
each_kind = pytest.mark.parametrize("wrap", KINDS.values(), ids=KINDS)


@pytest.mark.parametrize("dtype", LONG_NAMES.values())
@pytest.mark.parametrize("library", [np, torch], ids=["numpy", "pytorch"])
def test_every_dtype_comes_back_in_kind(library, dtype):
    dtype = np.dtype(dtype) if library is np else getattr(torch, dtype)
    zeros, ones = library.zeros(3, dtype=dtype), library.ones(1, dtype=dtype)
    result = sj.index_copy(zeros, 0, library.arange(1, 2), ones)
    assert (type(result), result.dtype) == (type(zeros), dtype)
    assert result.tolist() == [0, 1, 0]


@each_kind
def test_views_are_read_and_written_in_place(wrap):
    base = np.arange(24, dtype="f4").reshape(4, 6)
    wanted = base.copy()
    wanted.T[1::2, 1:] %= 4
    view = wrap(base.T[1::2, 1:])
    assert sj.fmod(view, 4, out=view) is view
    np.testing.assert_array_equal(base, wanted)


@each_kind
@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (2, 3)])
def test_results_are_new_and_writable(wrap, shape):
    x = np.full(shape, 7, "f4")
    result = np.from_dlpack(sj.fmod(wrap(x), 4))
    np.testing.assert_array_equal(result, np.full(shape, 3, "f4"), strict=True)
    assert result.flags.writeable
    assert not np.shares_memory(result, x)


def test_out_on_the_device(device, place):
    x = place(torch.arange(6.0).reshape(2, 3).T)
    assert sj.fmod(x, 4, out=x, device=device) is x
    assert x.tolist() == [[0, 3], [1, 0], [2, 1]]
    assert sj.fmod(x, 2, device=device).device == x.device


def test_a_gpu_runs_on_pytorchs_current_stream(on_gpu, place):
    if not on_gpu:
        pytest.skip("needs a GPU")
    x = place(torch.zeros(1 << 20))
    sj.fmod(x, 4)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream(x.device)):
        torch.cuda._sleep(100_000_000)
        assert sj.fmod(x.fill_(7), 4).unique().tolist() == [3]


def test_negative_and_zero_strides():
    x = np.arange(6, dtype="f4").reshape(2, 3)[::-1, ::-1]
    y = np.broadcast_to(np.float32(4), x.shape)
    np.testing.assert_array_equal(sj.fmod(x, y), np.fmod(x, y))


def test_the_first_array_decides_the_kind():
    x, t = np.ones(2, "f4"), torch.ones(2)
    assert type(sj.fmod(x, t)) is np.ndarray
    assert type(sj.fmod(t, x)) is torch.Tensor
    assert type(sj.fmod(3.0, t)) is torch.Tensor
    assert type(sj.fmod(3.0, 2.0)) is np.ndarray


def test_a_librarys_from_dlpack_makes_its_results(monkeypatch):
    library = types.SimpleNamespace(from_dlpack=lambda x: Adopting(np.from_dlpack(x)))
    monkeypatch.setitem(sys.modules, "some_library", library)
    result = sj.fmod(Adopting(np.array([5], "f4")), 3)
    assert type(result) is Adopting
    assert result.inner.tolist() == [2]


def test_the_standard_librarys_buffers():
    assert memoryview(sj.fmod(array.array("f", [5, 6]), 4)).tolist() == [1, 2]
    with pytest.raises(TypeError, match="format 'H'"):
        sj.fmod(array.array("H", [5]), 4)


@pytest.mark.parametrize("wrap", [np.asarray, Foreign, Exchanging, memoryview])
def test_read_only_arrays_are_inputs_only(wrap):
    x = np.array([5], "f4")
    x.flags.writeable = False
    assert np.from_dlpack(sj.fmod(wrap(x), 3)).tolist() == [2]
    with pytest.raises(ValueError, match="fmod: out is read-only"):
        sj.fmod(x, 3, out=wrap(x))
    assert x.tolist() == [5]


def test_dlpack_0_counts_as_read_only():
    x = Unversioned(np.array([5], "f4"))
    assert np.from_dlpack(sj.fmod(x, 3)).tolist() == [2]
    with pytest.raises(ValueError, match="read-only"):
        sj.fmod(x, 3, out=x)


def test_read_only_bfloat16():
    x = np.array([5], ml_dtypes.bfloat16)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        sj.fmod(x, 3, out=x)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: np.ones(2, ">f4"), TypeError, "input has the dtype >f4"),
        (lambda: np.ones(2, "u2"), TypeError, "uint16"),
        (lambda: np.ones(2, "c8"), TypeError, "complex64"),
        (lambda: np.ones(2, "O"), TypeError, "object"),
        (lambda: np.ones(2, "m8[s]"), TypeError, "timedelta"),
        (lambda: np.ones(2, "f4,u1")["f0"], ValueError, "whole number of elements"),
        (lambda: np.ones(9, "u1")[1:].view("f4"), ValueError, "aligned"),
        (lambda: np.ones([1] * 9), sj.ShapeError, "rank 9"),
        (lambda: np.ma.masked_equal([1, 2], 1), TypeError, "MaskedArray"),
        (lambda: torch.ones([1] * 9), sj.ShapeError, "rank 9"),
        (lambda: torch.ones(2, dtype=torch.complex64), TypeError, "dtype"),
        (lambda: torch.ones(2).to_sparse(), TypeError, "not a strided array"),
        (lambda: torch.ones(2, device="meta"), TypeError, "not a strided array"),
        (lambda: torch.tensor([1j, 2j]).conj().imag, ValueError, "resolve_neg"),
        (lambda: torch.tensor(1j).conj().imag, ValueError, "resolve_neg"),
        (lambda: torch.ones(2, requires_grad=True), ValueError, "requires grad"),
    ],
)
def test_arrays_that_are_refused(make, error, message):
    x = make()
    with pytest.raises(error, match=message):
        sj.fmod(x, 2)


def test_parameters_are_taken_where_no_gradient_is_wanted():
    weight = torch.nn.Parameter(torch.tensor([5.0]))
    with torch.no_grad():
        assert sj.fmod(weight, 3).tolist() == [2]


@each_kind
def test_no_reference_is_kept(wrap):
    x = np.ones(2, "f4")
    alive = weakref.ref(x)
    sj.fmod(wrap(x), 2, out=wrap(x))
    with pytest.raises(sj.ShapeError):
        sj.fmod(wrap(x), np.ones(3, "f4"))
    result = weakref.ref(sj.fmod(x, 2))
    del x
    assert alive() is None
    assert result() is None


@each_kind
def test_a_channels_last_result(wrap):
    x = np.arange(24, dtype="f4").reshape(1, 2, 4, 3).transpose(0, 3, 1, 2)
    result = np.from_dlpack(sj.upsample_nearest(wrap(x), scale_factor=2))
    np.testing.assert_array_equal(result, x.repeat(2, axis=2).repeat(2, axis=3))
    assert result.transpose(0, 2, 3, 1).flags.c_contiguous


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(2, 2, 4, 3), (1, 1, 4, 3), (0, 2, 4, 3)])
def test_a_strided_numpy_result_owns_its_memory(dtype, shape):
    x = np.arange(np.prod(shape)).astype(dtype).reshape(shape).transpose(0, 3, 1, 2)
    result = sj.upsample_nearest(x, scale_factor=2)
    np.testing.assert_array_equal(result, x.repeat(2, 2).repeat(2, 3), strict=True)
    assert result.flags.owndata


def test_a_list_of_thousands(run):
    tensors = [torch.tensor([i, -i]) for i in range(3000)]
    assert torch.equal(run(sj.chunk_cat, tensors, 0, 2), torch.stack(tensors, dim=1))
