"""Poisson spikes and the leaky traces through which they arrive.

A population works in one float32 array: its generator, its mean counts, then its counts.
"""

import math
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from synenv.checks import Checked
from synenv.simd.compiler import inlined
from synenv.simd.lanes import WIDTH, whole_groups
from synenv.simd.memory import any_lane, filled, load, store
from synenv.simd.random import GENERATOR_WORDS, load_generator, store_generator, uniform

MEANS = GENERATOR_WORDS * WIDTH
MAX_INPUT = 100.0  # the bound of a neuron's action, far past where its rate saturates
MAX_MEAN_COUNT = 10.0
_NEGLIGIBLE = 1e-9  # smaller numbers become 0 before they decay into slow denormals


@dataclass(frozen=True)
class SpikingConstants(Checked):
    """What both tasks have. Times are in seconds, and rates in Hz."""

    dt: float = 0.01
    episode_steps: int = 200
    tau_fast: float = 0.02
    tau_slow: float = 0.25
    neurons: int = 5
    neuron_rate: float = 100.0
    threshold: float = 3.0

    spike_cost: ClassVar[float] = 1.0  # what a neuron pays for each of its spikes

    def __post_init__(self) -> None:
        self._check_real("dt", 1e-6, 1)
        self._check_whole("episode_steps", 1, 100_000)
        self._check_real("tau_fast tau_slow", 1e-6, 1e3)
        self._check_whole("neurons", 2, 2_000)
        self._check_real("neuron_rate", 1e-3, MAX_MEAN_COUNT / self.dt)
        self._check_real("threshold", -MAX_INPUT / 2, MAX_INPUT / 2)

    @property
    def sensor_count(self) -> int:
        return 0

    @property
    def motor_neurons(self) -> int:
        """How many neurons, counted from the first, make up the task's action."""
        return self.neurons

    @property
    def fast(self) -> float:
        """The share of the fast trace that outlasts a step."""
        return math.exp(-self.dt / self.tau_fast)

    def most_spikes(self) -> int:
        """A count that a cell exceeds about once in a billion steps."""
        return most_spikes(self.neuron_rate * self.dt)

    def highest_trace(self) -> float:
        return (self.most_spikes() + 1) / (1 - self.fast)

    def wiring(self) -> Any:
        """Which synapses exist, as [trace, neuron]. The sensors come first, fast then slow."""
        return np.vstack([~np.eye(self.neurons, dtype=bool)] * 2)

    def record(self) -> Any:
        """The constants as compiled code reads them, with those derived from them."""
        values = {field.name: getattr(self, field.name) for field in fields(self)} | self._derived()
        numbers = {name: value for name, value in values.items() if not isinstance(value, str)}
        kinds = [(name, "f8" if isinstance(v, float) else "i8") for name, v in numbers.items()]
        return np.array([tuple(numbers.values())], kinds)

    def _derived(self) -> dict[str, Any]:
        slow = math.exp(-self.dt / self.tau_slow)
        gain = (1 - slow) / (1 - self.fast)  # so that both traces have the same mean
        return {"fast": self.fast, "slow": slow, "slow_gain": gain, "most": self.most_spikes()}


def most_spikes(mean: float) -> int:
    count = math.ceil(mean)
    while math.exp(-mean) * mean**count / math.factorial(count) > _NEGLIGIBLE:
        count += 1
    return count


@inlined
def counts_at(cells: int) -> int:
    return MEANS + (cells + WIDTH - 1) // WIDTH * WIDTH


def generator_words(random: np.random.Generator, rows: tuple[int, ...] = ()) -> Any:
    """A fresh generator, as it stands at the head of a work array."""
    return random.integers(1, 1 << 32, (*rows, MEANS), np.uint32).view(np.float32)


def work_size(cells: int) -> int:
    return MEANS + 2 * WIDTH * whole_groups(cells)


@inlined
def draw_counts(work: Any, cells: int, most: int) -> None:
    """Poisson counts from their means, by inverting the distribution function."""
    generator = load_generator(work, 0)
    for at in range(0, cells, WIDTH):
        draw, generator = uniform(generator)
        mean = load(work, MEANS + at)
        mass = np.exp(-mean)
        left, count = (draw + 1) * 0.5 - mass, filled(0)
        for spikes in range(1, most + 1):
            mass = mass * (mean * (1 / spikes))
            mass = np.where(mass > _NEGLIGIBLE, mass, 0.0)
            count += (left > 0) & (mass > 0)
            left -= mass
            if spikes % 4 == 0 and not any_lane(left > 0):  # asked seldom, so easy to predict
                break
        store(work, counts_at(cells) + at, count)
    store_generator(work, 0, generator)


@inlined
def leak(c: Any, work: Any, cells: int, traces: Any) -> None:
    """Add the counts to the fast traces, and to the slow ones that follow them."""
    counts, slow_traces = work[counts_at(cells) :], traces[cells:]
    fast, slow, gain = np.float32(c.fast), np.float32(c.slow), np.float32(c.slow_gain)
    floor, zero = np.float32(_NEGLIGIBLE), np.float32(0)
    for cell in range(cells):
        trace = fast * traces[cell] + counts[cell]
        traces[cell] = trace if trace > floor else zero
    for cell in range(cells):
        trace = slow * slow_traces[cell] + gain * counts[cell]
        slow_traces[cell] = trace if trace > floor else zero


@inlined
def fire(c: Any, work: Any, traces: Any) -> None:
    """Let the neurons spike. Their potentials wait in `work`, where the means will go."""
    for at in range(MEANS, MEANS + c.neurons, WIDTH):
        below = np.minimum(c.threshold - load(work, at), 40.0)
        store(work, at, c.neuron_rate * c.dt / (1 + np.exp(below)))
    draw_counts(work, c.neurons, c.most)
    leak(c, work, c.neurons, traces)


@inlined
def draw_fractions(work: Any) -> None:
    """Put 16 uniform numbers between 0 and 1 where the means will go."""
    draw, generator = uniform(load_generator(work, 0))
    store_generator(work, 0, generator)
    store(work, MEANS, (draw + 1) * 0.5)
