"""Bridges to Stable-Baselines3: our policy as one of its algorithms, and our teams as a VecEnv."""

from synenv.checks import needs_extra

needs_extra("baselines", "stable_baselines3", "synenv.sb3")

from synenv.sb3.algorithm import StochasticSynapse  # noqa: E402
from synenv.sb3.teams import TeamPolicy, TeamVecEnv  # noqa: E402

__all__ = ["StochasticSynapse", "TeamPolicy", "TeamVecEnv"]
