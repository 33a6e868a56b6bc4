"""Making an environment from its id, and recognising ours behind wrappers."""

import difflib
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv

from synenv.envs.classification import ClassificationEnv
from synenv.envs.vector import ClassificationVectorEnv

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


def classification_inside(env: AnyEnv) -> ClassificationEnv | None:
    """The classification task at the core of `env`, whatever wraps it."""
    core: Any = env.unwrapped
    if isinstance(core, ClassificationVectorEnv):
        return core.single
    if isinstance(core, gym.vector.SyncVectorEnv):
        core = core.envs[0].unwrapped
    return core if isinstance(core, ClassificationEnv) else None


def _untouched(env: Any) -> bool:
    ours = type(env).__module__.startswith("synenv.envs.")
    return ours and env.render_mode != "human" and not {"step", "reset"} & vars(env).keys()


def plain_classification(env: Any) -> ClassificationEnv | None:
    """`env` as a table of patterns, if skipping its `reset` and `step` would change nothing."""
    while type(env) in _ONLY_CHECK:
        env = env.env
    if _untouched(env) and isinstance(env, ClassificationVectorEnv):
        env = env.single
    return env if _untouched(env) and isinstance(env, ClassificationEnv) else None


def task_id(env: AnyEnv) -> str | None:
    """The id of the task inside `env`, which picks an agent's preset."""
    core = classification_inside(env)
    spec = env.unwrapped.spec
    return core.task.id if core else spec.id if spec else None


def recipe(env: AnyEnv | None) -> dict[str, Any]:
    """The id and arguments that make `env` again, if it is ours and unwrapped."""
    plain = plain_classification(env)
    if plain is None:
        return {"env": None, "env_kwargs": {}}
    return {"env": plain.task.id, "env_kwargs": {**plain.task.arguments, "split": plain.split}}
