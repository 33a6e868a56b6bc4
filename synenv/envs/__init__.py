"""The tasks and their Gymnasium views. Importing this package registers their ids."""

import gymnasium as gym

_CLASSES = {
    "Parity-v0": "parity:Parity",
    "Monk1-v0": "monks:Monk1",
    "Monk2-v0": "monks:Monk2",
    "Monk3-v0": "monks:Monk3",
    "Dataset-v0": "dataset:Dataset",
    "Coincidence-v0": "spiking.coincidence:Coincidence",
    "MechanicalArm-v0": "spiking.arm:Arm",
}
IDS = tuple(_CLASSES)
SELF_CONTAINED = tuple(id for id in IDS if id != "Dataset-v0")  # these need no data from the user

for _id, _class in _CLASSES.items():
    # The environments check their own actions and call order, faster than the wrappers do.
    gym.register(
        _id,
        entry_point=f"synenv.envs.{_class}Env",
        vector_entry_point=f"synenv.envs.{_class}VectorEnv",
        order_enforce=False,
        disable_env_checker=True,
    )
