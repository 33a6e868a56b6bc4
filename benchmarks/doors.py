"""Steps a second through each interface, against the nearest peer."""

import subprocess
import sys
import time
from functools import partial

import gymnasium as gym
import numpy as np
from timing import comparison, rate

import synenv
from synenv.agents import StochasticSynapsePolicy

STEPS = 20_000


def table(inputs):
    """The arguments of a task with this many inputs."""
    if inputs == 17:
        return "Monk2-v0", {}
    rows = np.random.default_rng(0).normal(size=(225, inputs)).astype(np.float32)
    return "Dataset-v0", {"X": rows, "y": rows[:, 0] > 0}


def single(env_id, **arguments):
    env = gym.make(env_id, **arguments)
    env.reset(seed=0)
    actions = [env.action_space.sample() for _ in range(STEPS)]

    def work():
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return rate(work, STEPS)


def vector(env_id, copies=1024, **arguments):
    envs = gym.make_vec(env_id, copies, **arguments)
    envs.reset(seed=0)
    actions = [envs.action_space.sample() for _ in range(500)]

    def work():
        for batch in actions:
            envs.step(batch)

    return rate(work, copies * len(actions))


def team(env, steps=2_000):
    """Agent steps a second, counting only those whose turn it is."""
    actions = {agent: env.action_space(agent).sample() for agent in env.possible_agents}

    def work(count=lambda infos: 0):
        _, infos, active = *env.reset(seed=0), 0
        for _ in range(steps):
            active += count(infos)
            infos = env.step(actions)[4]
            if not env.agents:
                infos = env.reset()[1]
        return active

    return rate(work, work(lambda infos: sum(i.get("active", True) for i in infos.values())))


def adapter(env_id):
    from synenv.sb3 import TeamVecEnv

    envs = TeamVecEnv(partial(synenv.parallel_env, env_id), 16)
    envs.reset()
    actions = np.zeros((envs.num_envs, 1), np.float32)
    return rate(lambda: [envs.step(actions)[1] for _ in range(100)], 100 * envs.num_envs)


def dummy_vec_env():
    from stable_baselines3.common.vec_env import DummyVecEnv

    envs = DummyVecEnv([partial(gym.make, "CartPole-v1")] * 64)
    envs.reset()
    return rate(lambda: [envs.step(np.zeros(64, int))[1] for _ in range(100)], 6400)


def environments():
    from mpe2 import simple_spread_v4

    cartpole, pendulum, many = single("CartPole-v1"), single("Pendulum-v1"), vector("CartPole-v1")
    spread, stock, (wide, data) = (
        team(simple_spread_v4.parallel_env(), 500),
        dummy_vec_env(),
        table(784),
    )
    per_synapse = [
        team(synenv.parallel_env("Monk3-v0", hidden=n - 1), 200) * 18 * (n - 1) / n
        for n in (1000, 100)
    ]
    return [
        comparison("make: Monk3, CartPole", single("Monk3-v0"), cartpole, 2),
        comparison("make: Parity, CartPole", single("Parity-v0"), cartpole, 2),
        comparison("make: 784 inputs, CartPole", single(wide, **data), cartpole, 2),
        comparison("make: arm, Pendulum", single("MechanicalArm-v0"), pendulum, 2),
        comparison("make: coincidence, Pendulum", single("Coincidence-v0"), pendulum, 2),
        comparison("make_vec: Monk3, CartPole", vector("Monk3-v0"), many, 3),
        comparison("make_vec: Parity, CartPole", vector("Parity-v0"), many, 3),
        comparison("make_vec: 784 inputs, CartPole", vector(wide, **data), many, None),
        comparison(
            "make_vec: arm, Pendulum", vector("MechanicalArm-v0"), vector("Pendulum-v1", 64), 2
        ),
        comparison(
            "make_vec: coincidence, Pendulum",
            vector("Coincidence-v0"),
            vector("Pendulum-v1", 64),
            2,
        ),
        comparison(
            "team: 17-64-1, simple_spread",
            team(synenv.parallel_env("Monk3-v0", hidden=64)),
            spread,
            30,
        ),
        comparison(
            "team: arm, simple_spread", team(synenv.parallel_env("MechanicalArm-v0")), spread, 30
        ),
        comparison(
            "team: coincidence, simple_spread",
            team(synenv.parallel_env("Coincidence-v0")),
            spread,
            2,
        ),
        comparison("team synapses: 1,000 neurons, 100", *per_synapse, 1),
        comparison("SB3 adapter: Monk3, DummyVecEnv", adapter("Monk3-v0"), stock, 2),
        comparison("SB3 adapter: arm, DummyVecEnv", adapter("MechanicalArm-v0"), stock, 2),
    ]


def policies():
    from stable_baselines3 import PPO

    rows = []
    for inputs, hidden in ((17, 3), (17, 64), (17, 1024), (784, 64)):
        env_id, data = table(inputs)
        env = gym.make(env_id, **data)
        ppo = PPO("MlpPolicy", env, policy_kwargs={"net_arch": [hidden]})
        for rule in ("A2", "A+"):
            ours = StochasticSynapsePolicy(env, rule, 0, hidden=hidden)
            for batch in (env.patterns.inputs[0], np.resize(env.patterns.inputs, (1024, inputs))):
                size, batch = batch.size // inputs, batch.copy()
                calls = 2000 // size + 5
                rates = (
                    rate(
                        lambda p=p, b=batch, n=calls: [
                            p.predict(b, deterministic=True) for _ in range(n)
                        ],
                        calls * size,
                    )
                    for p in (ours, ppo)
                )
                rows.append(comparison(f"predict {size}: {rule} {inputs}-{hidden}, SB3", *rates, 2))
    return rows


class Idle(gym.Env):
    """Costs next to nothing, so that what is timed is the learner."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (4,)), gym.spaces.Discrete(2)
    seen = np.ones(4, np.float32)

    def __init__(self, ends):
        self.ends = ends

    def reset(self, *, seed=None, options=None):
        return self.seen, {}

    def step(self, action):
        return self.seen, 1.0, self.ends, False, {}


def seconds(*arguments):
    def once():
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - start

    return min(once() for _ in range(5))


def delays(fresh_cache):
    """(what, seconds, the limit)"""
    for rule, ends in (("A+", False), ("A+", True), ("A2", True)):
        policy = StochasticSynapsePolicy(Idle(ends), rule, 0)
        kind = "one-step" if ends else "long"
        yield (
            f"a step of learn: {rule}, {kind} episodes",
            1 / rate(partial(policy.learn, STEPS), STEPS),
            10e-6,
        )
    yield (
        "import synenv, beyond Gymnasium",
        seconds("-c", "import synenv") - seconds("-c", "import gymnasium"),
        0.05,
    )
    yield "synenv --help", seconds("-m", "synenv", "--help"), 0.5
    yield "synenv train Monk3-v0 A2", seconds("-m", "synenv", "train", "Monk3-v0", "A2"), None
    for task, rule in (("Monk3-v0", "A2"), ("Monk3-v0", "A+"), ("MechanicalArm-v0", "spike-trace")):
        start = time.perf_counter()
        command = [sys.executable, "-m", "synenv", "train", task, rule, "--steps", "1000"]
        subprocess.run(command, check=True, capture_output=True, env=fresh_cache())
        yield f"first run after installing: {rule}", time.perf_counter() - start, 15
