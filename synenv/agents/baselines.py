"""Stable-Baselines3's algorithms under agent names, with settings that work on our tasks."""

from __future__ import annotations

import inspect
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from synenv.agents.adapters import AdaptedModel, Adapter, adapted
from synenv.agents.archive import Arrays, like
from synenv.agents.base import DEFAULT_STEPS, DivergedError
from synenv.agents.brain import MAX_BYTES, MAX_SYNAPSES
from synenv.checks import all_of, layer_sizes, needs_extra, one_of, whole
from synenv.envs import lookup, observations
from synenv.envs.declaration import Options, Predictor
from synenv.envs.lookup import Env
from synenv.envs.preprocessing import copies
from synenv.simd.store import is_sound

if TYPE_CHECKING:  # torch is optional, and slow to import
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import VecEnv

BASELINES = {
    "PPO": "proximal policy optimisation, from Stable-Baselines3",
    "A2C": "advantage actor-critic, from Stable-Baselines3",
    "DQN": "deep Q-learning, from Stable-Baselines3",
    "SAC": "soft actor-critic, from Stable-Baselines3",
    "ARS": "augmented random search, from SB3-Contrib",
}
# These give the weights their meaning.
NETWORK = ("hidden", "activation", "standardise", "policy_kwargs", "use_sde")
_ACTIVATIONS = {"tanh": "Tanh", "relu": "ReLU"}
_SET_BY_US = {"policy", "env", "seed", "_init_setup_model"}
_ONLY = {"DQN": gym.spaces.Discrete, "SAC": gym.spaces.Box}
_NETWORKS = {"ARS": 1, "SAC": 5}  # in a model, with its critics and targets; the others have 2
_one_at_a_time = threading.RLock()


def algorithm(name: str) -> Callable[..., BaseAlgorithm]:
    module = "sb3_contrib" if name == "ARS" else "stable_baselines3"
    found: type[BaseAlgorithm] = getattr(needs_extra("baselines", module, name), name)
    return found


def resolve(name: str, env: Env, options: Options) -> dict[str, Any]:
    """The preset of `name` on `env`, overridden by `options`.

    Options are the algorithm's own arguments, `hidden`, `activation`, `standardise` and `n_envs`.
    A task with no preset gets the algorithm's defaults.
    """
    arguments = inspect.signature(algorithm(name)).parameters.keys() - _SET_BY_US
    defaults = {"hidden": () if name == "ARS" else (64, 64), "n_envs": 1}
    all_of("option", options, [*defaults, "activation", "standardise", *sorted(arguments)])
    if not isinstance(env.action_space, _ONLY.get(name, gym.Space)):
        raise ValueError(f"{name} needs {_ONLY[name].__name__} actions, not {env.action_space}")
    settings = {**defaults, "steps": DEFAULT_STEPS, **lookup.presets(env, name), **options}
    settings["hidden"] = layer_sizes(settings["hidden"])
    settings["n_envs"] = whole("n_envs", settings["n_envs"], 1, 4096)
    one_of("activation", settings.get("activation", "tanh"), _ACTIVATIONS)
    if not isinstance(settings.get("standardise", False), bool):
        raise TypeError(f"standardise must be True or False, not {settings['standardise']!r}")
    if "features_extractor_class" in (settings.get("policy_kwargs") or {}):
        if options.get("standardise"):
            raise ValueError("standardise cannot be combined with a features_extractor_class")
        settings.pop("standardise", None)
    return settings


def weight_bytes(name: str, env: Env, settings: Options) -> int:
    """Of a model. Raises if it, or a rollout, would be past a limit."""
    shapes = (settings.get("policy_kwargs") or {}).get("net_arch", settings["hidden"])
    inputs = observations.width(env.observation_space)
    outputs = gym.spaces.flatdim(env.action_space)
    synapses = max(
        sum((a + 1) * b for a, b in pairwise([inputs, *layer_sizes(hidden or ()), outputs]))
        for hidden in (shapes.values() if isinstance(shapes, dict) else [shapes])
    )
    whole("the number of synapses", synapses, 1, MAX_SYNAPSES)
    if 4 * inputs * settings["n_envs"] * settings.get("n_steps", 1) > MAX_BYTES:
        raise ValueError("a rollout needs over 8 GiB: lower n_steps or n_envs")
    return 4 * synapses * _NETWORKS.get(name, 2)


def build(name: str, make_env: Callable[[], Env], settings: Options, seed: int) -> BaseAlgorithm:
    """An untrained model."""
    algorithm(name)
    from stable_baselines3.common.vec_env import DummyVecEnv

    envs = DummyVecEnv([lambda: adapted(make_env())] * settings["n_envs"])
    return build_on(name, envs, settings, seed)


def as_policy(model: BaseAlgorithm) -> Predictor:
    """`model`, able to predict in the spaces of the task that it was built on."""
    env = copies(model.env)[0]
    return AdaptedModel(model, env) if isinstance(env, Adapter) else model


def build_on(name: str, env: VecEnv, settings: Options, seed: int) -> BaseAlgorithm:
    import torch
    from stable_baselines3.common.logger import Logger

    from synenv.agents.standardising import StandardisedARSPolicy, Standardiser

    arguments: dict[str, Any] = {"device": "cpu"} | {
        k: settings[k] for k in settings.keys() - {"steps", "n_envs"}
    }
    network = {"net_arch": list(arguments.pop("hidden")), **arguments.pop("policy_kwargs", {})}
    if "activation" in arguments:
        network["activation_fn"] = getattr(torch.nn, _ACTIVATIONS[arguments.pop("activation")])
    policy: Any = "MlpPolicy"
    if arguments.pop("standardise", False):
        if name == "ARS":
            policy = StandardisedARSPolicy
        else:
            network["features_extractor_class"] = Standardiser
    # Copy i gets seed + i, so runs with neighbouring seeds would share most of their episodes.
    spread = int(np.random.SeedSequence(seed).generate_state(1)[0]) >> 2
    model = algorithm(name)(policy, env, policy_kwargs=network, seed=spread, **arguments)
    if not (model.verbose or model.tensorboard_log):
        model.set_logger(Logger(None, []))  # or else each `learn` leaves a temporary folder
    return model


@contextmanager
def isolated() -> Iterator[None]:
    """One torch thread, and the global generators to ourselves: Stable-Baselines3 reseeds them.

    Torch's checks of each distribution's arguments are off: they are no part of a method's cost.
    """
    torch = needs_extra("baselines", "torch", "a baseline")
    distribution = torch.distributions.Distribution
    with _one_at_a_time, torch.random.fork_rng(devices=[]):
        threads, python_state = torch.get_num_threads(), random.getstate()
        numpy_state = np.random.get_state()  # noqa: NPY002
        checks = distribution._validate_args
        torch.set_num_threads(1)
        distribution.set_default_validate_args(False)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
            distribution.set_default_validate_args(checks)
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002


def learn(model: BaseAlgorithm, steps: int, watch: Callable[[BaseAlgorithm], object]) -> bool:
    """Train `model`, calling `watch` before each rollout. Returns whether its weights are sound."""
    from stable_baselines3.common.callbacks import BaseCallback

    from synenv.agents.standardising import Standardiser, Statistics

    class Watcher(BaseCallback):
        def _on_rollout_start(self) -> None:
            watch(model)

        def _on_step(self) -> bool:
            return True

    standardises = any(isinstance(layer, Standardiser) for layer in model.policy.modules())
    try:
        model.learn(steps, [Watcher(), Statistics()] if standardises else Watcher())
    except (ValueError, RuntimeError):  # torch's distributions refuse NaN
        if is_sound(*weights(model).values()):
            raise
    return is_sound(*weights(model).values())


def weights(model: BaseAlgorithm) -> Arrays:
    return {name: tensor.cpu().numpy() for name, tensor in model.policy.state_dict().items()}


def set_weights(model: BaseAlgorithm, arrays: Arrays) -> None:
    import torch

    if not is_sound(*arrays.values()):
        raise DivergedError("the baseline's weights diverged: lower its learning_rate")
    model.policy.load_state_dict(
        {key: torch.tensor(like(arrays, key, own)) for key, own in weights(model).items()}
    )
