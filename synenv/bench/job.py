"""A request to train, as every trainer receives it."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import joblib
import numpy as np

from synenv.agents.base import MAX_SEED, MAX_STEPS
from synenv.bench.runs import Runs
from synenv.checks import whole
from synenv.envs import lookup
from synenv.envs.base import Array

MAX_SEEDS = 1_000_000
MAX_WORKERS = 1_024


@dataclass(frozen=True)
class Job:
    """Checked arguments of `synenv.train`.

    Attributes:
        make_env: Makes a fresh environment, also in another process.
        env: One that it made, to read spaces and presets from.
        scored_split: The patterns that a classification task is scored on.
        advance: Takes the share of one seed's run that was just done.
    """

    name: str
    make_env: Callable[[], Any]
    env: Any
    agent: str
    seeds: list[int]
    steps: int | None
    workers: int
    options: dict[str, Any]
    scored_split: str
    advance: Callable[[float], None]

    def runs(self, settings: Any, curves: Array, policy: Callable[[int], Any]) -> Runs:
        metric = lookup.metric_of(self.env)
        return Runs(self.name, self.agent, settings, metric, np.array(self.seeds), curves, policy)


def env_factory(env: Any, env_kwargs: dict[str, Any] | None) -> tuple[str, Callable[[], Any]]:
    made = lookup.make(env, env_kwargs)
    name = made.spec.id if made.spec else type(made.unwrapped).__name__
    if made is not env and lookup.plain_classification(made):
        made.unwrapped.spec = None  # it holds a dataset's raw rows, which no copy needs
    elif made is not env:
        made.close()
        # The spec, not the id: a worker process has not seen the user's registrations.
        return name, partial(gym.make, made.spec)
    if isinstance(made, gym.vector.VectorEnv):
        made = lookup.plain(made)
        if made is None:
            raise TypeError("train() makes its own copies: give it one environment or an id")
    return name, partial(copy.deepcopy, made)


def seed_list(seeds: Any) -> list[int]:
    """`seeds`, a count or the seeds themselves, as a list."""
    if isinstance(seeds, str) or not hasattr(seeds, "__len__"):
        return list(range(whole("seeds", seeds, 1, MAX_SEEDS)))
    whole("the number of seeds", len(seeds), 1, MAX_SEEDS)
    return [whole("each seed", seed, 0, MAX_SEED) for seed in np.asarray(seeds, object)]


def step_count(steps: Any) -> int | None:
    return None if steps is None else whole("steps", steps, 1, MAX_STEPS)


def worker_count(workers: Any) -> int:
    return whole("workers", joblib.cpu_count() if workers is None else workers, 1, MAX_WORKERS)
