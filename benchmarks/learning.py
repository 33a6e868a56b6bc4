"""Steps a second while learning, through each interface, against PPO on the same task."""

from functools import partial

import gymnasium as gym
from stable_baselines3.common.vec_env import DummyVecEnv
from tasks import BY_INPUTS, TASKS, maker, rules_for
from timing import comparison, report, steady_rate

import synenv
from synenv.agents import SpikingPolicy, StochasticSynapsePolicy
from synenv.agents.spiking.policy import SPIKING_RULES
from synenv.agents.team import learners, play
from synenv.sb3 import StochasticSynapse

EPISODES = 1_000  # steps that make whole episodes of every task


def policy_for(env, rule, **options):
    kind = SpikingPolicy if rule in SPIKING_RULES else StochasticSynapsePolicy
    return kind(env, rule, 0, **options)


def by_ppo(env, agent="PPO", **options):
    """With its preset, which batches 16 or 32 copies of the environment."""
    runs = synenv.train(env, agent, 1, 4_096, 1, **options)
    return runs.steps[0] / runs.seconds[0]


def thousands(work, **timing):
    return EPISODES * steady_rate(lambda count: work(count * EPISODES), **timing)


def by_learn(env, rule, **options):
    return thousands(policy_for(env, rule, **options).learn)


def by_train(env, rule, seeds=1, **options):
    """A whole call, with its learning curves and final scores."""
    train = partial(synenv.train, env, rule, seeds, workers=1, **options)
    return seeds * thousands(train, least=20, duration=1)


def by_task():
    by_ppo("CartPole-v1")  # the first model loads much of torch
    for task in TASKS:
        make = maker(task)
        ppo = by_ppo(make())
        for rule in rules_for(task):
            doors = {
                "train": by_train(make(), rule),
                "learn": by_learn(make(), rule),
                "learn step by step": by_learn(gym.Wrapper(make()), rule),
            }
            if rule in StochasticSynapsePolicy.learners():
                copies = maker(task, gym.make_vec)(num_envs=20)
                doors["learn from 20 copies"] = by_learn(gym.vector.VectorWrapper(copies), rule)
                model = StochasticSynapse("MlpPolicy", DummyVecEnv([make] * 20), rule, seed=0)
                doors["SB3 algorithm, 20 copies"] = thousands(model.learn)
            for door, ours in doors.items():
                yield comparison(f"{task}, {rule}: {door}", ours, ppo)


def by_size():
    """The default rule. `against_jax.py` has the paper's."""
    for inputs, task in BY_INPUTS.items():
        env = maker(task)()
        for hidden in (3, 64, 1024):
            ppo = by_ppo(env, hidden=hidden)
            name = f"A+ {inputs}-{hidden}"
            yield comparison(f"{name}: learn", by_learn(env, "A+", hidden=hidden), ppo)
            for seeds in (1, 20, 1024) if (inputs, hidden) == (17, 64) else (1,):
                ours = by_train(env, "A+", seeds, hidden=hidden)
                yield comparison(f"{name}: train, seeds={seeds}", ours, ppo)


def in_teams():
    for task in ("parity", "MONK 3"):
        ippo = by_ppo(maker(task)(), "IPPO")
        for name, team in {
            "one team": maker(task, synenv.parallel_env)(),
            "64 teams": maker(task, synenv.vector_team)(num_envs=64),
        }.items():
            ours = steady_rate(partial(play, team, learners(team, "A2")), least=6_400)
            yield comparison(f"{task}, A2 in {name}", ours, ippo)


def run():
    report("Learning against PPO, steps a second", by_task())
    report("A+ against a PPO of the same size, steps a second", by_size())
    report("Independent learners against IPPO, episodes a second", in_teams())
