"""What a block learns from one presentation, and from an epoch. `network` has the terms."""

from typing import Any

import numpy as np

from synenv.agents.layered.layout import (
    BASELINE,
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
from synenv.agents.layered.network import SUM, Array, How
from synenv.agents.rules import Broadcast, Synapse
from synenv.agents.synapses import is_constrained, settle
from synenv.simd.compiler import inlined
from synenv.simd.lanes import WIDTH, Floats, fma
from synenv.simd.linear import of_each_seed, sum_and_power
from synenv.simd.maths import exp2, log2
from synenv.simd.memory import filled, load, store
from synenv.simd.random import load_generator, store_generator

SLIDING_RATE = 0.01  # γ of Eq. 30
TIME_AVERAGE_RATE = 0.01  # γ_x of Eq. 33
SOLVED = 0.99  # the sliding reward at which the paper stops training


@inlined
def _settle_all(layers: Any, state: Array, c: Any) -> None:
    for layer in layers:
        size = layer.sources * WIDTH
        for at in range(layer.start, layer.start + layer.groups * layer.record, layer.record):
            generator = load_generator(state, at)
            generator = settle(state, at + WEIGHTS, size, at + WEIGHTS + size, c, generator)
            store_generator(state, at, generator)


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
