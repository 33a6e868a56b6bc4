"""The speed of batched teams, on one core. Linux only.

Usage: python benchmarks/team_speed.py jaxmarl | benchmarl

`speed.py` runs the rest. Those two parts need the package of that name. Each pins older
libraries, so give it its own environment. A step here is one of the task,
in which every neuron acts once.
"""

import runpy
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from timing import calls, comparison, one_core, report, seconds

import synenv
from synenv.agents.marl import Linear
from synenv.agents.team import learners

COPIES = 256
RANDOM = np.random.default_rng(0)


def weights_for(teams):
    shapes = {g: (*teams.observation_space(g).shape, len(own)) for g, own in teams.groups.items()}
    return {group: RANDOM.standard_normal(shape, np.float32) for group, shape in shapes.items()}


def one_pass(teams):
    """A function that takes a step of the task, with actions made beforehand."""
    teams.reset(seed=0)
    shapes = {group: (teams.num_envs, len(own)) for group, own in teams.groups.items()}
    actions = {group: RANDOM.uniform(-1, 1, s).astype(np.float32) for group, s in shapes.items()}
    return lambda: [teams.step(actions) for _ in actions]


def against_no_team():
    def drawn(sums):
        return RANDOM.random(sums.shape, np.float32) < 0.5 + 0.5 * np.tanh(sums)

    for actions, neuron in (("continuous", np.tanh), ("binary", drawn)):
        teams = synenv.vector_team("Monk2-v0", COPIES, hidden=(16, 16), actions=actions)
        envs, weights = gym.make_vec("Monk2-v0", COPIES), weights_for(teams)
        seen = {"team": teams.reset(seed=0)[0], "alone": envs.reset(seed=0)[0]}

        def as_team(teams=teams, weights=weights, neuron=neuron, seen=seen):
            for group, own in weights.items():
                seen["team"] = teams.step({group: neuron(seen["team"][group][:, 0] @ own)})[0]

        def alone(envs=envs, weights=weights, neuron=neuron, seen=seen):
            rows = seen["alone"]
            for own in weights.values():
                rows = neuron(rows @ own)
                rows = rows.astype(np.float32) * 2 - 1 if rows.dtype == bool else rows
            seen["alone"] = envs.step(rows[:, 0] > 0)[0]

        rates = np.max([[calls(as_team), calls(alone)] for _ in range(5)], axis=0)
        yield comparison(f"17-16-16-1, {actions}", *COPIES * rates, 0.5)


def against_one_team():
    for task in ("MechanicalArm-v0", "Coincidence-v0"):
        team = synenv.parallel_env(task)
        actions = {agent: np.zeros(1, np.float32) for agent in team.possible_agents}

        def step(team=team, actions=actions):
            return team.step(actions) if team.agents else team.reset()

        ours = COPIES * calls(one_pass(synenv.vector_team(task, COPIES)))
        yield comparison(task, ours, calls(step), 10)


def by_size():
    for neurons in (100, 1_000, 10_000):
        step = one_pass(synenv.vector_team("Monk2-v0", COPIES, hidden=(neurons // 2,) * 2))
        tracemalloc.start()
        step()
        peak = tracemalloc.get_traced_memory()[1] / COPIES / neurons
        tracemalloc.stop()
        each = 1e9 / calls(step) / COPIES / neurons
        yield {"neurons": f"{neurons:,}", "ns a neuron": f"{each:.2f}", "bytes": f"{peak:.1f}"}


def credit():
    team = synenv.parallel_env("Monk2-v0", hidden=(150, 150), actions="binary")
    weights = weights_for(team.batch)
    by_agent = {
        agent: lambda seen, own=own: int(seen @ own > 0)
        for group, agents in team.groups.items()
        for agent, own in zip(agents, weights[group].T.copy(), strict=True)
    }
    by_group = {g: lambda rows, own=own: rows @ own > 0 for g, own in weights.items()}
    linear = {g: Linear(own.T / 8, 0 * own[0]) for g, own in weights.items()}
    neurons = learners(team, "Ar-p")
    neurons["output_0"].predict(np.ones(150, np.float32))  # compiles
    for case, work in {
        "credit, a function for each group": partial(synenv.credit, team, by_group),
        "credit, our learners": partial(synenv.credit, team, neurons),
        "credit, a Python function for each neuron": partial(synenv.credit, team, by_agent),
        "expected_credit, Linear, 100 samples": partial(synenv.expected_credit, team, linear, 100),
    }.items():
        yield {"case": case, "seconds": f"{seconds(work):.2f}"}


def jaxmarl():
    """The peer gets the better of a call for each step and a compiled loop of 25."""
    import jax
    from jaxmarl import make

    for agents, hidden in ((4, 3), (33, (16, 16))):
        env = make("MPE_simple_spread_v3", num_agents=agents, num_landmarks=agents)
        keys = jax.random.split(jax.random.key(0), COPIES)
        actions = {agent: jax.random.randint(keys[0], (COPIES,), 0, 5) for agent in env.agents}
        _, state = jax.vmap(env.reset)(keys)

        def step(state, keys, actions, env=env):
            observations, state, rewards, *_ = jax.vmap(env.step)(keys, state, actions)
            return state, (observations, rewards)

        def loop(state, keys, actions, step=step):
            return jax.lax.scan(lambda now, own: step(now, own, actions), state, keys)

        many = jax.random.split(jax.random.key(1), (25, COPIES))
        ways = {1: partial(jax.jit(step), state, keys), 25: partial(jax.jit(loop), state, many)}
        theirs = max(
            steps * calls(lambda way=way, given=actions: jax.block_until_ready(way(given)))
            for steps, way in ways.items()
        )
        ours = calls(one_pass(synenv.vector_team("Monk2-v0", COPIES, hidden=hidden)))
        yield comparison(f"{agents} agents", COPIES * ours, COPIES * theirs, 10)


def benchmarl():
    """Frames a second of BenchMARL's own collector, with MAPPO's policy in the loop."""
    from benchmarl.environments.pettingzoo.common import PettingZooClass
    from torchrl.envs import PettingZooWrapper

    from synenv.benchmarl import TeamTask

    class ThroughPettingZoo(PettingZooClass):
        def __reduce__(self):  # BenchMARL pickles its task, only as a record
            return str, (self.name,)

        def get_env_fun(self, num_envs, continuous_actions, seed, device):
            make = partial(synenv.parallel_env, "Monk3-v0", actions="binary")
            return lambda: PettingZooWrapper(make(), return_state=True, seed=seed)

        def supports_discrete_actions(self):
            return True

    example = runpy.run_path(str(Path(__file__).parents[1] / "agents" / "mappo-benchmarl.py"))

    def frames(task, copies):
        with tempfile.TemporaryDirectory() as folder:
            batches = iter(example["experiment"](task, folder, copies, 10**6).collector)
            return 4 * copies * calls(lambda: next(batches))

    # Its copies are stepped one by one, so more of them only take longer to make.
    theirs = frames(ThroughPettingZoo("view", {"max_cycles": 2}), 32)
    for copies in (32, COPIES):
        yield comparison(
            f"MONK 3, {copies} copies", frames(TeamTask("Monk3-v0"), copies), theirs, 20
        )


def run():
    report("256 teams against the same network with no team, steps a second", against_no_team())
    report("256 teams against parallel_env, steps a second", against_one_team())
    report("A step of 256 teams of two equal layers", by_size())
    report("The truth for 300 neurons in two layers, on MONK 2", credit())


if __name__ == "__main__":
    with one_core():
        if sys.argv[1:] == ["jaxmarl"]:
            report("256 teams against JaxMARL's simple_spread, steps a second", jaxmarl())
        elif sys.argv[1:] == ["benchmarl"]:
            report("BenchMARL's collector against PettingZoo's view, frames a second", benchmarl())
        else:
            sys.exit(__doc__)
