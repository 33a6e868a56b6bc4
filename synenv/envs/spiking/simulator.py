"""Running copies of a spiking task."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np

from synenv.envs.base import Array
from synenv.envs.spiking.neurons import MEANS, SpikingConstants, counts_at, work_size
from synenv.simd.compiler import BITS, FLOATS, INTEGERS, ROWS, TABLE, inlined, kernel
from synenv.simd.memory import aligned_zeros
from synenv.simd.random import seed_generator

TIME = 0  # the first number of every body: steps since the episode began

BODIES = numba.float64[:, ::1]


@dataclass(frozen=True)
class Dynamics:
    """A task as compilable functions of its constants `c` and three arrays.

    The arrays are its `body` (float64), the `work` of its spiking cells, and their `traces`,
    which are the observation.

    Attributes:
        start: (c, body, work, traces), on a cleared state with a fresh generator.
        advance: (c, body, work, traces, action) -> reward.
        innervate: (c, work, traces, action), where `work` and `traces` are the neurons' own.
            It turns their synaptic inputs, which wait in `work`, into the task's action.
    """

    name: str
    constants: type[SpikingConstants]
    start: Callable[..., None]
    advance: Callable[..., float]
    innervate: Callable[..., None]

    @property
    def constants_type(self) -> Any:
        return numba.from_dtype(self.constants().record().dtype)[::1]


@inlined
def begin(start: Any, c: Any, body: Any, work: Any, traces: Any, key: int, episode: int) -> None:
    body[:], work[:], traces[:] = 0, 0, 0
    seed_generator(work, 0, key, episode)
    start(c, body, work, traces)


@cache
def _starting(dynamics: Dynamics) -> Callable[..., None]:
    start = dynamics.start

    def start_all(
        record: Any, bodies: Any, works: Any, traces: Any, mask: Any, keys: Any, episodes: Any
    ) -> None:
        for i in range(len(mask)):
            if mask[i]:
                begin(start, record[0], bodies[i], works[i], traces[i], keys[i], episodes[i])
                episodes[i] += 1

    arrays = (BODIES, ROWS, ROWS, numba.boolean[::1], BITS, INTEGERS)
    signature = numba.void(dynamics.constants_type, *arrays)
    return kernel(start_all, signature, f"the start of {dynamics.name}")


@cache
def _stepping(dynamics: Dynamics) -> Callable[..., int]:
    advance = dynamics.advance

    def step_all(
        record: Any, bodies: Any, works: Any, traces: Any, actions: Any, bound: float, rewards: Any
    ) -> int:
        """Advance each copy whose episode is open, or return one whose action is out of bounds."""
        c = record[0]
        for i in range(len(actions)):
            for value in actions[i]:
                if not abs(value) <= bound:
                    return i
        for i in range(len(actions)):
            rewards[i] = 0
            if bodies[i, TIME] < c.episode_steps:
                rewards[i] = advance(c, bodies[i], works[i], traces[i], actions[i])
        return -1

    arrays = (BODIES, ROWS, ROWS, TABLE, numba.float64, numba.float64[::1])
    signature = numba.int64(dynamics.constants_type, *arrays)
    return kernel(step_all, signature, f"the step of {dynamics.name}")


@cache
def innervating(dynamics: Dynamics) -> Callable[..., None]:
    innervate = dynamics.innervate

    def drive(record: Any, work: Any, traces: Any, action: Any) -> None:
        innervate(record[0], work, traces, action)

    signature = numba.void(dynamics.constants_type, FLOATS, FLOATS, FLOATS)
    return kernel(drive, signature, f"the neurons of {dynamics.name}")


class Simulator:
    """The state of some copies of a task. Axis 0 of every array is the copy."""

    def __init__(
        self, dynamics: Dynamics, constants: SpikingConstants, body: int, cells: int, copies: int
    ) -> None:
        self.dynamics, self.cells, self.record = dynamics, cells, constants.record()
        self.bodies = np.zeros((copies, body))
        self.works = aligned_zeros((copies, work_size(cells)))
        self.traces = aligned_zeros((copies, 2 * cells))
        self.episodes = np.zeros(copies, np.int64)
        self.rewards = np.zeros(copies)

    @property
    def state(self) -> tuple[Array, Array, Array, Array]:
        return self.record, self.bodies, self.works, self.traces

    @property
    def counts(self) -> Array:
        return self.works[:, counts_at(self.cells) :][:, : self.cells]

    @property
    def mean_counts(self) -> Array:
        return self.works[:, MEANS : MEANS + self.cells]

    def start(self, mask: Array, keys: Array) -> None:
        _starting(self.dynamics)(*self.state, mask, keys, self.episodes)

    def step(self, actions: Array, bound: float) -> None:
        copy = _stepping(self.dynamics)(*self.state, actions, bound, self.rewards)
        if copy >= 0:
            raise ValueError(f"the action {actions[copy]} is not within ±{bound:g}")
