"""Pictures of a pattern, and the window that shows them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from synenv.envs.task import Task

Pixels = NDArray[np.uint8]
_CELL, _GAP, _MARGIN = 28, 12, 16
INK, ACTIVE, IDLE = "#1f2933", "#2563eb", "#dde3ea"


def _groups(task: Task, inputs: NDArray[np.float32]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    start = 0
    for name, width in task.attributes:
        yield name, inputs[start : start + width]
        start += width


def as_text(task: Task, inputs: NDArray[np.float32], verdict: str) -> str:
    groups = (
        f"{name} {''.join('+' if value > 0 else '-' for value in values)}"
        for name, values in _groups(task, inputs)
    )
    return f"{task.id}  {'  '.join(groups)}  {verdict}"


def as_pixels(task: Task, inputs: NDArray[np.float32], verdict: str) -> Pixels:
    from PIL import Image, ImageDraw, ImageFont

    width = 2 * _MARGIN + len(inputs) * _CELL + len(task.attributes) * _GAP
    image = Image.new("RGB", (max(width, 288), 144), "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(16)
    pen.text((_MARGIN, 10), task.id, INK, font)
    left = _MARGIN
    for name, values in _groups(task, inputs):
        pen.text((left, 42), name, INK, font)
        for value in values:
            box = (left, 66, left + _CELL - 4, 62 + _CELL)
            pen.rounded_rectangle(box, 4, ACTIVE if value > 0 else IDLE)
            left += _CELL
        left += _GAP
    pen.text((_MARGIN, 110), verdict, INK, font)
    return np.array(image)


class Window:
    """A pygame window, opened by the first frame. A copy or a pickle of it starts closed."""

    def __init__(self) -> None:
        self._clock: Any = None

    def __reduce__(self) -> tuple[type["Window"], tuple[()]]:
        return Window, ()

    def show(self, pixels: Pixels, fps: float) -> None:
        import pygame

        picture = pygame.surfarray.make_surface(pixels.swapaxes(0, 1))
        # pygame has one display, which another environment may have closed or resized.
        pygame.display.init()
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != picture.get_size():
            screen = pygame.display.set_mode(picture.get_size())
            pygame.display.set_caption("synenv")
        self._clock = self._clock or pygame.time.Clock()
        screen.blit(picture, (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        self._clock.tick(fps)

    def close(self) -> None:
        if self._clock is not None:
            import pygame

            pygame.display.quit()
            self._clock = None
