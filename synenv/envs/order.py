"""The order of patterns: each one once an epoch, shuffled afresh.

The order is a pure function of a key and a step count. So it needs no table for each copy of an
environment, a saved run can resume anywhere, and the compiled loop runs this very code: the three
functions below take NumPy uint32 arrays and SIMD lanes alike.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_ROWS_AT_ONCE = 16_384  # enough to hide NumPy's cost per call, few enough to stay in the cache
_STEPS_AT_ONCE = 2_048


def scramble(bits: Any) -> Any:
    """16 well-mixed bits. The multipliers are those of C. Wellons's lowbias32 hash."""
    mixed = bits ^ (bits >> 16)
    mixed *= 0x7FEB352D
    mixed ^= mixed >> 15
    mixed *= 0x846CA68B
    mixed >>= 16
    return mixed


def rotate(place: Any, length: Any, salt: Any) -> Any:
    """(place + a random offset) mod length. Here and above, working in place saves NumPy time."""
    moved = scramble(salt)
    moved *= length
    moved >>= 16
    moved += place
    return np.minimum(moved, moved - length)  # below zero wraps to a huge number


def pattern_at(key: Any, epoch: Any, position: Any, count: int) -> Any:
    """Which of `count` patterns comes at `position` in `epoch`.

    A Feistel network: the patterns fill a near-square grid whose last row may be short, and each
    column, then each row, is rotated by its own random offset. Rotations lose no pattern.
    """
    shift = 0
    while 1 << (2 * shift) < count:
        shift += 1
    width = 1 << shift
    row, column = position >> shift, position & (width - 1)
    salt = key + epoch * 0x9E3779B9
    for _ in range(3):
        row = rotate(row, (count + width - 1 - column) >> shift, salt + column)
        salt = salt + 0x3C6EF372
        column = rotate(column, np.minimum(count - (row << shift), width), salt + row)
        salt = salt ^ 0x5BD1E995
    return (row << shift) | column


def draw_key(generator: np.random.Generator) -> int:
    return int(generator.integers(1 << 32))


def upcoming(keys: NDArray[np.uint32], dealt: NDArray[np.int64], count: int) -> NDArray[np.intp]:
    """The next patterns, as [step, copy], for copies that have had `dealt` patterns each."""
    steps = min(_STEPS_AT_ONCE, max(1, _ROWS_AT_ONCE // len(keys)))
    first_epoch, first_position = (part.astype(np.uint32) for part in np.divmod(dealt, count))
    ahead = first_position + np.arange(steps, dtype=np.uint32)[:, None]
    epochs = ahead // count
    rows: NDArray[np.uint32] = pattern_at(keys, first_epoch + epochs, ahead - epochs * count, count)
    return rows.astype(np.intp)
