"""A vector of `LANES` floats that Numba keeps in registers.

Numba's own vectoriser cannot hold sums in registers across an outer loop, which is what a matrix
product and a neighbour sum need. LLVM maps these vectors onto whichever processor it compiles for.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils, codegen
from numba.extending import models, overload, register_model

from .runtime import Array, inner

#: What Numba compiles for: the host, unless its settings say otherwise. `generic` gives "".
_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
if _FEATURES is None:
    _FEATURES = codegen.get_host_cpu_features()
# Seven vectors must fit in the registers at once: six sums and one operand.
LANES, _REGISTER = (64, 16) if "+avx512f" in _FEATURES else (16, 8)

intrinsic: Any = extending.intrinsic  # its annotation keeps the first argument, which callers omit

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)
_PART = ir.VectorType(_INT, _REGISTER)
_HALVES = ir.VectorType(ir.IntType(16), LANES)


def padded(width: int) -> int:
    """The next width at which no vector overhangs a row."""
    return -(-width // LANES) * LANES


class _Vector(types.Type):
    pass


vector = _Vector("float32_vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _call(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args, **flags)


def repeated(builder: Any, scalar: Any, count: int = LANES) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, count)(None))


def _joined(builder: Any, pieces: list[Any]) -> Any:
    if len(pieces) == 1:
        return pieces[0]
    low, high = (
        _joined(builder, half) for half in (pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :])
    )
    lanes = list(range(2 * low.type.count))
    return builder.shuffle_vector(low, high, ir.VectorType(_INT, len(lanes))(lanes))


def element_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Point at `array[index]`, the first arguments, and count what is left of its row."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    index = [
        context.cast(builder, args[axis], signature.args[axis], types.intp)
        for axis in range(1, kind.ndim + 1)
    ]
    check = context.enable_boundscheck
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index, boundscheck=check)
    left = builder.sub(builder.extract_value(array.shape, kind.ndim - 1), index[-1])
    return pointer, left


def _registers(builder: Any, pointer: Any, left: Any) -> Iterator[tuple[Any, Any, Any, Any]]:
    """For a vector that overhangs its row: each register's lanes, use, address and mask."""
    for start in range(0, LANES, _REGISTER):
        lanes = _PART(list(range(start, start + _REGISTER)))
        mask = builder.icmp_signed(
            "<", lanes, repeated(builder, builder.trunc(left, _INT), _REGISTER)
        )
        used = builder.icmp_signed(">", left, left.type(start))
        # A masked load still fetches its cache line, so an unused one points at the first.
        offset = builder.select(used, left.type(start), left.type(0))
        yield lanes, used, builder.gep(pointer, [offset]), mask


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column : column + LANES]`, with zeros past the end of the row.

    An array of uint16 holds bfloat16: the upper half of a float.
    """
    halves = array.dtype == types.uint16
    kind, suffix, align = (_HALVES, "i16", 2) if halves else (_FLOATS, "f32", 4)
    name, piece = (
        f"llvm.masked.load.v{_REGISTER}{suffix}.p0",
        ir.VectorType(kind.element, _REGISTER),
    )

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, left = element_address(context, builder, signature, args)
        result = cgutils.alloca_once(builder, kind)
        with builder.if_else(builder.icmp_signed(">=", left, left.type(LANES))) as (whole, part):
            with whole:
                builder.store(
                    builder.load(builder.bitcast(pointer, kind.as_pointer()), align=align), result
                )
            with part:
                pieces = [
                    _call(builder, name, piece, address, _INT(align), mask, piece(None))
                    for _, _, address, mask in _registers(builder, pointer, left)
                ]
                builder.store(_joined(builder, pieces), result)
        if not halves:
            return builder.load(result)
        bits = builder.shl(builder.zext(builder.load(result), _INTS), _INTS([16] * LANES))
        return builder.bitcast(bits, _FLOATS)

    return vector(array, row, column), emit


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """`array[row, column : column + LANES] = value`, stopping at the end of the row."""
    name = f"llvm.masked.store.v{_REGISTER}f32.p0"

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, left = element_address(context, builder, signature, args)
        with builder.if_else(builder.icmp_signed(">=", left, left.type(LANES))) as (whole, part):
            with whole:
                builder.store(args[3], builder.bitcast(pointer, _FLOATS.as_pointer()), align=4)
            with part:
                for lanes, used, address, mask in _registers(builder, pointer, left):
                    with builder.if_then(used):
                        piece = builder.shuffle_vector(args[3], args[3], lanes)
                        _call(builder, name, ir.VoidType(), piece, address, _INT(4), mask)

    return types.void(array, row, column, value), emit


@intrinsic
def prefetch(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """Start loading the cache line of `array[row, column]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, _ = element_address(context, builder, signature, args)
        pointer = builder.bitcast(pointer, cgutils.voidptr_t)
        read, second_level, data = _INT(0), _INT(2), _INT(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, read, second_level, data)

    return types.void(array, row, column), emit


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """A number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return repeated(builder, context.cast(builder, args[0], value, types.float32))

    return vector(value), emit


def _on_vectors(result: Any, body: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(typing: Any, a: Any, b: Any) -> Any:
        return result(vector, vector), lambda context, builder, _, args: body(builder, *args)

    return operation


def _define_operator(python_operator: Any, instruction: str) -> None:
    # "contract" lets a * b + c become one fused multiply-add.
    operation = _on_vectors(
        vector, lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])
    )

    @overload(python_operator)
    def _(a, b):  # type: ignore[no-untyped-def]  # Numba compares annotations with the lambda's
        return (lambda a, b: operation(a, b)) if a == b == vector else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")

#: The larger and the smaller of two, lane by lane. A NaN in the first stays.
maximum = _on_vectors(vector, lambda ir, a, b: ir.select(ir.fcmp_ordered("<", a, b), b, a))
minimum = _on_vectors(vector, lambda ir, a, b: ir.select(ir.fcmp_ordered(">", a, b), b, a))
#: The second where the first is positive, else zero.
where_positive = _on_vectors(
    vector, lambda ir, a, b: ir.select(ir.fcmp_ordered(">", a, _FLOATS(None)), b, _FLOATS(None))
)


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name, zero = f"llvm.vector.reduce.fadd.v{LANES}f32", ir.FloatType()(0)
        return _call(builder, name, zero.type, zero, args[0], fastmath=["reassoc"])

    return types.float32(vector), emit


@intrinsic
def largest(typing: Any, value: Any) -> Any:
    """The largest lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.fmax.v{LANES}f32"
        return _call(builder, name, ir.FloatType(), args[0], fastmath=["nnan"])

    return types.float32(vector), emit


@intrinsic
def exp2(typing: Any, value: Any) -> Any:
    """2 to the power of each lane in (-126, 127), to a relative error of 4e-6."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = _call(builder, f"llvm.rint.v{LANES}f32", _FLOATS, args[0])
        fraction = builder.fsub(args[0], whole)
        series = _FLOATS([1.3333558e-3] * LANES)
        for term in (9.6181291e-3, 5.5504109e-2, 0.24022651, 0.69314718, 1.0):  # ln(2)^k / k!
            product = builder.fmul(series, fraction, flags=["contract"])
            series = builder.fadd(product, _FLOATS([term] * LANES), flags=["contract"])
        exponent = builder.shl(builder.fptosi(whole, _INTS), _INTS([23] * LANES))
        return builder.bitcast(builder.add(builder.bitcast(series, _INTS), exponent), _FLOATS)

    return vector(vector), emit


@inner
def dot(a: Array, i: int, b: Array, k: int) -> float:
    """The dot product of the rows `a[i]` and `b[k]`."""
    sums = splat(0)
    for j in range(0, a.shape[1], LANES):
        sums = sums + load(a, i, j) * load(b, k, j)
    return total(sums)
