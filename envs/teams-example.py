"""Five neurons act in turn, at random, on one pattern of parity."""

import synenv

team = synenv.aec_env("Parity-v0", hidden=4, render_mode="ansi")
team.reset(seed=0)
for agent in team.agent_iter():
    observation, reward, terminated, truncated, info = team.last()
    team.step(None if terminated or truncated else team.action_space(agent).sample())
print(team.render())
