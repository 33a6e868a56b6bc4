"""What the seeds of a run have in common, and what each has of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from synenv.agents.layered import kernels
from synenv.agents.layered.layout import HEADER, SIGMA, WEIGHTS_FIELD, Layout
from synenv.agents.layered.network import NOISES
from synenv.agents.layered.settings import Settings
from synenv.agents.rules import Rule
from synenv.envs.base import Array, key_of
from synenv.simd.lanes import WIDTH
from synenv.simd.memory import PERIODS
from synenv.simd.random import GENERATOR_WORDS

# What a step costs beyond its synapses, counted in operations on lanes.
_STEP_OVERHEAD = 40
# A block past this many floats falls out of the cache, and is slower than its seeds one by one.
_CACHED_FLOATS = 1 << 17


@dataclass(frozen=True)
class Blueprint:
    """All that the seeds of a run have in common."""

    rule: Rule
    settings: Settings
    inputs: int
    outputs: int

    def __post_init__(self) -> None:
        _ = self.alone  # refuses an oversized network at once

    @cached_property
    def layouts(self) -> list[Layout]:
        """One for each size of block, the smallest first."""
        s, sizes = self.settings, (self.inputs, *self.settings.hidden, self.outputs)
        return [Layout(sizes, s.skip, s.gain, s.stuck > 0, seeds) for seeds in PERIODS]

    @property
    def alone(self) -> Layout:
        return self.layouts[0]

    @property
    def noise(self) -> int:
        """An index into `NOISES`. Only Gaussian weights can be drawn as their sum."""
        by_weight = self.rule.noise == "synapse" or self.settings.synapse != "gaussian"
        return self.settings.model if by_weight else NOISES.index(self.rule.noise)

    def weights_of(self, networks: "Networks") -> list[Array]:
        """Views of each layer's mean weights, as [seed, cell, source]."""
        pairs = zip(networks.records, self.alone.layers["sources"], strict=True)
        return [cells[:, :, WEIGHTS_FIELD : WEIGHTS_FIELD + sources] for cells, sources in pairs]

    def fastest_layout(self, seeds: int) -> Layout:
        def cost(layout: Layout) -> int:
            return layout.blocks_for(seeds) * (layout.size // WIDTH + _STEP_OVERHEAD)

        return min((x for x in self.layouts if x.size <= _CACHED_FLOATS or x.seeds == 1), key=cost)

    def constants(self) -> Array:
        s = self.settings
        rates = (getattr(s, name) for name in kernels.RATES)
        horizon = s.max_steps if s.anneal else np.inf
        return np.array([(*rates, *s.reward_range, horizon, s.epoch_steps)], kernels.CONSTANTS)


@dataclass(frozen=True)
class Networks:
    """The whole learning state of some seeds, free of any layout. Axis 0 is the seed.

    Attributes:
        header: The sliding reward, σ, this epoch's reward so far, and the baseline.
        records: For each layer, [seed, cell, field]: see `layout`.
        steps: Steps taken.
        keys: What orders the patterns: see `synenv.envs.order`.
    """

    header: Array
    records: list[Array]
    steps: Array
    keys: Array

    @classmethod
    def newborn(cls, blueprint: Blueprint, seeds: Sequence[int]) -> "Networks":
        records = [
            np.zeros((len(seeds), layer["cells"], layer["record"] // WIDTH), np.float32)
            for layer in blueprint.alone.layers
        ]
        ends = (WEIGHTS_FIELD + blueprint.alone.layers["sources"]).tolist()
        for index, seed in enumerate(seeds):
            # A stream apart from the environment's, which gets the same seed.
            random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1,)))
            for cells, end in zip(records, ends, strict=True):
                seed_generators(cells[index], random)
                means = cells[index, :, WEIGHTS_FIELD:end]
                means[:] = blueprint.settings.init_std * random.standard_normal(means.shape)
                blueprint.settings.manufacture(means, cells[index, :, end:], random)
        header = np.zeros((len(seeds), HEADER // WIDTH), np.float32)
        header[:, SIGMA // WIDTH] = blueprint.settings.sigma
        steps = np.zeros(len(seeds), np.int64)
        return cls(header, records, steps, np.array([key_of(s) for s in seeds], np.uint32))

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, which: Any) -> "Networks":
        records = [cells[which] for cells in self.records]
        return Networks(self.header[which], records, self.steps[which], self.keys[which])

    def __setitem__(self, which: Any, other: "Networks") -> None:
        self.header[which], self.steps[which] = other.header, other.steps
        for cells, others in zip(self.records, other.records, strict=True):
            cells[which] = others


def seed_generators(cells: Array, random: np.random.Generator) -> None:
    words = cells[..., :GENERATOR_WORDS].view(np.uint32)
    words[:] = random.integers(1, 1 << 32, words.shape, np.uint32)
