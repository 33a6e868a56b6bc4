"""Wire the second neuron to the first by hand, and silence the rest."""

import gymnasium as gym

env = gym.make("synenv:Coincidence-v0")
traces, _ = env.reset(seed=0)
total, truncated = 0.0, False
while not truncated:
    traces, reward, _, truncated, _ = env.step([0, min(5 * traces[0], 100), -100, -100, -100])
    total += reward
print("reward per step:", total / 200)
