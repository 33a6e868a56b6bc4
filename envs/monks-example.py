"""Score a hand-written rule for MONK 1 on a thousand test robots, in one vector step."""

import gymnasium as gym

envs = gym.make_vec("synenv:Monk1-v0", num_envs=1000, split="test")
robots, _ = envs.reset(seed=0)
same_shape = (robots[:, 0:3] == robots[:, 3:6]).all(axis=1)  # a1 = a2
red_jacket = robots[:, 11] > 0  # a5 = 1
_, rewards, _, _, _ = envs.step((same_shape | red_jacket).astype(int))
print("mean reward:", rewards.mean())
