"""The two-muscle arm of Wang and Cai."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from synenv.checks import one_of
from synenv.envs import baseline_presets
from synenv.envs.base import Array
from synenv.envs.compiled.dynamics import Dynamics, fractions
from synenv.envs.compiled.views import Bodies, Monitor
from synenv.envs.declaration import Episode, References
from synenv.envs.pictures import Pixels
from synenv.envs.spiking import pictures
from synenv.envs.spiking.neurons import MAX_MEAN_COUNT, Circuit, SpikingBody, SpikingEnv, spike
from synenv.envs.spiking.references import ArmControl
from synenv.simd.compiler import inlined
from synenv.simd.memory import load, store
from synenv.simd.state import along
from synenv.simd.types import WIDTH, Doubles, Vector, exp, maximum

MOTOR_NEURONS = 2
SETTLING_SECONDS = 1.0


@dataclass(frozen=True)
class ArmConstants(Circuit):
    """Angles are in degrees; the rest is SI. `envs/arm.md` says what each constant does."""

    episode_steps: int = 500
    neurons: int = 50
    neuron_rate: float = 200.0
    threshold: float = 0.0
    direct: bool = True
    tau_muscle: float = 0.04
    max_torque: float = 2.0
    max_speed: float = 12.0
    damping: float = 0.25
    inertia: float = 0.07
    load: float = 0.0
    stop_angle: float = 70.0
    start_range: float = 50.0
    target: str = "sines"
    amplitude: float = 25.0
    min_frequency: float = 0.1
    max_frequency: float = 0.5
    hold_steps: int = 125
    sensors: int = 20
    sensor_range: float = 80.0
    sensor_width: float = 12.0
    sensor_rate: float = 100.0
    delay: int = 5

    spike_cost: ClassVar[float] = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_flag("direct")
        one_of("target", self.target, ("sines", "steps"))
        self._check_real("tau_muscle max_speed inertia sensor_range sensor_width", 1e-6, 1e6)
        self._check_real("max_torque damping min_frequency", 0, 1e6)
        self._check_real("load", -1e6, 1e6)
        self._check_real("stop_angle", 1e-3, 180)
        self._check_real("start_range", 0, self.stop_angle)
        self._check_real("amplitude", 0, 180)
        self._check_real("max_frequency", self.min_frequency, 1e6)
        self._check_real("sensor_rate", 1e-3, MAX_MEAN_COUNT / self.dt)
        self._check_whole("hold_steps", 1, 100_000)
        self._check_whole("sensors", 2, 1_000)
        self._check_whole("delay", 0, 10_000)
        least = self.dt * (self.damping / 2 + self.max_torque / self.max_speed)
        if self.inertia <= least:
            raise ValueError(f"inertia must exceed {least:g}, or steps of this dt are unstable")
        if not self.direct and self.neurons == MOTOR_NEURONS:
            raise ValueError("direct=False needs neurons besides the two motor neurons")

    @property
    def holds_neurons(self) -> bool:
        return False

    @property
    def sensor_count(self) -> int:
        return 2 * self.sensors

    @property
    def motor_neurons(self) -> int:
        return MOTOR_NEURONS

    @property
    def highest_rate(self) -> float:
        return max(self.neuron_rate, self.sensor_rate)

    @property
    def muscle_rate(self) -> float:
        return 1 - math.exp(-self.dt / self.tau_muscle)

    @property
    def stepped(self) -> bool:
        return self.target == "steps"

    def spaces(self) -> tuple[gym.spaces.Box, gym.spaces.Box]:
        return self.traces_of(self.sensor_count), gym.spaces.Box(-1, 1, (MOTOR_NEURONS,))

    def sizes(self) -> dict[str, int]:
        return {"cells": self.sensor_count, "pair": 2, "remembered": self.delay + 1}

    def wiring(self) -> Array:
        wiring = np.ones((self.neurons, self.sources), bool)
        wiring[:MOTOR_NEURONS, : 2 * self.sensor_count] = self.direct
        return wiring


class Arm(SpikingBody):
    """Angles are in degrees, and speed in radians a second. Its cells are the sensors."""

    angle: float
    speed: float
    target: float
    muscles: Doubles = along("pair")  # the flexor, then the extensor
    frequencies: Doubles = along("pair")
    phases: Doubles = along("pair")
    past_angles: Doubles = along("remembered")  # a ring


@inlined
def _move(c: ArmConstants, arm: Arm, action: Vector) -> None:
    torque = -c.load
    for muscle, sign in enumerate((1.0, -1.0)):
        arm.muscles[muscle] += c.muscle_rate * (max(action[muscle], 0.0) - arm.muscles[muscle])
        shortening = min(max(1 - sign * arm.speed / c.max_speed, 0.0), 1.5)
        torque += sign * c.max_torque * arm.muscles[muscle] * shortening
    arm.speed += c.dt * (torque - c.damping * arm.speed) / c.inertia
    arm.angle += math.degrees(c.dt * arm.speed)
    if abs(arm.angle) > c.stop_angle:
        arm.angle, arm.speed = math.copysign(c.stop_angle, arm.angle), 0.0


@inlined
def _aim(c: ArmConstants, arm: Arm) -> None:
    if not c.stepped:
        turns = 2 * math.pi * arm.time * c.dt
        first = math.sin(turns * arm.frequencies[0] + arm.phases[0])
        arm.target = c.amplitude * (first + math.sin(turns * arm.frequencies[1] + arm.phases[1]))
    elif arm.time % c.hold_steps == 0 and arm.time < c.episode_steps:
        arm.target = 2 * c.amplitude * (2 * fractions(arm)[0] - 1)


@inlined
def _sense(c: ArmConstants, arm: Arm) -> None:
    ring, spacing = c.delay + 1, 2 * c.sensor_range / (c.sensors - 1)
    arm.past_angles[arm.time % ring] = arm.angle
    for bank, angle in enumerate((arm.target, arm.past_angles[(arm.time + 1) % ring])):
        offsets, from_first = arm.means[bank * c.sensors :], angle + c.sensor_range
        for sensor in range(c.sensors):
            offsets[sensor] = from_first - sensor * spacing
    for at in range(0, c.sensor_count, WIDTH):
        z = load(arm.means, at) * (1 / c.sensor_width)
        store(arm.means, at, c.sensor_rate * c.dt * exp(maximum(-0.5 * z * z, -40.0)))
    spike(c, arm, arm.observation)


@inlined
def _correlation(counts: Vector, n: int) -> float:
    """Pearson's r of the first n counts with the next n; 0 if either is constant."""
    x = y = xx = yy = xy = 0
    for sensor in range(n):
        a, b = int(counts[sensor]), int(counts[n + sensor])
        x, y, xx, yy, xy = x + a, y + b, xx + a * a, yy + b * b, xy + a * b
    spread = (n * xx - x * x) * (n * yy - y * y)
    return (n * xy - x * y) / math.sqrt(spread) if spread else 0.0


def start(c: ArmConstants, arm: Arm) -> None:
    draws = fractions(arm)
    arm.past_angles[:] = arm.angle = c.start_range * (2 * draws[4] - 1)
    for sine in range(2):
        arm.frequencies[sine] = c.min_frequency + (c.max_frequency - c.min_frequency) * draws[sine]
        arm.phases[sine] = 2 * math.pi * draws[2 + sine]
    _aim(c, arm)
    _sense(c, arm)


def advance(c: ArmConstants, arm: Arm, action: Vector) -> float:
    _move(c, arm, action)
    _aim(c, arm)
    _sense(c, arm)
    return _correlation(arm.counts, c.sensors)


_DELAYED = {"skip": True, "gain": 4.0, "sigma": 0.2, "init_std": 0.01, "epoch_steps": 500}
_DELAYED |= {"trace": 0.97, "baseline_rate": 0.002, "noise_memory": 0.85, "anneal": True}
_WANG_CAI = {"alpha": 0.9, "sigma": 0.2, "init_std": 0.02, "bias": -2.0, "gamma": 0.97}
_WANG_CAI |= {"beta": 0.05, "final_beta": 0.0, "max_steps": 5_000_000}


class ArmEnv(SpikingEnv):
    """Make a two-muscle arm follow a moving target, seeing both only through spiking sensors.

    Observation: fast traces of 20 sensors of the target and 20 of the arm, then their slow traces.
    Action: the drive of the flexor and the extensor, within ±1. Below 0 counts as 0.
    Reward: the correlation between the two banks' spike counts at this step.
    Start: at rest within ±50°, with a fresh target.
    End: truncated after 500 steps. `info` holds the true `angle` and `target`, for scoring.
    Arguments: the fields of `ArmConstants`.
    """

    id, metric = "MechanicalArm-v0", "RMSE"
    constants: ArmConstants
    dynamics = Dynamics("the arm", ArmConstants, Arm, start, advance)

    def report(self, bodies: Bodies, which: int | slice) -> dict[str, Any]:
        return {name: bodies[name].copy()[which] for name in ("angle", "target")}

    def draw(self, monitor: Monitor, as_text: bool) -> str | Pixels:
        now = monitor.bodies[-1]
        time = now["time"] * self.constants.dt
        title = f"{time:.2f} s   arm {now['angle']:+.0f}°   target {now['target']:+.0f}°"
        if as_text:
            return f"{title}   sensors {pictures.as_text(now['counts'])}"
        return pictures.arm_picture(monitor, title)

    lower_is_better, scored_infos = True, ("angle", "target")
    presets = {
        **baseline_presets.ARM,
        "A+": {"max_steps": 5_000_000},
        **{rule: _DELAYED | {"eta": 4e-5} for rule in ("A0", "A1")},
        "A2": _DELAYED | {"eta": 4e-5, "lam": 1e-3},
        "B1": _DELAYED | {"eta": 2e-4},
        "B2": _DELAYED | {"eta": 2e-4, "lam": 1e-3},
        "spiking": {"epoch_steps": 500, "init_std": 0.01},
        "node-perturbation": {"eta": 4.2e-5, "sigma": 0.17, "decay": 0.97, "baseline_rate": 0.002},
        "exploratory-hebb": {"eta": 4.6e-4, "sigma": 0.21, "rate": 0.011},
        "miconi": {"eta": 1.7e-6, "sigma": 1.4, "max_change": 0.0061, "kick_rate": 0.01}
        | {"warm_up": 20, "noise_memory": 0.0},
        "hedonistic": {"eta": 1.9e-4, "sigma": 0.57, "decay": 0.97},
        "r-stdp": {"network": "spiking", "eta": 0.0072, "decay": 0.97, "limit": 2.3, "bias": 2.0},
        **dict.fromkeys(("wang-cai", "wang-cai-printed"), _WANG_CAI),
        "teams": {"steps": 3_000_000, "n_envs": 8, "n_steps": 500, "n_epochs": 2, "noise": 2.0}
        | {"learning_rate": 0.05, "init_std": 0.01, "gamma": 0.97},
    }

    def score(self, episodes: Sequence[Episode]) -> float:
        """The root mean square error in degrees, once the arm has had time to reach the target."""
        first = max(round(SETTLING_SECONDS / self.constants.dt), 1)
        errors = np.concatenate([(i["angle"] - i["target"])[first - 1 :] for _, i in episodes])
        if not len(errors):
            raise ValueError(
                f"the arm is scored from step {first} on: its episodes end before that"
            )
        return float(np.sqrt(np.mean(errors**2)))

    def references(self) -> References:
        """The arm held at the centre, and PD control."""
        arm = self.constants, self.observation_space
        return ArmControl(*arm, sees_target=False), ArmControl(*arm)


ArmVectorEnv = ArmEnv.vector
