"""Stable-Baselines3's algorithms under agent names, with settings that work on our tasks."""

import inspect
import json
import random
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import gymnasium as gym
import numpy as np

from synenv.agents.archive import Arrays, like
from synenv.agents.cohort import WEIGHT_LIMIT, DivergedError
from synenv.agents.settings import layer_sizes
from synenv.checks import all_of, needs_extra, whole
from synenv.envs import lookup

BASELINES = {
    "PPO": "proximal policy optimisation, from Stable-Baselines3",
    "A2C": "advantage actor-critic, from Stable-Baselines3",
    "DQN": "deep Q-learning, from Stable-Baselines3",
}
DEFAULT_STEPS = 100_000
NETWORK = ("hidden", "policy_kwargs")  # the settings that give the weights their meaning
_SET_BY_US = {"self", "policy", "env", "seed", "_init_setup_model"}
_one_at_a_time = threading.RLock()


def algorithm(name: str) -> Any:
    return getattr(needs_extra("baselines", "stable_baselines3", name), name)


def resolve(name: str, env: gym.Env[Any, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """The preset of `name` on `env`, overridden by `options`.

    Options are the algorithm's own arguments, `hidden` and `n_envs`. A task with no preset gets
    Stable-Baselines3's defaults.
    """
    arguments = inspect.signature(algorithm(name).__init__).parameters.keys() - _SET_BY_US
    all_of("option", options, ["hidden", "n_envs", *sorted(arguments)])
    presets = json.loads(files(__package__).joinpath("baseline_presets.json").read_text("utf-8"))
    preset = presets.get(name, {}).get(lookup.task_id(env), {})
    settings = {"hidden": (64, 64), "n_envs": 1, "steps": DEFAULT_STEPS, **preset, **options}
    settings["hidden"] = layer_sizes(settings["hidden"])
    settings["n_envs"] = whole("n_envs", settings["n_envs"], 1, 4096)
    return settings


def build(
    name: str, make_env: Callable[[], gym.Env[Any, Any]], settings: Mapping[str, Any], seed: int
) -> Any:
    """An untrained model."""
    model = algorithm(name)
    from stable_baselines3.common.vec_env import DummyVecEnv

    arguments = {"device": "cpu", **settings}
    arguments.pop("steps", None)
    env = DummyVecEnv([make_env] * arguments.pop("n_envs"))
    network = {"net_arch": list(arguments.pop("hidden")), **arguments.pop("policy_kwargs", {})}
    # Copy i gets seed + i, so runs with neighbouring seeds would share most of their episodes.
    spread = int(np.random.SeedSequence(seed).generate_state(1)[0]) >> 1
    return model("MlpPolicy", env, policy_kwargs=network, seed=spread, **arguments)


@contextmanager
def isolated() -> Iterator[None]:
    """One torch thread, and the global generators to ourselves: Stable-Baselines3 reseeds them."""
    import torch

    with _one_at_a_time, torch.random.fork_rng(devices=[]):
        threads, python_state = torch.get_num_threads(), random.getstate()
        numpy_state = np.random.get_state()  # noqa: NPY002
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002


def learn(model: Any, steps: int, watch: Callable[[Any], None]) -> bool:
    """Train `model`, calling `watch` before each rollout. Returns whether its weights are sound."""
    from stable_baselines3.common.callbacks import BaseCallback

    class Watcher(BaseCallback):
        def _on_rollout_start(self) -> None:
            watch(model)

        def _on_step(self) -> bool:
            return True

    try:
        model.learn(steps, Watcher())
    except (ValueError, RuntimeError):  # torch's distributions refuse NaN
        if _is_sound(weights(model)):
            raise
    return _is_sound(weights(model))


def weights(model: Any) -> Arrays:
    return {name: tensor.cpu().numpy() for name, tensor in model.policy.state_dict().items()}


def _is_sound(arrays: Arrays) -> bool:
    return all(np.all(np.abs(array) < WEIGHT_LIMIT) for array in arrays.values())


def restore(
    name: str,
    make_env: Callable[[], gym.Env[Any, Any]],
    settings: Mapping[str, Any],
    seed: int,
    arrays: Arrays,
    steps: int,
) -> Any:
    """A model with trained weights, and a fresh optimiser."""
    if not _is_sound(arrays):
        raise DivergedError(f"the weights of {name} diverged: lower its learning_rate")
    algorithm(name)
    import torch

    with isolated():
        model = build(name, make_env, settings, seed)
    model.policy.load_state_dict(
        {key: torch.tensor(like(arrays, key, own)) for key, own in weights(model).items()}
    )
    model.num_timesteps = steps
    return model
