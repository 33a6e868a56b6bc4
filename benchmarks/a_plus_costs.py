"""What A+ costs in CPU time, beside PPO and the same rule in JAX. Linux only.

Usage: python benchmarks/a_plus_costs.py [race] [a_step] [in_jax] [cheetah]

PPO's logging and torch's argument checks are off. `cheetah` takes 20 minutes.
"""

import itertools
import sys
import time

import gymnasium as gym
import numpy as np
from a_plus_control import trained
from timing import one_core, report

import synenv
from synenv.agents import StochasticSynapsePolicy, baselines
from synenv.bench.report.summary import count, duration

# With these, PPO reaches the target sooner than with its presets, which are for its final score.
FOR_HASTE = {
    "Monk2-v0": {"ent_coef": 0.095, "standardise": False},
    "Monk3-v0": {"ent_coef": 0.13, "standardise": False},
}


class Stopwatch:
    """Stops learning at the first look that finds `target` reached. Looking is off the clock."""

    class ReachedError(Exception):
        pass

    def __init__(self, env_id, target):
        self.env, self.target, self.seconds = gym.make(env_id), target, 0.0
        self.episodes = {} if env_id.startswith("Monk") else {"episodes": 10}

    def look(self, policy):
        self.seconds += time.thread_time() - self.since
        if synenv.evaluate(policy, self.env, **self.episodes).score >= self.target:
            raise self.ReachedError(policy.num_timesteps)
        self.since = time.thread_time()

    def time(self, learn):
        self.since = time.thread_time()
        try:
            learn()
        except self.ReachedError as reached:
            return reached.args[0], self.seconds
        return np.inf, np.inf


def a_plus_to(env_id, target, seed, first=128, last=200_000):
    policy, watch = StochasticSynapsePolicy(env_id, seed=seed).learn(0), Stopwatch(env_id, target)
    marks = np.geomspace(first, last, round(np.log(last / first) / np.log(1.143)))
    return watch.time(lambda: policy.learn(last, callback=watch.look, at=marks))


def ppo_to(env_id, target, seed, options):
    settings = baselines.resolve("PPO", gym.make(env_id), options)
    with baselines.isolated():
        model = baselines.build("PPO", lambda: gym.make(env_id), settings, seed)
        watch = Stopwatch(env_id, target)
        return watch.time(lambda: baselines.learn(model, 30_000, watch.look))


def race():
    """PPO gets the best of eight settings for each task, chosen on other seeds by this time."""
    rows = []
    for env_id, target in {
        "Monk1-v0": 0.99,
        "Monk2-v0": 0.99,
        "Monk3-v0": 0.965,
        "CartPole-v1": 475,
    }.items():
        shape = {"n_envs": 32, "n_steps": 8, "batch_size": 256} | FOR_HASTE.get(env_id, {})
        if env_id == "CartPole-v1":
            shape |= {"n_envs": 8, "n_steps": 32, "gamma": 0.98, "gae_lambda": 0.8}
        candidates = [
            shape | {"learning_rate": rate, "n_epochs": epochs, "activation": activation}
            for rate, epochs, activation in itertools.product(
                (3e-3, 1e-2), (5, 15), ("relu", "tanh")
            )
        ]
        best = min(
            candidates, key=lambda o: max(ppo_to(env_id, target, 10**6 + s, o)[1] for s in range(2))
        )
        ours = np.median([a_plus_to(env_id, target, seed) for seed in range(15)], axis=0)
        theirs = np.median([ppo_to(env_id, target, seed, best) for seed in range(5)], axis=0)
        costs = {"A+ steps": count(ours[0]), "A+ CPU": duration(ours[1])}
        costs |= {"PPO steps": count(theirs[0]), "PPO CPU": duration(theirs[1])}
        rows.append(
            {"task": env_id, "target": target, **costs, "ratio": f"{theirs[1] / ours[1]:.0f}x"}
        )
    report("Median cost of reaching a target, each seed run alone", rows)


def cheetah(task="HalfCheetah-v5"):
    """The cost of PPO's whole run, and that of A+ until it has PPO's mean final return."""
    theirs = []
    for seed in range(3):
        model, seconds = trained(task, "PPO", seed, 1_000_000)
        theirs.append((synenv.evaluate(model, task, episodes=20).score, seconds))
        print("PPO", seed, theirs[-1], file=sys.stderr)  # a sign of life
    target, seconds = np.mean(theirs, axis=0)
    ours = [a_plus_to(task, target, seed, 20_000, 1_000_000) for seed in range(5)]
    rows = [
        {"steps": f"{n:,.0f}", "CPU": f"{s:.1f} s", "ratio": f"{seconds / s:.0f}x"} for n, s in ours
    ]
    report(f"A+ to PPO's final {target:,.0f} on {task}, which took PPO {seconds:.0f} s", rows)


def cpu(work):
    start = time.process_time()
    work()
    return time.process_time() - start


class Recording(gym.Env):
    """Plays back a task's random steps, at next to no cost. It stands in for the task."""

    def __init__(self, task):
        env = gym.make(task)
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.first, steps = env.reset(seed=0)[0], []
        for _ in range(5000):
            steps.append((*env.step(env.action_space.sample())[:4], {}))
            if any(steps[-1][2:4]):
                env.reset()
        self.steps = itertools.cycle(steps)

    def reset(self, *, seed=None, options=None):
        return self.first, {}

    def step(self, action):
        return *next(self.steps)[:4], {}


def a_step():
    rows = []
    for task in ("HalfCheetah-v5", "Walker2d-v5", "Hopper-v5"):
        gym.register(
            name := f"Recorded{task}",
            Recording,
            kwargs={"task": task},
            disable_env_checker=True,
            order_enforce=False,
        )
        ours, theirs = (
            trained(name, agent, 0, n)[1] / n for agent, n in (("A+", 100_000), ("PPO", 8192))
        )
        rows.append(
            {
                "task": task,
                "A+": duration(ours),
                "PPO": duration(theirs),
                "ratio": f"{theirs / ours:.1f}x",
            }
        )
    report("CPU time a step, leaving out the task's own", rows)


def in_jax():
    import jax_plus

    random, rows = np.random.default_rng(0), []
    for inputs, hidden, steps in (
        (17, (64,), 200_000),
        (17, (64, 64), 50_000),
        (784, (256, 256), 5000),
    ):
        X = random.standard_normal((2000, inputs), np.float32)
        env = gym.make("Dataset-v0", X=X, y=X[:, 0] * X[:, 1] > 0)
        policy = StochasticSynapsePolicy(env, seed=0, hidden=hidden, components=0).learn(1)
        train = jax_plus.compiled(policy, env.patterns, steps)
        ours, theirs = cpu(lambda: policy.learn(steps)) / steps, cpu(train) / steps  # noqa: B023
        rows.append(
            {
                "network": str((inputs, *hidden)),
                "A+": duration(ours),
                "JAX": duration(theirs),
                "ratio": f"{theirs / ours:.1f}x",
            }
        )
    report("CPU time a step on a table", rows)


def run():
    race()
    a_step()
    in_jax()


if __name__ == "__main__":
    with one_core():
        for part in sys.argv[1:] or ["run"]:
            globals()[part]()
