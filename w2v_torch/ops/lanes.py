"""Fixed-width vectors for the kernels, whose loops numba does not vectorise well by itself.

They are LLVM's portable vectors, which it splits to suit AVX2, AVX-512 or NEON. ``+``, ``-`` and
``*`` work lane by lane, and spread a number on the right over all lanes.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 32  # four AVX2 registers of float32: enough independent sums to hide their latency
FEW_LANES = 8  # for the columns that are left over; these loads stop at the end of the row
AHEAD = 24  # how many random reads to start before they are needed

intrinsic: Any = extending.intrinsic  # its hints take the typing context for an argument


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


@intrinsic(prefer_literal=True)
def zeros(_: Any, array: Any, lanes: Any) -> Any:
    """``lanes`` zeros of the array's dtype."""
    kind = Vector(array.dtype, lanes.literal_value)
    return kind(array, lanes), lambda context, *_: context.get_constant_null(kind)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """``array[row, column : column + lanes]`` of a C-contiguous array."""
    kind = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(kind)
        pointer, remaining = _locate(context, builder, signature, values, vector)
        if kind.lanes == LANES:
            return builder.load(pointer, typ=vector, align=1)
        lane = ir.Constant(ir.VectorType(remaining.type, kind.lanes), list(range(kind.lanes)))
        mask = builder.icmp_signed("<", lane, _spread(builder, remaining, kind.lanes))
        arguments = pointer, cgutils.int32_t(1), mask, vector(None)
        return _call(builder, f"llvm.masked.load.{_suffix(kind)}.p0", vector, arguments)

    return kind(array, row, column, lanes), emit


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """The inverse of ``load``; the vector takes on the array's dtype."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = _converted(context, builder, values[3], vector, array.dtype)
        pointer, remaining = _locate(context, builder, signature, values, value.type)
        if vector.lanes == LANES:
            builder.store(value, pointer, align=1)
            return
        first = builder.bitcast(pointer, value.type.element.as_pointer())
        for lane in map(remaining.type, range(vector.lanes)):  # masked stores are slow on AMD
            with builder.if_then(builder.icmp_signed("<", lane, remaining)):
                builder.store(builder.extract_element(value, lane), builder.gep(first, [lane]))

    return types.none(array, row, column, vector), emit


@intrinsic
def widened(_: Any, vector: Any) -> Any:
    """The vector in float64."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _converted(context, builder, values[0], vector, types.float64)

    return Vector(types.float64, vector.lanes)(vector), emit


@intrinsic
def narrowed(_: Any, vector: Any, array: Any) -> Any:
    """The vector in the array's dtype."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _converted(context, builder, values[0], vector, array.dtype)

    return Vector(array.dtype, vector.lanes)(vector, array), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        element, name = values[0].type.element, f"llvm.vector.reduce.fadd.{_suffix(vector)}"
        return _call(builder, name, element, (element(-0.0), values[0]), fastmath=("reassoc",))

    return vector.dtype(vector), emit


@intrinsic
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Start fetching ``array[row]`` into the cache. No row can make it fail."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        view = context.make_array(array)(context, builder, values[0])
        number = context.cast(builder, values[1], row, types.intp)
        offset = builder.mul(number, builder.extract_value(view.strides, 0))
        address = builder.gep(builder.bitcast(view.data, cgutils.voidptr_t), [offset])
        for_reading_data_soon = map(cgutils.int32_t, (0, 3, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), (address, *for_reading_data_soon))

    return types.none(array, row), emit


def _define_arithmetic(function: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            first, second = values
            if not isinstance(right, Vector):
                number = context.cast(builder, second, right, left.dtype)
                second = _spread(builder, number, left.lanes)
            return getattr(builder, instruction)(first, second, flags=("contract",))

        return left(left, right), emit

    @overload(function, inline="always")
    def implementation(left, right):  # type: ignore[no-untyped-def]  # numba compares signatures
        if isinstance(left, Vector):
            return lambda left, right: apply(left, right)


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")


def _locate(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    """A pointer to ``array[row, column]``, and how many columns there are from there on."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    row, column = (context.cast(builder, values[k], signature.args[k], types.intp) for k in (1, 2))
    width = builder.extract_value(array.shape, 1)
    pointer = builder.gep(array.data, [builder.add(builder.mul(row, width), column)])
    return builder.bitcast(pointer, vector.as_pointer()), builder.sub(width, column)


def _spread(builder: Any, number: Any, lanes: int) -> Any:
    empty = ir.VectorType(number.type, lanes)(ir.Undefined)
    first = builder.insert_element(empty, number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, lanes)(None))


def _converted(context: Any, builder: Any, value: Any, kind: Vector, dtype: Any) -> Any:
    if kind.dtype == dtype:
        return value
    convert = builder.fpext if dtype == types.float64 else builder.fptrunc
    return convert(value, context.get_value_type(Vector(dtype, kind.lanes)))


def _suffix(kind: Vector) -> str:
    return f"v{kind.lanes}f{kind.dtype.bitwidth}"


def _call(builder: Any, name: str, result: Any, arguments: Any, **flags: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, **flags)
