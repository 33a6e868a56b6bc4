"""synenv.train against the same rules in JAX, and on two workers against one."""

import itertools
import resource
from functools import partial

import gymnasium as gym
from timing import comparison, one_core, rate, report

import synenv

PATTERNS = gym.make("Monk2-v0").patterns


def ours(rule, seeds, steps, workers=1):
    return rate(lambda: synenv.train("Monk2-v0", rule, seeds, steps, workers), seeds * steps)


def in_jax(rule, seeds, steps):
    """The fastest of several ways to compile it."""
    import jax
    import jax_rules

    s, epochs = synenv.train("Monk2-v0", rule, 1, 1).settings, steps // len(PATTERNS)
    constants = (s["eta"], s["lam"], s["sigma"], s["alpha"])
    train = partial(jax_rules.train, jax.random.key(0), PATTERNS.inputs, PATTERNS.labels, constants)
    train = partial(train, rule=rule[0], sizes=(17, 3, 1), seeds=seeds, epochs=epochs)
    return max(
        rate(
            lambda u=unroll, last=last: jax.block_until_ready(train(unroll=u, seeds_last=last)),
            seeds * epochs * len(PATTERNS),
        )
        for unroll, last in itertools.product((1, 4), (False, True))
    )


def main():
    synenv.train("Monk2-v0", "A2", 256)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"256 seeds of the paper's run on MONK 2 peak at {megabytes:.0f} MB\n")
    two, one = (ours("A2", 256, 1_000_000, workers) for workers in (2, 1))
    report("Steps a second, two workers against one", [comparison("A2, 256 seeds", two, one, 1.7)])
    cases = [("A2", 256, 10), ("A2", 1, 4), ("B1", 256, 10), ("B1", 1, 4)]
    with one_core():
        rows = [
            comparison(
                f"{rule}, {seeds} seeds",
                ours(rule, seeds, 200_000 if seeds > 1 else 1_690_000),
                in_jax(rule, seeds, 2_000 if seeds > 1 else 200_000),
                target,
            )
            for rule, seeds, target in cases
        ]
    report("Steps a second on MONK 2, 17-3-1, one core, against JAX", rows)


if __name__ == "__main__":
    main()
