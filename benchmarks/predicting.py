"""Answers a second, against a Stable-Baselines3 policy with the same hidden layer."""

import itertools
from functools import partial

import gymnasium as gym
import numpy as np
from learning import policy_for
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from stable_baselines3 import PPO
from tasks import BY_INPUTS, SPIKING, TASKS, maker, random_table, rules_for
from timing import calls, comparison, rate, report

import synenv


def _ppo(env, hidden):
    return PPO("MlpPolicy", env, policy_kwargs={"net_arch": [hidden]})


def _answers(policy, batch):
    state = policy.predict(batch, deterministic=True)[1]
    return calls(partial(policy.predict, batch, state, deterministic=True))


def predictions():
    cases = [
        (f"{inputs}-{hidden}", task, ("A2", "A+"), {"hidden": hidden})
        for (inputs, task), hidden in itertools.product(BY_INPUTS.items(), (3, 64, 1024))
    ]
    for name, task, rules, options in cases + [(t, t, ("spike-trace",), {}) for t in SPIKING]:
        env = maker(task)()
        ppo, seen = _ppo(env, options.get("hidden", 64)), [env.reset()[0] for _ in range(1024)]
        for size, batch in ((1, seen[0]), (1024, np.array(seen))):
            theirs = size * _answers(ppo, batch)
            for rule in rules:
                ours = size * _answers(policy_for(env, rule, **options), batch)
                yield comparison(f"{rule} {name}, {size:,} at once", ours, theirs)


def evaluations():
    for task in TASKS:
        env = maker(task)()
        scorings = (
            60 * calls(partial(synenv.evaluate, policy, env))
            for policy in (policy_for(env, rules_for(task)[0]), _ppo(env, 64))
        )
        yield comparison(task, *scorings)


def tables():
    for rows, columns in ((225, 784), (60_000, 17), (60_000, 784)):
        data = random_table(rows, columns)
        ours = rate(partial(gym.make, "Dataset-v0", **data), rows, 1)
        same_job = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
        theirs = rate(partial(same_job.fit_transform, data["X"]), rows, 1)
        yield comparison(f"{rows:,} by {columns}", ours, theirs)


def run():
    report("predict against PPO's, observations a second", predictions())
    report("evaluate of our policy against that of PPO's, scores a minute", evaluations())
    report("Making a Dataset-v0 against scikit-learn, rows a second", tables())
