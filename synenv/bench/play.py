"""Watching a policy act."""

from collections.abc import Iterable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from synenv.bench.evaluation import HELD_OUT
from synenv.envs import lookup
from synenv.files import PathLike, replacing

_GIF_FPS = 25


def frames(policy: Any, env: Any, steps: int, seed: int = 0, every: int = 1) -> Iterator[Any]:
    """What `env` renders at `every`th step, over as many episodes as `steps` takes."""
    observation, _ = env.reset(seed=HELD_OUT[1] + seed)
    state, core = None, lookup.native_inside(env)
    for step in range(steps):
        action, state = policy.predict(observation, state=state, deterministic=True)
        if hasattr(policy, "spikes") and core and core.metric == "RMSE":
            core.monitor.note_network(policy.spikes(state)[0])  # type: ignore[attr-defined]
        if isinstance(env.action_space, gym.spaces.Discrete):
            action = np.asarray(action).item()
        observation, _, terminated, truncated, _ = env.step(action)
        if step % every == 0:
            yield env.render()
        if terminated or truncated:
            (observation, _), state = env.reset(), None


def stride(env: Any) -> int:
    """How many steps go by between frames, to show them in real time."""
    return max(1, round(env.metadata.get("render_fps", _GIF_FPS) / _GIF_FPS))


def write_gif(pictures: Iterable[Any], path: PathLike, fps: float) -> None:
    from PIL import Image

    first, *rest = (Image.fromarray(picture).quantize(32) for picture in pictures)
    with replacing(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=1000 / fps, loop=0)
