"""One presentation: the network answers, then learns from the reward.

Every training loop is built from these functions. They work on one block (see `layout`), and
`seeds`, the block's size, is a constant by the time they are compiled.
"""

from typing import Any

import numpy as np

from synenv.agents.layered.layout import (
    BASELINE,
    BIAS_CELLS,
    EPOCH_REWARD,
    MEAN_X,
    MEAN_Y,
    PAST_X,
    POWER,
    SIGMA,
    SLIDING_REWARD,
    WEIGHTS,
    X,
    Y,
)
from synenv.agents.rules import Broadcast, Synapse
from synenv.agents.synapses import GAUSSIAN, MODELS, is_constrained, settle, transmit
from synenv.simd.compiler import inlined
from synenv.simd.lanes import WIDTH, Floats, fma
from synenv.simd.linear import of_each_seed, stored, sum_and_power, sum_rows
from synenv.simd.maths import (
    exp2,
    load_generator,
    log2,
    normal,
    pack_normals,
    store_generator,
    uniform,
)
from synenv.simd.memory import filled, load, store

Array = Any  # flat float32
How = tuple[int, int, Any]  # the noise, the block's seeds, and the rule's constants

# Where the randomness of a presentation comes from: a synapse model, `Rule.noise`, or nowhere.
# The first three draw every weight. Under CELL, and CALM_CELL without its noise, cells are ±1.
NOISES = (*MODELS, "sum", "cell")
SUM, CELL, CALM, CALM_CELL = range(len(MODELS), len(NOISES) + 2)

SLIDING_RATE = 0.01  # γ of Eq. 30
TIME_AVERAGE_RATE = 0.01  # γ_x of Eq. 33
SOLVED = 0.99  # the sliding reward at which the paper stops training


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
    their Σ y²: see `learn` and `recall`.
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


@inlined
def _settle_all(layers: Any, state: Array, c: Any) -> None:
    for layer in layers:
        size = layer.sources * WIDTH
        for at in range(layer.start, layer.start + layer.groups * layer.record, layer.record):
            generator = load_generator(state, at)
            store_generator(
                state, at, settle(state, at + WEIGHTS, size, at + WEIGHTS + size, c, generator)
            )


@inlined
def _moved(lesson: Any, j: int) -> Floats:
    """Move the mean weights from source j of one group of cells, and return them."""
    (state, trial, inputs, seeds), (update, noise, broadcast, delay), at, cell = lesson
    x, mean_x, past_x, y, mean_y, power, gain = cell
    place = at + WEIGHTS + j * WIDTH
    pre, mu = of_each_seed(inputs, j, seeds), load(state, place)
    w = load(trial, place) if noise < SUM else mu
    synapse = Synapse(pre, mu, w, x, mean_x, past_x, y, mean_y, power, gain)
    mu += _change(update, synapse, broadcast, delay, trial, len(state) + place)
    store(state, place, mu)
    return mu


@inlined
def _change(update: Any, s: Synapse, b: Broadcast, delay: Any, traces: Array, at: int) -> Floats:
    change = update(s, b)
    if delay is not None:
        pace, kept, baseline = delay
        eligibility = update(s, Broadcast(filled(1), b.eta, b.lam, b.sigma))
        earlier = kept * load(traces, at)
        store(traces, at, earlier + eligibility + 1e-30)  # no denormals
        change = pace * (change + (b.reward - baseline) * earlier - baseline * eligibility)
    return change


@inlined
def learn(
    layers: Any,
    state: Array,
    trial: Array,
    activity: Array,
    how: How,
    update: Any,
    reward: Floats,
    delay: Any,
    upcoming: Any,
    backwards: bool,
) -> None:
    """Move every mean weight by the rule `update`.

    Unless `delay` is None, it is the scale of η, the share of a trace that stays, and the baseline.
    The reward then meets a trace of the rule's eligibility: what the rule would do for a reward of
    1. The λ term stays immediate.

    Unless `upcoming` is None, it is the next presentation's activity, with its inputs in place. The
    first layer sums those as its weights move, which saves a trip through memory. Going
    `backwards` at every other step starts with the weights that are still in the cache.
    """
    noise, seeds, constants = how
    broadcast = Broadcast(reward, constants.eta, constants.lam, load(state, SIGMA))
    rule = update, noise, broadcast, delay
    for depth in range(len(layers)):
        layer = layers[depth]
        arrays = state, trial, activity[layer.first_source * seeds :], seeds
        start, record, groups, sources = layer.start, layer.record, layer.groups, layer.sources
        for order in range(groups):
            group = groups - 1 - order if backwards else order
            at = start + group * record
            x, mean_x = load(trial, at + X), load(trial, at + MEAN_X)
            y, mean_y = load(trial, at + Y), load(trial, at + MEAN_Y)
            power, past_x = load(trial, at + POWER), load(state, at + PAST_X)
            lesson = arrays, rule, at, (x, mean_x, past_x, y, mean_y, power, layer.gain)
            if upcoming is not None and depth == 0:
                mean_sum, power = sum_and_power(_moved, lesson, upcoming, sources, seeds)
                store(upcoming, layer.first_cell * seeds + group * WIDTH, mean_sum)
                store(trial, at + POWER, power)
            else:
                for j in range(sources):
                    _moved(lesson, j)
            store(state, at + PAST_X, fma(TIME_AVERAGE_RATE, x - past_x, past_x))  # Eq. 33
    if is_constrained(constants):
        _settle_all(layers, state, constants)
    store(state, EPOCH_REWARD, load(state, EPOCH_REWARD) + reward)
    if delay is not None:
        store(state, BASELINE, fma(reward - delay[2], constants.baseline_rate, delay[2]))


@inlined
def end_epoch(state: Array, constants: Any) -> None:
    """Slide the average reward (Eq. 30) and quench the noise (Eq. 32)."""
    sliding, mean = load(state, SLIDING_REWARD), load(state, EPOCH_REWARD) / constants.epoch_steps
    sliding = fma(SLIDING_RATE, mean - sliding, sliding)
    # The paper never trains past SOLVED. Longer runs hold σ there: Rule A0 divides by it.
    room = 1 - np.minimum(sliding, SOLVED)
    store(state, SIGMA, constants.sigma * exp2(constants.alpha * log2(room)))
    store(state, SLIDING_REWARD, sliding)
    store(state, EPOCH_REWARD, 0.0)


@inlined
def has_solved(state: Array, seed: int) -> Any:
    return state[SLIDING_REWARD + seed] > SOLVED
