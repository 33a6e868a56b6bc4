"""Gymnasium spaces as input and output cells, and as plain data."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from synenv.envs.base import Array

Space = gym.spaces.Box | gym.spaces.Discrete


def _supported(kind: str, space: gym.Space[Any]) -> Space:
    if not isinstance(space, Space):
        advice = ": wrap the environment in FlattenObservation" if kind == "observation" else ""
        raise ValueError(f"the {kind} space must be a Box or Discrete, not {space}{advice}")
    return space


class Cells:
    """An environment's spaces as a network sees them.

    A Box observation is flattened, and a Discrete one becomes one-hot ±1. Two actions take one
    output cell and K actions take K. A Box action takes a cell for each value.
    """

    def __init__(self, observation_space: gym.Space[Any], action_space: gym.Space[Any]) -> None:
        self.observation_space = _supported("observation", observation_space)
        self.action_space = actions = _supported("action", action_space)
        self.inputs = int(gym.spaces.flatdim(observation_space))
        self.discrete = isinstance(actions, gym.spaces.Discrete)
        size = int(gym.spaces.flatdim(actions))
        self.outputs = 1 if self.discrete and size == 2 else size
        if isinstance(actions, gym.spaces.Box):
            if not actions.is_bounded() or np.dtype(actions.dtype).kind != "f":
                raise ValueError(f"a Box action space must hold bounded floats, not {actions}")
            self._middle = actions.low / 2 + actions.high / 2
            self._reach = actions.high / 2 - actions.low / 2
        elif size < 2:
            raise ValueError(f"the action space {actions} leaves nothing to choose")

    def encode(self, observations: Any) -> tuple[NDArray[np.float32], bool]:
        """One observation or a batch as [row, input], and whether it was a batch."""
        space = self.observation_space
        values = np.asarray(observations)
        batched = values.shape != space.shape
        if values.dtype.kind not in "biuf" or (batched and values.shape[1:] != space.shape):
            raise ValueError(
                f"an observation must be numbers of shape {space.shape}, or a batch of them, "
                f"not {values.dtype} of shape {values.shape}"
            )
        if isinstance(space, gym.spaces.Box):
            return np.ascontiguousarray(values, np.float32).reshape(-1, self.inputs), batched
        hot = values.reshape(-1, 1) == space.start + np.arange(space.n)
        if not hot.any(axis=1).all():
            raise ValueError(f"the observation {observations} is not in {space}")
        return np.where(hot, np.float32(1), np.float32(-1)), batched

    def input_reach(self) -> Any:
        """The largest magnitude of each input."""
        space = self.observation_space
        if isinstance(space, gym.spaces.Discrete):
            return 1
        return np.maximum(-space.low.astype(np.float32), space.high.astype(np.float32)).ravel()

    def encode_finite(self, observations: Any) -> tuple[NDArray[np.float32], bool]:
        inputs, batched = self.encode(observations)
        if not np.isfinite(inputs).all():
            raise ValueError("an observation is not finite")
        return inputs, batched

    def choose(self, classes: Array) -> Array:
        """Discrete actions, from their places in the space."""
        assert isinstance(self.action_space, gym.spaces.Discrete)
        return classes.astype(np.int64) + self.action_space.start

    def choose_from(self, drives: Array) -> Array:
        """Discrete actions from [row, output] values: a lone output's sign, or else the largest."""
        return self.choose(drives[:, 0] > 0 if drives.shape[1] == 1 else drives.argmax(axis=1))

    def scale(self, outputs: Array) -> Array:
        """Box actions, from [row, output] values between -1 and 1."""
        space = self.action_space
        assert isinstance(space, gym.spaces.Box)
        actions = self._middle + self._reach * outputs.reshape(len(outputs), *space.shape)
        return np.minimum(np.maximum(actions, space.low), space.high).astype(space.dtype)


def describe(space: Space) -> dict[str, Any]:
    """`space` as JSON-like data."""
    if isinstance(space, gym.spaces.Discrete):
        return {"n": int(space.n), "start": int(space.start)}
    return {"low": space.low.tolist(), "high": space.high.tolist(), "dtype": str(space.dtype)}


def rebuild(description: dict[str, Any]) -> Space:
    if "n" in description:
        return gym.spaces.Discrete(description["n"], start=description["start"])
    dtype = np.dtype(description["dtype"])
    low, high = (np.array(description[bound], dtype) for bound in ("low", "high"))
    return gym.spaces.Box(low, high, dtype=dtype.type)
