"""What all teams share: agents, the checking of actions, lesions and the dictionaries of a step."""

import copy
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from pettingzoo import ParallelEnv

from synenv.checks import one_of, real, whole
from synenv.envs import lookup
from synenv.envs.base import Array
from synenv.envs.rendering import Rendered

Outcome = tuple[Array, bool, bool]  # each agent's reward, terminated, truncated


class Team(Rendered, ParallelEnv):  # type: ignore[misc]
    """Neurons that together act in `env`. Every agent is present at every step.

    Attributes:
        silenced: For each agent, whether it is lesioned in this episode.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        observation_spaces: Mapping[str, gym.spaces.Box],
        action_space: gym.spaces.Box | gym.spaces.Discrete,
        activity_cost: float,
        lesions: Collection[str],
        max_cycles: int | None,
        render_mode: str | None,
    ) -> None:
        self._set_up_rendering(render_mode)
        self.env, self.metadata = env, {**self.metadata, "name": lookup.task_id(env) or "team"}
        self.possible_agents = list(observation_spaces)
        self.agents: list[str] = []
        # A copy each, so that seeding one agent's space leaves the others' alone.
        self.observation_spaces = {a: copy.copy(space) for a, space in observation_spaces.items()}
        self.action_spaces = {agent: copy.copy(action_space) for agent in self.possible_agents}
        self.binary = isinstance(action_space, gym.spaces.Discrete)
        self._bound = 1.0 if self.binary else float(action_space.high[0])  # type: ignore[union-attr]
        self.activity_cost = real("activity_cost", activity_cost, 0, 1e6)
        self.max_cycles = max_cycles and whole("max_cycles", max_cycles, 1, 1 << 62)
        self.silenced = self._always_silenced = self._mask_of(lesions)
        self._cycles = -1

    def _begin(self, seed: int | None) -> None:
        raise NotImplementedError

    def _advance(self, actions: Mapping[str, Any]) -> Outcome:
        raise NotImplementedError

    def _observations(self) -> list[Array]:
        """A fresh array for each agent."""
        raise NotImplementedError

    def _infos(self) -> list[dict[str, Any]]:
        """A fresh dictionary for each agent: numbers, under the same keys at every step."""
        raise NotImplementedError

    def observation_space(self, agent: str) -> gym.spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        """`options={"lesions": names}` silences those neurons for this episode."""
        lesions = (options or {}).get("lesions")
        self.silenced = self._always_silenced if lesions is None else self._mask_of(lesions)
        self._begin(seed)
        self.agents, self._cycles = self.possible_agents[:], 0
        return self._view()

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        if not self.agents:
            raise gym.error.ResetNeeded("no episode is open: call reset() before step()")
        if not actions.keys() <= self.action_spaces.keys():
            raise ValueError(
                f"unknown agent {next(a for a in actions if a not in self.action_spaces)!r}"
            )
        rewards, terminated, truncated = self._advance(actions)
        self._cycles += 1
        truncated = truncated or (self._cycles == self.max_cycles and not terminated)
        names = self.possible_agents
        if terminated or truncated:
            self.agents = []
        observations, infos = self._view()
        ends = dict.fromkeys(names, terminated), dict.fromkeys(names, truncated)
        return observations, dict(zip(names, rewards.tolist(), strict=True)), *ends, infos

    def close(self) -> None:
        super().close()
        self.env.close()

    def value_of(self, agent: str, action: Any) -> float:
        """What `action` stands for: a binary neuron's 0 and 1 are -1 and +1."""
        values = self.as_values([action])
        if values is None:
            raise ValueError(f"{agent}'s action {action!r} is not in {self.action_spaces[agent]}")
        return float(values[0])

    def _values(self, actions: Mapping[str, Any], agents: Sequence[str]) -> Array:
        try:
            given = [actions[agent] for agent in agents]
        except KeyError as error:
            raise ValueError(f"the action of {error.args[0]} is missing") from None
        values = self.as_values(given)
        if values is None:  # one is bad, or their shapes differ
            values = np.array(list(map(self.value_of, agents, given)), np.float32)
        return values

    def as_values(self, actions: Any) -> Array | None:
        """What a sequence of actions stands for, or None if any is not in the action space."""
        try:
            values = np.array(actions)
        except ValueError:
            return None
        kinds = "biu" if self.binary else "iuf"
        if values.size != len(actions) or values.dtype.kind not in kinds:
            return None
        values = values.astype(np.float32).ravel()
        if self.binary:
            values = 2 * values - 1
        return values if np.count_nonzero(np.abs(values) <= self._bound) == len(values) else None

    def _view(self) -> tuple[dict[str, Array], dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        names = self.possible_agents
        observations = dict(zip(names, self._observations(), strict=True))
        return observations, dict(zip(names, self._infos(), strict=True))

    def _mask_of(self, lesions: Collection[str]) -> Array:
        chosen = {lesions} if isinstance(lesions, str) else set(lesions)
        for name in chosen - self.action_spaces.keys():
            one_of("agent to lesion", name, self.possible_agents)
        return np.array([agent in chosen for agent in self.possible_agents])

    def _has_started(self) -> bool:
        return self._cycles >= 0
