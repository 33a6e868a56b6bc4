"""Scoring any policy that has `predict`."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

import gymnasium as gym
import numpy as np

from synenv.bench.scoring import compiled
from synenv.bench.scoring.episodes import EPISODE_CAP, HELD_OUT, episode, recorded
from synenv.checks import real, whole
from synenv.envs import lookup
from synenv.envs.classification import ClassificationEnv
from synenv.envs.compiled.views import CompiledVectorEnv
from synenv.envs.declaration import Episode, Predictor
from synenv.envs.preprocessing import Preprocessing
from synenv.envs.snapshot import Snapshot

if TYPE_CHECKING:
    from synenv.envs.teams import AnyTeam
    from synenv.envs.teams.policies import Policies

MAX_EPISODES = 100_000
_BATCH, _COPIES = 16_384, 256


@dataclass(frozen=True)
class Evaluation:
    """A score and what it was measured on.

    Attributes:
        metric, lower_is_better: As the task declares them; by default "return", the mean one.
        episodes: How many patterns or episodes.
        split: Which patterns, on a classification task.
    """

    score: float
    metric: str
    episodes: int
    split: str | None = None
    lower_is_better: bool = False


def evaluate(
    policy: "Predictor | Policies",
    env: "lookup.EnvLike | AnyTeam",
    *,
    episodes: int | None = None,
    seed: int = 0,
    **env_kwargs: Any,
) -> Evaluation:
    """Score `policy`, with its noise off.

    A classification task gives the exact accuracy over the test split, or over the `split` that
    you name. Others play `episodes` held-out episodes, chosen by `seed`: 100, unless the task
    declares a number. Further keywords go to the environment.

    For a team, pass its neurons' policies, by group or by agent, and the team as `env`.
    """
    if isinstance(policy, Mapping):
        from synenv.envs.teams.policies import WholeTeam  # PettingZoo is slow to import

        policy = WholeTeam(env, policy)  # type: ignore[arg-type]
        env = Snapshot(policy.team.env)  # the team's own episode is left alone
    if not callable(getattr(policy, "predict", None)):
        raise TypeError(
            f"the policy must have a predict() method; {type(policy).__name__} has none"
        )
    made = lookup.make(cast(lookup.EnvLike, env), env_kwargs)
    with nullcontext() if made is env else closing(made):
        core = lookup.classification_inside(made)
        if core and episodes is not None:
            raise ValueError("episodes does not apply: accuracy is over every pattern of the split")
        return score(policy, made, core.scored_split if core else "test", episodes, seed)


def score(
    policy: Predictor, env: lookup.AnyEnv, split: str, episodes: int | None = None, seed: int = 0
) -> Evaluation:
    env, task = lookup.plain_copy(env) or env, lookup.task_of(env)
    if isinstance(env, gym.vector.VectorEnv):
        raise TypeError("scoring needs a single environment or an id, not a vector environment")
    first_seed = HELD_OUT[split == "test"] + whole("seed", seed, 0, 999) * MAX_EPISODES
    with Preprocessing.carried_by(policy).applied_to(env):
        policy = as_trained(policy)
        if isinstance(task, ClassificationEnv):
            count = len(task.task.split(split))
            right = _right_answers(policy, env, task, split, first_seed)
            return Evaluation(right / count, task.metric, count, split)
        count = whole(
            "episodes", task.scored_episodes if episodes is None else episodes, 1, MAX_EPISODES
        )
        played = list(_play(policy, env, range(first_seed, first_seed + count), episodes is None))
    value = real(f"the task's {task.metric}", task.score(played))
    return Evaluation(value, task.metric, len(played), None, task.lower_is_better)


def as_trained(model: Predictor) -> Predictor:
    """A Stable-Baselines3 model goes behind the `VecNormalize` that it learned through."""
    if scaling := getattr(model, "get_vec_normalize_env", lambda: None)():
        return SimpleNamespace(
            predict=lambda seen, **rest: model.predict(scaling.normalize_obs(seen), **rest)
        )
    return model


def _play(policy: Predictor, env: lookup.Env, seeds: range, warn: bool) -> Iterator[Episode]:
    """Our own tasks are played many copies at a time."""
    native, keys, cut = lookup.plain(env), lookup.task_of(env).scored_infos, 0
    for at in range(0, len(seeds), _COPIES if native else 1):
        stepped = native.vectorised(len(seeds[at : at + _COPIES]), "NextStep") if native else env
        if isinstance(stepped, CompiledVectorEnv) and compiled.suits(policy, stepped):
            yield from compiled.episodes(policy, stepped, seeds[at], keys)
            continue
        steps = list(episode(policy, stepped, seeds[at]))
        yield from recorded(steps, keys)
        cut += not np.all(steps[-1].over)
        if 10 * cut >= len(seeds):  # each takes long, and more would tell little
            break
    if cut and warn:
        warnings.warn(
            f"{cut} of {at + 1} episodes were cut at {EPISODE_CAP:,} steps, as the task has no "
            "time limit: set your own with max_episode_steps",
            RuntimeWarning,
            stacklevel=4,
        )


def _right_answers(
    policy: Predictor, env: lookup.Env, task: ClassificationEnv, split: str, seed: int
) -> int:
    patterns, right = task.task.split(split), 0
    if not lookup.plain(env):  # wrappers may change what the policy sees or does: play an epoch
        with task.showing(split):
            plays = (episode(policy, env, None if i else seed) for i in range(len(patterns)))
            return sum(bool(last.info["is_success"]) for *_, last in plays)
    for start in range(0, len(patterns), _BATCH):
        labels = patterns.labels[start : start + _BATCH]
        inputs = patterns.inputs[start : start + _BATCH].copy()
        actions = np.asarray(policy.predict(inputs, deterministic=True)[0])
        if actions.size != len(labels):
            raise ValueError(
                f"predict() gave {actions.size} actions for {len(labels)} observations"
            )
        valid = np.isin(actions, np.arange(len(task.task.classes)), kind="sort")
        if not valid.all():
            raise ValueError(
                f"predict() gave action {actions[~valid][0]}, not in {env.action_space}"
            )
        right += int(np.count_nonzero(actions.ravel() == labels))
    return right
