"""Hyperparameter search, with the same budget for every agent."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from synenv.bench.training.train import quietly, train
from synenv.bench.tuning.search_spaces import Space, search_space
from synenv.checks import needs_extra, whole
from synenv.envs import lookup
from synenv.envs.declaration import Options

if TYPE_CHECKING:
    import optuna

TRIALS = 12
# Reported runs count their seeds from 0, and cannot count this far.
FIRST_TUNING_SEED = 1_000_000


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]
    objective: float


def tune(
    env: lookup.EnvLike,
    agent: str,
    steps: int | None = None,
    trials: int = TRIALS,
    seeds: int = 2,
    workers: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
    space: Space | None = None,
    progress: Callable[[float], None] | None = None,
    options: Options | None = None,
) -> list[Trial]:
    """Search with Optuna's TPE, and return the trials, best first.

    A trial trains on tuning seeds, and is scored on training rows or tuning episodes: never on what
    `evaluate` reports. Its objective is half the final score and half the curve's mean, so that
    speed breaks ties. `space` maps an option to a list of choices or a log-uniform (low, high).
    `options` are the same in every trial.
    """
    with closing(lookup.make(env, env_kwargs)) as made:
        space = space or search_space(made, agent)
        sign = -1 if lookup.task_of(made).lower_is_better else 1
    trials = whole("trials", trials, 1, 100_000)
    tuning_seeds = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + whole("seeds", seeds, 1, 10_000))
    optuna = needs_extra("baselines", "optuna", "tuning")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=(trials + 1) // 2)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    done, fixed = [], dict(options or {})
    for _ in range(trials):
        trial = study.ask()
        settings = {n: _suggest(trial, n, space[n]) for n in space if n not in fixed} | fixed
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


def _suggest(trial: "optuna.Trial", name: str, values: list[Any] | tuple[float, float]) -> Any:
    if isinstance(values, list):
        return trial.suggest_categorical(name, values)
    return float(f"{trial.suggest_float(name, *values, log=True):.2g}")
