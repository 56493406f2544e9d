"""Plays a GPU framework, over the double of CUDA's driver that argv[1] names.

The double's memory is the host's. It runs no kernels, and does other work only
once that is waited for.
"""

import ctypes as c
import sys

import pytest

import shapejit as sj

CUDA = 2
GPU = 1
driver = c.CDLL(sys.argv[1])


def cu(name, version, *args):
    address = c.c_void_p()
    driver.cuGetProcAddress_v2(
        f"cu{name}".encode(), c.byref(address), version, c.c_uint64(1), None
    )
    assert c.CFUNCTYPE(c.c_int)(address.value)(*args) == 0, name


def made_by(name, version, *args):
    handle = c.c_void_p()
    cu(name, version, c.byref(handle), *args)
    return handle


def new_stream(gpu):
    cu("CtxPushCurrent", 4000, made_by("DevicePrimaryCtxRetain", 7000, gpu))
    return made_by("StreamCreate", 2000, 1)


class DLTensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("dtype", c.c_uint8 * 4),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.c_void_p),
        ("byte_offset", c.c_uint64),
    )


class Managed(c.Structure):
    _fields_ = (("header", c.c_uint64 * 4), ("tensor", DLTensor))


class Tensor:
    """f32[size], on the GPU."""

    def __init__(self, size):
        data = made_by("MemAlloc", 3020, c.c_size_t(4 * size))
        shape = c.pointer(c.c_int64(size))
        self.size = size
        self.managed = Managed((1,), DLTensor(data, (CUDA, GPU), 1, (2, 32, 1), shape))

    def __dlpack__(self, **options):
        make = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)
        capsule = make(("PyCapsule_New", c.pythonapi))
        return capsule(c.addressof(self.managed), b"dltensor_versioned", None)


allocated = {}


@c.CFUNCTYPE(
    c.c_int, c.POINTER(DLTensor), c.POINTER(c.c_void_p), c.c_void_p, c.c_void_p
)
def allocate(like, out, context, set_error):
    tensor = Exchanging(like[0].shape[0])
    out[0] = c.addressof(tensor.managed)
    allocated[out[0]] = tensor
    return 0


@c.CFUNCTYPE(c.c_int, c.c_void_p, c.POINTER(c.c_void_p))
def to_object(managed, out):
    c.pythonapi.Py_IncRef(c.py_object(allocated[managed]))
    out[0] = id(allocated[managed])
    return 0


@c.CFUNCTYPE(c.c_int, c.py_object, c.POINTER(DLTensor))
def view_object(tensor, out):
    out[0] = tensor.managed.tensor
    return 0


@c.CFUNCTYPE(c.c_int, c.c_int32, c.c_int32, c.POINTER(c.c_void_p))
def current_stream(kind, index, out):
    out[0] = stream.value
    return 0


FUNCTIONS = [allocate, None, to_object, view_object, current_stream]
TABLE = (c.c_void_p * 7)(1, None, *(c.cast(f, c.c_void_p) for f in FUNCTIONS))
c.pythonapi.PyCapsule_New.restype = c.py_object


class Exchanging(Tensor):
    __dlpack_c_exchange_api__ = c.pythonapi.PyCapsule_New(
        TABLE, b"dlpack_exchange_api", None
    )


@c.CFUNCTYPE(c.c_int, c.c_int32, c.c_int32, c.POINTER(c.c_void_p))
def foreign_stream(kind, index, out):
    out[0] = foreign.value
    return 0


FOREIGN_TABLE = (c.c_void_p * 7)(*TABLE[:-1], c.cast(foreign_stream, c.c_void_p))


class Foreign(Tensor):
    """Of a second library, which has a stream of its own."""

    __dlpack_c_exchange_api__ = c.pythonapi.PyCapsule_New(
        FOREIGN_TABLE, b"dlpack_exchange_api", None
    )


def finish(which):
    cu("StreamSynchronize", 2000, which)


def captured(call):
    """In the relaxed mode, since this framework has no pool to allocate from."""
    cu("ThreadExchangeStreamCaptureMode", 10010, c.byref(c.c_int(2)))
    driver.BeginCapture(stream)
    try:
        call()
    finally:
        driver.EndCapture(stream)


def waits(call, on):
    """Whether work that is queued on a stream before the call is done after it."""
    flag = made_by("MemAlloc", 3020, c.c_size_t(1))
    c.memset(flag, 0, 1)
    cu("MemsetD8Async", 3020, flag, 1, c.c_size_t(1), on)
    call()
    return c.string_at(flag, 1) == b"\1"


cu("Init", 2000, 0)
other_gpus_stream = new_stream(0)
stream, foreign = new_stream(GPU), new_stream(GPU)

x = Exchanging(3)
result = sj.fmod(x, 2)
assert (type(result), result.size) == (Exchanging, 3)
twice = sj.jit(lambda y: sj.fmod(sj.fmod(y, 3), 2), "f32[n]", device="cuda:1")
assert type(twice(x)) is Exchanging
assert not waits(lambda: (sj.fmod(x, 2), twice(x)), stream)
assert waits(lambda: sj.synchronize("cuda:1"), stream)

plain = Tensor(3)
assert sj.fmod(plain, 2).__dlpack_device__() == (CUDA, GPU)
assert waits(lambda: sj.fmod(plain, 2, out=plain), None)

# The call comes after each library's work, and before what each does next.
y = Foreign(3)
assert not waits(lambda: (sj.fmod(x, x), finish(stream)), foreign)
assert waits(lambda: (sj.fmod(x, y), finish(stream)), foreign)
assert waits(lambda: (sj.fmod(x, y), finish(foreign)), stream)
assert waits(lambda: sj.fmod(x, plain), None)
with pytest.raises(ValueError, match="different streams"):
    captured(lambda: sj.fmod(x, y))

# A graph takes its scratch from the library, and outlives a change of settings.
long = Exchanging(100_000)
sj.softmax(long)
captured(lambda: (sj.softmax(long), twice(x)))
sj.set_deterministic(True)
twice(x)
driver.Replay(stream)
sj.synchronize("cuda:1")
assert driver.CountViolations() == 0

stream = other_gpus_stream
try:
    sj.fmod(x, 2)
except ValueError as error:
    print(error)
