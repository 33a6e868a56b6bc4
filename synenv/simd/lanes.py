"""A Numba value type that holds 16 numbers, and its operators.

Left to itself, LLVM vectorises only some loops. With this type every operation is one SIMD
instruction, while the code that uses it reads as scalar arithmetic. Lanes never mix, and nothing
is reassociated, so a lane's result is the same whatever its neighbours hold.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16

# For annotations: what compiled code sees as lanes of float32, and of uint32.
Floats = Any
Bits = Any


def whole_groups(numbers: int) -> int:
    """How many sets of lanes hold this many numbers."""
    return -(-numbers // WIDTH)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")


FLOATS, BITS, MASK = Lanes(types.float32), Lanes(types.uint32), Lanes(types.boolean)


@register_model(Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), WIDTH)(picks))


def widen(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    """`value` as `lanes`: a scalar is repeated, and a mask counts as 0 or 1."""
    vector = context.get_value_type(lanes)
    if kind == lanes:
        return value
    if kind == MASK:
        return builder.select(value, vector(1), vector(0))
    scalar = context.cast(builder, value, kind, lanes.element)
    first = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
    return shuffle(builder, first, first, [0] * WIDTH)


def llvm(name: str) -> Callable[..., Any]:
    """The emitter of an LLVM intrinsic on float lanes."""

    def emit(builder: Any, *values: Any) -> Any:
        signature = ir.FunctionType(values[0].type, [value.type for value in values])
        full_name = f"llvm.{name}.v{WIDTH}f32"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, full_name), values
        )

    return emit


def _common(operands: tuple[Any, ...], offered: dict[Lanes, Any]) -> Lanes | None:
    """The lanes in which `operands` meet. Floats and bits never mix silently."""
    scalars = [kind for kind in operands if not isinstance(kind, Lanes)]
    if len(scalars) == len(operands):
        return None
    if not all(isinstance(kind, types.Float | types.Integer | types.Boolean) for kind in scalars):
        return None
    if BITS in operands:
        whole = FLOATS not in operands and not any(isinstance(k, types.Float) for k in scalars)
        return BITS if whole and BITS in offered else None
    if MASK in offered and all(kind in (MASK, types.boolean) for kind in operands):
        return MASK
    return FLOATS if FLOATS in offered else None


def define(
    functions: list[Any], arity: int, emitters: dict[Lanes, Any], result: Lanes | None = None
) -> None:
    """Teach Numba `functions` on lanes. An emitter takes the IR builder and the operands."""

    def typed(*operands: Any) -> Lanes | None:
        lanes = _common(operands, emitters)
        return lanes and (result or lanes)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _common(signature.args, emitters)
        assert lanes is not None
        operands = zip(values, signature.args, strict=True)
        return emitters[lanes](builder, *(widen(context, builder, *x, lanes) for x in operands))

    # Numba reads the arity from the typer's own signature.
    typer = [lambda a: typed(a), lambda a, b: typed(a, b), lambda a, b, c: typed(a, b, c)]
    for function in functions:
        type_callable(function)(lambda context: typer[arity - 1])
        for pattern in np.ndindex((2,) * arity):
            for scalar in (types.Number, types.Boolean):
                if any(pattern):
                    lower_builtin(function, *(Lanes if on else scalar for on in pattern))(lower)


def fma(a: Floats, b: Floats, c: Floats) -> Floats:
    """a * b + c, in one instruction where the processor has it."""
    return a * b + c


def _compare(symbol: str) -> dict[Lanes, Any]:
    floats = ir.IRBuilder.fcmp_unordered if symbol == "!=" else ir.IRBuilder.fcmp_ordered
    return {
        FLOATS: lambda builder, a, b: floats(builder, symbol, a, b),
        BITS: lambda builder, a, b: builder.icmp_unsigned(symbol, a, b),
    }


def _clamp(symbol: str) -> dict[Lanes, Any]:
    """min or max. A NaN in the first operand stays, so clamping never hides divergence."""
    return {
        lanes: lambda builder, a, b, test=test: builder.select(test(builder, b, a), b, a)
        for lanes, test in _compare(symbol).items()
    }


_B = ir.IRBuilder
define([operator.add, operator.iadd], 2, {FLOATS: _B.fadd, BITS: _B.add})
define([operator.sub, operator.isub], 2, {FLOATS: _B.fsub, BITS: _B.sub})
define([operator.mul, operator.imul], 2, {FLOATS: _B.fmul, BITS: _B.mul})
define([operator.truediv, operator.itruediv], 2, {FLOATS: _B.fdiv})
define([operator.and_, operator.iand], 2, {BITS: _B.and_, MASK: _B.and_})
define([operator.or_, operator.ior], 2, {BITS: _B.or_, MASK: _B.or_})
define([operator.xor, operator.ixor], 2, {BITS: _B.xor, MASK: _B.xor})
define([operator.lshift], 2, {BITS: _B.shl})
define([operator.rshift, operator.irshift], 2, {BITS: _B.lshr})
define([operator.neg], 1, {FLOATS: _B.fneg})
define([abs, np.abs], 1, {FLOATS: llvm("fabs")})
define([np.sqrt], 1, {FLOATS: llvm("sqrt")})
define([np.floor], 1, {FLOATS: llvm("floor")})
define([np.minimum], 2, _clamp("<"))
define([np.maximum], 2, _clamp(">"))
define([fma], 3, {FLOATS: llvm("fmuladd")})
for _symbol, _function in {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}.items():
    define([_function], 2, _compare(_symbol), MASK)


@type_callable(np.where)  # type: ignore[untyped-decorator]
def _type_where(context: Any) -> Callable[..., Lanes | None]:
    def typer(mask: Any, yes: Any, no: Any) -> Lanes | None:
        return _common((mask, yes, no), {FLOATS: None, BITS: None}) if mask == MASK else None

    return typer


@lower_builtin(np.where, Lanes, types.Any, types.Any)  # type: ignore[untyped-decorator]
def _lower_where(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    yes, no = (
        widen(context, builder, values[i], signature.args[i], signature.return_type) for i in (1, 2)
    )
    return builder.select(values[0], yes, no)
