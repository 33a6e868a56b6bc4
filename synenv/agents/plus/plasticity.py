"""How the synapses of A+ change. Eligibility is the cell's credit times what the synapse hears.

For an output cell the credit is its teaching signal. Synapses from the inputs hear ũ for this.
"""

from typing import NamedTuple

from synenv.agents.plus.inputs import dot
from synenv.agents.plus.settings import PlusSettings
from synenv.agents.plus.state import Net, Plus, Response
from synenv.agents.synapses import settle
from synenv.simd.compiler import inlined
from synenv.simd.lanes import fma
from synenv.simd.memory import load, store
from synenv.simd.types import WIDTH, Floats, Strip, Value, Vector, single, sqrt, where

HIDDEN_SOURCES = 12  # a hidden synapse's rate is the outputs' times this over its cell's sources
HIDDEN_DECAY = 0.004  # as a share of the outputs'
_TINY = 1e-15  # keeps idle traces and their squares from decaying into slow denormals


class Lesson(NamedTuple):
    """What is broadcast to the synapses that keep traces."""

    error: float  # δ
    rate: float  # η
    fading: float  # γλ, or 0 at the start of an episode
    recency: float  # the share of this step in the running mean of the square
    pull: float  # of the outputs towards 0


@inlined
def _mean_length(net: Net, depth: int, length: float, step: int) -> float:
    net.lengths[depth] += single(max(1 / (step + 1), 0.01)) * (length - net.lengths[depth])
    return float(net.lengths[depth])


@inlined
def correct(c: PlusSettings, net: Net, r: Response, k: int, error: float, step: int) -> None:
    """w ← w + η δ eligibility / ⟨|eligibility of the layer|²⟩, where only output k is taught."""
    # Backwards through memory, which meets the weights of a large net while they are in the cache.
    for depth in range(-1 if c.frozen else len(net.layers) - 1, -1, -1):
        layer, credit, pre = net.layers[depth], r.layers[depth].credit, r.sent[depth].h
        length = dot(credit, credit) * dot(pre, pre)
        rate = single(
            c.hidden_eta * error / (_mean_length(net, depth, length, step) + c.least_length)
        )
        for group in range(layer.groups - 1, -1, -1):
            weights, post = layer[group].weights, load(credit, group * WIDTH) * rate
            for j in range(len(pre)):
                weights[j] = fma(post, pre[j], weights[j])
    length = single(0)
    for i in range(len(net.readouts)):
        gain, pre = net.readouts[i].gain, r.sent[net.readouts[i].depth].h
        length += gain * gain * dot(pre, pre)
    rate = single(c.output_eta * error / (_mean_length(net, len(net.layers), length, step) + _TINY))
    for i in range(len(net.readouts)):
        readout = net.readouts[i]
        row, pre = readout.weights[k], r.sent[readout.depth].h
        for j in range(0, len(pre), WIDTH):
            store(row, j, fma(load(pre, j), rate * readout.gain, load(row, j)))


@inlined
def _follow_trace(
    synapses: tuple[Strip, Strip, Strip] | tuple[Vector, Vector, Vector],
    at: int,
    eligibility: Floats,
    pull: Value,
    rate: float,
    lesson: Lesson,
) -> None:
    """e ← γλ e + eligibility;  d = δ e − pull;  w ← w + η d / √⟨d²⟩"""
    weights, powers, traces = synapses
    trace = fma(load(traces, at), lesson.fading, eligibility + _TINY)
    change, power = fma(trace, lesson.error, -pull), load(powers, at)
    power = fma(fma(change, change, _TINY) - power, lesson.recency, power)
    store(traces, at, trace)
    store(powers, at, power)
    store(weights, at, fma(change / sqrt(power), rate, load(weights, at)))


@inlined
def reinforce(c: PlusSettings, net: Net, r: Response, lesson: Lesson) -> None:
    for depth in range(0 if c.frozen else len(net.layers)):
        layer, own, pre = net.layers[depth], r.layers[depth], r.sent[depth].h
        rate = single(lesson.rate * min(HIDDEN_SOURCES / len(pre), 0.6))
        for group in range(layer.groups):
            cells, credit = layer[group], load(own.credit, group * WIDTH)
            strips = cells.weights, cells.powers, own.synapses[group].traces
            for j in range(len(pre)):
                _follow_trace(strips, j * WIDTH, credit * pre[j], single(0), rate, lesson)
    for i in range(len(net.readouts)):
        readout, pre = net.readouts[i], r.sent[net.readouts[i].depth].h
        for k in range(len(r.q)):
            rows = readout.weights[k], readout.powers[k], r.readouts[i].traces[k]
            for j in range(0, len(pre), WIDTH):
                v = load(pre, j) * readout.gain
                pull = v * (lesson.pull * r.q[k])
                _follow_trace(rows, j, v * r.teaching[k], pull, lesson.rate, lesson)


@inlined
def _shrink(weights: Strip | Vector, size: int, share: float) -> None:
    for at in range(0, size, WIDTH):
        weight = load(weights, at) * max(0.5, 1 - share)
        store(weights, at, where(abs(weight) < _TINY, 0.0, weight))


@inlined
def decay(c: PlusSettings, net: Net, r: Response, steps: float) -> None:
    """Shrink all weights but the outputs' biases, as much as `steps` at the first rates would."""
    for depth in range(0 if c.frozen else len(net.layers)):
        layer, size = net.layers[depth], WIDTH * len(r.sent[depth].h)
        for group in range(layer.groups):
            _shrink(layer[group].weights, size, steps * c.hidden_eta * c.decay * HIDDEN_DECAY)
    for i in range(len(net.readouts)):
        last = len(r.sent[net.readouts[i].depth].h) - 1
        for k in range(len(r.q)):
            row = net.readouts[i].weights[k]
            bias = row[last]
            _shrink(row, last, steps * c.output_eta * c.decay)
            row[last] = bias


@inlined
def _approach(kept: Strip | Vector, weights: Strip | Vector, size: int, share: float) -> None:
    for at in range(0, size, WIDTH):
        store(kept, at, fma(load(weights, at) - load(kept, at), share, load(kept, at)))


@inlined
def average(plus: Plus, r: Response, share: float) -> None:
    """Move the weights that predictions use towards the actor's."""
    for depth in range(len(plus.actor.layers)):
        kept, layer = plus.average.layers[depth], plus.actor.layers[depth]
        for group in range(layer.groups):
            size = WIDTH * len(r.sent[depth].h)
            _approach(kept[group].weights, layer[group].weights, size, share)
            kept[group].centre = layer[group].centre
    for i in range(len(plus.actor.readouts)):
        weights = plus.actor.readouts[i].weights
        _approach(plus.average.readouts[i].weights[0], weights[0], weights.size, share)


@inlined
def constrain(c: PlusSettings, plus: Plus, net: Net, r: Response) -> None:
    """Put the weights where imperfect hardware lets them be."""
    generator = plus.generator
    for depth in range(len(net.layers)):
        layer, size = net.layers[depth], WIDTH * len(r.sent[depth].h)
        for group in range(layer.groups):
            generator = settle(c, layer[group].weights, layer[group].pins, size, generator)
    for i in range(len(net.readouts)):
        weights, pins = net.readouts[i].weights, net.readouts[i].pins
        generator = settle(c, weights[0], pins[0], weights.size, generator)
    plus.generator = generator
