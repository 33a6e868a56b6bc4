"""Where tuning looks for each agent."""

import math
from typing import Any

from synenv.agents.rules import RULES
from synenv.bench.training import roster
from synenv.envs import lookup

Space = dict[str, list[Any] | tuple[float, float]]  # choices, or a log-uniform range

_RATE, _ENTROPY, _ACTIVATION = (3e-4, 3e-2), (1e-3, 3e-1), ["relu", "tanh"]
_ONE_STEP: dict[str, Space] = {
    "PPO": {
        "learning_rate": _RATE,
        "ent_coef": _ENTROPY,
        "activation": _ACTIVATION,
        "n_envs": [32],
        "n_steps": [8, 16],
        "batch_size": [128, 256],
        "n_epochs": [5, 10],
    },
    "A2C": {
        "learning_rate": _RATE,
        "ent_coef": _ENTROPY,
        "activation": _ACTIVATION,
        "n_envs": [32],
        "n_steps": [1],
        "use_rms_prop": [False],
        "normalize_advantage": [False, True],
    },
    "DQN": {
        "learning_rate": _RATE,
        "exploration_fraction": (0.05, 1.0),
        "n_envs": [32],
        "train_freq": [1, 2],
        "batch_size": [64, 128, 256],
        "buffer_size": [50_000],
    },
}
_SLOWER, _GAMMA = (1e-4, 5e-3), [0.95, 0.98, 0.99]
_ON_POLICY: Space = {
    "learning_rate": _SLOWER,
    "gamma": _GAMMA,
    "activation": _ACTIVATION,
    "n_envs": [32],
}
_MANY_STEPS: dict[str, Space] = {
    "PPO": _ON_POLICY
    | {"n_steps": [32, 128], "batch_size": [512], "n_epochs": [5], "gae_lambda": [0.8, 0.95]},
    "A2C": _ON_POLICY | {"n_steps": [5, 16], "ent_coef": (1e-5, 1e-2)},
    "DQN": _ONE_STEP["DQN"] | {"learning_rate": _SLOWER, "target_update_interval": [500, 2000]},
    "SAC": {
        "learning_rate": _SLOWER,
        "gamma": _GAMMA,
        "n_envs": [4],
        "gradient_steps": [1, 2],
        "batch_size": [64, 256],
        "ent_coef": ["auto", "auto_0.01"],
    },
    "ARS": {
        "learning_rate": (1e-3, 1e-1),
        "delta_std": (1e-2, 3e-1),
        "n_delta": [4, 8, 16],
        "n_envs": [4],
        "n_eval_episodes": [4],
    },
}
_INPUTS: Space = {"standardise": [True, False]}
_BACKPROPAGATION: Space = {"eta": (3e-3, 0.5), "init_std": (0.03, 3.0)}
# Any other agent is searched within a factor of 4 of its preset, in those of these that it has.
_SCALES = (
    *("eta", "beta", "sigma", "lam", "learning_rate", "critic_rate"),
    *("hidden_eta", "output_eta", "actor_eta", "critic_eta"),
)


def search_space(env: lookup.Env, agent: str) -> Space:
    settings = roster.find(agent).settings(env, {})
    if own := roster.find(agent).search_space():
        return dict(own) | (_INPUTS if "standardise" in settings else {})
    spaces = _ONE_STEP if lookup.classification_inside(env) else {}
    if space := spaces.get(agent, _MANY_STEPS.get(agent)):
        return space | _INPUTS
    if agent in ("BP", "WDBP"):
        return _BACKPROPAGATION
    # λ near 1 is a trace's decay, not a scale; and ±1 cells have no σ.
    rule = RULES.get(agent)
    skipped = {"lam"} if agent == "A+" else {"sigma"} if rule and rule.noise == "cell" else set()
    names = [name for name in _SCALES if settings.get(name) and name not in skipped]
    bounds = dict.fromkeys(names, (0.0, math.inf))
    for name, (default, low, high) in rule.options.items() if rule else ():
        if settings[name] > 0 and low < high and not isinstance(default, bool):
            bounds[name] = low, high
    if not bounds:
        raise ValueError(f"{agent} has no hyperparameter that tune() knows: pass space=")
    return {
        name: (max(settings[name] / 4, low), min(settings[name] * 4, high))
        for name, (low, high) in bounds.items()
    }
