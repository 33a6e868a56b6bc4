"""PettingZoo environments in which each neuron is an agent."""

import inspect
from typing import Any

from gymnasium.vector import VectorEnv

from synenv.envs import lookup
from synenv.envs.teams.base import Team
from synenv.envs.teams.layered import LayeredTeam
from synenv.envs.teams.turns import Turns

_SPIKING = ("Coincidence-v0", "MechanicalArm-v0")


def parallel_env(env: Any, **arguments: Any) -> Team:
    """The team of neurons that plays `env`, a Gymnasium id or environment.

    The spiking tasks give a `SpikingTeam`, and all others a `LayeredTeam`. Arguments that the team
    does not take go to the environment.
    """
    if isinstance(env, VectorEnv):
        raise TypeError("a team plays a single environment or an id, not a vector environment")
    kind: type[Team] = LayeredTeam
    if (env.rpartition(":")[2] if isinstance(env, str) else lookup.task_id(env)) in _SPIKING:
        from synenv.envs.teams.spiking import SpikingTeam  # it imports Numba

        kind = SpikingTeam
    own = {
        name: arguments.pop(name)
        for name in inspect.signature(kind).parameters
        if name in arguments
    }
    return kind(lookup.make(env, arguments), **own)


def aec_env(env: Any, **arguments: Any) -> Turns:
    """The same team as `parallel_env`, with the agents acting one after another."""
    return Turns(parallel_env(env, **arguments))
