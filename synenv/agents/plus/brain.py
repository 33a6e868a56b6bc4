"""A+ as a learner."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from synenv.agents.brain import OPERATIONS_PER_CALL, Brain, Learner, check_synapses
from synenv.agents.engine import AnyEngine, Engine
from synenv.agents.plus import acting, learning
from synenv.agents.plus.settings import CELLS, PlusSettings, defaults
from synenv.agents.plus.state import Plus, PlusMemory
from synenv.envs import lookup
from synenv.envs.base import Array
from synenv.envs.declaration import Options
from synenv.envs.spaces import Cells
from synenv.simd.store import Sizes, Store
from synenv.simd.types import WIDTH, whole_groups

_STATISTICS = ("inputs.means", "inputs.variances", "inputs.power", "rewards.error_power")
_ENGINE = Engine("A+", Plus, PlusMemory, acting.act, acting.recall, learning.learn)
_NO_CRITIC = replace(_ENGINE, title="one-step A+", learn=learning.predict_reward)


def _net(settings: PlusSettings, inputs: int, learns: bool) -> Sizes:
    """The sizes of a net and of its response. Each layer ends in a bias."""
    widths = [inputs + 1, *(cells + 1 for cells in settings.hidden)]

    def synapses(sources: int) -> dict[str, int]:
        pinned = learns and settings.stuck > 0
        return {"sources": sources, "adapted": sources * learns, "pinned": sources * pinned}

    layers = [{"cells": own - 1} | synapses(n) for n, own in pairwise(widths)]
    gains = {0: settings.direct} | {len(layers): 1.0}
    readouts = [{"depth": d, "gain": gain} | synapses(widths[d]) for d, gain in gains.items()]
    sent = [{"sources": n} for n in widths]
    return {"sent": sent, "layers": layers, "readouts": readouts, "depths": len(widths) * learns}


class PlusBrain(Brain):
    engine = _ENGINE

    def __init__(self, settings: PlusSettings, cells: Cells, seed: int) -> None:
        inputs, outputs = cells.inputs + 1, int(cells.choices.sum()) or cells.outputs
        widths, components = (cells.inputs, *settings.hidden), min(settings.components, inputs - 1)
        synapses = 2 * sum((n + 1) * own for n, own in pairwise(widths)) + components * inputs
        check_synapses(synapses := synapses + outputs * (widths[-1] + inputs))
        self._work = synapses * whole_groups(settings.draws)
        self._hidden_layers = len(settings.hidden)
        self._unlearning = _net(settings, cells.inputs, learns=False)
        sizes: Sizes = {
            **_net(settings, cells.inputs, learns=True),
            **{"width": inputs, "outputs": outputs, "parts": len(cells.choices)},
            "shrunk": components,
            "widest": WIDTH * whole_groups(max(settings.hidden, default=0)),
            "critic": {"outputs": 1},
            "average": self._unlearning,
        }
        super().__init__(settings, cells, sizes)
        self._begin(settings, np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1,))))

    def _begin(self, settings: PlusSettings, random: np.random.Generator) -> None:
        state = self.state
        state.reseed(random)
        state["choices"] = self.cells.choices[None]
        state["rewards.high"], state["rewards.low"] = self.reward_range
        first = random.standard_normal(state["inputs.components"].shape) / self.cells.inputs**0.5
        first[..., -1] = 0  # the bias
        state["inputs.components"] = 0.3 * first
        for net in ("actor", "critic", "average"):
            for depth, size in enumerate(settings.hidden):
                state[f"{net}.layers.{depth}.scale"] = size**-0.5
                state[f"{net}.layers.{depth}.centre"] = CELLS[settings.cell]
        for name in self.weight_names():
            weights = state[name]
            if name.startswith("average"):
                weights = state[name.replace("average", "actor")]
            else:
                if ".layers." in name:
                    weights = settings.init_std * random.standard_normal(weights.shape, np.float32)
                if (pins := settings.manufacture(weights, random)).size:
                    state[name.replace("weights", "pins")] = pins
            state[name] = weights

    def fields(self) -> dict[str, Store]:
        """Neither the room for draws, nor what follows from the sizes."""
        return {
            name: store
            for name, store in super().fields().items()
            if not name.startswith("draws.") and not name.endswith(("choices", ".scale"))
        }

    def recall_sizes(self) -> Sizes:
        return {
            **self.sizes,
            **self._unlearning,
            "critic": {"sent": [], "layers": [], "readouts": []},
        }

    @property
    def steps_per_call(self) -> int:
        return 1 + OPERATIONS_PER_CALL * WIDTH // (self._work + 40 * WIDTH)

    @property
    def table_engine(self) -> AnyEngine:
        return self.engine if self.state["delayed"] else _NO_CRITIC

    def is_sound(self) -> bool:
        views = self.state.views
        return super().is_sound() and all(np.isfinite(views[name]).all() for name in _STATISTICS)

    def weights(self, net: str = "average") -> list[Array]:
        """By default the averages that predictions use.

        The outputs' sources are the last hidden layer, then the inputs. Each ends in a bias.
        """
        own = {name: self.state[name][0] for name in self.weight_names() if name.startswith(net)}
        readouts = [own.pop(name) for name in reversed(list(own)) if ".readouts." in name]
        return [*own.values(), np.hstack(readouts)]

    def set_weights(self, layers: Sequence[Array]) -> None:
        """The inverse of `weights`, for the actor and its average."""
        *hidden, outputs = layers
        readouts = np.hsplit(outputs, [-self.cells.inputs - 1])[::-1] if hidden else [outputs]
        for net in ("actor", "average"):
            names = [name for name in self.weight_names() if name.startswith(net)]
            for name, weights in zip(names, [*hidden, *readouts], strict=True):
                self.state[name] = weights[None]

    def lesion_names(self) -> list[list[str]]:
        """Of the nets that act and predict. The critic has cells of its own."""
        depths = range(self._hidden_layers)
        return [[f"{net}.layers.{d}.silenced" for net in ("actor", "average")] for d in depths]

    def activity(self, memories: Store) -> list[Array]:
        """What each layer sent in `memories`, as [row, cell]. The outputs' is q."""
        depths = range(1, self._hidden_layers + 1)
        return [*(memories[f"actor.sent.{d}.h"][:, :-1] for d in depths), memories["actor.q"]]


class _PlusLearner(Learner):
    def resolve(self, env: lookup.AnyEnv, options: Options) -> Any:
        table = lookup.classification_inside(env)
        rows = len(table.patterns) if table else None
        found = defaults(Cells(*lookup.spaces_of(env)), rows, options)
        return super().resolve(env, {**found, **self.preset(env), **options})


A_PLUS = _PlusLearner(
    "A+",
    "the default: Rule A with several draws, a predicted reward, traces and a critic",
    PlusSettings,
    PlusBrain,
)
