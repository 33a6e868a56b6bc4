"""Branch-free functions and random numbers on lanes.

The polynomials are Chebyshev interpolants. The tests hold each function to its stated error.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from synenv.simd.compiler import INLINE, inlined
from synenv.simd.lanes import FLOATS, WIDTH, Bits, Floats, fma
from synenv.simd.memory import as_bits, as_floats, filled, first_lane, from_signed, load, store

GENERATOR_WORDS = 4
LANE_NUMBERS = np.arange(WIDTH, dtype=np.uint32)
LOG2_E = 1.4426950408889634

# Highest power first.
_LOG2 = (
    0.168186591, -0.267963871, 0.296119557, -0.359524455, 0.480613125, -0.721360179, 1.44269652,
)  # fmt: skip
_EXP2 = (0.000154532098, 0.00133908646, 0.00961808244, 0.0555035711, 0.240226508, 0.693147188, 1.0)
_QUANTILE = (
    -7.49812556e-13, -9.65720284e-11, -5.33646736e-09, -1.63699499e-07, -2.97583873e-06,
    -3.03707062e-05, -0.000109446046, 0.000970718141, 0.00772078454, -0.227486414, 1.25330946,
)  # fmt: skip
_SQRT_HALF_BITS = 0x3F3504F3


def _on_lanes(numpy_function: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make the decorated function what compiled code gets for `numpy_function` of lanes."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        def choose(x: Any) -> Any:
            return function if x == FLOATS else None

        overload(numpy_function, jit_options=INLINE, strict=False)(choose)
        return function

    return register


@inlined
def _polynomial(x: Floats, coefficients: tuple[float, ...]) -> Floats:
    """Horner's rule on pairs of terms, which halves the wait. The degree must be even."""
    square = x * x
    total = fma(square, coefficients[0], fma(x, coefficients[1], coefficients[2]))
    for term in range(3, len(coefficients), 2):
        total = fma(total, square, fma(x, coefficients[term], coefficients[term + 1]))
    return total


@_on_lanes(np.tanh)
def _tanh(x: Floats) -> Floats:
    """The Padé 7/6 approximant, cut off where it reaches 1. Error under 1e-4."""
    x = np.minimum(np.maximum(x, -4.97), 4.97)
    square = x * x
    top = fma(fma(square + 378.0, square, 17325.0), square, 135135.0)
    bottom = fma(fma(fma(square, 28.0, 3150.0), square, 62370.0), square, 135135.0)
    return x * top / bottom


@inlined
def tanh_of(x: Any) -> Any:
    """The same tanh for one number: faster than the C library's, and alike on every system."""
    return first_lane(np.tanh(filled(x)))


@inlined
def log2(x: Floats) -> Floats:
    """For positive, normal x. Relative error under 2e-6."""
    exponent = (as_bits(x) - _SQRT_HALF_BITS) & 0xFF800000
    rest = as_floats(as_bits(x) - exponent) - 1.0
    return fma(rest, _polynomial(rest, _LOG2), from_signed(exponent) * 2.0**-23)


@inlined
def exp2(x: Floats) -> Floats:
    """For x from -126 to 127. Relative error under 1e-6."""
    shifted = x + 1.5 * 2.0**23  # rounds to a whole number, which lands in the low bits
    fraction = x - (shifted - 1.5 * 2.0**23)
    return as_floats(as_bits(_polynomial(fraction, _EXP2)) + (as_bits(shifted) << 23))


@_on_lanes(np.exp)
def _exp(x: Floats) -> Floats:
    return exp2(np.minimum(np.maximum(x * LOG2_E, -125.0), 127.0))


@_on_lanes(np.log)
def _log(x: Floats) -> Floats:
    return np.where(x > 0, log2(x) / LOG2_E, np.where(x == 0, -np.inf, np.nan))


@inlined
def load_generator(array: Any, at: int) -> tuple[Bits, Bits, Bits, Bits]:
    """The state of 16 generators, whose words are kept in a float32 array."""
    return (
        as_bits(load(array, at)),
        as_bits(load(array, at + WIDTH)),
        as_bits(load(array, at + 2 * WIDTH)),
        as_bits(load(array, at + 3 * WIDTH)),
    )


@inlined
def store_generator(array: Any, at: int, generator: tuple[Bits, Bits, Bits, Bits]) -> None:
    for word in range(GENERATOR_WORDS):
        store(array, at + word * WIDTH, as_floats(generator[word]))


@inlined
def _mix(bits: Bits) -> Bits:
    """The finaliser of MurmurHash3: a bijection in which every bit sways every other."""
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return bits ^ (bits >> 16)


@inlined
def seed_generator(array: Any, at: int, key: int, stream: int) -> None:
    """Start 16 generators from two 32-bit numbers."""
    for word in range(0, GENERATOR_WORDS * WIDTH, WIDTH):
        salt = _mix((load(LANE_NUMBERS, 0) + (word + 1)) * 0x9E3779B9 + key)
        store(array, at + word, as_floats(_mix(salt ^ _mix(salt * 0 + stream))))


@inlined
def uniform(generator: tuple[Bits, Bits, Bits, Bits]) -> tuple[Floats, Any]:
    """A draw from (-1, 1), and the next state: xoshiro128+ of Blackman and Vigna."""
    a, b, c, d = generator
    draw = from_signed(((a + d) & 0xFFFFFF80) | 0x80) * 2.0**-31  # odd, so never -1, 0 or 1
    c, d = c ^ a, d ^ b
    return draw, (a ^ d, b ^ c, c ^ (b << 9), (d << 11) | (d >> 21))


@inlined
def normal_quantile(u: Floats) -> Floats:
    """The standard normal's quantile at (1 + u) / 2. Relative error under 1e-4."""
    return u * _polynomial(log2(fma(-u, u, 1.0)), _QUANTILE)


@inlined
def normal(generator: tuple[Bits, Bits, Bits, Bits]) -> tuple[Floats, Any]:
    """A standard normal draw, within ±5.3, and the next state."""
    draw, generator = uniform(generator)
    return normal_quantile(draw), generator


@inlined
def pack_normals(out: Any, first: int, count: int, used: int, generator: Any) -> tuple[int, Any]:
    """`count` normal draws for the first `used` lanes, where they start, and the next state.

    Draw j of those lanes is at start + j · used, so that the quantile wastes no lanes. They lie at
    the end of the `count` groups at `first`, and group j may be overwritten once draw j is read.
    """
    start = first + (count - 1) * (WIDTH - used)
    for j in range(count):
        draw, generator = uniform(generator)
        store(out, start + j * used, draw)
    for at in range(start & -WIDTH, first + count * WIDTH, WIDTH):
        store(out, at, normal_quantile(load(out, at)))
    return start, generator
