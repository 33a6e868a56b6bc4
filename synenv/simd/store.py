"""Declared state in memory: laid out for the lanes, and read and written as plain arrays."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from synenv.simd import views  # noqa: F401  (it teaches Numba to read what is laid out here)
from synenv.simd.emitting import FLOATS, STRIP
from synenv.simd.memory import aligned_zeros
from synenv.simd.state import Field, Form, PerCell, State, fields_of, plan_size
from synenv.simd.types import WIDTH, whole_groups

# The given fields by name. A part has its own under its name, and inherits the rest.
Sizes: TypeAlias = "Mapping[str, float | Sizes | Sequence[Sizes]]"
Plain = NDArray[Any]
# Float32 weights this large drown their own noise, so learning has broken down.
WEIGHT_LIMIT = 1e7


def is_sound(*weights: NDArray[np.floating]) -> bool:
    """Whether all are within `WEIGHT_LIMIT`, and none is NaN."""
    return all(w.min() > -WEIGHT_LIMIT and w.max() < WEIGHT_LIMIT for w in weights if w.size)


class Place(NamedTuple):
    """Where a field lies. `shape` ends in the lanes, or in a row with its padding."""

    field: Field
    start: int
    shape: tuple[int, ...]
    dtype: str
    kept: int  # how much of the last axis is no padding
    lasting: bool
    cells: int = 0  # of a `PerCell`, whose groups are `stride` apart
    stride: int = 0


class Layout:
    """`declared` with these sizes, in blocks whose lanes 1, 4 or 16 `seeds` share.

    A group of lanes is then 16 cells of one seed, 4 of 4, or one cell of 16 seeds. Spare lanes and
    the padding of rows start as 0. It allocates nothing, so its size can be checked first.
    """

    def __init__(self, declared: type[State], sizes: Sizes, seeds: int = 1) -> None:
        self.seeds, self.places = seeds, dict[str, Place]()
        self._plan = [0] * plan_size(declared)
        self.size = self._lay(declared, sizes, 0, 0, "", False)
        self.plan = np.array(self._plan, np.int64)

    def _lay(
        self, declared: type[State], sizes: Sizes, at: int, base: int, prefix: str, lasting: bool
    ) -> int:
        """Write the plan at `at`, of a view that starts at `base`, and return its size."""
        fields, plan, given = fields_of(declared), self._plan, cast(dict[str, int], dict(sizes))
        cells = given["cells"] if issubclass(declared, PerCell) else 0
        end, own = WIDTH * whole_groups(max(field.end for field in fields.values())), {}
        for name, field in fields.items():
            row, lasts = at + field.row, lasting or field.lasting
            if field.form in (Form.PART, Form.PARTS):
                part, inner = field.kind.declared, cast(Sequence[Sizes], sizes.get(name, {}))
                names = [f"{name}.{i}" for i in range(len(inner))]
                if field.form is Form.PART:
                    names, inner = [name], [cast(Sizes, inner)]
                plan[row : row + 2] = len(plan) - row, len(inner)
                starts = range(len(plan), len(plan) + len(inner) * plan_size(part), plan_size(part))
                plan += [0] * len(inner) * plan_size(part)
                for start, path, more in zip(starts, names, inner, strict=True):
                    plan[start], both = end, {**sizes, **more}
                    end += self._lay(part, both, start, base + end, f"{prefix}{path}.", lasts)
            elif field.form is not Form.GIVEN:
                shape, dtype, kept = self._shape(field, [int(given[a]) for a in field.axes])
                start = field.start if field.form is Form.FIXED else end
                own[prefix + name] = Place(field, base + start, shape, dtype, kept, lasts, cells)
                if field.form is Form.RUN:
                    # Compiled code sees a vector at its true length, and rows with their padding.
                    plan[row : row + 3] = (end, *shape[-2:]) if len(shape) > 1 else (end, kept, 0)
                    end += WIDTH * whole_groups(math.prod(shape) * np.dtype(dtype).itemsize // 4)
        given |= {"stride": end, "groups": whole_groups(cells * self.seeds) or 1}
        for name, field in fields.items():
            if field.form is Form.GIVEN:
                wide = np.array(given[name], "f8" if "float" in field.kind.name else "i8")
                plan[at + field.row] = int(wide.view("i8"))
        self.places |= {name: place._replace(stride=end) for name, place in own.items()}
        return end * given["groups"]

    def _shape(self, field: Field, axes: list[int]) -> tuple[tuple[int, ...], str, int]:
        if field.kind in (FLOATS, STRIP):
            return (*axes, WIDTH), "float32", self.seeds
        if field.end - field.start > WIDTH:  # a generator
            return (4, WIDTH), "uint32", WIDTH
        if not axes:
            return (1,), field.kind.name, 1
        padded = WIDTH * whole_groups(axes[-1]) if field.kind.dtype.name == "float32" else axes[-1]
        return (*axes[:-1], padded), field.kind.dtype.name, axes[-1]

    def blocks_for(self, seeds: int) -> int:
        return -(-seeds // self.seeds)


class Store:
    """`count` of the state that `layout` describes: of as many seeds, or copies of a task.

    Plain arrays are [count, cell, ...] for a `PerCell`, and else [count, ...].
    """

    def __init__(self, layout: Layout, count: int = 1) -> None:
        self.layout, self.count = layout, count
        self.buffer = aligned_zeros((layout.blocks_for(count), layout.size), np.float32)

    def __reduce__(self) -> tuple[object, ...]:
        return Store, (self.layout, self.count), self.buffer

    def __setstate__(self, buffer: NDArray[np.float32]) -> None:
        self.buffer[:] = buffer  # a copy must be aligned too

    def _lanes(self, name: str) -> Plain:
        """A view, as [block, group, ..., lane]."""
        place = self.layout.places[name]
        groups = whole_groups(place.cells * self.layout.seeds) or 1
        item = np.dtype(place.dtype).itemsize
        inner = [item * math.prod(place.shape[i + 1 :]) for i in range(len(place.shape))]
        strides = self.buffer.strides[0], 4 * place.stride, *inner
        shape = len(self.buffer), groups, *place.shape
        return np.ndarray(shape, place.dtype, self.buffer, 4 * place.start, strides)

    @cached_property
    def views(self) -> dict[str, Plain]:
        """Plain arrays that share the buffer, of each number and array."""
        found = {}
        for name, place in self.layout.places.items():
            if not place.cells and place.field.kind not in (FLOATS, STRIP):
                rows = self._lanes(name)[:, 0, ..., : place.kept]
                found[name] = rows[..., 0] if place.shape == (1,) and not place.field.axes else rows
        return found

    def __getitem__(self, name: str) -> Plain:
        """A plain copy of one field."""
        place, seeds = self.layout.places[name], self.layout.seeds
        if name in self.views:
            return self.views[name].repeat(seeds, axis=0)[: self.count]
        lanes = np.moveaxis(self._lanes(name), -1, 2)
        cells = lanes.reshape(len(lanes), lanes.shape[1] * WIDTH // seeds, seeds, *place.shape[:-1])
        by_seed = cells[:, : place.cells or 1].swapaxes(1, 2).copy()
        plain = by_seed.reshape(len(lanes) * seeds, *by_seed.shape[2:])[: self.count]
        return plain if place.cells else plain[:, 0]

    def __setitem__(self, name: str, plain: ArrayLike) -> None:
        """Spare seeds repeat the last, so that their lanes hold ordinary numbers."""
        place, seeds, lanes = self.layout.places[name], self.layout.seeds, self._lanes(name)
        if name in self.views:
            self.views[name][...] = np.asarray(plain)[::seeds] if np.ndim(plain) else plain
            return
        inner, cells = place.shape[:-1], place.cells or WIDTH // seeds
        plain = np.broadcast_to(plain, (self.count, *[cells] * bool(place.cells), *inner))
        rows = plain[np.minimum(np.arange(len(lanes) * seeds), self.count - 1)]
        wide = np.zeros((len(lanes), lanes.shape[1] * WIDTH // seeds, seeds, *inner), place.dtype)
        wide[:, :cells] = rows.reshape(len(lanes), seeds, place.cells or 1, *inner).swapaxes(1, 2)
        lanes[...] = np.moveaxis(wide.reshape(len(lanes), lanes.shape[1], WIDTH, *inner), 2, -1)

    def reseed(self, random: np.random.Generator) -> None:
        """Give every generator a new stream."""
        for name, place in self.layout.places.items():
            if place.dtype == "uint32":
                self[name] = random.integers(1, 1 << 32, self[name].shape, np.uint32)

    @cached_property
    def _bounded(self) -> dict[str, Plain]:
        places = self.layout.places
        return {name: self._lanes(name) for name in places if places[name].field.bounded}

    def diverged(self) -> NDArray[np.bool_]:
        """Whose bounded fields have left their bounds."""
        found = np.zeros(self.count, bool)
        for name, lanes in self._bounded.items():
            if not is_sound(lanes):  # many times as fast as the look at each seed
                found |= ~(np.abs(self[name]) < WEIGHT_LIMIT).reshape(self.count, -1).all(axis=1)
        return found
