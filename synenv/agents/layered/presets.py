"""The settings of each of the paper's rules on each task."""

from collections.abc import Mapping
from typing import Any

from synenv.agents.layered.settings import Settings
from synenv.agents.rules import Rule
from synenv.checks import from_options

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
