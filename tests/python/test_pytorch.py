"""Results are ordinary tensors, and a tensor that is more than memory is refused."""

import ctypes
import weakref

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode

import shapejit as sj
from shapejit import _frameworks

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.*` is deprecated")


@pytest.fixture(scope="module")
def plan():
    return sj.jit(lambda x: sj.fmod(x, 4), "f32[n]")


@pytest.fixture(params=["input", "out", "plan", "constant"])
def use(request, plan):
    """Each way in which a tensor of 3 floats can reach the library."""
    ones = np.ones(3, "f4")
    return {
        "input": lambda x: sj.fmod(x, 4),
        "out": lambda x: sj.fmod(ones, 4, out=x),
        "plan": plan,
        "constant": lambda x: sj.jit(lambda y: sj.fmod(y, x), "f32[3]"),
    }[request.param]


def test_a_result_resizes(device, place):
    y = sj.add(place(torch.ones(2)), 1, device=device)
    assert y.resize_(1000)[:2].tolist() == [2, 2]
    torch.add(place(torch.ones(10**6)), 2, out=y.resize_(0))
    assert y.unique().tolist() == [3]


def test_a_plans_result_and_a_strided_one_resize(plan):
    images = torch.ones(1, 3, 2, 2).to(memory_format=torch.channels_last)
    for y in plan(torch.ones(2)), sj.upsample_nearest(images, scale_factor=2):
        assert y.resize_(10**5).fill_(2).sum() == 2 * 10**5


def test_a_result_on_a_gpu_belongs_to_pytorchs_allocator(on_gpu, place):
    if not on_gpu:
        pytest.skip("needs a GPU")
    y = sj.add(place(torch.ones(1 << 20)), 1)
    other = torch.cuda.Stream(y.device)
    with torch.cuda.stream(other):
        torch.cuda._sleep(100_000_000)
    y.record_stream(other)
    address = y.data_ptr()
    del y
    assert place(torch.ones(1 << 20)).data_ptr() != address


def test_a_results_memory_is_freed_with_it():
    y = sj.add(torch.ones(2), 1)
    alive = [weakref.ref(y), weakref.ref(y.untyped_storage())]
    del y
    assert [reference() for reference in alive] == [None, None]


def test_a_result_is_made_as_pytorchs_own_are():
    x = torch.ones(2)
    with torch.inference_mode():
        assert sj.fmod(x, 4).is_inference()
    with torch.device("meta"):
        assert sj.fmod(x, 4).tolist() == [1, 1]


def test_this_pytorch_has_the_functions_that_make_results_quickly():
    assert _frameworks.find(torch.Tensor, has_buffer=False).host_allocator


def test_results_without_pytorchs_c_functions(monkeypatch):
    class Tensor(torch.Tensor):
        pass

    monkeypatch.setattr(ctypes.CDLL, "__getitem__", lambda _, name: getattr(None, name))
    ids = torch.tensor([1]).as_subclass(Tensor)
    assert sj.one_hot(ids, 2).tolist() == [[0, 1]]
    with pytest.raises(MemoryError):
        sj.one_hot(ids, 2**58)


def freed():
    x = torch.ones(5)
    view = x[2:]
    x.untyped_storage().resize_(0)
    return view


def fake():
    with FakeTensorMode():
        return torch.ones(3)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: torch._neg_view(torch.ones(3)), ValueError, "resolve_neg"),
        (lambda: torch._neg_view(torch.arange(3)), ValueError, "resolve_neg"),
        (lambda: torch._efficientzerotensor(3), ValueError, "has no memory"),
        (lambda: torch._efficientzerotensor(5)[2:], ValueError, "has no memory"),
        (freed, ValueError, "has no memory"),
        (fake, TypeError, "is a FakeTensor"),
        (torch.nn.UninitializedBuffer, TypeError, "is a UninitializedBuffer"),
    ],
)
def test_tensors_that_are_refused(use, make, error, message):
    x = make()
    with pytest.raises(error, match=message):
        use(x)


def test_a_tangent_is_not_dropped(use):
    x = torch.ones(3)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, x)
        with torch.no_grad(), pytest.raises(ValueError, match="forward-mode tangent"):
            use(dual)
        use(dual.detach())


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda f, x: torch.vmap(f)(x[None]), "torch.func"),
        (lambda f, x: torch.func.grad(f)(x), "torch.func"),
        (lambda f, x: torch.func.jvp(f, (x,), (x,)), "torch.func"),
        (lambda f, x: torch.func.functionalize(f)(x), "torch.func"),
        (lambda f, x: torch.jit.trace(lambda y: f(y), x), "torch.jit.trace"),
        (lambda f, x: make_fx(lambda y: f(y))(x), "make_fx"),
    ],
)
def test_transforms_that_would_miss_the_call(use, transform, message):
    with pytest.raises(ValueError, match=message):
        transform(use, torch.ones(3))


def test_a_plain_tensor_is_taken_inside_a_transform_or_a_mode():
    class Passing(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            return function(*args, **kwargs or {})

    fixed = torch.tensor(7.0)
    assert torch.func.grad(lambda x: x * sj.fmod(fixed, 4))(torch.tensor(1.0)) == 3
    with Passing():
        assert sj.fmod(fixed, 4) == 3


def test_a_custom_function_supplies_the_derivatives():
    class Remainder(torch.autograd.Function):
        forward = staticmethod(lambda context, x: sj.fmod(x, 4))
        backward = jvp = staticmethod(lambda context, change: change)

    x = torch.tensor([7.0], requires_grad=True)
    with forward_ad.dual_level():
        y = Remainder.apply(forward_ad.make_dual(x, torch.tensor([5.0])))
        assert [part.item() for part in forward_ad.unpack_dual(y)] == [3, 5]
    y.backward()
    assert x.grad == 1


def test_writing_to_a_lazy_clone_spares_its_source():
    x = torch.tensor([7.0])
    clone = torch._lazy_clone(x)
    sj.fmod(clone, 4, out=clone)
    assert (x.item(), clone.item()) == (7, 3)
