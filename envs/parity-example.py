"""Answer one epoch of parity correctly."""

import gymnasium as gym

env = gym.make("synenv:Parity-v0", bits=3, render_mode="ansi")
for episode in range(8):
    observation, _ = env.reset(seed=None if episode else 0)
    env.step(int((observation > 0).sum() % 2 == 0))
    print(env.render())
