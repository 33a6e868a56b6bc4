"""One network behind three compilable functions, and the compiled loops around them.

Stepping an outside environment, running through a table of patterns and playing a spiking task all
call the same three functions, so they give the same result to the last bit.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np

from synenv.envs import order
from synenv.envs.base import Array
from synenv.envs.spiking.simulator import BODIES, Dynamics, begin
from synenv.envs.task import REWARDS
from synenv.simd.compiler import (
    BITS,
    FLOATS,
    INTEGERS,
    LABELS,
    ROWS,
    TABLE,
    Kernel,
    inlined,
    kernel,
)
from synenv.simd.lanes import WIDTH, Bits
from synenv.simd.linear import TILE
from synenv.simd.maths import LANE_NUMBERS
from synenv.simd.memory import load, store

GOING, TRUNCATED, TERMINATED = range(3)  # how a step leaves its episode
FINE, SOLVED, BAD_REWARD, BAD_OBSERVATION = range(4)  # how a kernel ends
PREDICTING = -1  # in place of the step number
FINITE = float(np.finfo(np.float32).max)
ROWS_AHEAD = 64 * WIDTH  # patterns dealt in one go
OPERATIONS_PER_CALL = 30_000_000  # few enough that progress shows and Ctrl-C is heard

for _function in (order.scramble, order.rotate, order.pattern_at):
    inlined(_function)


@dataclass(frozen=True)
class Engine:
    """Each function starts with (plan, c, state, memory).

    `plan` says where things lie and `c` holds constants, among them `lowest` and `highest`, the
    rewards allowed. `state` is all that is learned. `memory` lasts for an episode, and each copy
    of an environment has its own.

    Attributes:
        act: (..., observation, out, step). `out` gets the class, then outputs from -1 to 1.
        recall: (..., observations, outs). The same for up to `TILE` rows, with a row of `memory`
            for each, and the noise off. It changes nothing in `state`.
        learn: (..., reward, next observation, ending, step) -> whether the task is now solved.
    """

    title: str
    plan: np.dtype[Any]
    constants: np.dtype[Any]
    act: Callable[..., None]
    recall: Callable[..., None]
    learn: Callable[..., Any]

    def compile(self, function: Callable[..., Any], purpose: str, *rest: Any) -> Kernel:
        records = (numba.from_dtype(dtype)[::1] for dtype in (self.plan, self.constants))
        signature = numba.int64(*records, FLOATS, INTEGERS, ROWS, *rest)
        return kernel(function, signature, f"{self.title} {purpose}")


def raise_for(status: int, constants: Array, rewards: Any = None) -> None:
    """Turn a kernel's complaint into an error."""
    if status == BAD_OBSERVATION:
        raise ValueError("an observation is not finite")
    if status == BAD_REWARD:
        low, high = constants[["lowest", "highest"]].item()
        culprits = [r for r in np.ravel(rewards) if r is not None and not low <= r <= high]
        what = f"the reward {culprits[0]}" if culprits else "a reward"
        if culprits and not np.isfinite(culprits[0]):
            raise ValueError(f"{what} is not finite")
        raise ValueError(f"{what} is outside reward_range=({low:g}, {high:g})")


@inlined
def deal(keys: Bits, step: int, steps: int, count: int, rows: Any, seeds: int) -> None:
    """Fill `rows`, as [step, seed], with the patterns of the next `steps` of this epoch."""
    epoch, position = divmod(step, count)
    for at in range(0, steps * seeds, WIDTH):
        lanes = load(LANE_NUMBERS, 0) + at
        ahead = lanes >> int(math.log2(seeds))
        store(rows, at, order.pattern_at(keys, epoch, ahead + position, count))


@inlined
def _are_within(rows: Any, limit: Any) -> Any:
    within = True
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            within &= abs(rows[i, j]) <= limit
    return within


_ANSWERING = TABLE, numba.float32, INTEGERS, ROWS  # the batch, its values' limit, rows, and out


@cache
def acting(engine: Engine) -> Kernel:
    """Answer `rows` of a batch, each with its memory. With no `rows`, only predict for all."""
    act = engine.act

    def answer(
        plan: Any,
        c: Any,
        state: Any,
        clock: Any,
        memories: Any,
        batch: Any,
        limit: Any,
        rows: Any,
        out: Any,
    ) -> int:
        if not _are_within(batch, limit):
            return BAD_OBSERVATION
        for i in range(len(rows) or len(batch)):
            row, step = (rows[i], clock[0] + i) if len(rows) else (i, PREDICTING)
            act(plan, c[0], state, memories[row if len(rows) else 0], batch[row], out[row], step)
        return FINE

    return engine.compile(answer, "acting", *_ANSWERING)


@cache
def recalling(engine: Engine) -> Kernel:
    """Answer all of a batch with the noise off."""
    recall = engine.recall

    def answer(
        plan: Any, c: Any, state: Any, _: Any, tile: Any, batch: Any, limit: Any, __: Any, out: Any
    ) -> int:
        for first in range(0, len(batch), TILE):
            if not _are_within(batch[first : first + TILE], limit):
                return BAD_OBSERVATION
            recall(plan, c[0], state, tile, batch[first : first + TILE], out[first:])
        return FINE

    return engine.compile(answer, "acting without noise", *_ANSWERING)


@cache
def learning(engine: Engine) -> Kernel:
    """Learn from the outcome of `rows` of the batch last answered."""
    learn = engine.learn

    def reward(
        plan: Any,
        c: Any,
        state: Any,
        clock: Any,
        memories: Any,
        batch: Any,
        rows: Any,
        rewards: Any,
        endings: Any,
    ) -> int:
        for row in rows:
            if not c[0].lowest <= rewards[row] <= c[0].highest:
                return BAD_REWARD
            if endings[row] != TERMINATED and not _are_within(
                batch[row : row + 1], np.float32(FINITE)
            ):
                return BAD_OBSERVATION
        solved = False
        for row in rows:
            outcome = rewards[row], batch[row], endings[row], clock[0]
            solved |= learn(plan, c[0], state, memories[row], *outcome)
            clock[0] += 1
        return SOLVED if solved else FINE

    return engine.compile(reward, "learning", TABLE, INTEGERS, numba.float64[::1], INTEGERS)


@cache
def classifying(engine: Engine) -> Kernel:
    act, learn = engine.act, engine.learn

    def classify(
        plan: Any,
        c: Any,
        state: Any,
        clock: Any,
        memories: Any,
        inputs: Any,
        labels: Any,
        key: int,
        rows: Any,
        out: Any,
        last: int,
        may_stop: bool,
    ) -> int:
        memory, count = memories[0], len(labels)
        while clock[0] < last:
            steps = min(last - clock[0], count - clock[0] % count, len(rows))
            deal(load(LANE_NUMBERS, 0) * 0 + key, clock[0], steps, count, rows, 1)
            for row in rows[:steps]:
                act(plan, c[0], state, memory, inputs[row], out, clock[0])
                reward = REWARDS[1] if out[0] == labels[row] else REWARDS[0]
                if not c[0].lowest <= reward <= c[0].highest:
                    return BAD_REWARD
                solved = learn(plan, c[0], state, memory, reward, inputs[row], TERMINATED, clock[0])
                clock[0] += 1
                if solved and may_stop:
                    return SOLVED
        return FINE

    arrays = (TABLE, LABELS, numba.int64, BITS, FLOATS, numba.int64, numba.boolean)
    return engine.compile(classify, "on a table", *arrays)


@cache
def playing(engine: Engine, dynamics: Dynamics) -> Kernel:
    act, learn, start, advance = engine.act, engine.learn, dynamics.start, dynamics.advance

    def play(
        plan: Any,
        c: Any,
        state: Any,
        clock: Any,
        memories: Any,
        task: Any,
        bodies: Any,
        works: Any,
        traces: Any,
        key: int,
        bound: Any,
        out: Any,
        last: int,
        may_stop: bool,
    ) -> int:
        memory, body, work, seen, action = memories[0], bodies[0], works[0], traces[0], out[1:]
        length = task[0].episode_steps
        while clock[0] < last:
            begin(start, task[0], body, work, seen, key, clock[0] // length)
            for t in range(1, length + 1):
                act(plan, c[0], state, memory, seen, out, clock[0])
                for i in range(len(action)):
                    action[i] *= bound
                reward = advance(task[0], body, work, seen, action)
                if not c[0].lowest <= reward <= c[0].highest:
                    return BAD_REWARD
                ending = TRUNCATED if t == length else GOING
                solved = learn(plan, c[0], state, memory, reward, seen, ending, clock[0])
                clock[0] += 1
                if solved and may_stop:
                    return SOLVED
        return FINE

    arrays = (dynamics.constants_type, BODIES, ROWS, ROWS, numba.int64, numba.float32, FLOATS)
    return engine.compile(play, f"on {dynamics.name}", *arrays, numba.int64, numba.boolean)
