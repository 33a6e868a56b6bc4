"""Rules A against Rules B on MONK 2, 32 seeds each, with the paper's parameters."""

import synenv

for rule in ("A1", "A2", "B1"):
    runs = synenv.train("Monk2-v0", rule, seeds=32)
    print(f"{rule}: {runs.scores.mean():.1%} after {runs.steps.mean():,.0f} steps")
