"""Many seeds on all cores: memory, workers, a user's rule, and the bench's own cost."""

import resource
import tempfile

from timing import comparison, report, seconds, training_rate

import synenv
from synenv.bench.report import write_report

TASK = "Monk2-v0"


def _own_a2(s, b):
    change = b.reward * (s.x - s.mean_x) + b.lam * (1 - b.reward) * (-s.x - s.mean_x)
    return b.eta * change * s.pre


def run():
    synenv.train(TASK, "A2", 256)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"256 seeds of the paper's run on MONK 2 peak at {megabytes:.0f} MB, with any compiling\n"
    )

    synenv.register_rule("mine")(_own_a2)
    two, one = (training_rate(TASK, "A2", 256, 500_000, workers) for workers in (2, 1))
    rows = [
        comparison("two workers, one", two, one, 1.7),
        comparison("a user's A2, ours", training_rate(TASK, "mine", 256, 500_000), one, 0.8),
    ]
    report("A2 on MONK 2, 256 seeds, steps a second", rows)

    runs = {"envs": TASK, "agents": "A2", "seeds": 10_000, "steps": 1_000_000}
    with tempfile.TemporaryDirectory() as out:
        for name, work in (
            ("synenv.train", lambda: synenv.train(TASK, "A2", runs["seeds"], runs["steps"])),
            ("synenv.run_suite", lambda: synenv.run_suite({"run": [runs]}, out)),
            ("its report", lambda: write_report(out)),
        ):
            print(f"10,000 runs of 1M steps, {name}: {seconds(work):.1f} s")
