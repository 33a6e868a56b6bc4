"""The parity task of Ma and Likharev, Section V."""

from functools import lru_cache

import numpy as np

from synenv.checks import whole
from synenv.envs import baseline_presets
from synenv.envs.classification import ClassificationEnv
from synenv.envs.task import Patterns, Task

MAX_BITS = 20
_QUENCHED = {"sigma": 10.0, "alpha": 1.0}  # all that the paper gives


@lru_cache(maxsize=4)
def parity_task(bits: int) -> Task:
    ones = (np.arange(1 << bits, dtype=np.int32)[:, None] >> np.arange(bits, dtype=np.int32)) & 1
    even = ones.sum(axis=1) % 2 == 0
    patterns = Patterns((2 * ones - 1).astype(np.float32), even.astype(np.uint32))
    splits = dict.fromkeys(("train", "test", "all"), patterns)
    return Task("Parity-v0", {"bits": bits}, splits, ("odd", "even"), (("bits", bits),))


class ParityEnv(ClassificationEnv):
    """Say whether the number of +1 inputs is even.

    Observation: `bits` values, each -1 or +1.
    Action: 1 for even, 0 for odd.
    Reward: +1 if right, -1 if wrong.
    Start: the next of the 2^bits patterns, in an order shuffled every epoch.
    End: terminated after one step, with `info["is_success"]`.
    Arguments: `bits`, from 1 to 20. Every `split` holds all patterns.
    """

    presets = {
        **dict.fromkeys(("A1", "A2"), _QUENCHED),
        "A0": _QUENCHED | {"eta": 3},
        "B1": _QUENCHED | {"eta": 0.03},
        "B2": _QUENCHED | {"eta": 0.03, "lam": 0.005},
        **baseline_presets.PARITY,
    }

    def __init__(
        self, bits: int = 4, split: str | None = None, render_mode: str | None = None
    ) -> None:
        super().__init__(parity_task(whole("bits", bits, 1, MAX_BITS)), split, render_mode)


ParityVectorEnv = ParityEnv.vector
