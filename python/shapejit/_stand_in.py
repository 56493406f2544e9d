"""What a traced function is given in place of an array."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from . import _arithmetic, _core, _indexing, _reductions, _views
from . import _operators as ops
from ._core import EQUAL
from ._questions import Shape, TracedDType
from ._sizes import Size, are_proved_equal
from ._symbolic import Symbolic

if TYPE_CHECKING:
    from ._trace import Trace

_Method = Callable[["StandIn"], "StandIn"]
_Binary = Callable[["StandIn", Any], "StandIn"]


@dataclass
class Memory:
    """Common to the stand-ins that would be views of one array.

    A write gives a new value to the one that it goes through. The others would miss
    it, and so can be used no more.
    """

    is_constant: bool = False
    writes: int = 0


# These make both NumPy's `x.size` and PyTorch's `x.size(0)` work.


def _size_of_dim(count: Any, dim: int | None = None) -> Any:
    return count._shape if dim is None else count._shape[dim]


class _KnownCount(int):
    _shape: Shape
    __call__ = _size_of_dim


class _UnknownCount(Size):
    _shape: Shape
    __call__ = _size_of_dim


def _unary(function: Callable[[Any], Any]) -> _Method:
    def method(self: StandIn) -> Any:
        return function(self)

    method.__doc__ = function.__doc__
    return method


def _binary(function: Callable[[Any, Any], Any]) -> _Binary:
    return lambda self, other: function(self, other)


def _forms(function: Callable[[Any, Any], Any]) -> tuple[_Binary, _Binary, _Binary]:
    """An operator as it is in `x + y`, `y + x` and `x += y`."""
    return (
        lambda self, other: function(self, other),
        lambda self, other: function(other, self),
        lambda self, other: self._update(function(self, other)),
    )


def _caster(dtype: str) -> _Method:
    return lambda self: self.to(dtype)


def _name_of(dtype: object) -> object:
    return "f64" if dtype is float else "i64" if dtype is int else dtype


def _kind(dtype: TracedDType) -> int:
    return 0 if dtype == "bool" else 2 if dtype.is_floating_point else 1


class StandIn(Symbolic):
    """Stands for an array during a trace. It has a type, but no elements."""

    def __init__(
        self, trace: Trace, handle: _core.Handle, is_scalar: builtins.bool = False
    ) -> None:
        super().__init__(trace, handle)
        dtype, self._ndim, self._text = trace.program.describe_value(handle)
        self._dtype = TracedDType(dtype)
        self._shape: Shape | None = None
        # Computed from sizes alone, so that it stands for a number of Python's.
        self._is_scalar = is_scalar and self._ndim == 0
        self._memory = Memory()
        self._writes_seen = 0
        # If it is a part, the whole and the key.
        self._taken_at: tuple[_core.Handle | None, Any] = (None, None)

    def __repr__(self) -> str:
        return self._text

    # ---- Its type ----

    @property
    def dtype(self) -> TracedDType:
        return self._dtype

    @property
    def ndim(self) -> builtins.int:
        return self._ndim

    @property
    def shape(self) -> Shape:
        """An int for each size that is known, and a Size for the others."""
        if self._shape is None:
            trace = self._trace
            dims = (trace.emit_dim(self._handle, dim) for dim in range(self.ndim))
            self._shape = Shape(trace.size(dim, is_dim=True) for dim in dims)
        return self._shape

    @property
    def size(self) -> Any:
        """The number of elements as in NumPy, which can be called as in PyTorch."""
        count = self.numel()
        result: _KnownCount | _UnknownCount
        if isinstance(count, Size):
            result = _UnknownCount(self._trace, count._handle, 0, repr(count))
        else:
            result = _KnownCount(count)
        result._shape = self.shape
        return result

    def numel(self) -> builtins.int | Size:
        sizes: tuple[Any, ...] = self.shape
        count: builtins.int | Size = math.prod(sizes)
        return count

    def dim(self) -> builtins.int:
        return self.ndim

    def __len__(self) -> builtins.int:
        if self.ndim == 0:
            raise TypeError(f"the traced value {self} has no dims")
        return operator.index(self.shape[0])

    # ---- Python's operators ----

    __add__, __radd__, __iadd__ = _forms(ops.add)
    __sub__, __rsub__, __isub__ = _forms(ops.sub)
    __mul__, __rmul__, __imul__ = _forms(ops.mul)
    __truediv__, __rtruediv__, __itruediv__ = _forms(ops.div)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _forms(_arithmetic.floor_divide)
    __mod__, __rmod__, __imod__ = _forms(_arithmetic.remainder)
    __pow__, __rpow__, __ipow__ = _forms(ops.pow)
    __matmul__, __rmatmul__, __imatmul__ = _forms(ops.matmul)
    __and__, __rand__, __iand__ = _forms(ops.bitwise_and)
    __or__, __ror__, __ior__ = _forms(_arithmetic.bitwise_or)
    __xor__, __rxor__, __ixor__ = _forms(_arithmetic.bitwise_xor)
    __lt__, __le__ = _binary(ops.lt), _binary(ops.le)
    __gt__, __ge__ = _binary(ops.gt), _binary(ops.ge)
    __neg__, __abs__ = _unary(ops.neg), _unary(ops.abs)
    __invert__ = _unary(_arithmetic.invert)

    def __eq__(self, other: object) -> Any:
        return NotImplemented if other is None else ops.eq(self, other)

    def __ne__(self, other: object) -> Any:
        return NotImplemented if other is None else ops.ne(self, other)

    def __hash__(self) -> builtins.int:
        """By identity, as that of PyTorch's tensors is."""
        return id(self)

    def __pos__(self) -> StandIn:
        return self.clone()

    def __divmod__(self, other: Any) -> tuple[StandIn, StandIn]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[StandIn, StandIn]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    def __getitem__(self, key: Any) -> StandIn:
        part = _indexing.get_item(self, key)
        part._taken_at = (self._handle, key)
        return part

    def __setitem__(self, key: Any, value: Any) -> None:
        # `x[key] += y` has just written through a view, and now assigns it there.
        if isinstance(value, StandIn) and value._memory is self._memory:
            whole, place = value._taken_at
            only_write = self._writes_seen + 1 == value._writes_seen
            if whole is self._handle and place is key and only_write:
                self._writes_seen += 1
        self._write(_indexing.with_item(self, key, value))

    def __iter__(self) -> Iterator[StandIn]:
        return (self[index] for index in range(len(self)))

    # ---- Other shapes ----

    reshape = view = _views.reshape
    expand = broadcast_to = _views.expand
    transpose = _views.transpose
    permute = _views.permute
    swapaxes = _views.swapaxes
    squeeze = _views.squeeze
    unsqueeze = _views.unsqueeze
    flatten = _views.flatten
    unflatten = _views.unflatten

    @property
    def T(self) -> StandIn:
        return self.transpose()

    @property
    def mT(self) -> StandIn:
        return self.swapaxes(-2, -1)

    def ravel(self) -> StandIn:
        return self.flatten()

    def contiguous(self) -> StandIn:
        """A plan chooses layouts by itself, so this changes nothing."""
        return self._share(self.clone())

    def clone(self) -> StandIn:
        """The same value, which a write to this one does not change."""
        return StandIn(self._trace, self._read(), self._is_scalar)

    copy = __copy__ = clone

    def __deepcopy__(self, memo: object) -> StandIn:
        return self.clone()

    # ---- Other dtypes ----

    def astype(self, dtype: object) -> StandIn:
        if isinstance(dtype, str) and dtype in ("i8", "u8"):
            raise TypeError(
                f"{dtype!r} has 8 bytes in NumPy, but 8 bits in shapejit; write a long "
                'name such as "int8"'
            )
        result: StandIn = ops.cast(self, _name_of(dtype))
        return result

    def to(self, dtype: object) -> StandIn:
        result: StandIn = ops.cast(self, _name_of(dtype))
        is_same = result.dtype == self.dtype and not self._is_scalar
        return self if is_same else result

    def type_as(self, other: Any) -> StandIn:
        return self.to(other.dtype)

    bool, int, long = _caster("bool"), _caster("i32"), _caster("i64")
    half, bfloat16 = _caster("f16"), _caster("bf16")
    float, double = _caster("f32"), _caster("f64")

    # ---- Functions of its elements ----

    sum, mean = _reductions.total, _reductions.mean
    max, min = _reductions.largest, _reductions.smallest
    amax, amin = _reductions.amax, _reductions.amin
    any, all = _reductions.any_true, _reductions.all_true
    var, std = _reductions.var, _reductions.std
    argmax, cumsum = _reductions.argmax, _reductions.cumsum

    abs, neg, relu = _unary(ops.abs), _unary(ops.neg), _unary(ops.relu)
    exp, log, erf = _unary(ops.exp), _unary(ops.log), _unary(ops.erf)
    sqrt, rsqrt = _unary(ops.sqrt), _unary(ops.rsqrt)
    tanh, sigmoid = _unary(ops.tanh), _unary(ops.sigmoid)
    sin, cos, round = _unary(ops.sin), _unary(ops.cos), _unary(ops.round)
    pow, matmul = _binary(ops.pow), _binary(ops.matmul)

    def square(self) -> StandIn:
        return self * self

    def softmax(self, dim: builtins.int) -> StandIn:
        result: StandIn = ops.softmax(self, dim)
        return result

    def clamp(self, min: Any = None, max: Any = None) -> StandIn:
        result: StandIn = ops.clamp(self, min, max)
        return result

    clip = clamp

    def masked_fill(self, mask: Any, value: Any) -> StandIn:
        # Promoting to the value's dtype could round the elements that stay.
        if type(value) not in (int, float) or not self.dtype.is_floating_point:
            value = self._trace.convert(value, like=self)
        result: StandIn = ops.where(mask, value, self)
        return result

    # ---- Questions about its elements ----

    # Python's and NumPy's own answers would become constants of the trace.
    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        if self._is_scalar:
            raise TypeError(
                "this is computed from sizes by each run, so it has no elements yet. "
                "For a size, use only +, -, *, and // or % by a number"
            )
        raise TypeError(
            f"the traced value {self} has no elements yet. Use sj.where to choose by "
            "them, shapejit's operators for NumPy's functions, and sj.constant(array) "
            "to index an array"
        )

    __array__ = __bool__ = __contains__ = _refuse
    __complex__ = __float__ = __index__ = __int__ = item = tolist = _refuse

    # Some of NumPy's functions take an error from __array__ for an answer.
    def __array_function__(
        self, function: Any, types: Any, args: Any, kwargs: Any
    ) -> Any:
        if function.__name__ not in ("shape", "ndim"):
            self._refuse()
        return getattr(self, function.__name__)

    # ---- Writes ----

    def _read(self) -> _core.Handle:
        if self._writes_seen != self._memory.writes:
            raise TypeError(
                f"the traced value {self} shares its memory with one that has since "
                "been changed in place, which a trace cannot follow; write a = a + b "
                "for a += b, or take the view after the change"
            )
        return self._handle

    def _share(self, view: StandIn) -> StandIn:
        """Notes that a new stand-in would be a view of this one."""
        view._memory, view._writes_seen = self._memory, self._writes_seen
        return view

    def _update(self, result: StandIn) -> StandIn:
        """Ends an operator such as +=."""
        if self._is_scalar:
            return result
        if _kind(result.dtype) > _kind(self.dtype):
            raise TypeError(f"{self} cannot be changed in place to hold {result.dtype}")
        if result.ndim != self.ndim:
            raise _core.ShapeError(f"{self} cannot be changed in place to be {result}")
        if not all(map(are_proved_equal, result.shape, self.shape)):
            rule = "an assignment, or an operator such as +=, must keep the shape"
            for size, wanted in zip(result.shape, self.shape, strict=True):
                self._trace.require(size, EQUAL, wanted, rule)
            result = result.expand(self.shape)
        self._write(result.to(self.dtype))
        return self

    def _write(self, value: StandIn) -> None:
        """`value` has the same type."""
        if self._memory.is_constant:
            raise TypeError(
                f"the constant {self} cannot be changed in place; change its clone(), "
                "or make it an argument that is state"
            )
        self._read()
        self._handle = value._read()
        self._writes_seen = self._memory.writes = self._memory.writes + 1
