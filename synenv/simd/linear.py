"""Weighted sums. All add their terms in the same order, so they agree to the last bit."""

from typing import Any

from synenv.simd.compiler import inlined
from synenv.simd.lanes import WIDTH, Floats, fma
from synenv.simd.memory import cycle, filled, load, store

TILE = 16  # rows that `sum_rows` takes at most, and a multiple of 4

Pair = tuple[Floats, Floats]


@inlined
def of_each_seed(array: Any, index: int, seeds: int) -> Floats:
    """Row `index` of an [index, seed] array, each value in its seed's lanes."""
    return cycle(array, index * seeds, seeds)


@inlined
def _in_strands(add: Any, terms: Any, zeros: Any, count: int) -> Any:
    """Fold `add(terms, sums, j)` over j in four strands, so that the additions overlap."""
    a = b = c = d = zeros
    for j in range(0, count - 3, 4):
        a, b = add(terms, a, j), add(terms, b, j + 1)
        c, d = add(terms, c, j + 2), add(terms, d, j + 3)
    for j in range(count & -4, count):
        a = add(terms, a, j)
    return a, b, c, d


@inlined
def _joined(strands: Any, which: int) -> Floats:
    a, b, c, d = strands
    return (a[which] + b[which]) + (c[which] + d[which])


@inlined
def _add_with_square(terms: Any, sums: Pair, j: int) -> Pair:
    weight, source, inputs, seeds = terms
    value = of_each_seed(inputs, j, seeds)
    return fma(weight(source, j), value, sums[0]), fma(value, value, sums[1])


@inlined
def sum_and_power(weight: Any, source: Any, inputs: Any, count: int, seeds: int) -> Pair:
    """Σ w_j y_j and Σ y_j², where w_j is `weight(source, j)`, which is called once, in order."""
    terms = weight, source, inputs, seeds
    strands = _in_strands(_add_with_square, terms, (filled(0), filled(0)), count)
    return _joined(strands, 0), _joined(strands, 1)


@inlined
def stored(source: tuple[Any, int, int], j: int) -> Floats:
    """The `weight` that reads an array from a first place, at a stride."""
    weights, first, stride = source
    return load(weights, first + j * stride)


@inlined
def weighted_sum(weights: Any, first: int, stride: int, inputs: Any) -> Floats:
    """For one network, whose cells fill the lanes."""
    return sum_and_power(stored, (weights, first, stride), inputs, len(inputs), 1)[0]


@inlined
def _add_to_four(terms: Any, sums: Any, j: int) -> Any:
    weights, first, rows, at, seeds = terms
    weight, at, apart = load(weights, first + j * WIDTH), at + j * seeds, rows.shape[1]
    return (
        fma(weight, cycle(rows, at, seeds), sums[0]),
        fma(weight, cycle(rows, at + apart, seeds), sums[1]),
        fma(weight, cycle(rows, at + 2 * apart, seeds), sums[2]),
        fma(weight, cycle(rows, at + 3 * apart, seeds), sums[3]),
    )


@inlined
def sum_rows(
    weights: Any, first: int, count: int, tile: Any, rows: int, inputs: int, out: int, seeds: int
) -> None:
    """In each of the first `rows` of `tile`, put at `out` the sum of the values at `inputs`.

    Four rows share each load of a weight, so up to three more rows are overwritten.
    """
    zeros = filled(0), filled(0), filled(0), filled(0)
    for row in range(0, rows, 4):
        terms = weights, first, tile, row * tile.shape[1] + inputs, seeds
        strands = _in_strands(_add_to_four, terms, zeros, count)
        for i in range(4):
            store(tile, (row + i) * tile.shape[1] + out, _joined(strands, i))
