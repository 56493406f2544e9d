"""`--device=NAME` chooses where the tests run operators."""

import numpy as np
import pytest
import torch

import shapejit as sj


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="as in cpu, sim or cuda:0")
    parser.addoption("--effort", type=int, default=1, help="multiplies random examples")
    parser.addoption("--samples", type=int, default=0, help="of each OpInfo and dtype")


def pytest_collection_modifyitems(config, items):
    """The tests that take no device are left to the run on the CPU."""
    if config.getoption("--device") != "cpu":
        others = [item for item in items if "device" not in item.fixturenames]
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if "device" in item.fixturenames]


@pytest.fixture(scope="session")
def device(request):
    return request.config.getoption("--device")


@pytest.fixture(scope="session")
def on_gpu(device):
    return device.startswith(("cuda", "hip"))


@pytest.fixture(scope="session")
def place(device, on_gpu):
    """Copies a PyTorch tensor to the device with its strides, if that is a GPU."""

    def place(tensor):
        if not on_gpu:
            return tensor
        where = device.replace("hip", "cuda")
        storage = tensor.untyped_storage().to(device=torch.device(where))
        return torch.empty(0, dtype=tensor.dtype, device=where).set_(
            storage, tensor.storage_offset(), tensor.shape, tensor.stride()
        )

    return place


@pytest.fixture(scope="session")
def run(device, on_gpu, place):
    """Calls an operator or a jitted function on the device, and waits for it.

    Arguments and results are on the host. For `out`, use `place` instead.
    """

    def to_device(argument):
        if isinstance(argument, list | tuple):
            return [to_device(item) for item in argument]
        if isinstance(argument, np.ndarray) and on_gpu:
            argument = torch.from_numpy(argument.copy())
        return place(argument) if isinstance(argument, torch.Tensor) else argument

    def to_host(result):
        if isinstance(result, tuple):
            return tuple(map(to_host, result))
        return torch.from_dlpack(result).cpu() if on_gpu else result

    def run(function, *args, **kwargs):
        kwargs = {name: to_device(value) for name, value in kwargs.items()}
        result = function(*to_device(args), **kwargs, device=device)
        sj.synchronize(device)
        return to_host(result)

    return run
