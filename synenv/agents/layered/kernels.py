"""The compiled loop that trains blocks of seeds on a table of patterns, and scores them.

Each kernel is compiled once per rule and block size, and then serves networks of every shape.
"""

from functools import cache
from typing import Any

import numba
import numpy as np

from synenv.agents.engine import deal
from synenv.agents.layered.layout import BIAS_CELLS, LAYER
from synenv.agents.layered.learning import end_epoch, has_solved, learn
from synenv.agents.layered.network import NOISES, Array, How, add_bias, answer, forward, recall
from synenv.agents.layered.settings import scaled
from synenv.agents.synapses import HARDWARE, is_constrained
from synenv.envs.task import REWARDS
from synenv.simd.compiler import BITS, LABELS, ROWS, TABLE, Kernel, inlined, kernel
from synenv.simd.lanes import WIDTH
from synenv.simd.linear import TILE
from synenv.simd.memory import cycle, from_signed, gather, load, repeat, store, transpose_rows

RATES = ("eta", "lam", "sigma", "alpha", "trace", "baseline_rate", "noise_memory", *HARDWARE)
CONSTANTS = np.dtype(
    [(name, np.float32) for name in RATES]
    + [(name, np.float64) for name in ("lowest", "highest", "anneal_steps")]
    + [("epoch_steps", np.int64)],
    align=True,
)
_FASTEST_CACHE = 1 << 13  # floats
_LAYERS, _CONSTANTS = numba.from_dtype(LAYER)[::1], numba.from_dtype(CONSTANTS)[::1]


def title(update: Any, noise: int) -> str:
    return f"{update.__name__} with {NOISES[noise]} noise"


@inlined
def _present(layers: Any, table: Any, rows: Any, at: int, activity: Array, seeds: int) -> None:
    """Put each seed's pattern, `rows[at + seed]`, on the input cells."""
    inputs = layers[0].sources - BIAS_CELLS
    for column in range(0, inputs, WIDTH):
        transpose_rows(activity, table, rows, at, column, seeds)
    add_bias(activity, inputs, seeds)


@inlined
def _run(
    layers: Any,
    scratch: Any,
    tile: Any,
    table: Any,
    labels: Any,
    rows: Any,
    steps: int,
    how: How,
    update: Any,
) -> None:
    """Present the patterns in `rows`, and learn from each. Two activities take turns."""
    state, trial, (_, seeds, c) = scratch[0], scratch[1], how
    for_wrong = scaled(REWARDS[0], c.lowest, c.highest)
    for_right = scaled(REWARDS[1], c.lowest, c.highest)
    _present(layers, table, rows, 0, tile[0], seeds)
    for turn in range(steps):
        activity, upcoming = tile[turn & 1], tile[~turn & 1]
        summed = turn > 0 and not is_constrained(c)  # settling moves the weights once more
        forward(layers, state, trial, activity, how, None, summed)
        _present(layers, table, rows, min(turn + 1, steps - 1) * seeds, upcoming, seeds)
        label = from_signed(gather(labels, rows, turn * seeds, seeds))
        reward = np.where(answer(layers, activity, seeds) == label, for_right, for_wrong)
        backwards = turn & 1 == 1 and len(state) > _FASTEST_CACHE
        learn(layers, state, trial, activity, how, update, reward, None, upcoming, backwards)


@inlined
def _keep(state: Array, kept: Array, seed: int, seeds: int) -> None:
    for at in range(seed, len(state), seeds):
        kept[at] = state[at]


@cache
def training(update: Any, noise: int, seeds: int) -> Kernel:
    """Train blocks on a table of patterns, up to step `last`."""

    def train(
        layers: Any,
        constants: Any,
        blocks: Any,
        keys: Any,
        taken: Any,
        running: Any,
        table: Any,
        labels: Any,
        last: int,
        may_stop: bool,
        scratch: Any,
        tile: Any,
        rows: Any,
    ) -> None:
        c, count, state = constants[0], len(labels), scratch[0]
        for block in range(len(blocks)):
            kept, alive = blocks[block], running[block]
            for at in range(0, len(state), WIDTH):
                store(state, at, load(kept, at))
            lane_keys = cycle(keys, block * seeds, seeds)
            step, left = last, 0
            for seed in range(seeds):
                if alive[seed]:
                    step, left = taken[block, seed], left + 1
            while step < last and left:
                epoch_left = c.epoch_steps - step % c.epoch_steps
                steps = min(last - step, epoch_left, count - step % count, len(rows) // seeds)
                deal(lane_keys, step, steps, count, rows, seeds)
                _run(layers, scratch, tile, table, labels, rows, steps, (noise, seeds, c), update)
                step += steps
                if steps == epoch_left:
                    end_epoch(state, c)
                for seed in range(seeds):
                    stops = may_stop and steps == epoch_left and has_solved(state, seed)
                    if alive[seed] and (stops or step == last):
                        # A stopped seed's lanes idle on in the scratch: cheaper than masking.
                        _keep(state, kept, seed, seeds)
                        taken[block, seed], alive[seed], left = step, not stops, left - stops

    cohort = _LAYERS, _CONSTANTS, ROWS, BITS, numba.int64[:, ::1], numba.boolean[:, ::1]
    signature = numba.void(*cohort, TABLE, LABELS, numba.int64, numba.boolean, ROWS, ROWS, BITS)
    return kernel(train, signature, f"training by {title(update, noise)}, {seeds} wide")


@cache
def scoring(binary: bool, seeds: int) -> Kernel:
    """Count each seed's right answers to a table of patterns, with the noise off."""

    def score(layers: Any, blocks: Any, table: Any, labels: Any, tile: Any, out: Any) -> None:
        for block in range(len(blocks)):
            for first in range(0, len(labels), TILE):
                recall(layers, blocks[block], table[first : first + TILE], tile, binary, seeds)
                for row in range(first, min(first + TILE, len(labels))):
                    right = answer(layers, tile[row - first], seeds) == from_signed(
                        repeat(labels, row)
                    )
                    store(out[block], 0, load(out[block], 0) + right)

    signature = numba.void(_LAYERS, ROWS, TABLE, LABELS, ROWS, numba.uint32[:, ::1])
    cells = "binary" if binary else "tanh"
    return kernel(score, signature, f"scoring of {cells} cells, {seeds} wide")
