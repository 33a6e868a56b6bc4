"""Where a network's numbers lie in memory, so that every operation fills its SIMD lanes.

A *block* holds 1, 4 or 16 seeds. Within a layer, its (cell, seed) pairs are cut into *groups* of 16
lanes: so a group is 16 cells of one seed, 4 of 4, or one cell of 16 seeds. Each lane does the same
sums in the same order, with its cell's own generator, so a seed's result is the same to the last
bit in a block of any size.

A block's *state* is one float32 array: the header, then each group's record, field by field.
Its *activity* is [cell, seed]: the inputs, then each layer, with bias cells after each.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from synenv.agents.base import MAX_SYNAPSES, WEIGHT_LIMIT, is_sound
from synenv.simd.lanes import WIDTH, whole_groups
from synenv.simd.memory import aligned_zeros
from synenv.simd.random import GENERATOR_WORDS

BIAS_CELLS = 3

# The header: offsets of each seed's scalars.
SLIDING_REWARD, SIGMA, EPOCH_REWARD, BASELINE, HEADER = (field * WIDTH for field in range(5))
# A cell's record: its generator, the time average of Eq. 33, its mean weights, and then, if
# some are stuck, their pins: see `synapses`.
PAST_X_FIELD, WEIGHTS_FIELD = GENERATOR_WORDS, GENERATOR_WORDS + 1
PAST_X, WEIGHTS = PAST_X_FIELD * WIDTH, WEIGHTS_FIELD * WIDTH
# A *trial* has the shape of the state. It remembers one presentation until the reward comes:
# these fields, then the weights that were drawn.
X, MEAN_X, Y, MEAN_Y, POWER = (field * WIDTH for field in range(WEIGHTS_FIELD))

LAYER = np.dtype(
    [
        ("start", np.int64),  # of the first record
        ("record", np.int64),  # its size
        ("groups", np.int64),
        ("first_source", np.int64),
        ("sources", np.int64),  # bias cells included
        ("first_cell", np.int64),
        ("cells", np.int64),
        ("gain", np.float32),
    ],
    align=True,
)


class Layout:
    """The offsets of a network of `sizes`, from inputs to outputs, in blocks of `seeds`."""

    def __init__(
        self, sizes: Sequence[int], skip: bool, gain: float, pins: bool, seeds: int
    ) -> None:
        self.seeds = seeds
        self.layers = np.zeros(len(sizes) - 1, LAYER)
        start, first_cell = HEADER, 0
        for depth, cells in enumerate(sizes[1:]):
            feeding = sizes[: depth + 1] if skip else sizes[depth : depth + 1]
            sources = sum(feeding) + BIAS_CELLS * len(feeding)
            first_cell += sizes[depth] + BIAS_CELLS
            record, groups = WEIGHTS + (1 + pins) * sources * WIDTH, whole_groups(cells * seeds)
            g = gain / np.sqrt(sum(feeding))  # Eq. 31
            first_source = first_cell - sources
            self.layers[depth] = start, record, groups, first_source, sources, first_cell, cells, g
            start += groups * record
        self.size = start
        self.synapses = int(self.layers["cells"] @ self.layers["sources"])
        if self.synapses > MAX_SYNAPSES:
            shape = "-".join(map(str, sizes))
            raise ValueError(
                f"a {shape} network has {self.synapses:,} synapses; the limit is {MAX_SYNAPSES:,}"
            )
        # Whole groups are written, so the last may run past the last cell.
        self.activity_size = WIDTH * whole_groups((first_cell + sizes[-1] + 2 * WIDTH) * seeds)

    def blocks_for(self, seeds: int) -> int:
        return -(-seeds // self.seeds)

    def pack(self, header: NDArray[Any], records: Sequence[NDArray[Any]]) -> NDArray[np.float32]:
        """Blocks, from a [seed, field] header and each layer's [seed, cell, field] records.

        Spare lanes repeat real ones, so that they hold ordinary numbers.
        """
        blocks = self.blocks_for(len(header))
        state = aligned_zeros((blocks, self.size))
        lane_seeds = np.arange(WIDTH) % self.seeds + self.seeds * np.arange(blocks)[:, None]
        lane_seeds = np.minimum(lane_seeds, len(header) - 1)
        state[:, :HEADER] = header[lane_seeds].swapaxes(1, 2).reshape(blocks, -1)
        for layer, cells in zip(self.layers, records, strict=True):
            lane_cells = np.arange(layer["groups"] * WIDTH).reshape(-1, WIDTH) // self.seeds
            lanes = cells[lane_seeds[:, None], np.minimum(lane_cells, layer["cells"] - 1)]
            self._groups(state, layer)[:] = lanes.swapaxes(2, 3)
        return state

    def unpack(self, state: NDArray[np.float32]) -> tuple[NDArray[Any], list[NDArray[Any]]]:
        """The inverse of `pack`, for every seed of every block."""
        records = []
        for layer in self.layers:
            lanes = self._groups(state, layer).swapaxes(2, 3)
            fields = lanes.shape[-1]
            cells = lanes.reshape(len(state), -1, self.seeds, fields)[:, : layer["cells"]]
            records.append(cells.swapaxes(1, 2).reshape(-1, layer["cells"], fields))
        header = state[:, :HEADER].reshape(len(state), -1, WIDTH)[:, :, : self.seeds]
        return header.swapaxes(1, 2).reshape(-1, HEADER // WIDTH), records

    def diverged(self, state: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Whose mean weights have, as [block, seed]."""
        found = np.zeros((len(state), self.seeds), bool)
        for layer in self.layers:
            weights = self._groups(state, layer)[:, :, WEIGHTS_FIELD:]
            if not is_sound(weights):  # many times as fast as looking lane by lane
                lanes = ~(np.abs(weights) < WEIGHT_LIMIT).all(axis=2)
                found |= lanes.reshape(len(state), -1, self.seeds)[:, : layer["cells"]].any(axis=1)
        return found

    @staticmethod
    def _groups(state: NDArray[np.float32], layer: Any) -> NDArray[np.float32]:
        """A [block, group, field, lane] view of one layer."""
        span = state[:, layer["start"] : layer["start"] + layer["groups"] * layer["record"]]
        return span.reshape(len(state), layer["groups"], -1, WIDTH)
