"""Weighted sums."""

from typing import Any

from synenv.simd.compiler import inlined
from synenv.simd.lanes import WIDTH, Floats, fma
from synenv.simd.memory import filled, load, repeat


@inlined
def of_each_seed(array: Any, index: int, seeds: int) -> Floats:
    """Row `index` of an [index, seed] array of 1 or 16 seeds, each value in its seed's lanes."""
    return repeat(array, index) if seeds == 1 else load(array, index * WIDTH)


@inlined
def _plus(sums: tuple[Floats, Floats], weight: Floats, value: Floats) -> tuple[Floats, Floats]:
    return fma(weight, value, sums[0]), fma(value, value, sums[1])


@inlined
def sum_and_power(
    weights: Any, first: int, stride: int, inputs: Any, count: int, seeds: int
) -> tuple[Floats, Floats]:
    """Σ w_j y_j and Σ y_j², where w_j is the lanes at first + j · stride.

    They run in four strands, so that the additions overlap.
    """
    a = b = c = d = filled(0), filled(0)
    for j in range(0, count - 3, 4):
        at = first + j * stride
        a = _plus(a, load(weights, at), of_each_seed(inputs, j, seeds))
        b = _plus(b, load(weights, at + stride), of_each_seed(inputs, j + 1, seeds))
        c = _plus(c, load(weights, at + 2 * stride), of_each_seed(inputs, j + 2, seeds))
        d = _plus(d, load(weights, at + 3 * stride), of_each_seed(inputs, j + 3, seeds))
    for j in range(count & -4, count):
        a = _plus(a, load(weights, first + j * stride), of_each_seed(inputs, j, seeds))
    return (a[0] + b[0]) + (c[0] + d[0]), (a[1] + b[1]) + (c[1] + d[1])


@inlined
def weighted_sum(weights: Any, first: int, stride: int, inputs: Any) -> Floats:
    """For one network, whose cells fill the lanes."""
    return sum_and_power(weights, first, stride, inputs, len(inputs), 1)[0]
