"""Import this to enter the teams in PettingZoo's registry, under their Gymnasium ids."""

import pettingzoo

from synenv.envs import IDS

if not hasattr(pettingzoo, "register"):
    raise ImportError("PettingZoo has a registry from version 1.27 on: use synenv.parallel_env")

for _id in IDS:
    for _kind in ("parallel", "aec"):
        pettingzoo.register(_kind, _id, f"synenv.envs.teams:{_kind}_env", kwargs={"env": _id})
