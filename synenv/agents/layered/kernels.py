"""The compiled loop that trains blocks of seeds on a table of patterns, and scores them.

Each kernel is compiled once per rule and block size, and then serves networks of every shape.
"""

from functools import cache
from typing import Any

import numba
import numpy as np

from synenv.agents.engine import LABELS, deal
from synenv.agents.layered.layout import BIAS_CELLS, LAYER
from synenv.agents.layered.network import (
    CELL,
    NOISES,
    NONE,
    Array,
    add_bias,
    answer,
    end_epoch,
    forward,
    has_solved,
    learn,
    present_to_all,
)
from synenv.agents.layered.settings import scaled
from synenv.agents.synapses import HARDWARE
from synenv.envs.task import REWARDS
from synenv.simd.compiler import BITS, FLOATS, ROWS, TABLE, Kernel, inlined, kernel
from synenv.simd.lanes import WIDTH
from synenv.simd.memory import from_signed, gather, load, repeat, store, transpose_rows

RATES = ("eta", "lam", "sigma", "alpha", "trace", "baseline_rate", "noise_memory", *HARDWARE)
CONSTANTS = np.dtype(
    [(name, np.float32) for name in RATES]
    + [(name, np.float64) for name in ("lowest", "highest", "anneal_steps")]
    + [("epoch_steps", np.int64)],
    align=True,
)
_LAYERS, _CONSTANTS = numba.from_dtype(LAYER)[::1], numba.from_dtype(CONSTANTS)[::1]


def title(update: Any, noise: int) -> str:
    return f"{update.__name__} with {NOISES[noise]} noise"


@inlined
def _present(layers: Any, table: Any, rows: Any, at: int, activity: Array, seeds: int) -> None:
    """Put each seed's pattern, `rows[at + seed]`, on the input cells."""
    inputs = layers[0].sources - BIAS_CELLS
    for column in range(0, inputs, WIDTH):
        if seeds == 1:
            store(activity, column, load(table, rows[at] * table.shape[1] + column))
        else:
            transpose_rows(activity, table, rows, at, column)
    add_bias(activity, inputs, seeds)


@inlined
def _labels_of(labels: Any, rows: Any, at: int, seeds: int) -> Any:
    return from_signed(repeat(labels, rows[at]) if seeds == 1 else gather(labels, rows, at))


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
        activity: Array,
        rows: Any,
    ) -> None:
        c, count, state, trial = constants[0], len(labels), scratch[0], scratch[1]
        for_wrong, for_right = (
            scaled(REWARDS[0], c.lowest, c.highest),
            scaled(REWARDS[1], c.lowest, c.highest),
        )
        for block in range(len(blocks)):
            kept, alive = blocks[block], running[block]
            for at in range(0, len(state), WIDTH):
                store(state, at, load(kept, at))
            lane_keys = repeat(keys, block) if seeds == 1 else load(keys, block * WIDTH)
            step, left = last, 0
            for seed in range(seeds):
                if alive[seed]:
                    step, left = taken[block, seed], left + 1
            while step < last and left:
                epoch_left = c.epoch_steps - step % c.epoch_steps
                steps = min(last - step, epoch_left, count - step % count, len(rows) // seeds)
                deal(lane_keys, step, steps, count, rows, seeds)
                for at in range(0, steps * seeds, seeds):
                    _present(layers, table, rows, at, activity, seeds)
                    forward(layers, state, trial, activity, noise, noise == CELL, seeds, c, None)
                    right = answer(layers, activity, seeds) == _labels_of(labels, rows, at, seeds)
                    reward = np.where(right, for_right, for_wrong)
                    learn(layers, state, trial, activity, reward, c, update, noise, seeds, None)
                step += steps
                if steps == epoch_left:
                    end_epoch(state, c)
                for seed in range(seeds):
                    stops = may_stop and steps == epoch_left and has_solved(state, seed)
                    if alive[seed] and (stops or step == last):
                        # A stopped seed's lanes idle on in the scratch: cheaper than masking.
                        _keep(state, kept, seed, seeds)
                        taken[block, seed], alive[seed], left = step, not stops, left - stops

    signature = numba.void(
        *(_LAYERS, _CONSTANTS, ROWS, BITS, numba.int64[:, ::1], numba.boolean[:, ::1]),
        *(TABLE, LABELS, numba.int64, numba.boolean, ROWS, FLOATS, BITS),
    )
    return kernel(train, signature, f"training by {title(update, noise)}, {seeds} wide")


@cache
def scoring(binary: bool, seeds: int) -> Kernel:
    """Count each seed's right answers to a table of patterns, with the noise off."""

    def score(layers: Any, blocks: Any, table: Any, labels: Any, activity: Any, out: Any) -> None:
        for block in range(len(blocks)):
            state = blocks[block]
            store(out[block], 0, 0)
            for row in range(len(labels)):
                present_to_all(layers, table[row], activity, seeds)
                forward(layers, state, state, activity, NONE, binary, seeds, None, None)
                right = answer(layers, activity, seeds) == from_signed(repeat(labels, row))
                store(out[block], 0, load(out[block], 0) + right)

    signature = numba.void(_LAYERS, ROWS, TABLE, LABELS, FLOATS, numba.uint32[:, ::1])
    return kernel(
        score, signature, f"scoring of {'binary' if binary else 'tanh'} cells, {seeds} wide"
    )
