"""Networks, learning rules, policies and baselines."""

from synenv.agents.base import DivergedError
from synenv.agents.policy import StochasticSynapsePolicy
from synenv.agents.spiking.policy import SpikingPolicy
from synenv.agents.supervised.policy import SupervisedPolicy

__all__ = ["DivergedError", "SpikingPolicy", "StochasticSynapsePolicy", "SupervisedPolicy"]
