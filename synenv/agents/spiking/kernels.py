"""The compiled parts of a spiking policy: a step of the network, and a whole episode."""

from functools import cache
from typing import Any

import numba
import numpy as np

from synenv.envs.base import Array
from synenv.envs.spiking.neurons import MAX_INPUT, MEANS, counts_at, generator_words
from synenv.envs.spiking.simulator import BODIES, Dynamics, begin
from synenv.simd.compiler import FLOATS, ROWS, TABLE, Kernel, inlined, kernel
from synenv.simd.lanes import WIDTH, fma, whole_groups
from synenv.simd.linear import TILE, sum_rows, weighted_sum
from synenv.simd.memory import aligned_zeros, any_lane, load, store
from synenv.simd.random import load_generator, normal

_CUBE = numba.float32[:, :, ::1]
_MAX_NOISE_BYTES = 4 << 30


def packed(weights: Array, bias: Array) -> Array:
    """[group of 16 neurons, trace and then the bias, lane]"""
    groups = whole_groups(len(bias))
    wide = np.zeros((len(weights) + 1, groups * WIDTH), np.float32)
    wide[:-1, : len(bias)], wide[-1, : len(bias)] = weights, bias
    out = aligned_zeros((groups, len(wide), WIDTH))
    out[:] = wide.reshape(len(wide), groups, WIDTH).swapaxes(0, 1)
    return out


@inlined
def _fill(out: Any, source: Any) -> None:
    for j in range(len(out)):
        out[j] = source[j]


@inlined
def _gather(observation: Any, traces: Any, inputs: Any) -> None:
    """What arrives at the synapses: the observation, then any traces that the policy holds."""
    _fill(inputs[: len(observation)], observation)
    _fill(inputs[len(observation) :], traces)


@inlined
def _drive(weights: Any, group: int, summed: Any, noise: Any, inputs: Any, memory: Any) -> None:
    """Add the bias and any noise to a group's `summed` inputs, and hand them to its neurons."""
    drive = summed + load(weights[group], (weights.shape[1] - 1) * WIDTH)
    if len(noise):
        drive += weighted_sum(noise, group * WIDTH, noise.shape[1], inputs)
    store(memory, MEANS + group * WIDTH, np.minimum(np.maximum(drive, -MAX_INPUT), MAX_INPUT))


@inlined
def _think(
    innervate: Any, c: Any, weights: Any, noise: Any, inputs: Any, memory: Any, action: Any
) -> None:
    """One step. `memory` is the network's work array and then its traces; `noise` may be empty."""
    for group in range(len(weights)):
        summed = weighted_sum(weights[group], 0, WIDTH, inputs)
        _drive(weights, group, summed, noise, inputs, memory)
    innervate(c, memory, memory[len(memory) - 2 * c.neurons :], action)


@cache
def thinking(dynamics: Dynamics) -> Kernel:
    """One step for each of a batch of networks that share their weights.

    A row of `tile` is a network's inputs, then room for a group's sums. A batch of one needs only
    the inputs, which it leaves there.
    """
    innervate = dynamics.innervate

    def think(
        record: Any, weights: Any, noise: Any, seen: Any, tile: Any, memories: Any, actions: Any
    ) -> None:
        c, sources = record[0], weights.shape[1] - 1
        traces = memories.shape[1] - 2 * c.neurons
        for first in range(0, len(seen), TILE):
            rows = min(TILE, len(seen) - first)
            for i in range(rows):
                _gather(seen[first + i], memories[first + i][traces:], tile[i][:sources])
            if rows == 1:
                _think(
                    innervate, c, weights, noise, tile[0][:sources], memories[first], actions[first]
                )
                continue
            for group in range(len(weights)):
                sum_rows(weights[group], 0, sources, tile, rows, 0, sources, 1)
                for i in range(rows):
                    summed, inputs = load(tile[i], sources), tile[i][:sources]
                    _drive(weights, group, summed, noise, inputs, memories[first + i])
            for row in range(first, first + rows):
                innervate(c, memories[row], memories[row][traces:], actions[row])

    signature = numba.void(dynamics.constants_type, _CUBE, ROWS, TABLE, ROWS, ROWS, ROWS)
    return kernel(think, signature, f"the spiking network of {dynamics.name}")


@cache
def playing(dynamics: Dynamics) -> Kernel:
    """A whole episode, recorded. `inputs` gets a last row for the final observation."""
    start, advance, innervate = dynamics.start, dynamics.advance, dynamics.innervate

    def play(
        task: Any,
        bodies: Any,
        works: Any,
        traces: Any,
        key: int,
        episode: int,
        record: Any,
        weights: Any,
        noise: Any,
        memory: Any,
        action: Any,
        inputs: Any,
        spikes: Any,
        means: Any,
        rewards: Any,
    ) -> None:
        body, work, seen, c = bodies[0], works[0], traces[0], record[0]
        own_traces = memory[len(memory) - 2 * c.neurons :]
        spiking = memory if inputs.shape[1] > len(seen) else work  # whoever holds the neurons
        begin(start, task[0], body, work, seen, key, episode)
        _gather(seen, own_traces, inputs[0])
        for t in range(len(rewards)):
            _think(innervate, c, weights, noise[t], inputs[t], memory, action)
            rewards[t] = advance(task[0], body, work, seen, action)
            _gather(seen, own_traces, inputs[t + 1])
            _fill(means[t], spiking[MEANS:])
            _fill(spikes[t], spiking[counts_at(c.neurons) :])

    constants = dynamics.constants_type
    task = constants, BODIES, ROWS, ROWS, numba.int64, numba.int64
    network, recorded = (constants, _CUBE, _CUBE, FLOATS, FLOATS), (ROWS, ROWS, ROWS, FLOATS)
    signature = numba.void(*task, *network, *recorded)
    return kernel(play, signature, f"an episode of {dynamics.name}")


@cache
def _discounting() -> Kernel:
    def discount(values: Any, factor: Any) -> None:
        for t in range(len(values) - 2, -1, -1):
            now, later = values[t], values[t + 1]
            for i in range(len(now)):
                now[i] += factor * later[i]

    return kernel(discount, numba.void(ROWS, numba.float32), "discounting")


def discounted_sums(values: Array, factor: float) -> Array:
    """Σ_{u ≥ t} factor^(u − t) values[u], for each step t and each column."""
    sums = np.array(values, np.float32, order="C")
    _discounting()(sums, factor)
    return sums


@cache
def _wandering() -> Kernel:
    def wander(out: Any, spread: Any, size: int, steps: int, alpha: float, words: Any) -> None:
        generator, fresh = load_generator(words, 0), np.sqrt(1 - alpha * alpha)
        for t in range(steps):
            for j in range(0, size, WIDTH):
                scale = load(spread, j)
                value = scale
                if any_lane(scale != 0):
                    xi, generator = normal(generator)
                    value = scale * xi
                    if t:
                        value = fma(alpha, load(out, (t - 1) * size + j), fresh * value)
                store(out, t * size + j, value)

    signature = numba.void(FLOATS, FLOATS, numba.int64, numba.int64, numba.float64, FLOATS)
    return kernel(wander, signature, "weight noise")


def wandering_noise(spread: Array, alpha: float, steps: int, random: np.random.Generator) -> Array:
    """[step, *spread.shape] of stationary Gaussian AR(1) noise with coefficient `alpha`."""
    if 4 * steps * spread.size > _MAX_NOISE_BYTES:
        raise ValueError("an episode's weight noise needs over 4 GiB: use fewer neurons or steps")
    # Lanes are read and written whole, so both arrays get some slack.
    out = np.empty(steps * spread.size + WIDTH, np.float32)
    scales = np.r_[spread.ravel(), np.zeros(WIDTH)].astype(np.float32)
    _wandering()(out, scales, spread.size, steps, alpha, generator_words(random))
    return out[:-WIDTH].reshape(steps, *spread.shape)
