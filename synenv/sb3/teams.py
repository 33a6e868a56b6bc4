"""Teams for Stable-Baselines3, whose one policy then plays every neuron."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from synenv.checks import flag, whole
from synenv.envs.base import Array

MAX_VALUES = 200_000_000  # in the observations of one step


class TeamVecEnv(VecEnv):
    """Copies of a team, with one of the VecEnv's environments for each neuron of each copy.

    Args:
        make_team: Makes a parallel environment, such as `lambda: synenv.parallel_env("Monk3-v0")`.
        copies: How many teams. After `seed(n)`, copy i is reset with n + i.
        own_weights: Give each neuron its own block of the observation, ending in a 1 on its turn.
            A linear policy (`net_arch=[]`) then has separate weights and a bias for each neuron.
            They still share the optimiser, an overall bias and any action noise. Otherwise all
            neurons see observations padded to one size, and share all weights.
    """

    def __init__(
        self, make_team: Callable[[], Any], copies: int = 1, own_weights: bool = True
    ) -> None:
        first = make_team()
        self.agents: list[str] = list(first.possible_agents)
        self.own_weights = flag("own_weights", own_weights)
        boxes = [first.observation_space(agent) for agent in self.agents]
        widths = np.array([box.shape[0] for box in boxes])
        starts = (np.cumsum(widths + 1) - widths - 1) * own_weights
        self.blocks = [
            slice(start, start + width) for start, width in zip(starts, widths, strict=True)
        ]
        size = max(block.stop for block in self.blocks) + own_weights
        count = whole("copies", copies, 1, 100_000) * len(self.agents)
        if count * size > MAX_VALUES:
            raise ValueError(
                f"{count:,} neurons with {size:,} inputs each exceed {MAX_VALUES:,} values"
            )
        reach = np.ones(size, np.float32)
        for block, box in zip(self.blocks, boxes, strict=True):
            reach[block] = np.maximum(reach[block], np.maximum(-box.low, box.high))
        self._columns = np.concatenate([np.arange(b.start, b.stop) for b in self.blocks])
        self._rows = np.repeat(np.arange(len(widths)), widths)
        self._flags = np.arange(len(widths)), starts + widths
        self.teams = [first, *(make_team() for _ in range(copies - 1))]
        super().__init__(count, gym.spaces.Box(-reach, reach), first.action_space(self.agents[0]))

    def _blank(self, copies: int) -> Array:
        return np.zeros((copies, len(self.agents), *self.observation_space.shape), np.float32)  # type: ignore[misc]

    def _fill(self, out: Array, observations: Any, infos: Any) -> Array:
        out[self._rows, self._columns] = np.concatenate([observations[a] for a in self.agents])
        if self.own_weights:
            out[self._flags] = [infos[agent]["active"] for agent in self.agents]
        return out

    def reset(self) -> Array:
        out = self._blank(len(self.teams))
        for copy, team in enumerate(self.teams):
            options = self._options[copy * len(self.agents)] or None
            self._fill(out[copy], *team.reset(seed=self._seeds[copy], options=options))
        self._reset_seeds()
        self._reset_options()
        return out.reshape(self.num_envs, -1)

    def step_async(self, actions: Array) -> None:
        self._actions = np.reshape(actions, (len(self.teams), len(self.agents))).tolist()

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        out, rewards, dones, all_infos = self._blank(len(self.teams)), [], [], []
        for copy, team in enumerate(self.teams):
            actions = dict(zip(self.agents, self._actions[copy], strict=True))
            observations, earned, terminations, _, infos = team.step(actions)
            rewards.append([earned[agent] for agent in self.agents])
            all_infos += [infos[agent] for agent in self.agents]
            dones.append(not team.agents)
            if not team.agents:
                finals = self._fill(self._blank(1)[0], observations, infos)
                for agent, final in zip(self.agents, finals, strict=True):
                    infos[agent]["terminal_observation"] = final
                    infos[agent]["TimeLimit.truncated"] = not terminations[agent]
                observations, infos = team.reset()
            self._fill(out[copy], observations, infos)
        ended = np.repeat(dones, len(self.agents))
        return (
            out.reshape(self.num_envs, -1),
            np.ravel(rewards).astype(np.float32),
            ended,
            all_infos,
        )

    def _teams_of(self, indices: Any) -> list[Any]:
        return [self.teams[index // len(self.agents)] for index in self._get_indices(indices)]

    def close(self) -> None:
        for team in self.teams:
            team.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(team, attr_name) for team in self._teams_of(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        for team in self._teams_of(indices):
            setattr(team, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any
    ) -> list[Any]:
        """Each team is called once, and its neurons share the result."""
        teams = self._teams_of(indices)
        results = {
            team: getattr(team, method_name)(*args, **kwargs) for team in dict.fromkeys(teams)
        }
        return [results[team] for team in teams]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> list[Any]:
        return [team.render() for team in self.teams]


class TeamPolicy:
    """A model that was trained on a `TeamVecEnv` of layered teams, as a policy for their task."""

    def __init__(self, model: Any, env: TeamVecEnv | None = None) -> None:
        self.model, self.env = model, env or model.env.unwrapped
        self.team = self.env.teams[0].unwrapped

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[Any, None]:
        team, blocks = self.team, iter(self.env.blocks)
        inputs, batched = team.cells.encode_finite(observation)
        activity = np.zeros((len(inputs), team.spans[-1].stop), np.float32)
        activity[:, : inputs.shape[1]] = inputs
        for layer, agents in enumerate(team.layers):
            seen = np.zeros(
                (len(inputs), len(agents), *self.model.observation_space.shape), np.float32
            )
            for neuron, block in zip(range(len(agents)), blocks, strict=False):
                seen[:, neuron, block] = team.arrivals(activity, layer)
                if self.env.own_weights:
                    seen[:, neuron, block.stop] = 1
            actions, _ = self.model.predict(
                seen.reshape(-1, seen.shape[2]), deterministic=deterministic
            )
            values = actions.reshape(len(inputs), -1)
            team.emit(activity, layer, 2 * values - 1 if team.binary else values)
        decisions = team.decide(activity)
        return (decisions if batched else decisions[0]), None
