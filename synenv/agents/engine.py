"""One network behind three compilable functions, and the compiled loops around them.

Stepping an outside environment, running through a table of patterns and playing a spiking task all
call the same three functions, so they give the same result to the last bit.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np

from synenv.agents.archive import Arrays
from synenv.envs import order
from synenv.envs.base import Array
from synenv.envs.spiking.simulator import BODIES, Dynamics, begin
from synenv.envs.task import REWARDS, Patterns
from synenv.simd.compiler import BITS, FLOATS, ROWS, TABLE, Kernel, inlined, kernel
from synenv.simd.lanes import WIDTH, Bits
from synenv.simd.maths import LANE_NUMBERS
from synenv.simd.memory import aligned_zeros, load, store

GOING, TRUNCATED, TERMINATED = range(3)  # how a step leaves its episode
FINE, SOLVED, BAD_REWARD, BAD_OBSERVATION = range(4)  # how a kernel ends
PREDICTING = -1  # in place of the step number
ROWS_AHEAD = 64 * WIDTH  # patterns dealt in one go
MAX_MEMORY_BYTES = 8 << 30
OPERATIONS_PER_CALL = 30_000_000  # few enough that progress shows and Ctrl-C is heard

LABELS = numba.types.Array(numba.uint32, 1, "C", readonly=True)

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
        recall: The same with the noise off. It changes nothing in `state`.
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
        signature = numba.int64(*records, FLOATS, numba.int64[::1], ROWS, *rest)
        return kernel(function, signature, f"{self.title} {purpose}")


class Brain(ABC):
    """A network's arrays, and the engine that runs them."""

    engine: Engine
    plan: Array
    constants: Array
    state: Array
    clock: Array  # one number: the steps taken
    memory_size: int
    outputs: int

    @abstractmethod
    def stored(self) -> Arrays:
        """The learning state, under its names in the policy file."""

    @abstractmethod
    def restore(self, arrays: Arrays) -> None: ...

    @abstractmethod
    def is_sound(self) -> bool: ...

    @abstractmethod
    def reseed(self, random: np.random.Generator) -> None:
        """Give the noise a new stream."""

    @abstractmethod
    def weights(self) -> list[Array]:
        """A copy of each layer's mean weights, as [cell, source]."""

    def bound(self, copies: int) -> tuple[Array, ...]:
        """The arguments that every kernel starts with, with fresh memories."""
        if 4 * copies * self.memory_size > MAX_MEMORY_BYTES:
            raise ValueError(f"{copies:,} copies of this network need over 8 GiB: use fewer")
        memories = aligned_zeros((copies, self.memory_size))
        return self.plan, self.constants, self.state, self.clock, memories

    @property
    def steps_per_call(self) -> int:
        return 1 + OPERATIONS_PER_CALL * WIDTH // len(self.state)

    def on_patterns(self, patterns: Patterns, key: int) -> Callable[[int, bool], int]:
        """What learns from `patterns` up to a step, maybe stopping once solved."""
        rows, out = aligned_zeros((ROWS_AHEAD,), np.uint32), np.zeros(1 + self.outputs, np.float32)
        arguments = (*self.bound(1), patterns.inputs, patterns.labels, key, rows, out)
        run = _classifying(self.engine)
        return lambda last, may_stop: run(*arguments, last, may_stop)

    def on_dynamics(self, task: Any, key: int) -> Callable[[int, bool], int]:
        """The same for a spiking task, in whole episodes."""
        out = np.zeros(1 + self.outputs, np.float32)
        arguments = (*self.bound(1), *task.simulators(1).state, key, task.bound, out)
        run = _playing(self.engine, task.dynamics)
        return lambda last, may_stop: run(*arguments, last, may_stop)


@inlined
def deal(keys: Bits, step: int, steps: int, count: int, rows: Any, seeds: int) -> None:
    """Fill `rows`, as [step, seed], with the patterns of the next `steps` of this epoch."""
    epoch, position = divmod(step, count)
    for at in range(0, steps * seeds, WIDTH):
        lanes = load(LANE_NUMBERS, 0) + at
        ahead = lanes if seeds == 1 else lanes >> 4
        store(rows, at, order.pattern_at(keys, epoch, ahead + position, count))


@inlined
def _is_finite(values: Any) -> Any:
    finite = True
    for j in range(len(values)):
        finite &= abs(values[j]) < np.inf
    return finite


@cache
def acting(engine: Engine, noisy: bool) -> Kernel:
    """Answer a batch. There is a memory for each row, or one for all if none will be rewarded."""
    act = engine.act if noisy else engine.recall

    def answer(
        plan: Any, c: Any, state: Any, clock: Any, memories: Any, batch: Any, rows: Any, out: Any
    ) -> int:
        for i in range(len(batch)):
            if not _is_finite(batch[i]):
                return BAD_OBSERVATION
        for i in range(len(rows) or len(batch)):
            row, step = (rows[i], clock[0] + i) if len(rows) else (i, PREDICTING)
            act(plan, c[0], state, memories[row if len(rows) else 0], batch[row], out[row], step)
        return FINE

    purpose = "acting" if noisy else "acting without noise"
    return engine.compile(answer, purpose, TABLE, numba.int64[::1], ROWS)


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
            if endings[row] != TERMINATED and not _is_finite(batch[row]):
                return BAD_OBSERVATION
        solved = False
        for row in rows:
            outcome = rewards[row], batch[row], endings[row], clock[0]
            solved |= learn(plan, c[0], state, memories[row], *outcome)
            clock[0] += 1
        return SOLVED if solved else FINE

    whole_numbers = numba.int64[::1]
    return engine.compile(
        reward, "learning", TABLE, whole_numbers, numba.float64[::1], whole_numbers
    )


@cache
def _classifying(engine: Engine) -> Kernel:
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
def _playing(engine: Engine, dynamics: Dynamics) -> Kernel:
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
