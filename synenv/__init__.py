"""Environments in which neurons are the agents, and local rules that learn from one reward."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from synenv import envs
from synenv.envs import TaskEnv, register_task

if TYPE_CHECKING:
    from synenv.bench.probe.comparison import probe
    from synenv.bench.scoring.evaluation import evaluate
    from synenv.bench.scoring.recording import record
    from synenv.bench.suites.resuming import run_suite
    from synenv.bench.training.roster import register_agent, register_learner, register_rule
    from synenv.bench.training.train import train
    from synenv.envs.teams import aec_env, parallel_env, vector_team
    from synenv.envs.teams.credit import credit
    from synenv.envs.teams.expected import expected_credit
    from synenv.envs.teams.replay import counterfactual

__version__ = "0.3.0"
__all__ = [
    "TaskEnv",
    "aec_env",
    "counterfactual",
    "credit",
    "envs",
    "evaluate",
    "expected_credit",
    "parallel_env",
    "probe",
    "record",
    "register_agent",
    "register_learner",
    "register_rule",
    "register_task",
    "run_suite",
    "train",
    "vector_team",
]

# Loaded on first use, so that registering the environments costs neither numba nor torch.
_LAZY = {
    "aec_env": "envs.teams",
    "counterfactual": "envs.teams.replay",
    "credit": "envs.teams.credit",
    "evaluate": "bench.scoring.evaluation",
    "expected_credit": "envs.teams.expected",
    "parallel_env": "envs.teams",
    "probe": "bench.probe.comparison",
    "record": "bench.scoring.recording",
    "register_agent": "bench.training.roster",
    "register_learner": "bench.training.roster",
    "register_rule": "bench.training.roster",
    "run_suite": "bench.suites.resuming",
    "train": "bench.training.train",
    "vector_team": "envs.teams",
}


def __getattr__(name: str) -> Any:
    if name == "agents":
        return import_module("synenv.agents")
    if name not in _LAZY:
        raise AttributeError(f"module 'synenv' has no attribute {name!r}")
    return getattr(import_module(f"synenv.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
