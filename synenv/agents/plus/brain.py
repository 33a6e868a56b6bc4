"""Where the numbers of A+ lie."""

import math
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from synenv.agents.archive import Arrays
from synenv.agents.base import MAX_SYNAPSES, is_sound
from synenv.agents.brain import Brain
from synenv.agents.engine import FINITE, Engine, recalling
from synenv.agents.plus import learning
from synenv.agents.plus.settings import PlusSettings
from synenv.envs.base import Array
from synenv.envs.spaces import Cells
from synenv.simd.lanes import WIDTH, whole_groups
from synenv.simd.memory import aligned_zeros
from synenv.simd.random import GENERATOR_WORDS


class _Named(NamedTuple):
    name: str
    summary: str


A_PLUS = _Named("A+", "the default: Rule A with a predicted reward, traces and a critic")

_NET_NAMES = ("actor", "critic", "average")
_IN_STATE = ("hidden", "output", "centres", "pins")
_IN_MEMORY = ("xi", "v", "fluctuation", "q", "hidden_traces", "output_traces")
_NET = np.dtype([(name, np.int64) for name in ("outputs", *_IN_STATE, *_IN_MEMORY)])
_SIZES = ("inputs", "cells", "row", "actions", "discrete", "frozen", "model")
_SHARED = ("scales", "means", "variances", "u", "next_u", "zeta", "drives")
_RATES = ["spacing", "bound"] + [
    name for name, value in asdict(PlusSettings()).items() if isinstance(value, float)
]
_CONSTANTS = np.dtype(
    [(name, np.int64) for name in _SIZES + _SHARED]
    + [(name, np.float64) for name in ("lowest", "highest")]
    + [(name, np.float32) for name in _RATES],
    align=True,
)
_REWARD_LIMIT = 1e15  # its square must fit a float32


class _Shelf:
    """Hands out places in a flat array, each starting on a whole group of lanes."""

    def __init__(self) -> None:
        self.size = 0
        self.places: dict[str, tuple[int, tuple[int, ...]]] = {}

    def add(self, name: str, *shape: int) -> int:
        self.places[name] = self.size, shape
        self.size += WIDTH * whole_groups(math.prod(shape))
        return self.places[name][0]


class PlusBrain(Brain):
    engine = Engine("A+", _NET, _CONSTANTS, learning.act, learning.recall, learning.learn)

    def __init__(self, settings: PlusSettings, spaces: Cells, seed: int) -> None:
        (self.hidden,), inputs = settings.hidden, spaces.inputs + 1
        self.outputs = spaces.outputs
        actions = max(spaces.outputs, 2) if spaces.discrete else spaces.outputs
        groups, padded_inputs = whole_groups(self.hidden), WIDTH * whole_groups(inputs)
        cells, row = groups * WIDTH, groups * WIDTH + padded_inputs
        if (synapses := 2 * self.hidden * inputs + actions * row) > MAX_SYNAPSES:
            raise ValueError(f"A+ would have {synapses:,} synapses; the limit is {MAX_SYNAPSES:,}")
        self._shelf = kept = _Shelf()
        memory = _Shelf()
        kept.add("generator", GENERATOR_WORDS, WIDTH)
        kept.add("scalars", WIDTH)
        memory.add("scalars", WIDTH)
        shared = (
            kept.add("scales", cells),
            *(kept.add(name, padded_inputs) for name in ("means", "variances")),
            *(memory.add(name, padded_inputs) for name in ("u", "next_u")),
            *(memory.add(name, actions) for name in ("zeta", "drives")),
        )
        self.plan = np.zeros(len(_NET_NAMES), _NET)
        for index, (net, outputs) in enumerate(zip(_NET_NAMES, (actions, 1, actions), strict=True)):
            weights = (groups, inputs, WIDTH), (outputs, row)
            pins = (cells * inputs + outputs * row) * (settings.stuck > 0 and net != "average")
            learned = zip(_IN_STATE, (*weights, (cells,), (pins,)), strict=True)
            passing = zip(
                _IN_MEMORY, ((cells,), (row,), (cells,), (outputs,), *weights), strict=True
            )
            in_state = [kept.add(f"{net}_{name}", *shape) for name, shape in learned]
            if index == learning.AVERAGE:  # only recalled, in a memory of its own
                in_memory = self.plan[list(_IN_MEMORY)][learning.ACTOR].item()
            else:
                in_memory = [memory.add(name, *shape) for name, shape in passing]
            self.plan[index] = (outputs, *in_state, *in_memory)
        sizes = inputs, cells, row, actions, spaces.discrete, settings.frozen, settings.model
        rates = (getattr(settings, name) for name in _RATES)
        self.constants = np.array(
            [(*sizes, *shared, -_REWARD_LIMIT, _REWARD_LIMIT, *rates)], _CONSTANTS
        )
        self.state, self.clock = aligned_zeros((kept.size,)), np.zeros(1, np.int64)
        self.memory_size = memory.size
        self.recall_size = int(self.plan["hidden_traces"][learning.AVERAGE])
        self._begin(settings, np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1,))))

    def _begin(self, settings: PlusSettings, random: np.random.Generator) -> None:
        arrays = self.stored()
        self.reseed(random)
        arrays["scales"][: self.hidden] = self.hidden**-0.5
        for name, net in zip(("actor", "critic"), self.plan, strict=False):
            hidden = arrays[f"{name}_hidden"]
            hidden[:] = settings.init_std * random.standard_normal(hidden.shape, np.float32)
            settings.manufacture(
                self.state[net["hidden"] : net["centres"]], arrays[f"{name}_pins"], random
            )
        for layer in ("hidden", "output"):
            arrays[f"average_{layer}"][:] = arrays[f"actor_{layer}"]
        self.state[learning.NOISE] = settings.output_noise
        self.state[[learning.LOW, learning.HIGH]] = _REWARD_LIMIT, -_REWARD_LIMIT

    def stored(self) -> Arrays:
        arrays = {
            name: self.state[start : start + math.prod(shape)].reshape(shape)
            for name, (start, shape) in self._shelf.places.items()
        }
        return arrays | {"generator": arrays["generator"].view(np.uint32), "steps": self.clock}

    def restore(self, arrays: Arrays) -> None:
        for name, view in self.stored().items():
            view[...] = arrays[name]

    def reseed(self, random: np.random.Generator) -> None:
        words = self.stored()["generator"]
        words[:] = random.integers(1, 1 << 32, words.shape, np.uint32)

    def is_sound(self) -> bool:
        first_weight = self.plan["hidden"][0]
        statistics = self.state[learning.DELAYED : first_weight]
        return is_sound(self.state[first_weight:]) and bool(np.isfinite(statistics).all())

    def weights(self, net: str = "average") -> list[Array]:
        """By default the averages that predictions use. The outputs see the hidden cells first."""
        arrays, (inputs, cells) = self.stored(), self.constants[["inputs", "cells"]].item()
        hidden = arrays[f"{net}_hidden"].swapaxes(1, 2).reshape(cells, inputs)[: self.hidden]
        return [
            hidden.copy(),
            arrays[f"{net}_output"][:, np.r_[: self.hidden, cells : cells + inputs]],
        ]

    def standardised(self, observations: Array) -> Array:
        """u for each of a batch, as the hidden cells would now receive it."""
        bound, c = self.bound_to_recall(), self.constants[0]
        recall, out = recalling(self.engine), np.zeros((1, 1 + self.outputs), np.float32)
        inputs = np.empty((len(observations), c["inputs"]))
        for row, seen in enumerate(observations):
            recall(*bound, seen[None], FINITE, np.zeros(0, np.int64), out)
            inputs[row] = bound[-1][0, c["u"] :][: c["inputs"]]
        return inputs
