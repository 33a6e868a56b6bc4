"""How the network answers one presentation.

Every loop is built from these functions and those of `learning`. They work on one block (see
`layout`), and `seeds`, the block's size, is a constant by the time they are compiled.
"""

from typing import Any

import numpy as np

from synenv.agents.layered.layout import BIAS_CELLS, MEAN_X, MEAN_Y, POWER, SIGMA, WEIGHTS, X, Y
from synenv.agents.synapses import GAUSSIAN, MODELS, transmit
from synenv.simd.compiler import inlined
from synenv.simd.lanes import WIDTH, Floats, fma
from synenv.simd.linear import of_each_seed, stored, sum_and_power, sum_rows
from synenv.simd.memory import load, store
from synenv.simd.random import load_generator, normal, pack_normals, store_generator, uniform

Array = Any  # flat float32
How = tuple[int, int, Any]  # the noise, the block's seeds, and the rule's constants

# Where the randomness of a presentation comes from: a synapse model, `Rule.noise`, or nowhere.
# The first three draw every weight. Under CELL, and CALM_CELL without its noise, cells are ±1.
NOISES = (*MODELS, "sum", "cell")
SUM, CELL, CALM, CALM_CELL = range(len(MODELS), len(NOISES) + 2)


@inlined
def add_bias(activity: Array, first: int, seeds: int) -> None:
    for at in range(0, BIAS_CELLS * seeds, WIDTH):
        store(activity, first * seeds + at, 1.0)


@inlined
def present_to_all(layers: Any, pattern: Array, activity: Array, seeds: int) -> None:
    inputs = layers[0].sources - BIAS_CELLS
    for column in range(inputs):
        if seeds == 1:
            activity[column] = pattern[column]
        else:
            store(activity, column * seeds, pattern[column])
    add_bias(activity, inputs, seeds)


@inlined
def _coloured(xi: Floats, memory: Array, at: int, colour: Any) -> Floats:
    if colour is not None:
        xi = fma(load(memory, at), colour, xi * np.sqrt(1 - colour * colour))
        store(memory, at, xi)
    return xi


@inlined
def forward(
    layers: Any, state: Array, trial: Array, activity: Array, how: How, colour: Any, summed: bool
) -> None:
    """Propagate the inputs in `activity`. Output cells leave their x there instead of tanh x.

    With any noise, `trial` gets what the rules will need. Unless `colour` is None, that share of
    the last noise stays. If `summed`, the first layer's cells hold their Σ μ y already, and `trial`
    their Σ y²: see `learning.learn` and `recall`.
    """
    noise, seeds, c = how
    sigma = load(state, SIGMA)
    for depth in range(len(layers)):
        layer = layers[depth]
        first, sources, gain = layer.first_source, layer.sources, layer.gain
        first_cell, is_output = layer.first_cell, depth == len(layers) - 1
        for group in range(layer.groups):
            at = layer.start + group * layer.record
            generator = load_generator(state, at)
            inputs, own = activity[first * seeds :], first_cell * seeds + group * WIDTH
            if summed and depth == 0:
                mean_sum, power = load(activity, own), load(trial, at + POWER)
            else:
                # Eq. 18. Σ y² is the same for every cell, but costs nothing while the weights load.
                means = state, at + WEIGHTS, WIDTH
                mean_sum, power = sum_and_power(stored, means, inputs, sources, seeds)
            drawn_sum, used = mean_sum, min(WIDTH, layer.cells * seeds - group * WIDTH)
            if noise == GAUSSIAN:
                draws, generator = pack_normals(trial, at + WEIGHTS, sources, used, generator)
            for j in range(sources if noise < SUM else 0):
                place = at + WEIGHTS + j * WIDTH
                if noise == GAUSSIAN:
                    deviation = sigma * load(trial, draws + j * used)
                else:
                    deviation, generator = transmit(load(state, place), sigma, c, noise, generator)
                deviation = _coloured(deviation, trial, 2 * len(state) + place, colour)
                store(trial, place, load(state, place) + deviation)  # Eq. 25
                drawn_sum = fma(deviation, of_each_seed(inputs, j, seeds), drawn_sum)  # Eq. 1
            if noise == SUM:
                xi, generator = normal(generator)
                xi = _coloured(xi, trial, 2 * len(state) + at, colour)
                drawn_sum = fma(sigma * np.sqrt(power), xi, mean_sum)  # Eqs. 17 and 19
            x, mean_x = gain * drawn_sum, gain * mean_sum
            drive, y, mean_y = x, np.tanh(x), np.tanh(mean_x)  # Eq. 31
            if noise == CELL:
                threshold, generator = uniform(generator)
                drive = mean_y - threshold  # positive with probability (1 + tanh x) / 2
            if noise in (CELL, CALM_CELL):
                y = np.where(drive > 0, 1.0, -1.0)
            store(activity, own, drive if is_output else y)
            if noise < CALM:
                store_generator(state, at, generator)
                store(trial, at + X, x)
                store(trial, at + MEAN_X, mean_x)
                store(trial, at + Y, y)
                store(trial, at + MEAN_Y, mean_y)
                store(trial, at + POWER, power)
        add_bias(activity, first_cell + layer.cells, seeds)


@inlined
def recall(layers: Any, state: Array, patterns: Any, tile: Any, binary: bool, seeds: int) -> None:
    """Propagate a few patterns with the noise off, each in its own row of activities in `tile`."""
    layer, rows = layers[0], len(patterns)
    for row in range(rows):
        present_to_all(layers, patterns[row], tile[row], seeds)
    for group in range(layer.groups if rows > 1 else 0):
        first, own = layer.start + group * layer.record, layer.first_cell * seeds + group * WIDTH
        sum_rows(state, first + WEIGHTS, layer.sources, tile, rows, 0, own, seeds)
    for row in range(rows):
        how = CALM_CELL if binary else CALM, seeds, None
        forward(layers, state, state, tile[row], how, None, rows > 1)


@inlined
def answer(layers: Any, activity: Array, seeds: int) -> Floats:
    """Each seed's class: the sign of a lone output, or the largest of several."""
    output = layers[len(layers) - 1]
    best = of_each_seed(activity, output.first_cell, seeds)
    chosen = np.where(best > 0, output.cells == 1, 0.0)
    for cell in range(1, output.cells):
        drive = of_each_seed(activity, output.first_cell + cell, seeds)
        chosen, best = np.where(drive > best, cell, chosen), np.maximum(best, drive)
    return chosen
