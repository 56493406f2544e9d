"""A stand-in gives what an array of NumPy's or PyTorch's would, or raises."""

import inspect
import random
from typing import Annotated, Any

import numpy as np
import pytest
import torch

import shapejit as sj

FLOATS = np.float32([[-5.5, 2, 0], [7, -3, 1.25]])
ROW = np.float32([2, -4, 0.5])
INTS = np.int32([[-7, 7, 0], [12, -1, 5]])
CUBE = np.arange(24, dtype="f4").reshape(2, 3, 4)


def evaluate(expressions, **names):
    return [eval(text, globals() | names) for text in expressions]


def check(expressions, array, declared, **names):
    """All go into one program, so that its kernels compile side by side."""
    f = sj.jit(lambda x: evaluate(expressions, x=x, **names), declared)
    wanted = evaluate(expressions, x=array, **names)
    for text, got, want in zip(expressions, f(array), wanted, strict=True):
        assert (got.shape, got.dtype) == (want.shape, want.dtype), text
        np.testing.assert_allclose(got, want, rtol=1e-6, err_msg=text)


def test_arithmetic():
    expressions = [
        "(x + 1) * (2 - x) / 4 + -abs(x) ** 2 + 2**x + +x",
        "(ROW - x) / ROW + np.float32(3) * x + ROW * x",
        "x % ROW + x // ROW * 100",
        "x % -2 + x % 2 * 100",
        "ROW % (x + 0.25) + 7 // (x + 0.25)",
        "(x < 0) | (x >= 2) & (x != 7) ^ ~(ROW == x) & (x <= 2) | (1 > x)",
        "x @ ROW",
        "ROW @ x.T",
    ]
    check(expressions, FLOATS, "f32[n,3]")


def test_integer_arithmetic():
    expressions = ["(x | 9) + (6 ^ x) * 100 + ~x * 10000 + (x & 5)", "x % -5 + x // 5"]
    check([*expressions, "x.min(axis=0)", "~x.astype('uint8')"], INTS, "i32[n,3]")


def test_a_tensor_on_the_left():
    expressions = ["t + x - t / (x + 9) + t**x.abs()", "t % (x + 9) + t // (x + 9)"]
    expressions += ["t @ x.mT", "(t < x) | (t == x)", "t * x.shape[0] / x.numel()"]
    check(expressions, torch.tensor(FLOATS), "f32[n,3]", t=torch.tensor([1.0, 2, 3]))


def test_numpys_methods():
    expressions = [
        "x.reshape(-1, 4).T",
        "x.transpose(2, 0, 1).swapaxes(0, -1).flatten()",
        "x.transpose()[0].transpose(1, 0).ravel()",
        "x[:, :1].squeeze(1).astype(int)",
        "x.sum() + x.mean(axis=(0, 2), keepdims=True) + x.max(-1, keepdims=True)",
        "x.min() + x.var(axis=0) + x.std(1, ddof=1, keepdims=True)",
        "(x > 20).any(0) & (x > 3).all()",
        "x.clip(2, 9) / x.size * x[0].size",
        "x.argmax(1) + x.argmax()",
        "(x / 2).round().cumsum(axis=1) + x.cumsum()[-1]",
    ]
    check(expressions, CUBE, "f32[n,3,4]")


def test_pytorchs_methods():
    expressions = [
        "x.transpose(0, 1).unsqueeze(-1).permute(3, 0, 2, 1).flatten(1, 2)",
        "x.view(x.size(0), -1).unflatten(1, (2, 6)).squeeze(dim=1).mT.contiguous()",
        "x[:, :1].expand(2, -1, 5, -1).to(torch.float64).long()",
        "x.sum(1, True) + x.amin(dim=1, keepdim=True) + x.var(dim=0)",
        "x.masked_fill(x > 9, -1).clamp(max=x[0].size()[1]).square().sqrt()",
    ]
    check(expressions, torch.tensor(CUBE), "f32[n,3,4]")


def test_a_fill_leaves_the_other_elements_exact():
    large = torch.tensor([2**40 + 1, -1])
    f = sj.jit(lambda x: x.masked_fill(x < 0, 2.5), "i64[n]")
    assert torch.equal(f(large), large.masked_fill(large < 0, 2.5))


def test_indexing():
    expressions = [
        "x[1, ..., None, ::-2]",
        "x[-1, -2]",
        "x[None, :, np.int64(1), -(2**70) : 2**70]",
        "x[x.shape[0] - 1, : x.shape[1] // 2 + 1]",
        "x[:, [2, -1, 0], 1]",
        "x[0, np.array([[1], [0]])]",
        "x[..., x[0, 0, ::-1].astype(int)]",
        "sj.constant(CUBE)[1, : x.shape[0]][x[0, 0, :2].astype(int)]",
        "sum(x[0, 0, :, None] * item for item in x[0, 0])",
    ]
    check(expressions, CUBE, "f32[n,m,4]")


def random_key(rng, rank):
    def item():
        if rng.random() < 0.35:
            return rng.randint(-3, 2)
        bounds = [rng.choice([None, rng.randint(-6, 6)]) for _ in range(2)]
        return slice(*bounds, rng.choice([None, 2, -1, -2]))

    key = [item() for _ in range(rng.randint(1, rank))]
    if rng.random() < 0.5:
        key.insert(rng.randint(0, len(key)), ...)
    return tuple(key)


def test_random_keys_read_and_write_what_numpy_does(request):
    rng = random.Random(5)
    for _ in range(4 * request.config.getoption("--effort")):
        key = random_key(rng, 2)

        def function(x, key=key):
            y = x.copy()
            y[key] += x[key] * 100
            return x[key], y

        f = sj.jit(function, "i32[n,m]")
        for shape in [(0, 2), (1, 1), (2, 5), (3, 3), (7, 4)]:
            x = np.arange(np.prod(shape), dtype="i4").reshape(shape) + 1
            try:
                wanted = function(x)
            except IndexError:
                with pytest.raises(sj.ShapeError, match="an index must lie within"):
                    f(x)
                continue
            for got, want in zip(f(x), wanted, strict=True):
                np.testing.assert_array_equal(got, want, err_msg=str(key), strict=True)


def test_writes_are_seen_through_every_name():
    def function(x):
        y = other_name = x * 2
        y += ROW.astype("f8")
        y[y < 0] = 0.5
        y[:, 0] = x.shape[0]
        half = old_half = x.shape[0] / 2
        half += 1
        return other_name * half - old_half

    check(["function(x)"], FLOATS, "f32[n,3]", function=function)


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        ("x[0].transpose(0, 1)", TypeError, "changes nothing in NumPy"),
        ("x.max(1)", TypeError, "values and indices in PyTorch"),
        ("x.min(dim=1, keepdim=True)", TypeError, "amin"),
        ("x.std(0)", TypeError, "n - 1 in PyTorch"),
        ("x.sum(0, np.float64)", TypeError, "which is a bool"),
        ("x.sum(where=True)", TypeError, "takes no where"),
        ("x.astype('i8')", TypeError, "8 bytes in NumPy"),
        ("x[0, :, [1, 2]]", IndexError, "order the dims differently"),
        ("x.squeeze()", TypeError, "do not decide whether n == 1"),
        ("x.squeeze(1)", ValueError, "not of size 1"),
        ("x[:, 3]", IndexError, "index 3 is out of range"),
        ("x[:, -4]", IndexError, "index -4 is out of range"),
        ("x[x.shape[0]]", IndexError, "index n is out of range"),
        ("x[2**70]", IndexError, "out of range"),
        ("x[0, 0, 0, 0]", IndexError, "too many"),
        ("x[..., 0, ...]", IndexError, "only one"),
        ("x[1.0]", IndexError, "not this float"),
        ("x[True]", IndexError, "not this bool"),
        ("x[[0], [1]]", IndexError, "one index array"),
        ("x[x > 0]", TypeError, "sj.where"),
        ("x == [1, 2]", TypeError, "other must be"),
        ("~x", TypeError, "bools and integers"),
        ("CUBE[x.long()]", TypeError, r"sj.constant\(array\)"),
        ("CUBE[: x.shape[0]]", TypeError, r"sj.constant\(array\)"),
        ("torch.ones(4)[x.long()]", TypeError, r"sj.constant\(tensor\)"),
        ("x += 1", TypeError, "changes its argument x in place"),
        ("x[0] = 1", TypeError, "changes its argument x in place"),
        ("v = x.T; v *= 2", TypeError, "changes its argument x in place"),
        ("y = -x; v = y[0]; y += 1; v + 1", TypeError, "shares its memory"),
        ("y = -x; y[0][1] = 5; y + 1", TypeError, "shares its memory"),
        ("y = x.long(); y /= 2", TypeError, "to hold f32"),
        ("y = -x[0]; y += x", sj.ShapeError, "in place"),
        ("y = x.to('i8'); y[0] = 300", ValueError, "does not fit"),
        ("y = -x; y[[0]] = 1", IndexError, "index_copy"),
        ("y = sj.constant(ROW); y += 1", TypeError, "constant"),
        ("a = CUBE.copy(); a += x", TypeError, "ufunc"),
        ("a = torch.ones(4); a += x", ValueError, "in place"),
        ("a = torch.ones(4); a *= x.shape[0]", ValueError, "in place"),
    ],
)
def test_what_would_differ_from_an_array_raises(statement, error, message):
    def function(x):
        exec(statement, globals() | {"x": x})
        return sj.from_size(0)

    with pytest.raises(error, match=message):
        sj.jit(function, "f32[n,3,4]")


def test_the_decorator():
    @sj.jit("f32[n,3]", "f32[3]", relaxed=True)
    def shift(x, by):
        """Moves x."""
        return x + by

    assert (shift.__name__, shift.__doc__) == ("shift", "Moves x.")
    assert str(inspect.signature(shift)) == "(x, by, *, out=None, device=None)"
    out = np.empty_like(FLOATS)
    assert shift(by=ROW, x=FLOATS, out=out) is out
    np.testing.assert_array_equal(out, FLOATS + ROW)
    with pytest.raises(TypeError, match=r"shift: .*'by'"):
        shift(FLOATS, to=ROW)


def test_types_in_annotations():
    def shift(x: Annotated[Any, "f32[n,3]"], by: "Annotated[Any, 'f32[3]']", w=1):
        return x + by

    for f in sj.jit(shift), sj.jit(relaxed=True)(shift):
        assert repr(f) == "<jitted shift(f32[n,3], f32[3])>"
        np.testing.assert_array_equal(f(FLOATS, ROW), FLOATS + ROW)
    with pytest.raises(TypeError, match=r'a type for x: write @sj.jit\("f32'):
        sj.jit(lambda x: x)
