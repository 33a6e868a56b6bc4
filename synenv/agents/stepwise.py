"""Acting and learning through `reset` and `step`, on any environment."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import ArrayLike

from synenv.agents import engine
from synenv.agents.brain import Brain
from synenv.agents.engine import BAD_REWARD, FINE, FINITE
from synenv.envs.base import Array
from synenv.envs.compiled.dynamics import GOING, TERMINATED, TRUNCATED
from synenv.envs.lookup import AnyEnv
from synenv.simd.store import Store

_NO_ROWS = np.zeros(0, np.int64)


class OutOfRangeError(Exception):
    pass


def check_rewards(rewards: Iterable[float], low: float, high: float) -> None:
    for reward in rewards:
        if not np.isfinite(reward):
            raise ValueError(f"the reward {reward} is not finite")
        if not low <= reward <= high:
            raise ValueError(f"the reward {reward} is outside reward_range=({low:g}, {high:g})")


class Actor:
    """Answers observations in these `memories`, and learns nothing."""

    def __init__(self, brain: Brain, noisy: bool, memories: Store) -> None:
        self.brain, self.cells, self.memories = brain, brain.cells, memories
        self._act = engine.answering(brain.engine, brain.constants.dtype, noisy)
        self._bound = brain.bound(memories)

    def actions(self, inputs: Array, limit: float = FINITE, state: Array | None = None) -> Array:
        """`state` has a memory for each row. An input past ±`limit` is an `OutOfRangeError`."""
        bound = self._bound if state is None else (*self._bound[:3], state, self._bound[4])
        return self._actions(bound, inputs, limit, _NO_ROWS, self.brain.blank_out(len(inputs)))

    def carried(self, state: ArrayLike, starts: ArrayLike | None, rows: int) -> Array:
        """A copy of the memories that `predict` gave last."""
        layout = self.memories.layout
        memories = np.array(state, np.float32, order="C")
        if memories.shape != (rows, layout.size):
            raise ValueError("state must be None, or what predict() gave for the same batch")
        if starts is not None:
            memories[np.reshape(starts, -1).astype(bool), layout.places["under_way"].start] = 0
        return memories

    def _check_width(self, inputs: Array) -> None:
        """The kernels read as many inputs as the network has."""
        if inputs.shape[1:] != (self.cells.inputs,):
            raise ValueError(f"an observation is not in {self.cells.observation_space}")

    def _actions(
        self, bound: tuple[Array, ...], inputs: Array, limit: float, rows: Array, out: Array
    ) -> Array:
        self._check_width(inputs)
        if self._act(*bound, inputs, limit, rows, out):
            finite = np.isfinite(inputs).all()
            raise OutOfRangeError() if finite else ValueError("an observation is not finite")
        return self.brain.actions(out)


class Trainee(Actor):
    """Learns from a batch of environments that its caller steps, and that begin new episodes."""

    def __init__(self, brain: Brain, copies: int) -> None:
        super().__init__(brain, True, brain.between_episodes(copies))
        self._learn = engine.learning(brain.engine, brain.constants.dtype)
        self.everyone, self._out = np.arange(copies), brain.blank_out(copies)
        self.told = np.zeros((copies, brain.tellings), np.float32)

    def act(self, inputs: Array, rows: Array) -> Array:
        """New actions for `rows`. The others repeat their last."""
        if len(inputs) != len(self._out):
            raise ValueError(f"an observation is not in {self.cells.observation_space}")
        return self._actions(
            self._bound, inputs if len(rows) else inputs[:0], FINITE, rows, self._out
        )

    def tell(self, info: Mapping[str, ArrayLike], copy: int) -> None:
        """Keep what the brain listens to, from the info of one copy's step."""
        if absent := [name for name in self.brain.listens if name not in info]:
            raise ValueError(f"the learner needs info[{absent[0]!r}], which this step lacks")
        np.concatenate([info[name] for name in self.brain.listens], None, out=self.told[copy])

    def reward(self, inputs: Array, rows: Array, rewards: Array, endings: Array) -> int:
        """`inputs` is what each copy saw after its step, before any reset."""
        if not len(inputs) == len(rewards) == len(endings) == len(self._out):
            raise ValueError(f"expected {len(self._out)} observations, rewards and endings a step")
        self._check_width(inputs)
        status = self._learn(*self._bound, inputs, rows, rewards, endings, self.told)
        if status >= BAD_REWARD:
            check_rewards(rewards[rows], *self.brain.reward_range)
            raise ValueError("an observation is not finite")
        return status


class Stepper:
    """Drives an environment with a trainee. It keeps its place between calls."""

    def __init__(self, brain: Brain, env: AnyEnv, first_reset: dict[str, Any], whole: bool) -> None:
        """With `whole`, a single environment finishes the episode that it is in."""
        many = isinstance(env, VectorEnv)
        self._step, self._whole = self._step_all if many else self._step_one, whole and not many
        self._trainee = Trainee(brain, env.num_envs if isinstance(env, VectorEnv) else 1)
        self._env: Any = env
        self._reset, self._encode, self._listens = first_reset, brain.cells.encode, brain.listens
        self._inputs: Any = None  # None between episodes
        self._rows = self._trainee.everyone  # those whose next step is not just a reset
        self._reward, self._ending = np.zeros(1), np.zeros(1, np.int64)

    def __call__(self, last: int, may_stop: bool) -> int:
        clock = self._trainee.brain.state.views["steps"]
        while clock.item() < last or (self._whole and self._inputs is not None):
            if self._inputs is None:
                self._inputs, self._reset = self._encode(self._env.reset(**self._reset)[0])[0], {}
            if (status := self._step()) and may_stop:
                return status
        return FINE

    def _step_one(self) -> int:
        action = self._trainee.act(self._inputs, self._rows)[0]
        observation, self._reward[0], terminated, truncated, info = self._env.step(action)
        self._ending[0] = TERMINATED if terminated else TRUNCATED if truncated else GOING
        inputs = self._inputs if terminated else self._encode(observation)[0]
        self._inputs = None if terminated or truncated else inputs
        if self._listens:
            self._trainee.tell(info, 0)
        return self._trainee.reward(inputs, self._rows, self._reward, self._ending)

    def _step_all(self) -> int:
        env, rows, mode = self._env, self._rows, autoreset_mode(self._env)
        actions = self._trainee.act(self._inputs, rows)
        observations, rewards, terminated, truncated, info = env.step(actions)
        self._inputs = after = self._encode(observations)[0]
        endings = np.where(terminated, TERMINATED, np.where(truncated, TRUNCATED, GOING))
        if mode is AutoresetMode.SAME_STEP and (cut := endings == TRUNCATED).any():
            after = after.copy()
            after[cut] = self._encode(list(info["final_obs"][cut]))[0]
        if self._listens:
            for copy in rows.tolist():
                ended = endings[copy] and mode is AutoresetMode.SAME_STEP
                own = info.get("final_info", {}) if ended else info
                self._trainee.tell({n: own[n][copy] for n in self._listens if n in own}, copy)
        status = self._trainee.reward(after, rows, np.array(rewards, float), endings)
        if mode is AutoresetMode.NEXT_STEP:
            self._rows = np.flatnonzero(endings == GOING)
        elif mode is AutoresetMode.DISABLED and endings.any():
            self._inputs = self._encode(env.reset(options={"reset_mask": endings != GOING})[0])[0]
        return status


def autoreset_mode(env: VectorEnv[Any, Any, Any]) -> AutoresetMode:
    # Gymnasium's own vectorisers write the mode into metadata that all copies of a class share,
    # so a later environment can overwrite it. The attribute is the environment's own.
    stated = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    return AutoresetMode(getattr(env.unwrapped, "autoreset_mode", stated))
