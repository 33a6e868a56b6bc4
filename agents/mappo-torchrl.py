"""MAPPO from TorchRL on a team of linear binary neurons. Needs `pip install torchrl`.

Every neuron has its own weights. One critic, used only in training, sees all their observations.
"""

import torch
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MultiAgentMLP, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss

import synenv


def train(env_id="Parity-v0", seed=0, rounds=40, steps=128, **env_kwargs):
    """Returns the accuracy of the trained team on the task's test split."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    team = synenv.parallel_env(env_id, actions="binary", pad=True, **env_kwargs)
    names, layers = team.possible_agents, len(team.layers)
    env = PettingZooWrapper(team, group_map={"neurons": names}, categorical_actions=True, seed=seed)
    observation, action, logits = (("neurons", key) for key in ("observation", "action", "logits"))

    shape = {"n_agent_inputs": team.observation_space(names[0]).shape[0], "n_agents": len(names)}
    linear = MultiAgentMLP(
        n_agent_outputs=2, centralized=False, share_params=False, depth=0, num_cells=[], **shape
    )
    # Off turn, the entropy bonus would pull the biases to 0, and parity cannot do without them.
    on_turn = TensorDictModule(
        lambda values, active: values * active.reshape(*values.shape[:-1], 1),
        [logits, ("neurons", "info", "active")],
        [logits],
    )
    actor = ProbabilisticActor(
        TensorDictSequential(TensorDictModule(linear, [observation], [logits]), on_turn),
        in_keys={"logits": logits},
        out_keys=[action],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )
    central = MultiAgentMLP(
        n_agent_outputs=1, centralized=True, share_params=True, depth=1, num_cells=32, **shape
    )
    critic = TensorDictModule(central, [observation], [("neurons", "state_value")])

    # Normalised advantages would blow up the critic's small errors once the task is solved.
    loss = ClipPPOLoss(actor, critic, entropy_coeff=0.03, normalize_advantage=False)
    keys = {key: ("neurons", key) for key in ("reward", "done", "terminated")}
    loss.set_keys(action=action, value=("neurons", "state_value"), **keys)
    loss.make_value_estimator(gamma=1.0, lmbda=1.0)
    optimiser = torch.optim.Adam(
        [{"params": actor.parameters(), "lr": 0.1}, {"params": critic.parameters(), "lr": 0.003}]
    )
    for _ in range(rounds):
        with torch.no_grad():
            batch = env.rollout(steps * layers, actor, break_when_any_done=False)
            loss.value_estimator(batch)
        for _ in range(8):
            losses = loss(batch)
            optimiser.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimiser.step()

    def greedy(index):
        return lambda seen: linear(torch.tensor(seen).expand(len(names), -1))[index].argmax().item()

    test = synenv.parallel_env(env_id, actions="binary", pad=True, split="test", **env_kwargs)
    rewards = synenv.credit(test, {name: greedy(i) for i, name in enumerate(names)}).rewards
    return (rewards > 0).mean()


if __name__ == "__main__":
    print("accuracy on 2-bit parity:", train(bits=2))
