"""The native vector view of a classification task."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from synenv.checks import one_of, whole
from synenv.envs import order, rendering
from synenv.envs.classification import ClassificationEnv
from synenv.envs.task import REWARDS

MAX_COPIES = 1 << 20
Array = NDArray[Any]
_REWARDS = np.array(REWARDS)


class ClassificationVectorEnv(VectorEnv[Array, Array, Array]):
    """Many copies of `single`, stepped as arrays. Copy i equals `single` seeded with seed + i."""

    def __init__(
        self, single: ClassificationEnv, num_envs: int, autoreset_mode: AutoresetMode | str
    ) -> None:
        name = getattr(autoreset_mode, "value", autoreset_mode)
        self.autoreset_mode = AutoresetMode(
            one_of("autoreset_mode", name, [mode.value for mode in AutoresetMode])
        )
        self.single = single
        self.num_envs = whole("num_envs", num_envs, 1, MAX_COPIES)
        self.metadata = {**single.metadata, "autoreset_mode": self.autoreset_mode}
        self.render_mode = single.render_mode
        self.single_observation_space = single.observation_space
        self.single_action_space = single.action_space
        self.observation_space = batch_space(single.observation_space, self.num_envs)
        self.action_space = batch_space(single.action_space, self.num_envs)
        self._keys = np.zeros(0, np.uint32)
        self._dealt = np.zeros(self.num_envs, np.int64)  # as of the head of `_queue`
        self._queue = np.zeros((0, self.num_envs), np.intp)
        self._next = 0
        self._rows = np.zeros(self.num_envs, np.intp)
        self._answers = np.full(self.num_envs, -1)  # -1 while an episode is open
        self._everyone = np.ones(self.num_envs, bool)
        self._window = rendering.Window()

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, dict[str, Any]]:
        """Show every copy its next pattern, or only those in `options["reset_mask"]`."""
        mask = np.asarray((options or {}).get("reset_mask", self._everyone))
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, not {mask!r}")
        if not len(self._keys) and not mask.all():
            raise gym.error.ResetNeeded("the first reset() must cover every copy")
        if seed is not None or not len(self._keys):
            self._seed(seed, mask)
        self._deal(mask)
        return self._observe(), {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        if not len(self._keys):
            raise gym.error.ResetNeeded("call reset() before step()")
        answers = self._checked(actions)
        right = answers == self.single.patterns.labels.take(self._rows)
        rewards = _REWARDS.take(right.view(np.uint8))
        ended = self._everyone.copy()
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            info = {
                "final_obs": self.single.patterns.inputs.take(self._rows, axis=0),
                "_final_obs": ended.copy(),
                "final_info": {"is_success": right, "_is_success": ended.copy()},
                "_final_info": ended.copy(),
            }
            self._rows = self._next_rows()
        else:
            ended = self._answers < 0
            if self.autoreset_mode is AutoresetMode.DISABLED and not ended.all():
                raise gym.error.ResetNeeded("with autoreset disabled, call reset() after step()")
            self._answers = answers.astype(np.int64)
            self._deal(~ended)
            rewards[~ended] = 0.0
            info = {"is_success": right & ended, "_is_success": ended.copy()} if ended.any() else {}
        return self._observe(), rewards, ended, np.zeros(self.num_envs, bool), info

    def render(self) -> Any:
        if self.render_mode is None:
            return self.single.render()
        if not len(self._keys):
            raise gym.error.ResetNeeded("call reset() before render()")
        frames = (
            self.single.frame(row, None if answer < 0 else answer)
            for row, answer in zip(self._rows.tolist(), self._answers.tolist(), strict=True)
        )
        if self.render_mode != "human":
            return tuple(frames)
        self._window.show(next(frames), self.metadata["render_fps"])
        return None

    def close_extras(self, **kwargs: Any) -> None:
        self._window.close()

    def _checked(self, actions: Array) -> Array:
        answers = np.asarray(actions)
        if answers.shape != (self.num_envs,) or answers.dtype.kind not in "iub":
            raise ValueError(
                f"actions must be {self.num_envs} integers, "
                f"not {answers.dtype} of shape {answers.shape}"
            )
        # Read as unsigned, a negative action is too large: one comparison finds both faults.
        unsigned = answers.astype(np.int64, copy=False).view(np.uint64)
        copy = unsigned.argmax()
        if unsigned.item(copy) >= len(self.single.task.classes):
            raise ValueError(
                f"action {answers[copy]} of copy {copy} is not in {self.single_action_space}"
            )
        return answers

    def _seed(self, seed: int | Sequence[int | None] | None, mask: Array) -> None:
        if seed is None:
            seeds: Sequence[int | None] = [None] * self.num_envs
        elif isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seeds = range(seed, seed + self.num_envs)
        else:
            seeds = seed
        if len(seeds) != self.num_envs:
            raise ValueError(f"seed must be one integer or {self.num_envs}, not {len(seeds)}")
        keys = self._keys if len(self._keys) else self.np_random.integers(1 << 32, size=len(seeds))
        keys = keys.astype(np.uint32)
        copies = [copy for copy in np.flatnonzero(mask).tolist() if seeds[copy] is not None]
        for copy in copies:
            keys[copy] = order.draw_key(seeding.np_random(seeds[copy])[0])
        self._drop_queue()
        self._keys, self._dealt[copies] = keys, 0

    def _deal(self, mask: Array) -> None:
        if not mask.any():
            return
        self._rows = np.where(mask, self._next_rows(), self._rows)
        self._answers[mask] = -1
        if not mask.all():
            self._drop_queue()
            self._dealt -= ~mask

    def _next_rows(self) -> Array:
        if self._next == len(self._queue):
            self._drop_queue()
            self._queue = order.upcoming(self._keys, self._dealt, len(self.single.patterns))
        self._next += 1
        return self._queue[self._next - 1]  # type: ignore[no-any-return]

    def _drop_queue(self) -> None:
        self._dealt += self._next
        self._queue, self._next = self._queue[:0], 0

    def _observe(self) -> Array:
        if self.render_mode == "human":
            self.render()
        return self.single.patterns.inputs.take(self._rows, axis=0)
