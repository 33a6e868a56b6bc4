"""Hyperparameter search, with the same budget for every agent."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from synenv.agents.rules import RULES
from synenv.bench import roster
from synenv.bench.training import quietly, train
from synenv.checks import needs_extra, whole
from synenv.envs import lookup

TRIALS = 12
# Reported runs count their seeds from 0, and cannot count this far.
FIRST_TUNING_SEED = 1_000_000

Space = dict[str, list[Any] | tuple[float, float]]  # choices, or a log-uniform range

_RATE, _ENTROPY, _ACTIVATION = (3e-4, 3e-2), (1e-3, 3e-1), ["relu", "tanh"]
_ONE_STEP: dict[str, Space] = {
    "PPO": {
        "learning_rate": _RATE,
        "ent_coef": _ENTROPY,
        "activation": _ACTIVATION,
        "n_envs": [32],
        "n_steps": [8, 16],
        "batch_size": [128, 256],
        "n_epochs": [5, 10],
    },
    "A2C": {
        "learning_rate": _RATE,
        "ent_coef": _ENTROPY,
        "activation": _ACTIVATION,
        "n_envs": [32],
        "n_steps": [1],
        "use_rms_prop": [False],
        "normalize_advantage": [False, True],
    },
    "DQN": {
        "learning_rate": _RATE,
        "exploration_fraction": (0.05, 1.0),
        "n_envs": [32],
        "train_freq": [1, 2],
        "batch_size": [64, 128, 256],
        "buffer_size": [50_000],
    },
    "IPPO": {
        "learning_rate": (1e-2, 3e-1),
        "ent_coef": _ENTROPY,
        "n_envs": [32],
        "n_steps": [4, 8],
        "batch_size": [1024],
        "n_epochs": [2, 4],
    },
}
_SLOWER, _GAMMA = (1e-4, 5e-3), [0.95, 0.98, 0.99]
_ON_POLICY: Space = {
    "learning_rate": _SLOWER,
    "gamma": _GAMMA,
    "activation": _ACTIVATION,
    "n_envs": [16],
}
_MANY_STEPS: dict[str, Space] = {
    "PPO": _ON_POLICY | {"n_steps": [32, 128], "batch_size": [256, 512], "gae_lambda": [0.8, 0.95]},
    "A2C": _ON_POLICY | {"n_steps": [5, 16], "ent_coef": (1e-5, 1e-2)},
    "DQN": _ONE_STEP["DQN"] | {"learning_rate": _SLOWER, "target_update_interval": [500, 2000]},
    "SAC": {"learning_rate": _SLOWER, "gamma": _GAMMA, "n_envs": [4, 16]},
    "ARS": {"learning_rate": (1e-3, 1e-1), "delta_std": (1e-2, 3e-1), "n_delta": [4, 8, 16]},
    "IPPO": _ONE_STEP["IPPO"],
}
# Any other agent is searched within a factor of 4 of its preset, in those of these that it has.
_SCALES = (
    *("eta", "beta", "sigma", "lam", "learning_rate", "critic_rate"),
    *("hidden_eta", "output_eta", "actor_output_eta", "critic_output_eta"),
)


def search_space(env: Any, agent: str) -> Space:
    settings = roster.find(agent).settings(env, {})
    spaces = _ONE_STEP if lookup.classification_inside(env) else {}
    if space := spaces.get(agent, _MANY_STEPS.get(agent)):
        return space
    # λ near 1 is a trace's decay, not a scale; and ±1 cells have no σ.
    rule = RULES.get(agent)
    skipped = {"lam"} if agent == "A+" else {"sigma"} if rule and rule.noise == "cell" else set()
    names = [name for name in _SCALES if settings.get(name) and name not in skipped]
    if not names:
        raise ValueError(f"{agent} has no hyperparameter that tune() knows: pass space=")
    return {name: (settings[name] / 4, settings[name] * 4) for name in names}


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]
    objective: float


def tune(
    env: Any,
    agent: str,
    steps: int | None = None,
    trials: int = TRIALS,
    seeds: int = 2,
    workers: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
    space: Space | None = None,
    progress: Callable[[float], None] | None = None,
) -> list[Trial]:
    """Search with Optuna's TPE, and return the trials, best first.

    A trial trains on tuning seeds, and is scored on training rows or tuning episodes: never on what
    `evaluate` reports. Its objective is half the final score and half the curve's mean, so that
    speed breaks ties. `space` maps an option to a list of choices or a log-uniform (low, high).
    """
    with closing(lookup.make(env, env_kwargs)) as made:
        space, sign = (
            space or search_space(made, agent),
            -1 if lookup.metric_of(made) == "RMSE" else 1,
        )
    trials = whole("trials", trials, 1, 100_000)
    tuning_seeds = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + whole("seeds", seeds, 1, 10_000))
    optuna = needs_extra("baselines", "optuna", "tuning")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=(trials + 1) // 2)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    done = []
    for _ in range(trials):
        trial = study.ask()
        settings = {name: _suggest(trial, name, values) for name, values in space.items()}
        with quietly():
            arguments = (env, agent, tuning_seeds, steps, workers, env_kwargs)
            runs = train(*arguments, scored_split="train", **settings)
        objective = float(runs.scores.mean() + runs.curves["score"].mean()) / 2
        merit = float(np.nan_to_num(sign * objective, nan=-np.inf))  # diverged trials rank last
        done.append((merit, Trial(settings, objective)))
        study.tell(trial, merit)
        if progress:
            progress(1 / trials)
    return [trial for _, trial in sorted(done, key=lambda pair: -pair[0])]


def _suggest(trial: Any, name: str, values: list[Any] | tuple[float, float]) -> Any:
    if isinstance(values, list):
        return trial.suggest_categorical(name, values)
    return float(f"{trial.suggest_float(name, *values, log=True):.2g}")
