"""Playing one of our policies on a compiled task with no Python between the steps."""

from collections.abc import Sequence
from functools import cache
from typing import TypeGuard

import numpy as np

from synenv.agents.base import Policy
from synenv.agents.engine import TILE, AnyEngine, Loop
from synenv.bench.scoring.episodes import by_copy
from synenv.envs.compiled.dynamics import GOING, AnyDynamics, step
from synenv.envs.compiled.views import CompiledVectorEnv
from synenv.envs.declaration import Episode, Predictor
from synenv.simd.compiler import inlined, kernel
from synenv.simd.memory import load, store
from synenv.simd.records import Record
from synenv.simd.store import Store
from synenv.simd.types import WIDTH, Doubles, Integers, Rows, Single, Vector

_LOGGED = 1 << 17  # numbers in the log of bodies, which then stays in the cache


@cache
def _rehearsing(engine: AnyEngine, constants: np.dtype[np.void], dynamics: AnyDynamics) -> Loop:
    net_in, memory_in, body_in = engine.state, engine.memory, dynamics.body
    recall, advance = inlined(engine.recall), inlined(dynamics.advance)

    def rehearse(
        c: Record,
        state: Vector,
        plan: Integers,
        memories: Rows,
        memory_plan: Integers,
        task: Record,
        bodies: Rows,
        body_plan: Integers,
        scale: Single,
        seen: Rows,
        out: Rows,
        log: Rows,
        rewards: Doubles,
    ) -> int:
        """Fill `log` and `rewards`, as [step, copy]. Returns how many episodes are still open."""
        net, memory = net_in(state, plan), memory_in(memories[0], memory_plan)
        copies, going = len(bodies), 0
        for first in range(0, copies, TILE):
            rows = min(TILE, copies - first)
            for at in range(first, len(log), copies):
                for row in range(rows):
                    observation = body_in(bodies[first + row], body_plan).observation
                    for j in range(len(observation)):
                        seen[row, j] = observation[j]
                recall(c[0], net, memory[first % len(memories)], seen[:rows], out)
                for row in range(rows):
                    own = bodies[first + row]
                    body, action = body_in(own, body_plan), out[row, 1:] if scale else out[row, :1]
                    if body.ending == GOING:
                        for i in range(len(action) if scale else 0):
                            action[i] *= scale
                        rewards[at + row] = step(advance, task[0], body, action)
                    for j in range(0, len(own), WIDTH):
                        store(log[at + row], j, load(own, j))
        for copy in range(copies):
            going += body_in(bodies[copy], body_plan).ending == GOING
        return going

    title = f"{engine.title} playing {dynamics.name}"
    return kernel(rehearse, title, c=constants, task=dynamics.dtype)


def suits(policy: Predictor, envs: CompiledVectorEnv) -> TypeGuard[Policy]:
    """Whether the compiled loop gives just what `predict` and `step` would."""
    return (
        isinstance(policy, Policy)
        and getattr(policy.predict, "__func__", None) is Policy.predict
        and policy.encoder is None
        and envs.single.constants.spaces() == (policy.observation_space, policy.action_space)
    )


def episodes(
    policy: Policy, envs: CompiledVectorEnv, seed: int, keys: Sequence[str]
) -> list[Episode]:
    """One episode of each copy, with these of its infos."""
    policy.check_sound()
    envs.reset(seed=seed)
    brain, simulator, copies = policy.brain, envs.simulator, envs.num_envs
    run = _rehearsing(brain.engine, brain.constants.dtype, simulator.dynamics)
    memories = brain.to_predict(noisy=False)
    if brain.remembers:
        memories = policy.first_memories(memories.layout, copies)
    bound = (*brain.bound(memories), *simulator.state, brain.scale(simulator))
    room = np.zeros((TILE, policy.cells.inputs), np.float32), brain.blank_out(TILE)
    layout = simulator.bodies.layout
    log, pieces, going = Store(layout, copies * (1 + _LOGGED // (copies * layout.size))), [], copies
    while going:
        rewards = np.zeros(log.count)
        going = run(*bound, *room, log.buffer, rewards)
        info = envs.single.report(log.views, slice(None))
        pieces.append((rewards, log.views["ending"] != GOING, *(info[key] for key in keys)))
    whole = (np.concatenate(each) for each in zip(*pieces, strict=True))
    rewards, over, *infos = (each.reshape(-1, copies, *each.shape[1:]) for each in whole)
    return by_copy(rewards, dict(zip(keys, infos, strict=True)), over)
