"""Networks, learning rules, policies and baselines."""

from synenv.agents.cohort import DivergedError
from synenv.agents.policy import StochasticSynapsePolicy

__all__ = ["DivergedError", "StochasticSynapsePolicy"]
