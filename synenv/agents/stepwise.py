"""Learning through `reset` and `step`, on any environment."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from synenv.agents import kernels
from synenv.agents.cohort import Array, Cohort
from synenv.agents.network import NOISES, NONE
from synenv.envs.spaces import Cells
from synenv.simd.memory import aligned_zeros

MAX_TRIAL_BYTES = 8 << 30


class Actor:
    """A one-seed cohort that answers observations, and remembers `copies` of them."""

    def __init__(self, cohort: Cohort, cells: Cells, copies: int = 1, noisy: bool = True) -> None:
        layout, rule = cohort.layout, cohort.blueprint.rule
        if 4 * copies * layout.size > MAX_TRIAL_BYTES:
            raise ValueError(f"{copies:,} copies of this network need over 8 GiB: use fewer")
        self.cohort, self.cells = cohort, cells
        self._layers, self._state = layout.layers, cohort.blocks[0]
        self._act = kernels.acting(NOISES[rule.noise] if noisy else NONE, rule.noise == "cell")
        self._trials = aligned_zeros((copies, layout.size))
        self._activities = aligned_zeros((copies, layout.activity_size))

    def outputs(self, inputs: Array) -> Array:
        """For each row of `inputs`, the class and then the output cells' x."""
        outputs = np.empty((len(inputs), 1 + self.cells.outputs), np.float32)
        bad = self._act(self._layers, self._state, inputs, self._trials, self._activities, outputs)
        if bad >= 0:
            raise ValueError(f"an observation is not finite: {inputs[bad]}")
        return outputs

    def actions(self, inputs: Array) -> Array:
        outputs = self.outputs(inputs)
        if self.cells.discrete:
            return self.cells.choose(outputs[:, 0])
        return self.cells.scale(np.tanh(outputs[:, 1:]))


class Learner(Actor):
    """An actor in an environment. It keeps its place between calls of `run`."""

    def __init__(self, cohort: Cohort, cells: Cells, env: Any, first_reset: dict[str, Any]) -> None:
        copies = env.num_envs if isinstance(env, VectorEnv) else 1
        super().__init__(cohort, cells, copies)
        self.env, self._first_reset = env, first_reset
        self._constants = cohort.blueprint.constants()
        self._rewards = np.zeros(copies, np.float32)
        self._reinforce = kernels.reinforcing(cohort.blueprint.rule)
        self._observation: Any = None  # None between episodes
        self._actions: Any = None
        self._restarting = np.zeros(copies, bool)  # copies whose next step only resets them

    def run(self, last: int, may_stop: bool) -> None:
        """Learn up to step `last`, or with `may_stop` until the task is solved."""
        step = self._step_all if isinstance(self.env, VectorEnv) else self._step_one
        taken = self.cohort.taken
        while taken.item() < last:
            if self._observation is None:
                self._observation, _ = self.env.reset(**self._first_reset)
                self._first_reset = {}
            if step() and may_stop:
                self.cohort.running[:] = False
                return

    def _learn(self, rewards: Array) -> bool:
        return self._reinforce(  # type: ignore[no-any-return]
            *(self._layers, self._constants, self._state, self.cohort.taken),
            *(rewards, self._trials, self._activities),
        )

    def _step_one(self) -> bool:
        inputs, batched = self.cells.encode(self._observation)
        if batched:
            raise ValueError(f"the observation is not in {self.cells.observation_space}")
        observation, reward, terminated, truncated, _ = self.env.step(self.actions(inputs)[0])
        self._observation = None if terminated or truncated else observation
        self._rewards[0] = self.cohort.blueprint.settings.scaled(float(reward))
        return self._learn(self._rewards)

    def _step_all(self) -> bool:
        inputs, _ = self.cells.encode(self._observation)
        if len(inputs) != len(self._rewards):
            raise ValueError(f"{len(self._rewards)} copies gave {len(inputs)} observations")
        real = ~self._restarting if self._restarting.any() else slice(None)
        if self._actions is None:
            self._actions = self.actions(inputs)
        else:
            self._actions[real] = self.actions(inputs[real])
        self._observation, rewards, terminated, truncated, _ = self.env.step(self._actions.copy())
        rewards = self.cohort.blueprint.settings.scaled(np.asarray(rewards, float)[real])
        solved = self._learn(rewards.astype(np.float32))
        ended, mode = terminated | truncated, autoreset_mode(self.env)
        if mode is AutoresetMode.NEXT_STEP:
            self._restarting = ended
        elif mode is AutoresetMode.DISABLED and ended.any():
            self._observation, _ = self.env.reset(options={"reset_mask": ended})
        return solved


def autoreset_mode(env: gym.vector.VectorEnv[Any, Any, Any]) -> AutoresetMode:
    # Gymnasium's own vectorisers write the mode into metadata that all copies of a class share,
    # so a later environment can overwrite it. The attribute is the environment's own.
    stated = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    return AutoresetMode(getattr(env.unwrapped, "autoreset_mode", stated))
