"""Moving lanes to and from flat arrays, and between number formats. Nothing checks bounds."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from synenv.simd.lanes import BITS, FLOATS, MASK, WIDTH, Lanes, define, shuffle, widen

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
_CACHE_LINE = 64
# How many things may take turns in the lanes. A function that takes a `period` emits code for each
# of these. The period must be a constant of the kernel, so that LLVM keeps only one.
PERIODS = (1, 4, WIDTH)


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line: lanes that straddle two lines load at half speed."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return np.ndarray(shape, dtype, raw, start)


def _element(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _lanes_at(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    vector = context.get_value_type(Lanes(kind.dtype))
    return builder.bitcast(_element(context, builder, kind, array, index), vector.as_pointer())


@_intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """array[index : index + 16]"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_lanes_at(context, builder, array, *values), align=4)

    return Lanes(array.dtype)(array, types.intp), emit


@_intrinsic
def repeat(typing: Any, array: Any, index: Any) -> Any:
    """array[index] in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = builder.load(_element(context, builder, array, *values))
        return widen(context, builder, value, array.dtype, signature.return_type)

    return Lanes(array.dtype)(array, types.intp), emit


@_intrinsic
def cycle(typing: Any, array: Any, index: Any, period: Any) -> Any:
    """array[index : index + period], over and over."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _element(context, builder, array, *values[:2])
        lanes = context.get_value_type(signature.return_type)(None)
        for count in PERIODS:
            few = ir.VectorType(lanes.type.element, count)
            once = builder.load(builder.bitcast(first, few.as_pointer()), align=4)
            cycled = shuffle(builder, once, once, [lane % count for lane in range(WIDTH)])
            lanes = builder.select(_is(builder, values[2], count), cycled, lanes)
        return lanes

    return Lanes(array.dtype)(array, types.intp, types.intp), emit


def _is(builder: Any, value: Any, number: int) -> Any:
    return builder.icmp_signed("==", value, value.type(number))


@_intrinsic
def filled(typing: Any, value: Any) -> Any:
    """`value` in every lane, as floats."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return widen(context, builder, values[0], value, FLOATS)

    return FLOATS(value), emit


@_intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """array[index : index + 16] = value"""
    if isinstance(value, Lanes) and value.element != array.dtype:
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = widen(context, builder, values[2], value, Lanes(array.dtype))
        builder.store(lanes, _lanes_at(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, value), emit


@_intrinsic
def first_lane(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(values[0], ir.IntType(32)(0))

    return lanes.element(lanes), emit


@_intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(MASK), emit


@_intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, always added in the same order."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (sums,) = values
        for distance in (8, 4, 2, 1):
            partners = shuffle(builder, sums, sums, [lane ^ distance for lane in range(WIDTH)])
            sums = builder.fadd(sums, partners)
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(FLOATS), emit


def _index(context: Any, builder: Any, kind: Any, array: Any, start: Any, offset: Any) -> Any:
    """An unsigned index. Reading them one by one beats taking them out of a register."""
    pointer = _element(context, builder, kind, array, builder.add(start, offset))
    return builder.zext(builder.load(pointer), start.type)


@_intrinsic
def gather(typing: Any, array: Any, rows: Any, start: Any, period: Any) -> Any:
    """array[rows[start : start + period]], over and over."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, count = context.get_value_type(signature.return_type)(None), values[3]
        for lane in range(WIDTH):
            turn = builder.urem(count.type(lane), count)
            row = _index(context, builder, rows, values[1], values[2], turn)
            value = builder.load(_element(context, builder, array, values[0], row))
            lanes = builder.insert_element(lanes, value, ir.IntType(32)(lane))
        return lanes

    return Lanes(array.dtype)(array, rows, types.intp, types.intp), emit


def _interleaved(builder: Any, tile: list[Any]) -> list[Any]:
    half = len(tile) // 2
    zipped = [lane // 2 + lane % 2 * WIDTH for lane in range(WIDTH)]
    for _ in range(half.bit_length()):
        tile = [
            shuffle(builder, tile[i], tile[i + half], [pick + offset for pick in zipped])
            for i in range(half)
            for offset in (0, WIDTH // 2)
        ]
    return tile


@_intrinsic
def transpose_rows(
    typing: Any, out: Any, table: Any, rows: Any, start: Any, column: Any, period: Any
) -> Any:
    """out[c] = table[rows[start : start + period], c] for 16 columns, with `out` as [c, period].

    Row loads and shuffles are several times as fast as 16 gathers.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, number = values[4], values[4].type
        shape = context.make_array(table)(context, builder, values[1]).shape
        stride = builder.extract_value(shape, 1)

        def row(which: int) -> Any:
            index = _index(context, builder, rows, values[2], values[3], number(which))
            place = builder.add(builder.mul(index, stride), first)
            return builder.load(_lanes_at(context, builder, table, values[1], place), align=4)

        for count in PERIODS:
            with builder.if_then(_is(builder, values[5], count)):
                for i, lanes in enumerate(_interleaved(builder, list(map(row, range(count))))):
                    place = builder.add(builder.mul(first, number(count)), number(i * WIDTH))
                    builder.store(
                        lanes, _lanes_at(context, builder, out, values[0], place), align=4
                    )

    return types.void(out, table, rows, types.intp, types.intp, types.intp), emit


def _conversion(source: Lanes, target: Lanes, instruction: str) -> Callable[[Any], Any]:
    def convert(lanes: Any) -> Any:
        raise TypeError("lanes exist only in compiled code")

    vector = ir.VectorType(ir.FloatType() if target == FLOATS else ir.IntType(32), WIDTH)
    define([convert], 1, {source: lambda b, x: getattr(b, instruction)(x, vector)}, target)
    return convert


as_bits = _conversion(FLOATS, BITS, "bitcast")
as_floats = _conversion(BITS, FLOATS, "bitcast")
from_signed = _conversion(BITS, FLOATS, "sitofp")
