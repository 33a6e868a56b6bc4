"""The hyperparameters of the paper's rules, and their presets."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from synenv.agents.rules import Rule
from synenv.checks import all_of, flag, real, whole

MAX_DEPTH = 1_000
MAX_STEPS = 10**12


@dataclass(frozen=True)
class Settings:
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

    def __post_init__(self) -> None:
        checked = {
            "hidden": layer_sizes(self.hidden),
            "skip": flag("skip", self.skip),
            "eta": real("eta", self.eta, 0, 1e30),
            "lam": real("lam", self.lam, 0, 1e6),
            "sigma": real("sigma", self.sigma, 1e-6, 1e6),
            "alpha": real("alpha", self.alpha, 0, 8),
            "gain": real("gain", self.gain, 1e-6, 1e6),
            "init_std": real("init_std", self.init_std, 0, 1e4),
            "epoch_steps": whole("epoch_steps", self.epoch_steps, 1, 1 << 24),
            "max_epochs": whole("max_epochs", self.max_epochs, 1, MAX_STEPS),
            "reward_range": _interval("reward_range", self.reward_range),
        }
        vars(self).update(checked)

    @property
    def max_steps(self) -> int:
        return min(self.max_epochs * self.epoch_steps, MAX_STEPS)

    def scaled(self, rewards: Any) -> Any:
        """`rewards` mapped from `reward_range` onto [-1, 1], as the λ term and Eq. 32 assume."""
        low, high = self.reward_range
        inside = (low <= rewards) & (rewards <= high)
        if inside is not True and not np.all(inside):
            reward = np.ravel(rewards)[np.argmin(inside)]
            if not np.isfinite(reward):
                raise ValueError(f"the reward {reward} is not finite")
            raise ValueError(f"the reward {reward} is outside reward_range={self.reward_range}")
        return (2 * rewards - (low + high)) / (high - low)


def layer_sizes(hidden: Any) -> tuple[int, ...]:
    """`hidden` as a tuple of sizes. A lone number is one layer."""
    sizes = hidden if isinstance(hidden, list | tuple | np.ndarray) else [hidden]
    whole("the number of hidden layers", len(sizes), 0, MAX_DEPTH)
    return tuple(whole("each size in hidden", size, 1, 1_000_000) for size in sizes)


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


def resolve(
    rule: Rule, task: str | None, patterns: int | None, options: Mapping[str, Any]
) -> Settings:
    """The preset of `rule` on the task with this id, overridden by `options`."""
    all_of("option", options, [field.name for field in fields(Settings)])
    by_rule = _PRESETS.get(task, _PRESETS[None])
    values = by_rule.get(rule.name, by_rule["A2"])
    preset: dict[str, Any] = dict(zip(("eta", "lam", "sigma", "alpha"), values, strict=True))
    if task in ("Monk1-v0", "Monk2-v0", "Monk3-v0"):
        preset["hidden"] = (3,)
    if patterns:
        preset["epoch_steps"] = patterns
    settings = Settings(**{**preset, **options})
    if settings.lam and not rule.penalty:
        raise ValueError(f"rule {rule.name} has no lam: that is what A2, B2 and Ar-p add")
    if rule.noise == "cell" and (settings.sigma, settings.alpha) != (1, 0):
        raise ValueError(f"rule {rule.name} has fixed synapses, so no sigma or alpha")
    return settings
