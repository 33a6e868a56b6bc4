"""A learner, and its brain: named state, bound to the engine that runs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, cast

import numpy as np

from synenv.agents.archive import Arrays
from synenv.agents.engine import ROWS_AHEAD, TILE, AnyEngine, Learned, classifying, playing
from synenv.checks import Checked, from_options
from synenv.envs import lookup
from synenv.envs.base import Array
from synenv.envs.compiled.dynamics import Simulator
from synenv.envs.compiled.views import CompiledEnv
from synenv.envs.declaration import Options
from synenv.envs.spaces import Cells
from synenv.envs.task import Patterns
from synenv.simd.memory import aligned_zeros
from synenv.simd.records import Record, as_record
from synenv.simd.store import Layout, Sizes, Store
from synenv.simd.types import WIDTH, Integers, Rows, Vector

MAX_STEPS = 10**12
MAX_SYNAPSES = 50_000_000
MAX_BYTES = 8 << 30  # of the networks of one call
OPERATIONS_PER_CALL = 30_000_000  # few enough that progress shows and Ctrl-C is heard
_ANY_REWARD = {"lowest": -1e15, "highest": 1e15}  # its square must fit a float32

Advance = Callable[[int, bool], int]  # learns up to a step, maybe stopping early; gives a status


def check_synapses(count: int) -> None:
    if count > MAX_SYNAPSES:
        raise ValueError(f"the network has {count:,} synapses; the limit is {MAX_SYNAPSES:,}")


class Brain:
    """A subclass names its `engine`, and gives its state their sizes and first values.

    Attributes:
        listens: The infos that it is told, and `tellings`, how many numbers they hold.
        remembers: Whether an answer depends on the episode so far, which `predict` then carries.
    """

    engine: AnyEngine
    declared: ClassVar[type[Learned] | None] = None  # the engine's state, with more for Python
    listens: tuple[str, ...] = ()
    tellings = 0
    remembers = spikes = False
    acts_in_task_units = False  # and not from -1 to 1

    def __init__(self, settings: Checked, cells: Cells, sizes: Sizes) -> None:
        self.cells, self.constants = cells, as_record(settings, np.float32)
        self.sizes: Sizes = {**_ANY_REWARD, **sizes}
        self.state = Store(Layout(self.declared or self.engine.state, self.sizes))
        self.memories = Store(Layout(self.engine.memory, self.sizes))

    @property
    def steps(self) -> int:
        return int(self.state.views["steps"].item())

    @property
    def episodes(self) -> int:
        return int(self.state.views["episodes"].item())

    @property
    def reward_range(self) -> tuple[float, float]:
        return cast(tuple[float, float], (self.sizes["lowest"], self.sizes["highest"]))

    def fields(self) -> dict[str, Store]:
        """What holds each array of the policy file."""
        memory = self.memories.layout.places
        lasting = {name: self.memories for name in memory if memory[name].lasting}
        return dict.fromkeys(self.state.layout.places, self.state) | lasting

    def stored(self) -> Arrays:
        arrays = {name: store[name][0, ...] for name, store in self.fields().items()}
        return {name: array for name, array in arrays.items() if array.size}

    def restore(self, arrays: Arrays) -> None:
        stores = self.fields()
        for name, array in arrays.items():
            stores[name][name] = array[None]

    def is_sound(self) -> bool:
        return not any(store.diverged().any() for store in (self.state, self.memories))

    def weight_names(self) -> list[str]:
        """The fields that `weights` shows."""
        return [name for name in self.fields() if name.rpartition(".")[2] == "weights"]

    def weights(self) -> list[Array]:
        """A copy of each layer's mean weights, as [cell, source]."""
        return [self.fields()[name][name][0] for name in self.weight_names()]

    def set_weights(self, weights: Sequence[Array]) -> None:
        self.restore(dict(zip(self.weight_names(), weights, strict=True)))

    def lesion_names(self) -> list[list[str]]:
        """For each layer, the fields that hold 1 for a silenced cell."""
        return [[name] for name in self.fields() if name.rpartition(".")[2] == "silenced"]

    def activity(self, memories: Store) -> list[Array]:
        """Each layer's outputs or spikes, as [row, cell], in memories that have just recalled."""
        return []

    def bound(self, memories: Store) -> tuple[Record, Vector, Integers, Rows, Integers]:
        """The arguments that every loop starts with."""
        state, plans = self.state.buffer[0], (self.state.layout.plan, memories.layout.plan)
        return self.constants, state, plans[0], memories.buffer, plans[1]

    def between_episodes(self, copies: int) -> Store:
        """The memories of `copies` environments. What lasts in them is that of the first."""
        if copies != self.memories.count:
            if 4 * copies * self.memories.layout.size > MAX_BYTES:
                raise ValueError(f"{copies:,} copies of this network need over 8 GiB: use fewer")
            first, self.memories = self.memories.buffer[0], Store(self.memories.layout, copies)
        else:
            first = self.memories.buffer[0]
        self.memories.buffer[:] = first
        self.memories.views["under_way"][:] = 0
        return self.memories

    def to_predict(self, noisy: bool) -> Store:
        """Memories to answer in. Recalling needs no room for what only learning does."""
        sizes = self.sizes if noisy and not self.remembers else self.recall_sizes()
        return Store(Layout(self.engine.memory, sizes), 1 if noisy or self.remembers else TILE)

    def recall_sizes(self) -> Sizes:
        return self.sizes

    def actions(self, out: Rows) -> Array:
        if self.cells.discrete:
            return self.cells.choose(out[:, 0])
        return out[:, 1:].copy() if self.acts_in_task_units else self.cells.scale(out[:, 1:])

    @property
    def steps_per_call(self) -> int:
        return 1 + OPERATIONS_PER_CALL * WIDTH // (self.state.layout.size + 40 * WIDTH)

    @property
    def table_engine(self) -> AnyEngine:
        """A brain may leave out what a table never needs, which compiles faster."""
        return self.engine

    def on_patterns(self, patterns: Patterns, key: int) -> Advance:
        rows, out = aligned_zeros((ROWS_AHEAD,), np.uint32), self.blank_out(1)[0]
        run, bound = classifying(self.table_engine, self.constants.dtype), self.between_episodes(1)
        return partial(run, *self.bound(bound), patterns.inputs, patterns.labels, key, rows, out)

    def on_dynamics(self, task: CompiledEnv, key: int) -> Advance:
        simulator, bound = task.simulators(1), self.bound(self.between_episodes(1))
        run = playing(self.engine, self.constants.dtype, task.dynamics)
        scale, told = self.scale(simulator), self.tellings * (self.listens == task.tells)
        return partial(run, *bound, *simulator.state, key, scale, told, self.blank_out(1)[0])

    def scale(self, simulator: Simulator) -> float:
        """What turns its outputs into the task's action, or 0 if that is the class."""
        return 0 if simulator.discrete else 1 if self.acts_in_task_units else simulator.bound

    def blank_out(self, rows: int) -> Rows:
        return np.zeros((rows, 1 + self.cells.outputs), np.float32)

    def attach(self, env: lookup.AnyEnv) -> None:
        """Get ready to learn on `env`, whose spaces fit, or raise if it cannot."""

    def drive(self, advance: Advance, last: int, may_stop: bool) -> int:
        """Learn through one of the loops. A brain that does some of it in Python steps in here."""
        return advance(last, may_stop)


@dataclass(frozen=True)
class Learner:
    """A way to learn, under an agent name.

    Attributes:
        settings: A frozen dataclass of its options, `max_steps` among them.
        brain: Makes the untrained network, from those settings, the task's `Cells` and a seed.
        defaults: Options that it takes unless the task or the user sets them.
    """

    name: str
    summary: str
    settings: type[Checked]
    brain: Callable[..., Brain]
    defaults: Options = field(default_factory=dict)

    @property
    def settings_type(self) -> type[Checked]:
        return self.settings

    def resolve(self, env: lookup.AnyEnv, options: Options) -> Any:
        """Its settings on `env`: the task's preset for it, overridden by `options`."""
        return from_options(self.settings_type, self.preset(env), options)

    def preset(self, env: lookup.AnyEnv) -> dict[str, Any]:
        return {**self.defaults, **lookup.presets(env, self.name)}

    def identity(self) -> dict[str, str]:
        """What lets a suite notice that it has changed under the same name."""
        return {}

    def describe(self, env: lookup.AnyEnv, settings: Any) -> dict[str, Any]:
        """What its network depends on besides the spaces, as JSON-like data for `build`."""
        return {}

    def build(self, settings: Any, cells: Cells, seed: int, description: Options) -> Brain:
        return self.brain(settings, cells, seed)
