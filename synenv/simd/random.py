"""Random numbers on lanes, with a generator in each lane."""

from typing import Any

from synenv.simd.compiler import inlined
from synenv.simd.lanes import WIDTH, Bits, Floats, fma
from synenv.simd.maths import LANE_NUMBERS, log2, polynomial
from synenv.simd.memory import as_bits, as_floats, from_signed, load, store

GENERATOR_WORDS = 4
# A Chebyshev interpolant, highest power first.
_QUANTILE = (
    -7.49812556e-13, -9.65720284e-11, -5.33646736e-09, -1.63699499e-07, -2.97583873e-06,
    -3.03707062e-05, -0.000109446046, 0.000970718141, 0.00772078454, -0.227486414, 1.25330946,
)  # fmt: skip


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
    return u * polynomial(log2(fma(-u, u, 1.0)), _QUANTILE)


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
