"""Every task through every interface, timed against its nearest peer. Linux only.

Usage: python benchmarks/speed.py [PART ...]

Each of the `PARTS` is the module of that name, and runs in a process of its own.
"""

import subprocess
import sys
from contextlib import nullcontext
from importlib import import_module

from timing import one_core

from synenv.checks import all_of

PARTS = (
    *("scale", "stepping", "team_speed", "learning", "predicting", "own_files"),
    *("against_jax", "a_plus_costs", "plasticity", "waiting"),
)

if __name__ == "__main__":
    parts = sys.argv[1:] or PARTS
    all_of("part", parts, PARTS)
    if len(parts) == 1:
        # Before the imports, so that torch and JAX size their thread pools for one core.
        with nullcontext() if parts[0] == "scale" else one_core():
            import_module(parts[0]).run()
    else:
        for part in parts:
            subprocess.run([sys.executable, __file__, part], check=True)
