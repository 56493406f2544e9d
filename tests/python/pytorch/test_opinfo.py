"""PyTorch's own samples for each operator that the back end translates.

Each operator's samples are compiled as one function. By default a few are taken, in
f32. With --samples=N so many are, in each dtype, and a few with dynamic sizes.
"""

import functools
import operator
import random

import pytest
import torch
import torch.nn.functional as F
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

from shapejit.torch._backend import compile_graph

FUNCTIONS = """
    T __getitem__ __rpow__ __rsub__ abs add addmm all amax amin any arange argmax
    baddbmm bitwise_and bitwise_not bitwise_or bmm bool byte cat ceil chunk clamp
    clamp_max clamp_min clone constant_pad_nd contiguous cos cumsum div dot double
    eq erf exp expand fill flip floor floor_divide fmod full full_like gather ge gt
    half index_copy index_put index_select isinf isnan le linalg.vector_norm log
    log_softmax logical_and logical_not logical_or logical_xor long lt masked_fill
    matmul max maximum mean min minimum mm mul mv ne neg new_full new_ones new_zeros
    ones ones_like permute pow reciprocal remainder repeat reshape roll round rsqrt
    rsub scalar_tensor select select_scatter sigmoid sin slice slice_scatter softmax
    split split_with_sizes sqrt squeeze stack sub sum t tanh transpose tril triu
    unbind unsqueeze var view where zeros zeros_like
    torch.ops.aten._safe_softmax.default
"""
LAYERS = """
    adaptive_avg_pool2d avg_pool1d avg_pool2d batch_norm conv1d conv2d
    conv_transpose1d conv_transpose2d elu embedding gelu group_norm hardsigmoid
    hardswish hardtanh interpolate layer_norm leaky_relu linear max_pool1d
    max_pool2d mish pad relu relu6 rms_norm scaled_dot_product_attention silu
    softplus
"""
NAMES = {*FUNCTIONS.split(), *(f"nn.functional.{name}" for name in LAYERS.split())}
FEW = 2
TOLERANCES = {
    torch.float32: 2e-5,
    torch.bfloat16: 2e-2,
    torch.float16: 2e-3,
    torch.int64: 0,
    torch.uint8: 0,
    torch.bool: 0,
}


def dtypes_of(op):
    dtypes = [each for each in TOLERANCES if each in op.supported_dtypes("cpu")]
    # For bytes, PyTorch's own tracing puts floats in the place of eager's fixed point.
    blends = op.name.endswith("interpolate") and "nearest" not in op.full_name
    return [each for each in dtypes if not (blends and each == torch.uint8)]


OPS = {op.full_name: op for op in op_db if op.name in NAMES and dtypes_of(op)}


def function_of(op):
    """Not the OpInfo's own where that sets a seed, which would break the graph."""
    if op.op.__name__ != "<lambda>" or not op.name.startswith(
        ("nn.", "full", "ones", "zeros")
    ):
        return op.op
    if op.name == "nn.functional.embedding":
        return lambda table, ids, **options: F.embedding(ids, table, **options)
    return operator.attrgetter(op.name)(torch)


def calls_of(op, dtype):
    """All but those that are random, or that change their arguments, shuffled."""
    torch.manual_seed(0)
    calls = [
        ((sample.input, *sample.args), sample.kwargs)
        for sample in op.sample_inputs("cpu", dtype)
        if not any(map(sample.kwargs.get, ["dropout_p", "max_norm", "training"]))
    ]
    return random.Random(0).sample(calls, len(calls))


def has_elements(call):
    return all(x.numel() > 1 for x in tree_leaves(call[0][0]) if torch.is_tensor(x))


def run_all(function, calls):
    """A view that is only returned is left to PyTorch, so each result is copied too."""
    results = [function(*args, **kwargs) for args, kwargs in calls]
    lists = [each if isinstance(each, list | tuple) else [each] for each in results]
    return [[*each, *[x.clone() for x in each]] for each in lists]


def assert_like(actual, expected, context):
    tolerance = TOLERANCES.get(expected.dtype, 1e-9)
    finite = expected.double().nan_to_num(0, 0, 0)
    scale = float(finite.abs().max()) if finite.numel() else 0
    torch.testing.assert_close(
        actual,
        expected,
        rtol=tolerance,
        atol=tolerance * scale,
        equal_nan=True,
        msg=lambda text: f"{text}\n{context}",
    )


def check(op, calls, dynamic):
    """Returns how many nodes ran in partitions."""
    explanations = []
    backend = functools.partial(
        compile_graph, freezes=False, report=explanations.append
    )
    torch._dynamo.reset()
    compiled = torch.compile(run_all, backend=backend, dynamic=dynamic)
    expected = run_all(function_of(op), calls)
    actual = compiled(function_of(op), calls)
    for call, got, wanted in zip(calls, actual, expected, strict=True):
        for x, y in zip(got, wanted, strict=True):
            assert_like(x, y, call)
    return sum(kinds.total() for each in explanations for kinds in each.partitions)


@pytest.mark.parametrize("name", OPS)
def test_samples_agree_with_eager(name, request):
    op = OPS[name]
    dtypes = dtypes_of(op)
    count = request.config.getoption("--samples")
    usual = list(filter(has_elements, calls_of(op, dtypes[0])))
    runs = [(usual[:FEW], False)]
    if count:
        runs = [(calls_of(op, dtype)[:count], False) for dtype in dtypes]
        runs.append((usual[:FEW], True))
    assert sum(check(op, *run) for run in runs) > 0
