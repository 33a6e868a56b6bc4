"""What learners achieve through the PettingZoo API.

Usage: python benchmarks/teams.py
"""

import runpy
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy import stats
from timing import report

import synenv
from synenv.agents.team import learners, play
from synenv.bench.summary import spread

STEPS, EPOCH, SEEDS = 64_000, 16, 12
MAPPO = Path(__file__).parents[1] / "agents" / "mappo-torchrl.py"
TASKS = [
    ("Parity-v0", {"bits": 2}, 5),
    ("Parity-v0", {"bits": 4}, 3),
    *((f"Monk{n}-v0", {}, 3) for n in (1, 2, 3)),
]


def a2_team(seed):
    """The sliding reward of Eq. 30 at each epoch, and the final accuracy."""
    team = synenv.parallel_env("Parity-v0")
    neurons, sliding = learners(team, "A2", seed), [0.0]
    for mean in play(team, neurons, STEPS, seed).reshape(-1, EPOCH).mean(axis=1):
        sliding.append(0.99 * sliding[-1] + 0.01 * mean)
    return sliding, (synenv.credit(team, neurons).rewards > 0).mean()


def independent_a2():
    curves, accuracies = zip(*Parallel(-1)(delayed(a2_team)(s) for s in range(SEEDS)), strict=True)
    compiled, rows = synenv.train("Parity-v0", "A2", 256, STEPS).curves, []
    for point in compiled.T[-19::6]:
        ours = np.array(curves)[:, point["steps"][0] // EPOCH]
        medians = {
            "team": f"{np.median(ours):.3f}",
            "compiled": f"{np.median(point['reward']):.3f}",
        }
        p = stats.mannwhitneyu(ours, point["reward"]).pvalue
        rows.append({"steps": point["steps"][0], **medians, "Mann-Whitney p": f"{p:.2f}"})
    report(
        f"Median sliding reward of A2 on 4-bit parity; {accuracies.count(1)} of {SEEDS} teams solve it",
        rows,
    )


def mappo(env_id, env_kwargs, seed):
    return runpy.run_path(str(MAPPO))["train"](env_id, seed, **env_kwargs)


def stock_trainers():
    rows = []
    for env_id, env_kwargs, seeds in TASKS:
        scores = {
            "IPPO": synenv.train(env_id, "IPPO", seeds, env_kwargs=env_kwargs).scores,
            "MAPPO": np.array(
                Parallel(-1)(delayed(mappo)(env_id, env_kwargs, s) for s in range(seeds))
            ),
        }
        cells = {
            n: f"{spread(s, 'accuracy')} ({(s == 1).sum()}/{seeds})" for n, s in scores.items()
        }
        rows.append({"task": f"{env_id} {env_kwargs or ''}", **cells})
    report("Accuracy of linear neurons under stock trainers, and seeds that get all right", rows)


if __name__ == "__main__":
    independent_a2()
    stock_trainers()
