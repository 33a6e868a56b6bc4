"""The recent past of a spiking task, and pictures of it."""

import math
from collections import deque
from typing import Any

import numpy as np

from synenv.envs.base import Array
from synenv.envs.pictures import ACTIVE, IDLE, INK, Pixels
from synenv.envs.spiking.simulator import TIME, Simulator

SPAN = 200  # steps shown
TARGET = "#ea580c"
_LEFT, _TOP, _WIDTH = 300, 28, 2 * SPAN


class Monitor:
    """Bodies and spike counts, newest last."""

    def __init__(self) -> None:
        self.bodies: deque[Array] = deque(maxlen=SPAN)
        self.counts: deque[Array] = deque(maxlen=SPAN)
        self.network: deque[Array] = deque(maxlen=SPAN)

    def record(self, simulator: Simulator, copy: int) -> None:
        if simulator.bodies[copy, TIME] == 0:
            for past in (self.bodies, self.counts, self.network):
                past.clear()
        self.bodies.append(simulator.bodies[copy].copy())
        self.counts.append(simulator.counts[copy].copy())

    def note_network(self, counts: Array) -> None:
        """Add the spikes of a network that drives the task from outside, for the coming step."""
        self.network.append(np.array(counts))


def as_text(counts: Array) -> str:
    return "".join(str(min(int(count), 9)) if count else "." for count in counts)


def _canvas(width: int, height: int) -> tuple[Any, Any]:
    from PIL import Image, ImageDraw, ImageFont

    image = Image.new("RGB", (width, height), "white")
    pen = ImageDraw.Draw(image)
    pen.font = ImageFont.load_default(13)
    return image, pen


def _raster(
    image: Any, pen: Any, title: str, rows: Any, box: tuple[int, int, int], ink: str
) -> None:
    """Draw [step, cell] counts, newest at the right and cell 0 at the bottom."""
    from PIL import Image

    left, top, height = box
    counts = np.array(rows)
    darkness = np.zeros((counts.shape[1], SPAN), np.uint8)
    darkness[::-1, SPAN - len(counts) :] = np.minimum(counts.T * 128, 255)
    mask = Image.fromarray(darkness).resize((_WIDTH, height), Image.Resampling.NEAREST)
    image.paste(ink, (left, top), mask)
    pen.rectangle((left - 1, top - 1, left + _WIDTH, top + height), outline=IDLE)
    pen.text((left, top - 17), title, ink)


def raster_picture(monitor: Monitor, title: str) -> Pixels:
    image, pen = _canvas(_WIDTH + 32, 176)
    _raster(image, pen, title, monitor.counts, (16, _TOP, 130), INK)
    return np.array(image)


def arm_picture(monitor: Monitor, angle: float, target: float, muscles: Any, title: str) -> Pixels:
    """The arm and its target, in degrees, beside the spikes of the sensors and the network."""
    image, pen = _canvas(_LEFT + _WIDTH + 20, 304)
    pivot = np.array([70.0, 152.0])

    def along(degrees: float, reach: float) -> tuple[float, float]:
        x, y = pivot + reach * np.array([math.cos(r := math.radians(degrees)), -math.sin(r)])
        return x, y

    def dot(centre: Any, radius: int, **style: Any) -> None:
        x, y = centre
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), **style)

    for side, activation in zip((-1, 1), muscles, strict=True):
        ends = [(22, 152 + 70 * side), along(angle, 55)]
        pen.line(ends, "#e11d48", 1 + round(9 * min(activation, 1)))
    pen.line([(22, 70), (22, 234)], IDLE, 8)
    pen.line([(22, 152), tuple(pivot)], IDLE, 8)
    pen.line([tuple(pivot), along(angle, 130)], ACTIVE, 9)
    dot(pivot, 8, fill=INK)
    dot(along(angle, 130), 9, fill=ACTIVE)
    dot(along(target, 130), 14, outline=TARGET, width=3)
    pen.text((10, 6), title, INK)

    intended, observed = np.hsplit(np.array(monitor.counts), 2)
    height = 60 if monitor.network else 120
    _raster(image, pen, "intended angle", intended, (_LEFT, _TOP, height), TARGET)
    _raster(image, pen, "observed angle", observed, (_LEFT, _TOP + height + 22, height), ACTIVE)
    if monitor.network:
        _raster(
            image, pen, "network; motor neurons lowest", monitor.network, (_LEFT, 192, 100), INK
        )
    return np.array(image)
