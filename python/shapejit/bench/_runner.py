"""What runs in a peer's process: it checks calls, keeps them, and times them."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

import shapejit as sj

from . import _equivalents, _limits
from ._call import Call, array_device, copy_to, size_in_bytes
from ._process import wait_until_idle
from ._rows import Draw, Row, Variant
from ._timing import Work, time_calls

# What shapejit's sums in f32 may lose, as a share of the largest result.
_SUM_ERROR = 1e-5

_prepared: dict[str, list[Work]] = {}


class WrongResultError(RuntimeError):
    pass


@dataclass(frozen=True)
class Load:
    """The size of a job."""

    traffic: int = 0  # Bytes read and written.
    flops: int = 0
    footprint: int = 0  # Bytes of all its arrays.
    scratch: int | None = None  # Bytes of shapejit's workspace, if asked for.


def prepare_row(
    key: str,
    peer: str,
    row: Row,
    variant: Variant,
    device: str,
    *,
    scratch: bool = False,
) -> Load:
    """Raises WrongResultError if the result is wrong. It can be timed even so."""
    call = row.make(Draw(variant))
    expected = _reference(call, exact=row.tolerance == 0)
    if (where := array_device(device)) != "cpu":
        call = call.map(partial(copy_to, where))
    work = call.eager(device) if peer == "shapejit" else _equivalents.PEERS[peer](call)
    result = work()
    _prepared[key] = [work]
    actual = _equivalents.to_host_tensor(result)
    if row.tolerance == 0:
        is_right = _is_equal(actual, expected)
    elif peer == "shapejit":
        dtype = next(t.dtype for t in call.inputs() if t.is_floating_point())
        is_right = actual.dtype == dtype and _is_close(
            actual, expected, _SUM_ERROR, of_each=torch.finfo(dtype).eps / 2
        )
    else:
        is_right = _is_close(actual, expected, row.tolerance)
    if not is_right:
        raise WrongResultError(f"{peer} gives a wrong result for {row.name}")
    if peer != "shapejit":
        return Load()
    sj.synchronize(device)
    return Load(
        traffic=call.traffic(result),
        flops=call.flops(result),
        footprint=sum(map(size_in_bytes, [*call.inputs(), result])),
        scratch=_workspace_bytes(call, device) if scratch else None,
    )


def _workspace_bytes(call: Call, device: str) -> int:
    return call.jit(device, static=False)._workspace_bytes(*call.inputs())


def _reference(call: Call, exact: bool) -> torch.Tensor:
    """PyTorch's result on the CPU: in f64, unless it is exact anyway."""
    out = call.kwargs.get("out")

    def convert(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.is_floating_point() and not exact:
            return tensor.double()
        return tensor.clone() if id(tensor) == id(out) else tensor

    result: torch.Tensor = _equivalents.eager(call.map(convert))()
    return result


def _is_equal(actual: torch.Tensor, expected: torch.Tensor) -> bool:
    # NaNs are equal only to the slower test.
    return actual.dtype == expected.dtype and (
        torch.equal(actual, expected) or _is_close(actual, expected, 0)
    )


def _is_close(
    actual: torch.Tensor, expected: torch.Tensor, of_largest: float, of_each: float = 0
) -> bool:
    """An element may be off by a share of the largest one plus a share of itself."""
    if actual.shape != expected.shape:
        return False
    actual, expected = actual.double(), expected.double()
    allowed = expected.nan_to_num(0, 0, 0).abs_()
    of_all = of_largest * float(allowed.max())
    # Only infinities and NaNs need allclose, which takes several times as long.
    return bool(
        ((actual - expected).abs_() <= allowed.mul_(of_each).add_(of_all)).all()
    ) or torch.allclose(actual, expected, of_each, of_all, equal_nan=True)


def prepare_limit(key: str, load: Load, device: str) -> Load:
    """Prepares the work that bounds a job of this size, and returns its size."""
    if load.flops:
        loop, flops = _limits.multiply_adds(torch.float32, device)
        _prepared[key], limit = [loop], Load(flops=flops)
    else:
        _prepared[key], limit = _limits.copies(load.traffic, device), load
    for work in _prepared[key]:
        work()
    return limit


def measure(key: str, seconds: float, device: str) -> float:
    """The time of the fastest way to do what was prepared under `key`."""
    times = []
    for work in _prepared[key]:
        times.append(time_calls(work, seconds / len(_prepared[key]), device))
        wait_until_idle()
    return min(times)


def forget() -> None:
    _prepared.clear()


def time_first_calls(peer: str, device: str) -> tuple[float, float]:
    """Seconds until a new process has its first operator, and each of the next."""
    where = array_device(device)
    x, y = torch.arange(1000.0, device=where), torch.full((1000,), 7.0, device=where)

    def first_call(op: str) -> float:
        function: Callable[..., Any] = getattr(torch, op)
        expected = function(x, y).cpu()
        start = time.perf_counter()
        if peer == "shapejit":
            result = Call(op, x, y).eager(device)().cpu()
        else:
            result = torch.compile(lambda a, b: function(a, b), dynamic=True)(
                x, y
            ).cpu()
        seconds = time.perf_counter() - start
        if not _is_equal(result, expected):
            raise WrongResultError(f"{peer} gives a wrong result for {op}")
        return seconds

    first = first_call("logical_and")
    return first, statistics.median(map(first_call, ("fmod", "eq", "logical_or")))
