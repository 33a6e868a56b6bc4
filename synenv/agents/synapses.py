"""Imperfect synapses, as hardware has them. The paper's rules and A+ share these models."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from synenv.checks import Checked, one_of
from synenv.envs.base import Array
from synenv.simd.compiler import inlined
from synenv.simd.lanes import WIDTH, Floats
from synenv.simd.memory import load, store
from synenv.simd.random import normal_quantile, uniform

MODELS = ("gaussian", "binary", "bernoulli")
GAUSSIAN, BINARY, BERNOULLI = range(3)
HARDWARE = ("release", "spacing", "max_weight", "bound", "stuck")  # what the kernels read


@dataclass(frozen=True)
class SynapseSettings(Checked):
    """The defaults are ideal synapses.

    Attributes:
        synapse: How a weight is drawn around its mean μ. "gaussian": μ + σξ. "binary": μ ± σ.
            "bernoulli": μ / `release` with probability `release`, and else 0.
        levels: How many evenly spaced values μ may take, reached by stochastic rounding. 0: any.
        max_weight: The outermost of those levels. It also bounds Bernoulli synapses, whose noise
            grows with μ and would run away.
        stuck: The fraction of synapses whose μ never leaves its first value.
    """

    synapse: str = "gaussian"
    release: float = 0.9
    levels: int = 0
    max_weight: float = 16.0
    stuck: float = 0.0

    def __post_init__(self) -> None:
        one_of("synapse", self.synapse, MODELS)
        self._check_real("release", 0.001, 0.999)
        self._check_whole("levels", 0, 1 << 20)
        self._check_real("max_weight", 1e-3, 1e6)
        self._check_real("stuck", 0, 1)
        if self.levels == 1:
            raise ValueError("levels must be 2 or more, or 0 for continuous weights")

    @property
    def model(self) -> int:
        return MODELS.index(self.synapse)

    @property
    def spacing(self) -> float:
        """Between levels; 0 without them."""
        return 2 * self.max_weight / (self.levels - 1) if self.levels else 0.0

    @property
    def bound(self) -> float:
        return self.max_weight if self.levels or self.model == BERNOULLI else np.inf

    def manufacture(self, weights: Array, pins: Array, random: np.random.Generator) -> None:
        """Round the first `weights`, and copy the stuck ones to `pins`, where 0 means free."""
        if self.levels:
            level = (weights + self.max_weight) / self.spacing + random.random(weights.shape)
            weights[:] = (
                np.clip(np.floor(level), 0, self.levels - 1) * self.spacing - self.max_weight
            )
        if self.stuck:
            pins[:] = np.where(weights == 0, 1e-30, weights) * (
                random.random(weights.shape) < self.stuck
            )


@inlined
def transmit(mu: Floats, sigma: Any, c: Any, model: int, generator: Any) -> tuple[Floats, Any]:
    """How far one draw of the weight lies from its mean, and the generator's next state."""
    draw, generator = uniform(generator)
    if c is not None and model == BERNOULLI:
        return np.where(draw < 2 * c.release - 1, mu * (1 / c.release), 0.0) - mu, generator
    unit = normal_quantile(draw) if model == GAUSSIAN else np.where(draw > 0, 1.0, -1.0)
    return sigma * unit, generator


@inlined
def is_constrained(c: Any) -> Any:
    return c.bound < np.inf or c.stuck > 0


@inlined
def settle(state: Any, first: int, size: int, pins: int, c: Any, generator: Any) -> Any:
    """After an update, put the `size` weights at `first` where the hardware lets them be."""
    for at in range(0, size, WIDTH):
        weight = load(state, first + at)
        if c.spacing:
            draw, generator = uniform(generator)
            # Never quite 0 or 1, so that rounding error alone moves no weight off its level.
            level = np.floor((weight + c.max_weight) / c.spacing + (0.5 + 0.49999 * draw))
            weight = level * c.spacing - c.max_weight
        weight = np.minimum(np.maximum(weight, -c.bound), c.bound)
        if c.stuck:
            weight = np.where(load(state, pins + at) != 0, load(state, pins + at), weight)
        store(state, first + at, weight)
    return generator
