"""Networks that learn side by side, one per seed."""

from functools import cached_property

import numpy as np

from synenv.agents.engine import BAD_REWARD, OPERATIONS_PER_CALL, ROWS_AHEAD, raise_for
from synenv.agents.layered import kernels
from synenv.agents.layered.blueprint import Blueprint, Networks
from synenv.agents.layered.layout import SLIDING_REWARD
from synenv.envs.base import Array
from synenv.envs.task import REWARDS, Patterns
from synenv.simd.lanes import WIDTH, whole_groups
from synenv.simd.linear import TILE
from synenv.simd.memory import aligned_zeros


class Table:
    """Patterns as the kernels read them: each row fills whole groups of lanes."""

    def __init__(self, patterns: Patterns) -> None:
        rows, width = patterns.inputs.shape
        self.inputs = aligned_zeros((rows, whole_groups(width) * WIDTH))
        self.inputs[:, :width] = patterns.inputs
        self.labels = patterns.labels


class Cohort:
    """`networks` packed into blocks for the kernels. Those still running are at the same step."""

    def __init__(self, blueprint: Blueprint, networks: Networks) -> None:
        self.blueprint, self.count = blueprint, len(networks)
        self.layout = layout = blueprint.fastest_layout(self.count)
        self.blocks = layout.pack(networks.header, networks.records)
        shape = (len(self.blocks), layout.seeds)
        self.taken = np.resize(networks.steps, shape)
        self.keys = np.resize(networks.keys, self.taken.size)
        self.running = (np.arange(self.taken.size) < self.count).reshape(shape)

    def networks(self) -> Networks:
        unpacked = Networks(*self.layout.unpack(self.blocks), self.taken.ravel(), self.keys)
        return unpacked[np.arange(self.count)]

    @property
    def steps(self) -> Array:
        return self.taken.ravel()[: self.count]

    @property
    def alive(self) -> Array:
        """Which seeds have not met the stopping rule."""
        return self.running.ravel()[: self.count]

    @property
    def sliding_rewards(self) -> Array:
        return self._per_seed(self.blocks[:, SLIDING_REWARD:])

    @property
    def steps_per_call(self) -> int:
        return 1 + OPERATIONS_PER_CALL // (self.blocks.size // WIDTH)

    def diverged(self) -> Array:
        return self._per_seed(self.layout.diverged(self.blocks))

    def prepare(self) -> None:
        """Compile or load the kernels now, so that no clock counts it."""
        kernels.training(self.blueprint.rule.compiled(), self.blueprint.noise, self.layout.seeds)
        kernels.scoring(self.blueprint.rule.noise == "cell", self.layout.seeds)

    def train(self, table: Table, last: int, may_stop: bool) -> None:
        """Train up to step `last`; with `may_stop`, each seed only until it solves the task."""
        blueprint, layout = self.blueprint, self.layout
        constants, (low, high) = blueprint.constants(), blueprint.settings.reward_range
        if not low <= min(REWARDS) <= max(REWARDS) <= high:
            raise_for(BAD_REWARD, constants, REWARDS)
        train = kernels.training(blueprint.rule.compiled(), blueprint.noise, layout.seeds)
        own = layout.layers, constants, self.blocks, self.keys, self.taken, self.running
        train(*own, table.inputs, table.labels, last, may_stop, *self._scratch)

    def accuracies(self, table: Table) -> Array:
        right = np.zeros((len(self.blocks), WIDTH), np.uint32)
        kernels.scoring(self.blueprint.rule.noise == "cell", self.layout.seeds)(
            self.layout.layers, self.blocks, table.inputs, table.labels, self._scratch[1], right
        )
        return np.where(self.diverged(), np.nan, self._per_seed(right) / len(table.labels))

    @cached_property
    def _scratch(self) -> tuple[Array, Array, Array]:
        return (
            aligned_zeros((2, self.layout.size)),
            aligned_zeros((TILE, self.layout.activity_size)),
            aligned_zeros((ROWS_AHEAD,), np.uint32),
        )

    def _per_seed(self, lanes: Array) -> Array:
        return lanes[:, : self.layout.seeds].ravel()[: self.count]
