"""Every interface, timed against its nearest peer on one core. Linux only.

Usage: python benchmarks/speed.py [scale] [environments] [policies] [training] [delays]
"""

import itertools
import os
import resource
import sys
import tempfile
import time
from functools import partial

import doors
import gymnasium as gym
from timing import comparison, one_core, rate, report

import synenv

# Seeds, hidden cells, inputs, and the least ratio to JAX.
SIZES = [
    (256, 3, 17, 10),
    (1, 3, 17, 4),
    (20, 3, 17, 2),
    (1024, 3, 17, 2),
    (1, 64, 17, 2),
    (20, 64, 17, 2),
    (1, 1024, 17, 2),
    (20, 1024, 17, 2),
    (1, 3, 784, 2),
    (20, 3, 784, 2),
    (1, 1024, 784, 2),
]


def in_synenv(env, rule, seeds, steps, workers=1, **options):
    return rate(lambda: synenv.train(env, rule, seeds, steps, workers, **options), seeds * steps, 2)


def in_jax(env, rule, seeds, hidden, steps):
    """The fastest of several ways to compile it."""
    import jax
    import jax_rules

    s, patterns = synenv.train(env, rule, 1, 1).settings, env.patterns
    constants, epochs = (s["eta"], s["lam"], s["sigma"], s["alpha"]), 1 + steps // len(patterns)
    train = partial(jax_rules.train, jax.random.key(0), patterns.inputs, patterns.labels, constants)
    sizes = (patterns.inputs.shape[1], hidden, 1)
    train = partial(train, rule=rule[0], sizes=sizes, seeds=seeds, epochs=epochs)
    variants = [(1, False, True), (1, True, False)]  # unroll, seeds last, dot
    variants += [(4, True, False), (4, False, False)] * (sizes == (17, 3, 1))
    return max(
        rate(
            lambda u=unroll, last=last, dot=dot: jax.block_until_ready(
                train(unroll=u, seeds_last=last, dot=dot)
            ),
            seeds * epochs * len(patterns),
            1,
        )
        for unroll, last, dot in variants
    )


def training():
    rows = []
    for rule, (seeds, hidden, inputs, target) in itertools.product(("A2", "B1"), SIZES):
        env_id, data = doors.table(inputs)
        env, work = (
            gym.make(env_id, **data),
            seeds * hidden * (inputs + 3) * (1 if rule == "A2" else 3),
        )
        steps = max(1_000, min(1_690_000, int(2e9 / work)))
        ours = in_synenv(env, rule, seeds, steps, hidden=hidden)
        theirs = in_jax(env, rule, seeds, hidden, steps // 60)
        rows.append(comparison(f"{rule} {inputs}-{hidden}-1, {seeds} seeds", ours, theirs, target))
    report("synenv.train against JAX, steps a second", rows)


def scale():
    """First, while this process is still small, and with both cores."""
    synenv.train("Monk2-v0", "A2", 256)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"256 seeds of the paper's run on MONK 2 peak at {megabytes:.0f} MB\n")

    @synenv.register_rule("mine")
    def mine(s, b):
        return (
            b.eta
            * (b.reward * (s.x - s.mean_x) + b.lam * (1 - b.reward) * (-s.x - s.mean_x))
            * s.pre
        )

    two, one = (in_synenv("Monk2-v0", "A2", 256, 500_000, workers) for workers in (2, 1))
    theirs = in_synenv("Monk2-v0", "mine", 256, 500_000)
    rows = [
        comparison("two workers, one", two, one, 1.7),
        comparison("a user's A2, ours", theirs, one, 0.8),
    ]
    report("A2 on MONK 2, 256 seeds, steps a second", rows)


def suite():
    """Ten thousand runs through the bench, against `synenv.train`."""
    from synenv.bench.report import write_report

    runs = {"envs": "Monk2-v0", "agents": "A2", "seeds": 10_000, "steps": 1_000_000}
    with tempfile.TemporaryDirectory() as out:
        for name, work in (
            ("synenv.train", lambda: synenv.train("Monk2-v0", "A2", 10_000, 1_000_000)),
            ("synenv.run_suite", lambda: synenv.run_suite({"run": [runs]}, out)),
            ("its report", lambda: write_report(out)),
        ):
            start = time.perf_counter()
            work()
            print(f"10,000 runs of 1M steps, {name}: {time.perf_counter() - start:.1f} s")


def environments():
    report("Steps a second", doors.environments())


def policies():
    report("Observations a second", doors.policies())


def delays():
    with tempfile.TemporaryDirectory() as folder:
        found = doors.delays(lambda: os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)})
        report(
            "Seconds",
            [{"what": w, "takes": f"{s:.2g}", "limit": limit or ""} for w, s, limit in found],
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or (
        "scale",
        "suite",
        "environments",
        "policies",
        "training",
        "delays",
    ):
        if part in ("scale", "suite"):
            globals()[part]()
        else:
            with one_core():
                globals()[part]()
