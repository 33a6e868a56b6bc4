"""The hyperparameters of the paper's rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from synenv.agents.base import MAX_STEPS
from synenv.agents.synapses import SynapseSettings
from synenv.checks import layer_sizes, real
from synenv.simd.compiler import inlined


@dataclass(frozen=True)
class Settings(SynapseSettings):
    """The defaults are the fallback for a task with no preset.

    Attributes:
        hidden: The number of cells in each hidden layer.
        skip: Whether each layer reads every earlier layer, as in the paper's Fig. 1.
        eta: The learning rate η.
        lam: The weight λ of the anti-trapping term.
        sigma: The standard deviation σ(0) of the weights at the start.
        alpha: The quenching exponent α of Eq. 32; 0 keeps σ fixed.
        gain: G of Eq. 31.
        init_std: The standard deviation of the first mean weights.
        epoch_steps: Steps between updates of σ. On our tasks, the number of training patterns.
        max_epochs: Where a run without a number of steps ends, unless it is solved first.
        reward_range: The lowest and highest reward, which the rules see as -1 and +1.
        trace: How much of a synapse's eligibility outlasts a step. 0 is the paper's rule.
        baseline_rate: How fast a running mean, taken from the reward, follows it. 0 takes nothing.
        noise_memory: How much of the noise outlasts a step.
        anneal: Whether η falls linearly to 0 at `max_epochs`.
    """

    hidden: tuple[int, ...] = (10,)
    skip: bool = False
    eta: float = 0.1
    lam: float = 0.005
    sigma: float = 1.0
    alpha: float = 0.0
    gain: float = 0.4
    init_std: float = 0.1
    epoch_steps: int = 100
    max_epochs: int = 10_000
    reward_range: tuple[float, float] = (-1.0, 1.0)
    trace: float = 0.0
    baseline_rate: float = 0.0
    noise_memory: float = 0.0
    anneal: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["hidden"] = layer_sizes(self.hidden)
        vars(self)["reward_range"] = _interval("reward_range", self.reward_range)
        self._check_flag("skip anneal")
        self._check_real("eta", 0, 1e30)
        self._check_real("lam init_std", 0, 1e4)
        self._check_real("sigma gain", 1e-6, 1e6)
        self._check_real("alpha", 0, 8)
        self._check_real("trace baseline_rate noise_memory", 0, 1)
        self._check_whole("epoch_steps", 1, 1 << 24)
        self._check_whole("max_epochs", 1, MAX_STEPS)

    @property
    def max_steps(self) -> int:
        return min(self.max_epochs * self.epoch_steps, MAX_STEPS)

    @property
    def delayed(self) -> bool:
        """Whether any of the additions for delayed reward is on."""
        return bool(self.trace or self.baseline_rate or self.noise_memory or self.anneal)


@inlined
def scaled(reward: Any, lowest: float, highest: float) -> Any:
    """`reward` mapped onto [-1, 1], which the λ term and Eq. 32 assume."""
    return (2 * reward - (lowest + highest)) / (highest - lowest)


def _interval(name: str, value: Any) -> tuple[float, float]:
    if np.shape(value) != (2,) or not real(name, value[0]) < real(name, value[1]):
        raise ValueError(f"{name} must be (low, high) with low < high, not {value!r}")
    return float(value[0]), float(value[1])
