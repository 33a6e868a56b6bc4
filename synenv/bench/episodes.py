"""Playing a policy through one episode, with its noise off."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

# The first seed of the episodes that tuning sees, and of those that are reported. Training runs
# count their seeds from 0.
HELD_OUT = (1_900_000_000, 2_000_000_000)
MAX_EPISODE_STEPS = 1_000_000


class Step(NamedTuple):
    reward: Any
    info: dict[str, Any]


def episode(
    policy: Any, env: Any, seed: int | None, before_step: Callable[[Any], None] | None = None
) -> Iterator[Step]:
    """`before_step` gets the policy's state. Copies in a vector environment must end together."""
    observation, _ = env.reset(seed=seed)
    state, discrete = None, isinstance(env.action_space, gym.spaces.Discrete)
    many = isinstance(env, gym.vector.VectorEnv)
    for _ in range(MAX_EPISODE_STEPS):
        memory: dict[str, Any] = {} if state is None else {"state": state}
        action, state = policy.predict(observation, deterministic=True, **memory)
        if before_step:
            before_step(state)
        if discrete:
            action = np.asarray(action).item()  # some environments use it as a dictionary key
        observation, reward, terminated, truncated, info = env.step(action)
        if not many and not math.isfinite(reward):
            raise ValueError(f"the reward {reward} is not finite")
        yield Step(reward, info)
        if truncated[0] if many else terminated or truncated:
            return
    raise ValueError(f"an episode ran past {MAX_EPISODE_STEPS:,} steps: add a TimeLimit wrapper")
