"""A+ with delayed reward, beside its controls and PPO. It prints each run as it ends.

Usage: python benchmarks/a_plus_control.py TASK [--agent NAME] [--seeds N] [--steps N]

MinAtar is under the GPL, so it is no dependency: `pip install minatar` for MinAtar/Breakout-v1.
"""

import argparse
import time
from dataclasses import replace

import gymnasium as gym

import synenv
from synenv.agents import StochasticSynapsePolicy, baselines
from synenv.agents.plus import learning
from synenv.agents.plus.brain import PlusBrain
from synenv.agents.plus.network import gain_for
from synenv.bench.metric import Metric
from synenv.simd.compiler import inlined
from synenv.simd.lanes import filled, fma, total
from synenv.simd.memory import load, store
from synenv.simd.types import WIDTH, where

BUDGETS = {
    "CartPole-v1": 100_000,
    "Acrobot-v1": 200_000,
    "Pendulum-v1": 300_000,
    "MountainCar-v0": 150_000,
    "MountainCarContinuous-v0": 150_000,
    "LunarLander-v3": 500_000,
    "Taxi-v4": 200_000,
    "MinAtar/Breakout-v1": 3_000_000,
    "MechanicalArm-v0": 5_000_000,
}
OPTIONS = {"A+": {}, "frozen": {"frozen": True}, "one-draw": {"draws": 1}, "exact": {}}


@inlined
def backpropagate(c, plus, net, r):
    """The exact credit of rectifiers. This is a ceiling: A+ itself sends nothing backwards."""
    last = len(net.layers) - 1
    for depth in range(last, -1, -1):
        layer, own = net.layers[depth], r.layers[depth]
        for j in range(layer.cells):
            slope = filled(0)
            if depth == last:
                for k in range(len(r.q)):
                    slope += r.teaching[k] * net.readouts[1].weights[k, j] / WIDTH
            else:
                above, credit = net.layers[depth + 1], r.layers[depth + 1].credit
                for group in range(above.groups):
                    slope = fma(above[group].weights[j], load(credit, group * WIDTH), slope)
            own.credit[j] = total(slope)
        squares = mean = along = filled(0)  # the layers here fill their lanes
        for at in range(0, layer.cells, WIDTH):
            x = load(own.x, at) - own.level
            slope = where(x > 0, load(own.credit, at), 0.0) * layer.scale
            store(own.credit, at, slope)
            squares, mean, along = fma(x, x, squares), mean + slope, fma(slope, x, along)
        gain = gain_for(filled(0), filled(total(squares) / layer.cells))
        for at in range(0, layer.cells, WIDTH):
            shared = total(mean) + (load(own.x, at) - own.level) * gain * gain * total(along)
            store(own.credit, at, gain * (load(own.credit, at) - shared / layer.cells))


def learn_exactly(c, plus, memory, outcome):
    """Not being synenv's own, it keeps the changed kernel out of the cache."""
    return learning.learn(c, plus, memory, outcome)


def ppo(task, seed, steps):
    """Stable-Baselines3's defaults, with VecNormalize."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.logger import Logger
    from stable_baselines3.common.vec_env import VecNormalize

    with baselines.isolated():
        envs = VecNormalize(make_vec_env(lambda: gym.make(task), seed=seed))
        model = PPO("MlpPolicy", envs, seed=seed, device="cpu")
        model.set_logger(Logger(None, []))
        return model.learn(steps)


def trained(task, agent, seed, steps):
    """The policy, and the CPU seconds of its learning, with the task's own."""
    if agent == "PPO":
        ppo(task, seed, 1)
        start = time.process_time()
        return ppo(task, seed, steps), time.process_time() - start
    StochasticSynapsePolicy(task, **OPTIONS[agent]).learn(1)  # compiles
    policy, start = StochasticSynapsePolicy(task, seed=seed, **OPTIONS[agent]), time.process_time()
    return policy.learn(steps), time.process_time() - start


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("task")
    parser.add_argument("--agent", choices=[*OPTIONS, "PPO"], default="A+")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, help="by default the task's budget, or 1M")
    given = parser.parse_args()
    if given.task.startswith("MinAtar"):
        from minatar.gym import register_envs

        register_envs()
    if given.agent == "exact":
        learning.assign_credit = backpropagate
        PlusBrain.engine = replace(PlusBrain.engine, title="exact A+", learn=learn_exactly)
    steps, scores = given.steps or BUDGETS.get(given.task, 1_000_000), []
    episodes = 20 if given.task.endswith("-v5") else 100  # MuJoCo's are long
    for seed in range(given.seeds):
        policy, seconds = trained(given.task, given.agent, seed, steps)
        scores.append(synenv.evaluate(policy, given.task, episodes=episodes).score)
        print(
            f"{given.task} {given.agent} seed {seed}: {scores[-1]:.2f} in {seconds:.1f} s",
            flush=True,
        )
    print(f"{given.task} {given.agent} after {steps:,}: {Metric('').spread(scores)}")


if __name__ == "__main__":
    main()
