"""Making an environment from its id, and recognising ours behind wrappers."""

import difflib
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv

from synenv.envs import SELF_CONTAINED
from synenv.envs.base import NativeEnv, NativeVectorEnv
from synenv.envs.classification import ClassificationEnv

AnyEnv = gym.Env[Any, Any] | VectorEnv[Any, Any, Any]

_ONLY_CHECK = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


def make(env: "str | EnvSpec | AnyEnv", arguments: dict[str, Any] | None = None) -> Any:
    """The environment with this id, or `env` itself if it is one already."""
    if isinstance(env, str | EnvSpec):
        try:
            return gym.make(env, **(arguments or {}))
        except TypeError as error:  # Gymnasium appends the arguments, which may be whole tables
            raise TypeError(str(error).partition(" was raised from")[0]) from None
        except gym.error.UnregisteredEnv as error:
            nearest = difflib.get_close_matches(str(env), gym.registry, n=1)
            hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
            raise type(error)(f"unknown environment {env!r}.{hint}") from None
    if not isinstance(env, gym.Env | VectorEnv):
        raise TypeError(f"env must be a Gymnasium environment or id, not {type(env).__name__}")
    if arguments:
        raise ValueError(f"{', '.join(arguments)} can go only with an id: this env is already made")
    return env


def spaces_of(env: AnyEnv) -> tuple[gym.Space[Any], gym.Space[Any]]:
    """The observation and action spaces of one copy."""
    if isinstance(env, VectorEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space


def native_inside(env: AnyEnv) -> NativeEnv | None:
    """Our environment at the core of `env`, whatever wraps it."""
    core: Any = env.unwrapped
    if isinstance(core, NativeVectorEnv):
        core = core.single
    elif isinstance(core, gym.vector.SyncVectorEnv):
        core = core.envs[0].unwrapped
    return core if isinstance(core, NativeEnv) else None


def classification_inside(env: AnyEnv) -> ClassificationEnv | None:
    core = native_inside(env)
    return core if isinstance(core, ClassificationEnv) else None


def _untouched(env: Any) -> bool:
    ours = type(env).__module__.startswith("synenv.envs.")
    return ours and env.render_mode != "human" and not {"step", "reset"} & vars(env).keys()


def plain(env: Any) -> NativeEnv | None:
    """Our environment, if compiled code can stand in for the `reset` and `step` of `env`."""
    while type(env) in _ONLY_CHECK:
        env = env.env
    if isinstance(env, NativeVectorEnv) and _untouched(env):
        env = env.single
    return env if isinstance(env, NativeEnv) and _untouched(env) else None


def plain_classification(env: Any) -> ClassificationEnv | None:
    core = plain(env)
    return core if isinstance(core, ClassificationEnv) else None


def task_id(env: AnyEnv) -> str | None:
    """The id of the task inside `env`, which picks an agent's preset."""
    core, spec = native_inside(env), env.unwrapped.spec
    return core.id if core else spec.id if spec else None


def metric_of(env: AnyEnv) -> str:
    core = native_inside(env)
    return core.metric if core else "return"


def recipe(env: AnyEnv | None) -> dict[str, Any]:
    """The id and arguments that make `env` again, if it is ours and unwrapped."""
    core = plain(env)
    if core is None or core.id not in SELF_CONTAINED:
        return {"env": None, "env_kwargs": {}}
    return {"env": core.id, "env_kwargs": core.arguments}
