"""One presentation: the network answers, then learns from the reward.

Every training loop is built from these functions. They work on one block (see `layout`), and
`seeds`, the block's size, is a constant by the time they are compiled.
"""

from typing import Any

import numpy as np

from synenv.agents.layout import (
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
from synenv.simd.compiler import inlined
from synenv.simd.lanes import WIDTH, Floats, fma
from synenv.simd.maths import exp2, load_generator, log2, normal, store_generator, uniform
from synenv.simd.memory import load, repeat, store

Array = Any  # flat float32

# Where the randomness of a presentation comes from: `Rule.noise`, or nowhere.
SUM, SYNAPSE, CELL, NONE = range(4)
NOISES = {"sum": SUM, "synapse": SYNAPSE, "cell": CELL}

SLIDING_RATE = 0.01  # γ of Eq. 30
TIME_AVERAGE_RATE = 0.01  # γ_x of Eq. 33
SOLVED = 0.99  # the sliding reward at which the paper stops training


@inlined
def of_each_seed(array: Array, index: int, seeds: int) -> Floats:
    """Row `index` of an [index, seed] array, with each seed's value in that seed's lanes."""
    return repeat(array, index) if seeds == 1 else load(array, index * WIDTH)


@inlined
def add_bias(activity: Array, first: int, seeds: int) -> None:
    for at in range(0, BIAS_CELLS * seeds, WIDTH):
        store(activity, first * seeds + at, 1.0)


@inlined
def forward(
    layers: Any, state: Array, trial: Array, activity: Array, noise: int, binary: bool, seeds: int
) -> None:
    """Propagate the inputs in `activity`. Output cells leave their x there instead of tanh x.

    Cells are ±1 if `binary`. Unless `noise` is NONE, `trial` gets what the rules will need.
    """
    sigma = load(state, SIGMA)
    zero = sigma * 0
    for depth in range(len(layers)):
        layer = layers[depth]
        first, sources, gain = layer.first_source, layer.sources, layer.gain
        first_cell, is_output = layer.first_cell, depth == len(layers) - 1
        for group in range(layer.groups):
            at = layer.start + group * layer.record
            generator = load_generator(state, at)
            mean_sum = drawn_sum = power = zero
            for j in range(sources):
                pre = of_each_seed(activity, first + j, seeds)
                mu = load(state, at + WEIGHTS + j * WIDTH)
                mean_sum = fma(mu, pre, mean_sum)  # Eq. 18
                power = fma(pre, pre, power)  # the same for every cell, but free while Eq. 18 waits
                if noise == SYNAPSE:
                    xi, generator = normal(generator)
                    w = fma(sigma, xi, mu)  # Eq. 25
                    store(trial, at + WEIGHTS + j * WIDTH, w)
                    drawn_sum = fma(w, pre, drawn_sum)  # Eq. 1
            if noise == SUM:
                xi, generator = normal(generator)
                drawn_sum = fma(sigma * np.sqrt(power), xi, mean_sum)  # Eqs. 17 and 19
            elif noise != SYNAPSE:
                drawn_sum = mean_sum
            x, mean_x = gain * drawn_sum, gain * mean_sum
            drive, y, mean_y = x, np.tanh(x), np.tanh(mean_x)  # Eq. 31
            if noise == CELL:
                threshold, generator = uniform(generator)
                drive = mean_y - threshold  # positive with probability (1 + tanh x) / 2
            if binary:
                y = np.where(drive > 0, 1.0, -1.0)
            store(activity, first_cell * seeds + group * WIDTH, drive if is_output else y)
            if noise != NONE:
                store_generator(state, at, generator)
                store(trial, at + X, x)
                store(trial, at + MEAN_X, mean_x)
                store(trial, at + Y, y)
                store(trial, at + MEAN_Y, mean_y)
                store(trial, at + POWER, power)
        add_bias(activity, first_cell + layer.cells, seeds)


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
def learn(
    layers: Any,
    state: Array,
    trial: Array,
    activity: Array,
    reward: Floats,
    constants: Any,
    update: Any,
    noise: int,
    seeds: int,
) -> None:
    """Move every mean weight by the rule `update`."""
    broadcast = Broadcast(reward, constants.eta, constants.lam, load(state, SIGMA))
    for depth in range(len(layers)):
        layer = layers[depth]
        first, sources, gain = layer.first_source, layer.sources, layer.gain
        for group in range(layer.groups):
            at = layer.start + group * layer.record
            x, mean_x = load(trial, at + X), load(trial, at + MEAN_X)
            y, mean_y = load(trial, at + Y), load(trial, at + MEAN_Y)
            power, past_x = load(trial, at + POWER), load(state, at + PAST_X)
            for j in range(sources):
                place = at + WEIGHTS + j * WIDTH
                pre, mu = of_each_seed(activity, first + j, seeds), load(state, place)
                w = load(trial, place) if noise == SYNAPSE else mu
                synapse = Synapse(pre, mu, w, x, mean_x, past_x, y, mean_y, power, gain)
                store(state, place, mu + update(synapse, broadcast))
            store(state, at + PAST_X, fma(TIME_AVERAGE_RATE, x - past_x, past_x))  # Eq. 33
    store(state, EPOCH_REWARD, load(state, EPOCH_REWARD) + reward)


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
