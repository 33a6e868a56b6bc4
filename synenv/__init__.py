"""Environments in which neurons are the agents, and local rules that learn from one reward."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from synenv import envs

if TYPE_CHECKING:
    from synenv.bench.evaluation import evaluate
    from synenv.bench.training import train

__version__ = "0.1.0"
__all__ = ["envs", "evaluate", "train"]

# Loaded on first use, so that registering the environments costs neither numba nor torch.
_LAZY = {"evaluate": "synenv.bench.evaluation", "train": "synenv.bench.training"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'synenv' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
