"""The spiking rules by name, and their presets."""

from dataclasses import dataclass
from typing import Any

from synenv.agents.base import ARM_STEPS
from synenv.agents.spiking.neurons import Neurons
from synenv.agents.spiking.spike_trace import SpikeTrace, SpikeTraceSettings
from synenv.agents.spiking.wang_cai import WangCai, WangCaiAsPrinted, WangCaiSettings


@dataclass(frozen=True)
class SpikingRule:
    name: str
    neurons: type[Neurons]
    settings: type[Any]
    summary: str


SPIKING_RULES = {
    rule.name: rule
    for rule in (
        SpikingRule("wang-cai", WangCai, WangCaiSettings, "Wang and Cai's weight sampling"),
        SpikingRule(
            "wang-cai-printed",
            WangCaiAsPrinted,
            WangCaiSettings,
            "the same with Eq. 3 as printed: diverges, by design",
        ),
        SpikingRule(
            "spike-trace", SpikeTrace, SpikeTraceSettings, "spike noise, traces and a critic"
        ),
    )
}


def preset(rule: SpikingRule, constants: Any, options: dict[str, Any]) -> dict[str, Any]:
    on_arm = constants.sensor_count > 0
    if rule.settings is SpikeTraceSettings:
        return {} if on_arm else {"bias": 0.0, "trace": 0.5, "eta": 0.012, "max_steps": 1_000_000}
    if on_arm:
        noise = {"alpha": 0.9, "sigma": 0.2, "init_std": 0.02, "bias": -2.0}
        return noise | {"gamma": 0.97, "beta": 0.05, "final_beta": 0.0, "max_steps": ARM_STEPS}
    return {"max_steps": 5_000_000} if options.get("sampling") == "one" else {}
