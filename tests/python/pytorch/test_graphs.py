"""The back end never changes what a function does."""

import mmap
import subprocess
import sys
import warnings

import pytest
import torch
import torch.nn.functional as F
from compiling import assert_same, compare, compiled, floats
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import shapejit as sj
import shapejit.torch
from shapejit.torch import _backend, _rules
from shapejit.torch._lowering import Lowering

MAP_NORESERVE = 0x4000
MATRICES = [(floats(3, 4),), (floats(7, 5),)]


def test_an_operator_that_we_lack_runs_between_partitions():
    compare(lambda x: (x + 1).sort().values * x, *MATRICES, left=["sort"], partitions=2)


def test_one_that_needs_nothing_of_a_partition_does_not_cut_it():
    compare(lambda x: (x + 1) * x.atan(), *MATRICES, left=["atan"])


def test_random_numbers_come_in_their_order():
    def noisy(x):
        first = torch.rand_like(x * 2)
        return first - torch.rand(x.shape)

    compare(noisy, *MATRICES, left=["rand", "rand_like"], partitions=2)


def test_results_alias_as_in_eager():
    def views(x):
        y = x.exp()
        return x, x[1:], y, y.T, y[0], x.clone(), x.exp(), x.contiguous(), x + 0

    compare(views, *MATRICES)


def test_results_are_laid_out_as_in_eager():
    images = floats(2, 3, 4, 5)
    compare(
        lambda x: (
            x * 2,
            x.transpose(1, 2).relu(),
            F.max_pool2d(x, 2),
            x.mT.contiguous(),
        ),
        (images,),
        (images.contiguous(memory_format=torch.channels_last),),
        (floats(2, 3, 8, 5)[:, :, ::2],),
        (floats(1, 3, 1, 5).expand(2, 3, 4, 5),),
    )


@pytest.mark.parametrize("x", [floats(4, 5), floats(5, 4).T, floats(4, 10)[:, ::2]])
def test_inputs_are_mutated(x):
    def swap_and_add(x, y):
        old = x.clone()
        x.copy_(y)
        y.copy_(old)
        x[1:] += 1
        return old * x

    left = [] if x.is_contiguous() or x.T.is_contiguous() else ["copy_"]
    compare(swap_and_add, (x, floats(4, 5) + 1), left=left, partitions=1 + len(left))


def test_strides_that_are_asked_for_are_those_of_a_mutated_view():
    def peek(x):
        x.copy_(x + 1)
        x[1].mul_(2)
        return x.as_strided((2, 2), (10, 2)) * 3

    ours, theirs = floats(4, 10), floats(4, 10)
    assert_same(compiled(peek)(ours[:, ::2]), peek(theirs[:, ::2]))
    assert_same(ours, theirs)


def test_a_result_that_is_also_stored_has_memory_of_its_own():
    def store(x, state):
        y = x * 2
        state.copy_(y)
        return y

    compare(store, (floats(3), floats(3)))


def test_inputs_that_share_memory():
    def add_then_read(x, y):
        x.add_(1)
        return y * 2

    ours, theirs = floats(6), floats(6)
    assert_same(
        compiled(add_then_read)(ours[:4], ours[2:]),
        add_then_read(theirs[:4], theirs[2:]),
    )
    assert_same(ours, theirs)


def test_a_cache_is_written_in_place_though_a_later_node_is_left():
    def step(cache, place, rows):
        cache.index_copy_(0, place, rows * 2)
        return cache[:4].sum(0).sort().values @ cache[:4].T

    call = floats(6, 3), torch.tensor([1, 2]), floats(2, 3)
    compare(step, call, left=["sort"], partitions=2)
    # No memory could hold a copy of this, and its pages are never touched.
    with mmap.mmap(-1, 1 << 40, flags=mmap.MAP_PRIVATE | MAP_NORESERVE) as pages:
        cache = torch.frombuffer(pages, dtype=torch.float32).view(-1, 4)
        compiled(step)(cache, torch.tensor([1, 2]), torch.ones(2, 4))
        assert cache[:4, 0].tolist() == [0, 2, 2, 0]
        del cache


def test_sizes_of_any_sign_and_of_any_expression():
    def shifted(x, k):
        rows, columns = x.shape
        return x[:, k:] * k + torch.arange(rows)[:, None] * (rows - 2 * columns)

    compare(shifted, (floats(3, 6), 2), (floats(9, 4), 3), (floats(3, 6), -2))


@pytest.mark.parametrize("kind", ["flash", "efficient", "cudnn"])
def test_the_attention_that_a_gpu_would_choose(kind):
    """PyTorch has these only for CUDA, so the graph is traced and run on the host."""
    op = getattr(torch.ops.aten, f"_scaled_dot_product_{kind}_attention")
    bias = [] if kind == "flash" else [None, False]
    inputs = [floats(1, 2, 8, 16) + shift for shift in range(3)]
    graph = make_fx(
        lambda q, k, v: op(q, k, v, *bias, 0.0, True, scale=0.5)[0], tracing_mode="fake"
    )(*inputs)
    graph.graph.eliminate_dead_code()
    lowering = Lowering(graph, {})
    lowering.prepare()
    expected = F.scaled_dot_product_attention(*inputs, is_causal=True, scale=0.5)
    torch.testing.assert_close(
        torch.fx.GraphModule(graph, lowering.graph)(*inputs), expected
    )


def test_a_size_that_depends_on_data():
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        compare(
            lambda x: (x > 0).nonzero().flip(0) * 2,
            *MATRICES,
            left=["nonzero"],
            partitions=2,
        )


def test_a_float_is_a_constant_until_it_changes(monkeypatch):
    traces, fix = [], _backend.steady_floats_fixed
    monkeypatch.setattr(
        _backend, "steady_floats_fixed", lambda graph: traces.append(1) or fix(graph)
    )

    def cooled(x, temperature, eps):
        return F.layer_norm(x, x.shape, eps=eps) / temperature

    function, x = compiled(cooled), floats(5)
    assert_same(function(x, 0.5, 1e-3), cooled(x, 0.5, 1e-3))
    assert len(traces) == 1
    for temperature in (0.7, 0.9, 1.1):
        assert_same(function(x, temperature, 1e-3), cooled(x, temperature, 1e-3))
    assert len(traces) == 2
    assert_same(function(x, 0.7, 0.25), cooled(x, 0.7, 0.25))


def test_a_graph_of_sizes_alone_gives_tensors():
    compare(lambda n: torch.arange(n) * 2, (3,), (8,))


def test_a_tensor_with_no_dims_promotes_as_a_number():
    x, number = floats(5).half(), torch.tensor(0.1, dtype=torch.float64)
    compare(lambda x, y: (x * y, x + y, x == y), (x, number), tolerance=1e-3)


def test_the_forms_that_take_a_number():
    def mixed(x):
        tests = x == 1, x != 1, x < 0, x <= 0, x > 0.5, x >= 0.5, x.long() & 5
        sums = 2**x, x.fmod(0.75), x % 0.75, x.clamp_min(0), x.clamp_max(1)
        return *tests, *sums, x.detach().norm(dim=1)

    compare(mixed, *MATRICES)


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_resizing_comes_as_indexing(mode):
    calls = [(floats(2, 3, 4, 5),), (floats(3, 2, 9, 6),)]
    compare(lambda x: F.interpolate(x, scale_factor=2, mode=mode), *calls)


def test_other_dtypes_are_left():
    compare(lambda x: (x * 1j).abs() + 1, *MATRICES, left=["abs", "mul.Tensor"])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast(dtype):
    layers = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.LayerNorm(8))
    with torch.autocast("cpu", dtype):
        compare(layers, (floats(3, 4),), tolerance=4 * torch.finfo(dtype).eps)


@pytest.mark.parametrize("index", [-1, 3])
def test_an_index_out_of_range_is_an_error(index):
    with pytest.raises(IndexError, match="out of range"):
        compiled(F.embedding)(torch.tensor([0, index]), floats(3, 4))


def test_a_call_that_needs_gradients_runs_in_pytorch_with_one_warning():
    _backend._warned.clear()
    x = floats(3).requires_grad_()
    with torch.enable_grad(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for function in (lambda x: x * x, lambda x: 3 * x):
            compiled(function)(x).sum().backward()
    assert_same(x.grad, 2 * x + 3)
    assert [each.category for each in caught].count(sj.ShapejitWarning) == 1


@pytest.mark.filterwarnings("ignore::shapejit.ShapejitWarning")
def test_forward_mode_derivatives_run_in_pytorch():
    with torch.enable_grad(), forward_ad.dual_level():
        y = compiled(lambda x: x * 2)(forward_ad.make_dual(floats(3), torch.ones(3)))
        assert forward_ad.unpack_dual(y).tangent.tolist() == [2, 2, 2]


def test_an_error_of_ours_is_not_hidden(monkeypatch):
    monkeypatch.setitem(_rules.RULES, "exp", lambda site, x: sj.matmul(x, x))
    with (
        torch._dynamo.config.patch(suppress_errors=True),
        pytest.raises(sj.ShapeError, match="matmul"),
    ):
        torch.compile(lambda x: x.exp(), backend="shapejit")(floats(2, 3))


def test_an_unknown_option_is_named():
    with pytest.raises(Exception, match="no option 'frozen'"):
        compiled(lambda x: x + 1, frozen=True)(floats(3))


def test_a_new_size_and_a_second_trace_compile_nothing():
    def attend(x):
        return (x @ x.mT).softmax(-1) @ x

    function = compiled(attend)
    function(floats(5, 16))
    before = sj.stats()["compiles"]
    assert_same(function(floats(70, 24)), attend(floats(70, 24)))
    torch._dynamo.reset()
    compiled(attend)(floats(5, 16))
    assert sj.stats()["compiles"] == before


def test_explain():
    lines = str(shapejit.torch.explain(lambda x: x.exp().atan(), floats(3))).split("\n")
    assert lines[0] == "shapejit runs 1 of 2 nodes, in 1 partition."
    assert lines[-1] == "    1  atan  there is no rule for this operator"


def test_pytorchs_profiler_sees_each_partition():
    function = compiled(lambda x: x.exp().atan().exp())
    function(floats(3))
    with torch.profiler.profile() as profile:
        function(floats(3))
    assert [event.name for event in profile.events()].count("shapejit") == 2


THREADS = """
import glob, os, torch
torch.set_num_threads(2)
x = torch.ones(500, 500)
(x @ x).exp()
function = torch.compile(lambda x: x @ x, backend="shapejit")
for _ in range(2):
    assert function(x)[-1, -1] == 500
names = [open(path).read() for path in glob.glob("/proc/self/task/*/comm")]
assert not any("shapejit" in name for name in names), names
if os.fork() == 0:
    os._exit(0 if function(x)[-1, -1] == 500 else 1)
assert os.wait()[1] == 0
"""


def test_kernels_run_on_pytorchs_threads_and_in_the_child_of_a_fork():
    subprocess.run([sys.executable, "-c", THREADS], check=True, timeout=120)
