"""What A+ teaches its outputs.

While every episode has been one Discrete choice, the chosen output learns to predict its reward.
From the first longer episode on, and always for other actions, the outputs are an actor's, and a
critic of the same build broadcasts its TD error.
"""

import math

from synenv.agents.engine import Outcome
from synenv.agents.plus.credit import assign_credit
from synenv.agents.plus.inputs import copy, find_novelty, standardise
from synenv.agents.plus.network import respond
from synenv.agents.plus.plasticity import Lesson, average, constrain, correct, decay, reinforce
from synenv.agents.plus.settings import PlusSettings
from synenv.agents.plus.state import Plus, PlusMemory, Rewards
from synenv.envs.compiled.dynamics import TERMINATED
from synenv.simd.compiler import called, inlined
from synenv.simd.maths import tanh_of
from synenv.simd.types import single

UPKEEP_STEPS = 32
AVERAGING = 6  # predictions use the weights of about the last sixth of the run
RECENCY = 3e-4  # of the running means of squares
SETTLED = 1.5  # the actor slows once the TD errors are this many times below their lifelong size
NARROWING_RATE, NARROWEST = 2e-4, -4.0
NARROWING_GAIN = 0.3  # the noise narrows only while that gains more, in usual TD errors


@called
def _upkeep(c: PlusSettings, plus: Plus, memory: PlusMemory) -> None:
    for critic in range(1 + plus.delayed if c.constrained else 0):
        constrain(c, plus, plus.critic if critic else plus.actor, memory.actor)
    if plus.steps % UPKEEP_STEPS == UPKEEP_STEPS - 1:
        # Hardware with few levels has no room for averages.
        share = 1 if c.spacing else min(1, UPKEEP_STEPS * AVERAGING / (plus.steps + 1))
        average(plus, memory.actor, single(share))


@inlined
def predict_reward(c: PlusSettings, plus: Plus, memory: PlusMemory, outcome: Outcome) -> bool:
    """The chosen output learns its reward, which the extremes so far map to ±1."""
    find_novelty(plus.inputs, memory, plus.steps)
    reward = outcome.reward
    net, r, k, step = plus.actor, memory.actor, memory.chosen[0], plus.steps
    low = plus.rewards.low = min(plus.rewards.low, reward)
    high = plus.rewards.high = max(plus.rewards.high, reward)
    target = (reward - low + (reward - high)) / (high - low) if low < high else 0
    if memory.acted_at != step:  # other copies have taught it since, and stale errors overshoot
        respond(c, net, r, memory.u)
    for other in range(len(r.q)):
        r.teaching[other] = other == k
    if not c.frozen:
        assign_credit(c, plus, net, r)
    copy(memory.novel, r.sent[0].h)
    pace = 1 / math.sqrt(1 + step / c.eta_steps)
    correct(c, net, r, k, pace * (target - tanh_of(r.q[k])), step)
    if c.decay and step % UPKEEP_STEPS == UPKEEP_STEPS - 1:
        decay(c, net, r, UPKEEP_STEPS * pace)
    _upkeep(c, plus, memory)
    return False


@inlined
def _in_critics_units(
    c: PlusSettings, rewards: Rewards, memory: PlusMemory, reward: float, gamma: float
) -> float:
    """The reward, given that values are measured from their mean, and in spreads of their sum."""
    rewards.steps += 1
    rewards.mean += (reward - rewards.mean) / rewards.steps
    rewards.loss += (1 - gamma - rewards.loss) / rewards.steps
    share = (1 - gamma) / rewards.loss  # of the mean value, which this step loses
    centred = reward - rewards.mean * share
    memory.reward_sum = centred + (c.gamma * memory.reward_sum if memory.under_way else 0)
    deviation = memory.reward_sum - rewards.sum_mean
    rewards.sum_mean += deviation / rewards.steps
    square = deviation * (memory.reward_sum - rewards.sum_mean)
    rewards.sum_variance += (square - rewards.sum_variance) / rewards.steps
    scaled = centred / math.sqrt(rewards.sum_variance) if rewards.sum_variance > 0 else 0.0
    return scaled - c.optimism * (1 - c.gamma) * share


@inlined
def _td_error(c: PlusSettings, plus: Plus, memory: PlusMemory, outcome: Outcome) -> float:
    gamma = 0.0 if outcome.ending == TERMINATED else float(c.gamma)  # truncation bootstraps
    error, r = _in_critics_units(c, plus.rewards, memory, outcome.reward, gamma), memory.critic
    for after in range(gamma > 0, -1, -1):
        if after:
            standardise(c, plus.inputs, outcome.seen, memory.spare, single(0))
        respond(c, plus.critic, r, memory.spare if after else memory.u)
        error += (gamma if after else -1) * r.q[0]
    return error


@inlined
def _teach_choices(c: PlusSettings, plus: Plus, memory: PlusMemory) -> float:
    """t is the slope of the action's log-probability. Returns how far q favoured that action."""
    r, lead = memory.actor, single(0)
    for k in range(len(r.q)):
        r.teaching[k] = -memory.chances[k]
    for k in memory.chosen:
        r.teaching[k] += 1
    for k in range(len(r.q)):
        lead += r.teaching[k] * r.q[k]
    return lead / c.output_noise


@inlined
def _teach_box(c: PlusSettings, plus: Plus, memory: PlusMemory, surprise: float) -> None:
    """t is ζ. The noise narrows for as long as that pays well."""
    fading = c.gamma * c.lam if memory.under_way else 0
    kept = c.noise_memory**2 if memory.under_way else 0.0  # slow noise is counted many times over
    kept *= ((1 - c.gamma) / plus.rewards.loss) ** 2  # but not where episodes soon end
    for k, zeta in enumerate(memory.zeta):
        memory.actor.teaching[k] = zeta
        memory.narrowing_traces[k] = fading * memory.narrowing_traces[k] + zeta * zeta - 1
        slope = surprise * memory.narrowing_traces[k] + NARROWING_GAIN * (1 + kept) / (1 - kept)
        plus.narrowing[k] = min(max(plus.narrowing[k] + NARROWING_RATE * slope, NARROWEST), 0)


@inlined
def _act_and_criticise(c: PlusSettings, plus: Plus, memory: PlusMemory, outcome: Outcome) -> bool:
    find_novelty(plus.inputs, memory, plus.steps)
    error, rewards, pull = _td_error(c, plus, memory, outcome), plus.rewards, 0.0
    recency = max(1 / rewards.steps, RECENCY)
    rewards.error_power += recency * (error * error - rewards.error_power)
    usual = math.sqrt(rewards.error_power) + 1e-12
    rewards.lifelong_error_power += (error * error - rewards.lifelong_error_power) / rewards.steps
    # Each synapse scales its own steps up. Once little is left to learn, that would be mere drift.
    unsettled = min(1, SETTLED * usual / (math.sqrt(rewards.lifelong_error_power) + 1e-12))
    if len(plus.choices):
        error -= c.actor_decay * usual * _teach_choices(c, plus, memory)
    else:
        _teach_box(c, plus, memory, error / usual)
        pull = c.actor_decay * usual * (1 - rewards.loss)  # none if episodes last one step
    memory.critic.teaching[0], pace = 1, 1 / (1 + plus.steps / c.actor_steps)
    gamma = c.gamma if memory.under_way else 0
    for actor in range(2):  # a loop, so that the compiler sees its body once
        net, r = (plus.actor, memory.actor) if actor else (plus.critic, memory.critic)
        rate = c.actor_eta * pace * unsettled if actor else c.critic_eta * math.sqrt(pace)
        fading = gamma * (c.lam if actor else c.critic_lam)
        if not c.frozen:
            assign_credit(c, plus, net, r)
        copy(memory.novel, r.sent[0].h)
        broadcast = single(error), single(rate), single(fading), single(recency)
        reinforce(c, net, r, Lesson(*broadcast, single(pull * actor)))
    _upkeep(c, plus, memory)
    return False


@inlined
def learn(c: PlusSettings, plus: Plus, memory: PlusMemory, outcome: Outcome) -> bool:
    plus.delayed |= outcome.ending != TERMINATED or len(plus.choices) != 1
    if plus.delayed:
        return _act_and_criticise(c, plus, memory, outcome)
    return predict_reward(c, plus, memory, outcome)
