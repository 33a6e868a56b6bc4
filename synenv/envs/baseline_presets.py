"""The baselines' presets, as `synenv tune` found them. `agents/baselines.md` has the budgets."""

from synenv.envs.declaration import Presets

PARITY: Presets = {
    "BP": {"eta": 0.18, "init_std": 2.5},
    "WDBP": {"eta": 0.2, "init_std": 2.4},
    "PPO": {"learning_rate": 0.0038, "ent_coef": 0.059, "activation": "relu", "n_steps": 16}
    | {"batch_size": 256, "n_epochs": 5, "standardise": True},
    "A2C": {"learning_rate": 0.0038, "ent_coef": 0.059, "activation": "relu"}
    | {"normalize_advantage": True, "standardise": False},
    "DQN": {"learning_rate": 0.023, "exploration_fraction": 0.24, "train_freq": 1}
    | {"batch_size": 64, "standardise": False},
    "IPPO": {"learning_rate": 0.48, "critic_rate": 0.006, "ent_coef": 0.00051}
    | {"standardise": True},
}
MONK_1: Presets = {
    "BP": {"eta": 0.066, "init_std": 0.37},
    "WDBP": {"eta": 0.066, "init_std": 0.37},
    "PPO": {"learning_rate": 0.0038, "ent_coef": 0.059, "activation": "relu", "n_steps": 16}
    | {"batch_size": 256, "n_epochs": 5, "standardise": True},
    "A2C": {"learning_rate": 0.0038, "ent_coef": 0.059, "activation": "relu"}
    | {"normalize_advantage": True, "standardise": False},
    "DQN": {"learning_rate": 0.023, "exploration_fraction": 0.24, "train_freq": 1}
    | {"batch_size": 64, "standardise": False},
    "IPPO": {"learning_rate": 0.99, "critic_rate": 0.015, "ent_coef": 1.3e-05}
    | {"standardise": False},
}
MONK_2: Presets = {
    "BP": {"eta": 0.073, "init_std": 0.042},
    "WDBP": {"eta": 0.08, "init_std": 0.07},
    "PPO": {"learning_rate": 0.0024, "ent_coef": 0.23, "activation": "relu", "n_steps": 16}
    | {"batch_size": 128, "n_epochs": 10, "standardise": True},
    "A2C": {"learning_rate": 0.0027, "ent_coef": 0.25, "activation": "relu"}
    | {"normalize_advantage": True, "standardise": False},
    "DQN": {"learning_rate": 0.024, "exploration_fraction": 0.86, "train_freq": 1}
    | {"batch_size": 256, "standardise": True},
    "IPPO": {"learning_rate": 0.21, "critic_rate": 0.011, "ent_coef": 0.00064}
    | {"standardise": True},
}
MONK_3: Presets = {
    "BP": {"eta": 0.07, "init_std": 0.042},
    "WDBP": {"eta": 0.016, "init_std": 0.095},
    "PPO": {"learning_rate": 0.0049, "ent_coef": 0.18, "activation": "tanh", "n_steps": 16}
    | {"batch_size": 256, "n_epochs": 10, "standardise": False},
    "A2C": {"learning_rate": 0.0025, "ent_coef": 0.026, "activation": "tanh"}
    | {"normalize_advantage": True, "standardise": True},
    "DQN": {"learning_rate": 0.023, "exploration_fraction": 0.24, "train_freq": 1}
    | {"batch_size": 64, "standardise": False},
    "IPPO": {"learning_rate": 0.93, "critic_rate": 0.015, "ent_coef": 0.00024}
    | {"standardise": True},
}
COINCIDENCE: Presets = {
    "PPO": {"steps": 1_000_000, "learning_rate": 0.0011, "gamma": 0.98}
    | {"activation": "tanh", "n_envs": 32, "n_steps": 32, "batch_size": 512}
    | {"n_epochs": 5, "gae_lambda": 0.95, "standardise": True}
}
ARM: Presets = {
    "PPO": {"steps": 5_000_000, "learning_rate": 0.00044, "gamma": 0.98}
    | {"activation": "tanh", "n_envs": 32, "n_steps": 256, "batch_size": 512}
    | {"n_epochs": 5, "gae_lambda": 0.95, "standardise": True},
    "MAPPO": {"learning_rate": 0.095, "critic_rate": 0.0038, "ent_coef": 1.2e-05},
}

# Any other table takes those of MONK 2.
_ONE_STEP = {"steps": 40_960, "n_envs": 32}
CLASSIFICATION: Presets = {
    "PPO": {**_ONE_STEP, **MONK_2["PPO"]},
    "A2C": {**_ONE_STEP, "n_steps": 1, "use_rms_prop": False, **MONK_2["A2C"]},
    "DQN": {**_ONE_STEP, "buffer_size": 50_000, **MONK_2["DQN"]},
}
