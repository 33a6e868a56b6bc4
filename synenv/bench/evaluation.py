"""Scoring any policy that has `predict`."""

import math
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from synenv.checks import whole
from synenv.envs import lookup
from synenv.envs.task import Patterns

DEFAULT_EPISODES = 100
MAX_EPISODE_STEPS = 1_000_000
_BATCH = 16_384


@dataclass(frozen=True)
class Evaluation:
    """A score and what it was measured on.

    Attributes:
        metric: "accuracy", from 0 to 1, or "return", the mean over episodes.
        episodes: How many patterns or episodes.
        split: Which patterns, on a classification task.
    """

    score: float
    metric: str
    episodes: int
    split: str | None = None


def evaluate(
    policy: Any,
    env: "str | gym.Env[Any, Any]",
    *,
    episodes: int | None = None,
    seed: int = 0,
    **env_kwargs: Any,
) -> Evaluation:
    """Score `policy`, with its noise off.

    A classification task gives the exact accuracy over the test split, or over the `split` that
    you name. Any other environment gives the mean return of `episodes` (100) seeded episodes.
    Further keywords go to the environment.
    """
    if not callable(getattr(policy, "predict", None)):
        raise TypeError(
            f"the policy must have a predict() method; {type(policy).__name__} has none"
        )
    made = lookup.make(env, env_kwargs)
    try:
        core = lookup.classification_inside(made)
        if core and episodes is not None:
            raise ValueError("episodes does not apply: accuracy is over every pattern of the split")
        return score(policy, made, core.scored_split if core else "test", episodes, seed)
    finally:
        if made is not env:
            made.close()


def metric_of(env: Any) -> str:
    return "accuracy" if lookup.classification_inside(env) else "return"


def score(
    policy: Any, env: Any, split: str, episodes: int | None = None, seed: int = 0
) -> Evaluation:
    if plain := lookup.plain_classification(env):
        patterns = plain.task.split(split)
        return Evaluation(_accuracy(policy, patterns, plain), "accuracy", len(patterns), split)
    if isinstance(env, gym.vector.VectorEnv):
        raise TypeError("scoring needs a single environment or an id, not a vector environment")
    if core := lookup.classification_inside(env):
        # Wrappers may change what the policy sees or does, so play one epoch through them.
        with core.showing(split):
            count = len(core.patterns)
            ends = (_episode(policy, env, None if i else seed)[1] for i in range(count))
            right = sum(bool(info["is_success"]) for info in ends)
        return Evaluation(right / count, "accuracy", count, split)
    count = whole("episodes", DEFAULT_EPISODES if episodes is None else episodes, 1, 10**8)
    total = math.fsum(_episode(policy, env, None if i else seed)[0] for i in range(count))
    return Evaluation(total / count, "return", count)


def _accuracy(policy: Any, patterns: Patterns, env: Any) -> float:
    right = 0
    for start in range(0, len(patterns), _BATCH):
        labels = patterns.labels[start : start + _BATCH]
        inputs = patterns.inputs[start : start + _BATCH].copy()
        actions = np.asarray(policy.predict(inputs, deterministic=True)[0])
        if actions.size != len(labels):
            raise ValueError(
                f"predict() gave {actions.size} actions for {len(labels)} observations"
            )
        valid = np.isin(actions, np.arange(env.action_space.n))
        if not valid.all():
            raise ValueError(
                f"predict() gave action {actions[~valid][0]}, not in {env.action_space}"
            )
        right += int(np.count_nonzero(actions.ravel() == labels))
    return right / len(patterns)


def _episode(policy: Any, env: Any, seed: int | None) -> tuple[float, dict[str, Any]]:
    """The return and the last info."""
    observation, _ = env.reset(seed=seed)
    total, state = 0.0, None
    for _ in range(MAX_EPISODE_STEPS):
        memory: dict[str, Any] = {} if state is None else {"state": state}
        action, state = policy.predict(observation, deterministic=True, **memory)
        if isinstance(env.action_space, gym.spaces.Discrete):
            action = np.asarray(action).item()  # some environments use it as a dictionary key
        observation, reward, terminated, truncated, info = env.step(action)
        if not math.isfinite(reward):
            raise ValueError(f"the reward {reward} is not finite")
        total += float(reward)
        if terminated or truncated:
            return total, info
    raise ValueError(f"an episode ran past {MAX_EPISODE_STEPS:,} steps: add a TimeLimit wrapper")
