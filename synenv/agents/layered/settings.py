"""The hyperparameters of the paper's rules, and their presets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from synenv.agents.base import MAX_STEPS
from synenv.agents.rules import Rule
from synenv.agents.synapses import SynapseSettings
from synenv.checks import from_options, layer_sizes, real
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


# (η, λ, σ(0), α). The MONK's rows are from Table I. For parity the paper gives only σ(0) and α.
_MONKS = {
    "A0": (0.1, 0, 1, 0),
    "A1": (0.1, 0, 1, 0),
    "B1": (0.008, 0, 1, 0),
    "B2": (0.008, 0.0005, 1, 0),
    "Ar-i": (0.1, 0, 1, 0),
}
_PRESETS: dict[str | None, dict[str, tuple[float, ...]]] = {
    "Monk1-v0": {**_MONKS, "A2": (0.08, 0.005, 1.8, 0.4), "Ar-p": (0.6, 0.035, 1, 0)},
    "Monk2-v0": {**_MONKS, "A2": (0.1, 0.003, 1, 0.2), "Ar-p": (0.7, 0.025, 1, 0)},
    "Monk3-v0": {**_MONKS, "A2": (0.007, 0.004, 1, 1), "Ar-p": (0.07, 0.001, 1, 0)},
    "Parity-v0": {
        "A0": (3, 0, 10, 1),
        "A1": (0.1, 0, 10, 1),
        "A2": (0.1, 0.005, 10, 1),
        "B1": (0.03, 0, 10, 1),
        "B2": (0.03, 0.005, 10, 1),
        "Ar-i": (0.1, 0, 1, 0),
        "Ar-p": (0.6, 0.035, 1, 0),
    },
    None: {**_MONKS, "A2": (0.1, 0.005, 1, 0), "Ar-p": (0.6, 0.035, 1, 0)},
}


_ARM = {
    "skip": True,
    "gain": 4.0,
    "sigma": 0.2,
    "init_std": 0.01,
    "epoch_steps": 500,
    "trace": 0.97,
    "baseline_rate": 0.002,
    "noise_memory": 0.85,
    "anneal": True,
}
_LONGEST_PRESET = 20_000_000  # steps: 10,000 epochs of a large table would take days


def resolve(
    rule: Rule, task: str | None, patterns: int | None, options: Mapping[str, Any]
) -> Settings:
    """The preset of `rule` on the task with this id, overridden by `options`."""
    by_rule = _PRESETS.get(task, _PRESETS[None])
    values = by_rule.get(rule.like or rule.name, by_rule["A2"])
    preset: dict[str, Any] = dict(zip(("eta", "lam", "sigma", "alpha"), values, strict=True))
    if rule.noise == "cell":
        preset |= {"sigma": 1, "alpha": 0}
    if task in ("Monk1-v0", "Monk2-v0", "Monk3-v0"):
        preset["hidden"] = (3,)
    if task == "MechanicalArm-v0" and rule.noise != "cell":
        preset |= _ARM | {"eta": 2e-4 if rule.noise == "synapse" else 4e-5, "lam": 1e-3}
    preset["lam"] *= rule.penalty
    if patterns:
        preset["epoch_steps"] = patterns
        preset["max_epochs"] = min(Settings.max_epochs, -(-_LONGEST_PRESET // patterns))
    settings: Settings = from_options(Settings, preset, options)
    if settings.lam and not rule.penalty:
        raise ValueError(f"rule {rule.name} has no lam: that is what A2, B2 and Ar-p add")
    if rule.noise == "cell" and (settings.sigma, settings.alpha, settings.model) != (1, 0, 0):
        raise ValueError(f"rule {rule.name} has fixed synapses, so no sigma, alpha or synapse")
    return settings
