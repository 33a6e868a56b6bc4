"""A network's arrays, bound to the engine that runs them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from synenv.agents.archive import Arrays
from synenv.agents.engine import OPERATIONS_PER_CALL, ROWS_AHEAD, Engine, classifying, playing
from synenv.envs.base import Array
from synenv.envs.task import Patterns
from synenv.simd.lanes import WIDTH
from synenv.simd.linear import TILE
from synenv.simd.memory import aligned_zeros

MAX_MEMORY_BYTES = 8 << 30


class Brain(ABC):
    engine: Engine
    plan: Array
    constants: Array
    state: Array
    clock: Array  # one number: the steps taken
    memory_size: int
    recall_size: int  # how much of a memory `recall` uses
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

    def bound_to_recall(self) -> tuple[Array, ...]:
        tile = aligned_zeros((TILE, self.recall_size))
        return self.plan, self.constants, self.state, self.clock, tile

    @property
    def steps_per_call(self) -> int:
        return 1 + OPERATIONS_PER_CALL * WIDTH // len(self.state)

    def on_patterns(self, patterns: Patterns, key: int) -> Callable[[int, bool], int]:
        """What learns from `patterns` up to a step, maybe stopping once solved."""
        rows, out = aligned_zeros((ROWS_AHEAD,), np.uint32), np.zeros(1 + self.outputs, np.float32)
        arguments = (*self.bound(1), patterns.inputs, patterns.labels, key, rows, out)
        run = classifying(self.engine)
        return lambda last, may_stop: run(*arguments, last, may_stop)

    def on_dynamics(self, task: Any, key: int) -> Callable[[int, bool], int]:
        """The same for a spiking task, in whole episodes."""
        out = np.zeros(1 + self.outputs, np.float32)
        arguments = (*self.bound(1), *task.simulators(1).state, key, task.bound, out)
        run = playing(self.engine, task.dynamics)
        return lambda last, may_stop: run(*arguments, last, may_stop)
