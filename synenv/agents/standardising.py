"""Observation normalisation for Stable-Baselines3, as the first layer of a policy.

`VecNormalize` keeps its statistics beside the model, where `predict` and a saved file would miss
them. Here they are among the policy's own tensors.
"""

from typing import Any

import numpy as np
import torch
from gymnasium import Space
from sb3_contrib.ars.policies import ARSPolicy
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.torch_layers import FlattenExtractor

from synenv.envs.base import Array

_CLIP = 10.0  # as in VecNormalize
_MOST_PENDING = 1000  # steps


class Standardiser(FlattenExtractor):
    mean: torch.Tensor
    scale: torch.Tensor

    def __init__(self, observation_space: Space[Any]) -> None:
        super().__init__(observation_space)
        self.register_buffer("mean", torch.zeros(self.features_dim))
        self.register_buffer("scale", torch.ones(self.features_dim))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return ((observations.flatten(1) - self.mean) * self.scale).clamp(-_CLIP, _CLIP)


class StandardisedARSPolicy(ARSPolicy):
    """`ARSPolicy` has no argument for its first layer."""

    def make_features_extractor(self) -> Standardiser:
        return Standardiser(self.observation_space)


class Statistics(BaseCallback):
    """Updates a model's `Standardiser`s between rollouts, so each is learned as it was played."""

    def __init__(self) -> None:
        super().__init__()
        self._moments, self._pending = RunningMeanStd(), list[Array]()

    def _on_step(self) -> bool:
        self._pending.append(self.training_env.unwrapped.buf_obs[None].copy())  # type: ignore[attr-defined]
        return True

    def _on_rollout_start(self) -> None:
        # Some rollouts last one step, and an update at each would add to the method's cost.
        if len(self._pending) <= min(self.n_calls // 10, _MOST_PENDING):
            return
        policy, seen = self.model.policy, torch.as_tensor(np.concatenate(self._pending))
        inputs = preprocess_obs(seen, policy.observation_space, policy.normalize_images)
        self._moments.update(np.reshape(np.asarray(inputs), (len(seen), -1)))
        self._pending.clear()
        for layer in policy.modules():
            if isinstance(layer, Standardiser):
                layer.mean[:] = torch.as_tensor(self._moments.mean)
                layer.scale[:] = torch.as_tensor(self._moments.var + 1e-8) ** -0.5
