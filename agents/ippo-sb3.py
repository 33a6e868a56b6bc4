"""Independent PPO from Stable-Baselines3 on a team of linear binary neurons.

Each neuron has its own weights and bias: see `TeamVecEnv`. They share the optimiser.
"""

from stable_baselines3 import PPO

import synenv
from synenv.sb3 import TeamPolicy, TeamVecEnv

envs = TeamVecEnv(lambda: synenv.parallel_env("Parity-v0", bits=2, actions="binary"), copies=32)
model = PPO(
    "MlpPolicy",
    envs,
    policy_kwargs={"net_arch": []},  # a neuron is linear: an MLP would solve the task alone
    learning_rate=0.1,
    ent_coef=0.03,
    n_steps=8,
    batch_size=704,
    n_epochs=4,
    seed=0,
)
model.learn(300_000)  # counts each of 11 neurons at both layers' turns
print("accuracy on 2-bit parity:", synenv.evaluate(TeamPolicy(model), "Parity-v0", bits=2).score)
