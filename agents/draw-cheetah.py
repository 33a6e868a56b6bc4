"""Film a HalfCheetah that A+ has trained. With no screen, set MUJOCO_GL=osmesa."""

from pathlib import Path

import gymnasium as gym

from synenv.agents import StochasticSynapsePolicy
from synenv.bench.scoring import play

policy = StochasticSynapsePolicy("HalfCheetah-v5", seed=0).learn(1_000_000)
view = {"camera_name": "track", "width": 400, "height": 300}
with gym.make("HalfCheetah-v5", render_mode="rgb_array", **view) as env:
    play.write_gif(play.frames(policy, env, 70), Path(__file__).with_name("cheetah.gif"), 20)
