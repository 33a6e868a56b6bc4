"""Hyperparameter search, with the same budget for every agent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from synenv.bench.training import quietly, train
from synenv.checks import needs_extra, one_of, whole

TRIALS = 12
# Reported runs count their seeds from 0, and cannot count this far.
FIRST_TUNING_SEED = 1_000_000

Space = dict[str, list[Any] | tuple[float, float]]  # choices, or a log-uniform range

_RATE, _ENTROPY = (3e-4, 3e-2), (1e-4, 1e-1)
ONE_STEP_SPACES: dict[str, Space] = {
    "PPO": {
        "learning_rate": _RATE,
        "ent_coef": _ENTROPY,
        "n_envs": [32],
        "n_steps": [8, 16],
        "batch_size": [128, 256],
        "n_epochs": [5, 10],
    },
    "A2C": {
        "learning_rate": _RATE,
        "ent_coef": _ENTROPY,
        "n_envs": [16],
        "n_steps": [1, 2],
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
}


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]
    objective: float


def tune(
    env: str,
    agent: str,
    steps: int,
    trials: int = TRIALS,
    seeds: int = 2,
    workers: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
    progress: Callable[[float], None] | None = None,
) -> list[Trial]:
    """Search with Optuna's TPE, and return the trials, best first.

    A trial trains on tuning seeds and is scored on training rows, never on test rows. Its
    objective is half the final score and half the curve's mean, so that speed breaks ties.
    """
    space = ONE_STEP_SPACES[one_of("agent to tune", agent, ONE_STEP_SPACES)]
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
            runs = train(
                env,
                agent,
                tuning_seeds,
                steps,
                workers,
                env_kwargs,
                scored_split="train",
                **settings,
            )
        objective = (runs.scores.mean() + runs.curves["score"].mean()) / 2
        done.append(Trial(settings, float(np.nan_to_num(objective, nan=-np.inf))))
        study.tell(trial, done[-1].objective)
        if progress:
            progress(1 / trials)
    return sorted(done, key=lambda trial: -trial.objective)


def _suggest(trial: Any, name: str, values: list[Any] | tuple[float, float]) -> Any:
    if isinstance(values, list):
        return trial.suggest_categorical(name, values)
    return float(f"{trial.suggest_float(name, *values, log=True):.2g}")
