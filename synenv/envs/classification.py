"""The single-agent view of a classification task."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from synenv.envs import baseline_presets, order, pictures
from synenv.envs.base import Mode, NativeEnv, Observation
from synenv.envs.declaration import Presets, References
from synenv.envs.task import REWARDS, Task
from synenv.envs.team_presets import TEAM_METHODS
from synenv.envs.vector import ClassificationVectorEnv

_PRESETS: Presets = {**baseline_presets.CLASSIFICATION, **TEAM_METHODS}


class ClassificationEnv(NativeEnv):
    """One pattern an episode: the action is its class, and the reward is +1 or -1.

    Attributes:
        task: The problem, labels included. It is there for scoring: learners must not read it.
        patterns: The split that episodes come from.
        scored_split: What `synenv.evaluate` scores: the split named when made, or else "test".
    """

    metric, percent, presets = "accuracy", True, _PRESETS

    def __init__(self, task: Task, split: str | None, render_mode: str | None) -> None:
        super().__init__(render_mode)
        self.id = task.id
        self.task = task
        self.split = "train" if split is None else split
        self.scored_split = "test" if split is None else split
        self.patterns = task.split(self.split)
        self.observation_space = gym.spaces.Box(-1, 1, self.patterns.inputs.shape[1:], np.float32)
        self.action_space = gym.spaces.Discrete(len(task.classes))
        self._queued = 0  # patterns put into `_queue` since seeding
        self._queue: list[int] = []
        self._row: int | None = None
        self._answer: int | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        named = {"split": self.split} if self.split == self.scored_split else {}
        return {**self.task.arguments, **named}

    def references(self) -> References:
        """The commonest class, and every answer right."""
        labels = self.task.split("test").labels
        return np.bincount(labels).max() / len(labels), 1.0

    def vectorised(
        self, num_envs: int, autoreset_mode: Mode = "SameStep"
    ) -> ClassificationVectorEnv:
        return ClassificationVectorEnv(self, self.patterns, self.frame, num_envs, autoreset_mode)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        if (start := self._reseed(seed, options)) is not None:
            self._queued, self._queue = start, []
        if not self._queue:
            keys, dealt = np.array([self._key], np.uint32), np.array([self._queued])
            self._queue = order.upcoming(keys, dealt, len(self.patterns))[::-1, 0].tolist()
            self._queued += len(self._queue)
        self._row = row = self._queue.pop()
        self._answer = None
        if self.render_mode == "human":
            self.render()
        return self.patterns.inputs[row].copy(), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        row = self._row
        if row is None or self._answer is not None:
            raise gym.error.ResetNeeded("an episode is one pattern: call reset() before step()")
        try:
            answer = operator.index(action)
        except TypeError:
            answer = -1
        if not 0 <= answer < len(self.task.classes):
            raise ValueError(f"action must be an integer in {self.action_space}, not {action!r}")
        self._answer = answer
        right = answer == self.patterns.labels.item(row)
        if self.render_mode == "human":
            self.render()
        return self.patterns.inputs[row].copy(), REWARDS[right], True, False, {"is_success": right}

    @contextmanager
    def showing(self, split: str) -> Iterator[None]:
        """Draw episodes from `split` for a while, then go on as if nothing had happened."""
        patterns, before = self.task.split(split), dict(vars(self))
        self.split, self.patterns, self._key, self._np_random = split, patterns, None, None
        try:
            yield
        finally:
            vars(self).update(before)

    def _frame(self) -> str | pictures.Pixels:
        assert self._row is not None
        return self.frame(self._row, self._answer)

    def frame(self, row: int, answer: int | None) -> str | pictures.Pixels:
        """A pattern and, once given, the answer to it: as text or pixels, by `render_mode`."""
        verdict = "answer: ?"
        if answer is not None:
            reward = REWARDS[answer == self.patterns.labels.item(row)]
            verdict = f"answer: {self.task.classes[answer]}, reward {reward:+.0f}"
        draw = pictures.as_text if self.render_mode == "ansi" else pictures.as_pixels
        return draw(self.task, self.patterns.inputs[row], verdict)
