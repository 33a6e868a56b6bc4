"""Playing a policy through episodes, with its noise off."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from synenv.envs import lookup
from synenv.envs.declaration import Array, Episode, Predictor

# The first seed of the episodes that tuning sees, and of those that are reported. Training runs
# count their seeds from 0.
HELD_OUT = (1_900_000_000, 2_000_000_000)
EPISODE_CAP = 10_000  # steps, where the task has no time limit


class Step(NamedTuple):
    """Of a vector environment, each value has an entry for each copy."""

    reward: Any
    info: dict[str, Any]
    over: Any  # whether the episode has ended, now or before


def episode(
    policy: Predictor,
    env: lookup.AnyEnv,
    seed: int | None,
    before_step: Callable[[Array], None] | None = None,
) -> Iterator[Step]:
    """Until each copy has ended once, or the cap. `before_step` gets the policy's state."""
    observation, _ = env.reset(seed=seed)
    space, many = env.action_space, isinstance(env, gym.vector.VectorEnv)
    timed = any(isinstance(each, gym.wrappers.TimeLimit) for each in lookup.wrappers(env))
    state, over = None, np.False_
    for _ in count() if timed or lookup.native_inside(env) else range(EPISODE_CAP):
        memory: dict[str, Any] = {} if state is None else {"state": state}
        action, state = policy.predict(observation, deterministic=True, **memory)
        if before_step:
            before_step(state)
        if isinstance(space, gym.spaces.Discrete):
            action = np.asarray(action).item()  # some environments use it as a dictionary key
            if not 0 <= action - space.start < space.n:
                raise ValueError(f"predict() gave action {action}, not in {space}")
        observation, reward, terminated, truncated, info = env.step(action)
        if not many and not math.isfinite(reward):
            raise ValueError(f"the reward {reward} is not finite")
        step = Step(
            reward, info, over | terminated | truncated if many else terminated or truncated
        )
        yield step
        over = step.over
        if over.all() if many else over:
            return


def recorded(steps: Sequence[Step], keys: Sequence[str]) -> list[Episode]:
    """The episode of each copy, with these of its infos."""
    rewards = np.array([step.reward for step in steps], float)
    infos = {key: np.array([step.info[key] for step in steps if key in step.info]) for key in keys}
    if rewards.ndim == 1:
        return [Episode(rewards, infos)]
    return by_copy(rewards, infos, np.array([step.over for step in steps]))


def by_copy(rewards: Array, infos: Mapping[str, Array], over: Array) -> list[Episode]:
    """Cut arrays of [step, copy] where each copy's episode is first `over`."""
    return [
        Episode(rewards[:length, copy], {key: own[:length, copy] for key, own in infos.items()})
        for copy, length in enumerate(1 + over.argmax(axis=0))
    ]
