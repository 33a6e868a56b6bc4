"""Recurrent teams of spiking neurons, which all act at every step."""

from collections.abc import Collection, Mapping
from typing import Any, cast

import gymnasium as gym
import numpy as np

from synenv.checks import flag, whole
from synenv.envs import lookup
from synenv.envs.base import Array
from synenv.envs.spiking.monitor import Monitor
from synenv.envs.spiking.neurons import MAX_INPUT, MEANS, counts_at, generator_words, work_size
from synenv.envs.spiking.simulator import innervating
from synenv.envs.spiking.views import SpikingEnv
from synenv.envs.teams.base import Outcome, Team


class SpikingTeam(Team):
    """The neurons of the coincidence task, or the network that drives the arm.

    Observation: the fast and slow traces of the sensors, if any, then of the neurons. Those that do
        not reach the neuron are 0. A linear policy on them is the paper's neuron.
    Action: the neuron's synaptic input, within ±100. The team draws the spikes.
    Reward: the team's, less `activity_cost` for each of the neuron's own spikes.
    Info: `active`, always true; the neuron's `spikes`; and their `mean_spikes`.
    State: all traces.

    Args:
        activity_cost: The task's own by default: 1 for coincidence, and 0 for the arm.
        groups: On the arm, cut the sensors into this many bands. Inner neuron i gets only the part
            of the correlation that comes from band i mod `groups`. Motor neurons get all of it.
        pad: Changes nothing, as all spaces are equal.
        lesions: Neurons that never spike, unless `reset` names others.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        activity_cost: float | None = None,
        groups: int = 1,
        pad: bool = False,
        lesions: Collection[str] = (),
        max_cycles: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.task = cast(SpikingEnv, lookup.native_inside(env))
        self.constants = c = self.task.constants
        flag("pad", pad)
        self.groups = whole("groups", groups, 1, c.sensor_count // 2 or 1)
        self._wiring, self._record = np.ascontiguousarray(c.wiring().T, np.float32), c.record()
        self.state_space = gym.spaces.Box(0, c.highest_trace(), self._wiring.shape[1:])
        spaces = {f"neuron_{i}": self.state_space for i in range(c.neurons)}
        cost = c.spike_cost if activity_cost is None else activity_cost
        action_space = gym.spaces.Box(-MAX_INPUT, MAX_INPUT, (1,))
        super().__init__(env, spaces, action_space, cost, lesions, max_cycles, render_mode)
        self.metadata["render_fps"] = self.task.metadata["render_fps"]
        self._traces = np.zeros(self._wiring.shape[1], np.float32)
        self._work = np.zeros(work_size(c.neurons), np.float32)
        self._random, self._monitor = np.random.default_rng(), Monitor()

    def state(self) -> Array:
        return self._traces.copy()

    @property
    def _spikes(self) -> Array:
        return self._work[counts_at(self.constants.neurons) :][: self.constants.neurons]

    @property
    def _means(self) -> Array:
        return self._work[MEANS : MEANS + self.constants.neurons]

    def _begin(self, seed: int | None) -> None:
        observation, _ = self.env.reset(seed=seed)
        if seed is not None:
            self._random = np.random.default_rng([seed, 7])
        self._traces[:], self._work[:] = 0, 0
        self._work[:MEANS] = generator_words(self._random)
        self._show(observation)

    def _show(self, observation: Array) -> None:
        self._traces[: len(observation)] = observation
        if self.render_mode:
            self._monitor.record(self.task.simulator, 0)

    def _advance(self, actions: Mapping[str, Any]) -> Outcome:
        c, means, counts = self.constants, self._means, self._spikes
        means[:] = self._values(actions, self.agents)
        means[self.silenced] = -MAX_INPUT
        action, own_traces = np.empty(c.motor_neurons, np.float32), self._traces[-2 * c.neurons :]
        innervating(self.task.dynamics)(self._record, self._work, own_traces, action)
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not c.sensor_count:  # the task holds the neurons
            counts[:], means[:] = info["spikes"], info["mean_spikes"]
        elif self.render_mode:
            self._monitor.note_network(counts)
        self._show(observation)
        spikes = counts.astype(float)
        mean_spikes = sum(counts.tolist()) / c.neurons
        rewards = float(reward) + c.spike_cost * mean_spikes - self.activity_cost * spikes
        if self.groups > 1:
            inner = np.arange(c.motor_neurons, c.neurons)
            parts = self._parts_of_correlation()
            rewards[inner] += parts[inner % self.groups] - parts.sum()
        return rewards, bool(terminated), bool(truncated)

    def _parts_of_correlation(self) -> Array:
        banks = self.task.simulator.counts[0].reshape(2, -1).astype(float)
        banks -= banks.mean(axis=1, keepdims=True)
        terms = banks.prod(axis=0) / (np.linalg.norm(banks, axis=1).prod() or 1)
        return np.array([band.sum() for band in np.array_split(terms, self.groups)])

    def _observations(self) -> list[Array]:
        return list(self._wiring * self._traces)

    def _infos(self) -> list[dict[str, Any]]:
        pairs = zip(self._spikes.tolist(), self._means.tolist(), strict=True)
        return [{"active": True, "spikes": spikes, "mean_spikes": mean} for spikes, mean in pairs]

    def _frame(self) -> Any:
        return self.task.draw(self._monitor, self.render_mode == "ansi")
