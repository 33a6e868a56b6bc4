"""The network of A+ and its one update. The actor and the critic are both such a network.

A hidden cell knows its input x, drawn through noisy synapses, and its mean ⟨x⟩, as in Rules A. It
passes on h = f(x) and the fluctuation h − f(⟨x⟩), so an output cell k knows its own input q_k and
how much of it, Δ_k, is due to hidden noise. Each output cell has a teaching signal t_k. The sum
Σ t_k Δ_k is broadcast, and takes the place of the reward in Rule A. No signal travels backwards.

A `net` record holds offsets into `state` and `memory`. Hidden cells fill the lanes.
"""

from typing import Any

import numpy as np

from synenv.agents.synapses import BERNOULLI, GAUSSIAN, transmit
from synenv.simd.compiler import inlined
from synenv.simd.lanes import WIDTH, Floats, fma
from synenv.simd.linear import sum_rows, weighted_sum
from synenv.simd.memory import filled, load, repeat, store, total
from synenv.simd.random import load_generator, normal, store_generator

GENERATOR = 0  # its offset in the state
NOISY, CALM, SUMMED = range(3)  # how it responds; the last is calm, after `sum_tile`
_TINY = 1e-20  # keeps idle traces from decaying into slow denormals


@inlined
def bump(x: Floats) -> Floats:
    """f. Unlike tanh it is even, so one cell can pick out a band, such as "exactly two"."""
    return 2 / fma(x, x, 1.0)


@inlined
def _transmit_all(c: Any, state: Any, first: int, u: Any, generator: Any) -> Any:
    """x − ⟨x⟩ and its variance, for synapses whose sum is not Gaussian."""
    deviation = variance = filled(0)
    for j in range(c.inputs):
        mu, pre = load(state, first + j * WIDTH), repeat(u, j)
        drawn, generator = transmit(mu, c.sigma, c, c.model, generator)
        own = mu * mu * (1 / c.release - 1) if c.model == BERNOULLI else filled(c.sigma**2)
        deviation, variance = fma(drawn, pre, deviation), fma(own, pre * pre, variance)
    return deviation, variance, generator


@inlined
def sum_tile(net: Any, c: Any, state: Any, tile: Any, rows: int) -> None:
    """Put ⟨x⟩ where v will go, in each of a few memories that hold their u."""
    for cell in range(0, c.cells, WIDTH):
        sum_rows(state, net.hidden + cell * c.inputs, c.inputs, tile, rows, c.u, net.v + cell, 1)


@inlined
def respond(
    net: Any, c: Any, state: Any, memory: Any, u: Any, power: Any, centring: Any, mode: int
) -> Any:
    """Work out each q_k for the inputs `u`, whose square is `power`. Returns |v|².

    v is what the outputs see: the centred hidden cells, then the inputs. Unless the `mode` is
    NOISY, h is averaged over its noise.
    """
    noisy = mode == NOISY
    spread = c.sigma * np.sqrt(power)
    generator = load_generator(state, GENERATOR)
    v_power = filled(0)
    for cell in range(0, c.cells, WIDTH):
        first = net.hidden + cell * c.inputs
        if mode == SUMMED:
            mean_x = load(memory, net.v + cell)
        else:
            mean_x = weighted_sum(state, first, WIDTH, u[: c.inputs])
        mean_h, centre = bump(mean_x), load(state, net.centres + cell)
        scale = load(state, c.scales + cell)  # 1/√H, and 0 in spare lanes
        if noisy:
            if c.model == GAUSSIAN:
                xi, generator = normal(generator)
                h = bump(fma(xi, spread, mean_x))
            else:
                deviation, variance, generator = _transmit_all(c, state, first, u, generator)
                h, xi = bump(mean_x + deviation), deviation * spread / (variance + _TINY)
            store(memory, net.xi + cell, xi)
            store(state, net.centres + cell, fma(h - centre, centring, centre))
        else:
            node = spread * 3**0.5  # three-point Gauss-Hermite quadrature
            h = (bump(mean_x - node) + bump(mean_x + node) + 4 * mean_h) * (1 / 6)
        v = (h - centre) * scale
        store(memory, net.v + cell, v)
        store(memory, net.fluctuation + cell, (h - mean_h) * scale)
        v_power = fma(v, v, v_power)
    if noisy:
        store_generator(state, GENERATOR, generator)
    for j in range(0, c.row - c.cells, WIDTH):
        store(memory, net.v + c.cells + j, load(u, j) * c.direct)
    for k in range(net.outputs):
        row, q = net.output + k * c.row, filled(0)
        for j in range(0, c.row, WIDTH):
            q = fma(load(state, row + j), load(memory, net.v + j), q)
        memory[net.q + k] = total(q)
    return total(v_power) + c.direct * c.direct * power


@inlined
def fluctuation(net: Any, c: Any, state: Any, memory: Any, k: int) -> Any:
    """Δ_k"""
    row, delta = net.output + k * c.row, filled(0)
    for j in range(0, c.cells, WIDTH):
        delta = fma(load(state, row + j), load(memory, net.fluctuation + j), delta)
    return total(delta)


@inlined
def _move(
    state: Any, at: int, memory: Any, trace_at: int, pre: Any, post: Any, rate: Any, decay: Any
) -> None:
    """Add rate · pre · post to a weight, by way of its trace unless `decay` is None."""
    if decay is None:
        store(state, at, fma(pre, post * rate, load(state, at)))
    else:
        trace = fma(load(memory, trace_at), decay, fma(pre, post, _TINY))
        store(memory, trace_at, trace)
        store(state, at, fma(trace, rate, load(state, at)))


@inlined
def teach_output(
    net: Any, c: Any, state: Any, memory: Any, k: int, teaching: Any, rate: Any, decay: Any
) -> None:
    """The eligibility of a synapse of output k is t_k v_j."""
    row = k * c.row
    for j in range(0, c.row, WIDTH):
        v = load(memory, net.v + j)
        at, trace_at = net.output + row + j, net.output_traces + row + j
        _move(state, at, memory, trace_at, v, teaching, rate, decay)


@inlined
def teach_hidden(
    net: Any, c: Any, state: Any, memory: Any, u: Any, power: Any, sway: Any, rate: Any, decay: Any
) -> None:
    """Rule A0 with `sway` = Σ t_k Δ_k for the reward: sway (x − ⟨x⟩) u_j / σ_x², over |u|²."""
    gain = sway / (c.sigma * np.sqrt(power) * power)
    for cell in range(0, c.cells, WIDTH):
        post, first = load(memory, net.xi + cell) * gain, cell * c.inputs
        for j in range(c.inputs):
            at = first + j * WIDTH
            pre = repeat(u, j)
            _move(state, net.hidden + at, memory, net.hidden_traces + at, pre, post, rate, decay)
