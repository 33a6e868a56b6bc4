"""What the benchmarks share: one core, and ratios measured side by side."""

import os
import sys
import time
from contextlib import contextmanager

import pandas as pd

from synenv.cli.terminal import show


@contextmanager
def one_core():
    """Pin this thread, and those it starts, to one core. Linux only."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def rate(work, units, repeats=3):
    """`units` a second, at the best of `repeats` calls of `work` after one that warms it up."""
    work()
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return units / min(seconds)


def comparison(case, ours, theirs, target):
    met = (
        "" if target is None else f"{target:g}x " + ("met" if ours >= target * theirs else "MISSED")
    )
    rates = {"synenv": f"{ours:,.0f}", "peer": f"{theirs:,.0f}"}
    print(f"  {case}: {ours / theirs:.1f}x", file=sys.stderr)  # a sign of life
    return {"case": case, **rates, "ratio": f"{ours / theirs:.1f}x", "target": met}


def report(title, rows):
    show(title, pd.DataFrame(rows))
