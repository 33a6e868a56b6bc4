"""The compiled entry points: the whole training loop, and its halves for outside environments.

Each is compiled once per rule and block size, and then serves networks of every shape.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numba
import numpy as np

from synenv.agents.layout import BIAS_CELLS, LAYER, SLIDING_REWARD
from synenv.agents.network import (
    CELL,
    NOISES,
    NONE,
    SOLVED,
    Array,
    add_bias,
    answer,
    end_epoch,
    forward,
    learn,
)
from synenv.agents.rules import Rule
from synenv.envs import order
from synenv.simd.compiler import inlined, kernel
from synenv.simd.lanes import WIDTH, Bits
from synenv.simd.memory import first_lane, from_signed, gather, load, repeat, store, transpose_rows

Kernel = Callable[..., Any]

CONSTANTS = np.dtype(
    [(name, np.float32) for name in ("eta", "lam", "sigma", "alpha", "wrong", "right")]
    + [("epoch_steps", np.int64)],
    align=True,
)
ROWS_AHEAD = 64 * WIDTH  # the scratch space for patterns dealt in one go

_LANES = np.arange(WIDTH, dtype=np.uint32)
_LAYERS, _CONSTANTS = numba.from_dtype(LAYER)[::1], numba.from_dtype(CONSTANTS)[::1]
_FLOATS, _FLOATS_2D, _BITS = numba.float32[::1], numba.float32[:, ::1], numba.uint32[::1]
_LABELS = numba.types.Array(numba.uint32, 1, "C", readonly=True)
_TABLE = numba.types.Array(numba.float32, 2, "C", readonly=True)

for _function in (order.scramble, order.rotate, order.pattern_at):
    inlined(_function)


def _shared(build: Callable[..., Kernel]) -> Callable[..., Kernel]:
    """Build once for all rules that differ only in λ."""
    built = cache(build)
    return lambda rule, *rest: built(replace(rule, name="", penalty=False, summary=""), *rest)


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
def _present_to_all(layers: Any, pattern: Array, activity: Array, seeds: int) -> None:
    inputs = layers[0].sources - BIAS_CELLS
    for column in range(inputs):
        if seeds == 1:
            activity[column] = pattern[column]
        else:
            store(activity, column * WIDTH, pattern[column])
    add_bias(activity, inputs, seeds)


@inlined
def _deal(keys: Bits, step: int, steps: int, count: int, rows: Any, seeds: int) -> None:
    """Fill `rows`, as [step, seed], with the patterns of the next `steps` of this epoch."""
    epoch, position = divmod(step, count)
    for at in range(0, steps * seeds, WIDTH):
        lanes = load(_LANES, 0) + at
        ahead = lanes if seeds == 1 else lanes >> 4
        store(rows, at, order.pattern_at(keys, epoch, ahead + position, count))


@inlined
def _labels_of(labels: Any, rows: Any, at: int, seeds: int) -> Any:
    return from_signed(repeat(labels, rows[at]) if seeds == 1 else gather(labels, rows, at))


@inlined
def _keep(state: Array, kept: Array, seed: int, seeds: int) -> None:
    for at in range(seed, len(state), seeds):
        kept[at] = state[at]


@inlined
def _has_solved(state: Array, seed: int) -> Any:
    return state[SLIDING_REWARD + seed] > SOLVED


@_shared
def training(rule: Rule, seeds: int) -> Kernel:
    """Train blocks on a table of patterns, up to step `last`."""
    update, noise = rule.update, NOISES[rule.noise]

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
                _deal(lane_keys, step, steps, count, rows, seeds)
                for at in range(0, steps * seeds, seeds):
                    _present(layers, table, rows, at, activity, seeds)
                    forward(layers, state, trial, activity, noise, noise == CELL, seeds)
                    right = answer(layers, activity, seeds) == _labels_of(labels, rows, at, seeds)
                    reward = np.where(right, c.right, c.wrong)
                    learn(layers, state, trial, activity, reward, c, update, noise, seeds)
                step += steps
                if steps == epoch_left:
                    end_epoch(state, c)
                for seed in range(seeds):
                    stops = may_stop and steps == epoch_left and _has_solved(state, seed)
                    if alive[seed] and (stops or step == last):
                        # A stopped seed's lanes idle on in the scratch: cheaper than masking.
                        _keep(state, kept, seed, seeds)
                        taken[block, seed], alive[seed], left = step, not stops, left - stops

    signature = numba.void(
        *(_LAYERS, _CONSTANTS, _FLOATS_2D, _BITS, numba.int64[:, ::1], numba.boolean[:, ::1]),
        *(_TABLE, _LABELS, numba.int64, numba.boolean, _FLOATS_2D, _FLOATS, _BITS),
    )
    return kernel(train, signature, f"training by {rule.update.__name__}, {seeds} wide")


@cache
def scoring(binary: bool, seeds: int) -> Kernel:
    """Count each seed's right answers to a table of patterns, with the noise off."""

    def score(layers: Any, blocks: Any, table: Any, labels: Any, activity: Any, out: Any) -> None:
        for block in range(len(blocks)):
            state = blocks[block]
            store(out[block], 0, 0)
            for row in range(len(labels)):
                _present_to_all(layers, table[row], activity, seeds)
                forward(layers, state, state, activity, NONE, binary, seeds)
                right = answer(layers, activity, seeds) == from_signed(repeat(labels, row))
                store(out[block], 0, load(out[block], 0) + right)

    signature = numba.void(_LAYERS, _FLOATS_2D, _TABLE, _LABELS, _FLOATS, numba.uint32[:, ::1])
    return kernel(score, signature, f"scoring of {_cells(binary)} cells, {seeds} wide")


@cache
def acting(noise: int, binary: bool) -> Kernel:
    """Let one network answer a batch. Returns the first row that is not finite, or -1.

    `outputs` gets each row's class and then its output cells. `trials` and `activities` have a
    row for each, or a single one if nothing will be learned.
    """

    def act(layers: Any, state: Any, batch: Any, trials: Any, activities: Any, outputs: Any) -> int:
        output = layers[len(layers) - 1]
        for row in range(len(batch)):
            finite = True
            for value in batch[row]:
                finite &= abs(value) < np.inf
            if not finite:
                return row
            slot = min(row, len(trials) - 1)
            activity = activities[slot]
            _present_to_all(layers, batch[row], activity, 1)
            forward(layers, state, trials[slot], activity, noise, binary, 1)
            outputs[row, 0] = first_lane(answer(layers, activity, 1))
            for cell in range(output.cells):
                outputs[row, 1 + cell] = activity[output.first_cell + cell]
        return -1

    signature = numba.int64(_LAYERS, _FLOATS, _TABLE, _FLOATS_2D, _FLOATS_2D, _FLOATS_2D)
    source = next((name for name, code in NOISES.items() if code == noise), "no")
    return kernel(act, signature, f"acting of {_cells(binary)} cells with {source} noise")


@_shared
def reinforcing(rule: Rule) -> Kernel:
    """Learn from the rewards for the batch last answered. Returns whether the task is solved."""
    update, noise = rule.update, NOISES[rule.noise]

    def reinforce(
        layers: Any,
        constants: Any,
        state: Array,
        taken: Any,
        rewards: Array,
        trials: Any,
        activities: Any,
    ) -> Any:
        c, solved = constants[0], False
        for row in range(len(rewards)):
            reward = repeat(rewards, row)
            learn(layers, state, trials[row], activities[row], reward, c, update, noise, 1)
            taken[0, 0] += 1
            if taken[0, 0] % c.epoch_steps == 0:
                end_epoch(state, c)
                solved = _has_solved(state, 0)
        return solved

    signature = numba.boolean(
        _LAYERS, _CONSTANTS, _FLOATS, numba.int64[:, ::1], _FLOATS, _FLOATS_2D, _FLOATS_2D
    )
    return kernel(reinforce, signature, f"step-by-step learning by {rule.update.__name__}")


def _cells(binary: bool) -> str:
    return "binary" if binary else "tanh"
