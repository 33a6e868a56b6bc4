"""How A+ acts and what it teaches its outputs.

While every episode has been one Discrete choice, the chosen output learns to predict its reward.
From the first longer episode on, and always for Box actions, the outputs are an actor's, and a
critic of the same build broadcasts its TD error.
"""

import math
from typing import Any

import numpy as np

from synenv.agents.engine import GOING, PREDICTING, TERMINATED
from synenv.agents.plus.network import (
    CALM,
    GENERATOR,
    NOISY,
    SUMMED,
    fluctuation,
    respond,
    sum_tile,
    teach_hidden,
    teach_output,
)
from synenv.agents.synapses import is_constrained, settle
from synenv.simd.compiler import inlined
from synenv.simd.lanes import WIDTH, fma
from synenv.simd.maths import tanh_of
from synenv.simd.memory import filled, load, store, total
from synenv.simd.random import load_generator, normal, store_generator

ACTOR, CRITIC, AVERAGE = range(3)  # the nets of a plan
# Scalars in the state, after the generator.
DELAYED, NOISE, INPUT_POWER = range(4 * WIDTH, 4 * WIDTH + 3)
GRADED, LOW, HIGH, SUCCESS, VARIETY, LAST_WIN = range(INPUT_POWER + 1, INPUT_POWER + 7)  # one-step
REWARD_POWER, ERROR_POWER = range(LAST_WIN + 1, LAST_WIN + 3)  # delayed
LAST_TAUGHT = ERROR_POWER + 1  # the step, less its high bits
# Scalars in a memory. UNDER_WAY is 0 at the start of an episode, and else 1.
U_POWER, V_POWER, CHOICE, UNDER_WAY, TAUGHT_THEN = range(5)

UPKEEP_STEPS = 32
_F = np.float32
_FEW_EXAMPLES = 170
_SLOWLY = _F(0.002)


@inlined
def standardise(c: Any, state: Any, seen: Any, u: Any, rate: Any) -> Any:
    """u = the clipped z-scores, scaled to a mean square length of 1, then the bias. Returns |u|².

    The running statistics move `rate` of the way to what is seen.
    """
    u[len(seen)] = 0
    for j in range(len(seen)):
        u[j] = seen[j]
    squares = filled(0)
    for j in range(0, c.row - c.cells, WIDTH):
        x, mean, variance = load(u, j), load(state, c.means + j), load(state, c.variances + j)
        if rate:
            moved = fma(x - mean, rate, mean)
            mean, variance = moved, fma((x - mean) * (x - moved) - variance, rate, variance)
            store(state, c.means + j, mean)
            store(state, c.variances + j, variance)
        z = np.where(variance == 0, 0.0, (x - mean) / np.sqrt(variance))
        z = np.minimum(np.maximum(z, -c.clip), c.clip)
        store(u, j, z)
        squares = fma(z, z, squares)
    power = total(squares)
    if rate:
        state[INPUT_POWER] += rate * (power - state[INPUT_POWER])
    scale = _F(1) / np.sqrt(state[INPUT_POWER] + _F(0.1))
    for j in range(0, c.row - c.cells, WIDTH):
        store(u, j, load(u, j) * scale)
    u[len(seen)] = c.bias
    return power * scale * scale + c.bias * c.bias


@inlined
def _centring(step: int) -> Any:
    return _F(0 if step == PREDICTING else max(1 / (step + 2), 1e-3))


@inlined
def _choose(c: Any, drives: Any, out: Any) -> None:
    best = 0
    for k in range(c.actions):
        best = k if drives[k] > drives[best] else best
        if not c.discrete:
            out[1 + k] = tanh_of(drives[k])
    out[0] = best


@inlined
def act(plan: Any, c: Any, state: Any, memory: Any, seen: Any, out: Any, step: int) -> None:
    net, u = plan[ACTOR], memory[c.u :]
    power = standardise(c, state, seen, u, _F(0 if step == PREDICTING else 1 / (step + 1)))
    memory[U_POWER] = power
    memory[V_POWER] = respond(net, c, state, memory, u, power, _centring(step), NOISY)
    generator = load_generator(state, GENERATOR)
    kept = c.noise_memory if memory[UNDER_WAY] else _F(0)
    for k in range(0, c.actions, WIDTH):
        zeta, generator = normal(generator)
        zeta = fma(load(memory, c.zeta + k), kept, zeta * np.sqrt(_F(1) - kept * kept))
        store(memory, c.zeta + k, zeta)
        store(memory, c.drives + k, fma(zeta, state[NOISE], load(memory, net.q + k)))
    store_generator(state, GENERATOR, generator)
    _choose(c, memory[c.drives :], out)
    memory[CHOICE], memory[TAUGHT_THEN] = out[0], state[LAST_TAUGHT]


@inlined
def recall(plan: Any, c: Any, state: Any, tile: Any, seen: Any, outs: Any) -> None:
    net, rows = plan[AVERAGE], len(seen)
    for row in range(rows):
        tile[row, U_POWER] = standardise(c, state, seen[row], tile[row][c.u :], _F(0))
    if rows > 1:
        sum_tile(net, c, state, tile, rows)
    for row in range(rows):
        memory, mode = tile[row], SUMMED if rows > 1 else CALM
        respond(net, c, state, memory, memory[c.u :], memory[U_POWER], _F(0), mode)
        _choose(c, memory[net.q :], outs[row])


@inlined
def _balance(state: Any) -> Any:
    """Near 1 if several actions pay off, and near 0 if one nearly always does.

    A rare class looks just like wrong labels, so what guards against those is scaled by this.
    """
    return min(_F(2.2) * state[VARIETY], _F(1))


@inlined
def _predict_reward(net: Any, c: Any, state: Any, memory: Any, reward: float, step: int) -> None:
    r, low, high = _F(reward), state[LOW], state[HIGH]
    if low < high and r != low and r != high:
        state[GRADED] = 1
    state[LOW], state[HIGH] = low, high = min(low, r), max(high, r)
    k = int(memory[CHOICE])
    target = (r - low + r - high) / (high - low) if low < high else _F(0)
    state[SUCCESS] += _SLOWLY * (target - state[SUCCESS])
    if target > 0:
        state[VARIETY] += _SLOWLY * ((k != state[LAST_WIN]) - state[VARIETY])
        state[LAST_WIN] = k
    if memory[TAUGHT_THEN] != state[LAST_TAUGHT]:
        # Other copies of the environment have taught it since. A sum of stale errors overshoots.
        u = memory[c.u :]
        memory[V_POWER] = respond(net, c, state, memory, u, memory[U_POWER], _F(0), NOISY)
    state[LAST_TAUGHT] = 1 + step % (1 << 23)
    error = target - tanh_of(memory[net.q + k])
    if not state[GRADED]:
        # Give up on a confident mistake, which is likely a wrong label. With two levels of reward
        # this cannot change which action ranks first; with more it could.
        error *= _F(1) - _balance(state) * error * error / _F(4)
    pace = _F(1 / math.sqrt(1 + step / c.eta_steps))
    if not c.frozen:
        sway, u = error * fluctuation(net, c, state, memory, k), memory[c.u :]
        teach_hidden(net, c, state, memory, u, memory[U_POWER], sway, c.hidden_eta * pace, None)
    teach_output(net, c, state, memory, k, error / memory[V_POWER], c.output_eta * pace, None)


@inlined
def _criticise(
    net: Any, c: Any, state: Any, memory: Any, reward: float, seen: Any, ending: int, step: int
) -> Any:
    """Teach the critic by TD(λ), and return its error."""
    state[REWARD_POWER] += (reward * reward - state[REWARD_POWER]) / (step + 1)
    error = 10 * (1 - c.gamma) * reward / math.sqrt(state[REWARD_POWER] + 1e-30)
    if ending != TERMINATED:  # truncation bootstraps
        after = memory[c.next_u :]
        power = standardise(c, state, seen, after, _F(0))
        respond(net, c, state, memory, after, power, _F(0), CALM)
        error += c.gamma * memory[net.q]
    u, power = memory[c.u :], memory[U_POWER]
    respond(net, c, state, memory, u, power, _F(0), CALM)
    error -= memory[net.q]
    v_power = respond(net, c, state, memory, u, power, _centring(step), NOISY)
    rate = _F(error / math.sqrt(1 + step / c.critic_steps))
    decay = c.gamma * c.critic_lam if memory[UNDER_WAY] else _F(0)
    if not c.frozen:
        # Large output weights make a hidden weight count for more, so slow it by their size.
        squares = filled(0)
        for j in range(net.output, net.output + c.row, WIDTH):
            squares = fma(load(state, j), load(state, j), squares)
        slowed = c.critic_hidden_eta * rate / _F(1 + 0.1 * total(squares) / c.cells)
        sway = fluctuation(net, c, state, memory, 0)
        teach_hidden(net, c, state, memory, u, power, sway, slowed, decay)
    teach_output(net, c, state, memory, 0, _F(1) / v_power, c.critic_output_eta * rate, decay)
    return error


@inlined
def _reinforce(net: Any, c: Any, state: Any, memory: Any, error: float, step: int) -> None:
    """Teach the actor. t_k is the eligibility of q_k: how it made the action taken more likely."""
    state[ERROR_POWER] += max(1 / (step + 1), 2e-4) * (error * error - state[ERROR_POWER])
    error = min(max(error / math.sqrt(state[ERROR_POWER] + 1e-12), -5), 5)
    pace, decay = 1 / (1 + step / c.actor_steps), c.gamma * c.lam if memory[UNDER_WAY] else _F(0)
    q, teaching = memory[net.q :][: c.actions], memory[c.zeta :]
    if c.discrete:
        # The largest of Gaussians is close to a softmax at this temperature.
        top, mass = q[int(memory[CHOICE])], 0.0
        for k in range(c.actions):
            teaching[k] = math.exp(1.25 * min((q[k] - top) / state[NOISE], 30))
            mass += teaching[k]
        for k in range(c.actions):
            teaching[k] = 2 * ((k == memory[CHOICE]) - teaching[k] / mass)
    sway, length = _F(0), np.sqrt(memory[V_POWER])
    rate = _F(c.actor_output_eta * pace)
    for k in range(c.actions):
        sway += teaching[k] * fluctuation(net, c, state, memory, k)
        teach_output(net, c, state, memory, k, teaching[k] / length, _F(rate * error), decay)
        # Pull q towards 0, so that the noise never stops mattering.
        pull = -q[k] / length * c.actor_decay
        teach_output(net, c, state, memory, k, pull, rate, None)
    if not c.frozen:
        rate = _F(c.actor_hidden_eta * pace * error)
        teach_hidden(net, c, state, memory, memory[c.u :], memory[U_POWER], sway, rate, decay)


@inlined
def _decay(net: Any, c: Any, state: Any, step: int) -> None:
    steps = UPKEEP_STEPS / math.sqrt(1 + step / c.eta_steps) * min(1, _FEW_EXAMPLES / c.examples)
    hidden = 1 if c.frozen else max(0.5, 1 - steps * c.hidden_eta * c.hidden_decay)
    # The outputs decay only once things go well: earlier, it would drown a weak signal.
    steps *= max(state[SUCCESS], 0.1) ** 2 * _balance(state) * 2 / c.actions**2
    output = max(0.5, 1 - steps * c.output_eta * c.output_decay)
    direct = max(0.5, 1 - steps * c.output_eta * c.direct_decay)
    for at in range(net.hidden, net.centres, WIDTH):
        factor = (
            hidden if at < net.output else output if (at - net.output) % c.row < c.cells else direct
        )
        weight = load(state, at) * factor
        store(state, at, np.where(abs(weight) < 1e-20, 0.0, weight))


@inlined
def _average(plan: Any, c: Any, state: Any, step: int) -> None:
    """Move the weights that predictions use. Hardware with few levels has no room for averages."""
    share = 1 if c.spacing else min(1, UPKEEP_STEPS * c.averaging / (step + 1))
    net, offset = plan[ACTOR], plan[AVERAGE].hidden - plan[ACTOR].hidden
    for at in range(net.hidden, net.centres + c.cells, WIDTH):
        average = load(state, at + offset)
        store(state, at + offset, fma(load(state, at) - average, share, average))


@inlined
def learn(
    plan: Any, c: Any, state: Any, memory: Any, reward: float, seen: Any, ending: int, step: int
) -> bool:
    if ending != TERMINATED or not c.discrete:
        state[DELAYED] = 1
    if state[DELAYED]:
        error = _criticise(plan[CRITIC], c, state, memory, reward, seen, ending, step)
        _reinforce(plan[ACTOR], c, state, memory, error, step)
    else:
        _predict_reward(plan[ACTOR], c, state, memory, reward, step)
    memory[UNDER_WAY] = ending == GOING
    if step % UPKEEP_STEPS == UPKEEP_STEPS - 1 and not state[DELAYED]:
        _decay(plan[ACTOR], c, state, step)
    if is_constrained(c):
        generator = load_generator(state, GENERATOR)
        for net in plan[: CRITIC + 1 if state[DELAYED] else CRITIC]:
            generator = settle(state, net.hidden, net.centres - net.hidden, net.pins, c, generator)
        store_generator(state, GENERATOR, generator)
    if step % UPKEEP_STEPS == UPKEEP_STEPS - 1:
        _average(plan, c, state, step)
        if c.quenching:
            state[NOISE] = c.output_noise / (1 + step * c.quenching) ** (1 / 3)
    return False
