"""Follow the target with a PD controller that sees only the spikes."""

import gymnasium as gym

from synenv.agents.controllers import PD

env = gym.make("MechanicalArm-v0", render_mode="ansi")
controller, state = PD(env), None
observation, _ = env.reset(seed=0)
for step in range(500):
    action, state = controller.predict(observation, state)
    observation, *_ = env.step(action)
    if step % 50 == 49:
        print(env.render())
