"""Pictures of a pattern, and the window that shows them."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from synenv.checks import one_of, printable
from synenv.envs.task import Task

Pixels = NDArray[np.uint8]
_CELL, _GAP, _MARGIN = 28, 12, 16
_MOST_SHOWN = 32  # inputs
INK, ACTIVE, IDLE = "#1f2933", "#2563eb", "#dde3ea"


def _groups(task: Task, inputs: NDArray[np.float32]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    start = 0
    for name, width in task.attributes:
        if start < _MOST_SHOWN:
            yield printable(name), inputs[start : min(start + width, _MOST_SHOWN)]
        start += width


def as_text(task: Task, inputs: NDArray[np.float32], verdict: str) -> str:
    groups = (
        f"{name} {''.join('+' if value > 0 else '-' for value in values)}"
        for name, values in _groups(task, inputs)
    )
    return f"{task.id}  {'  '.join(groups)}  {printable(verdict)}"


def as_pixels(task: Task, inputs: NDArray[np.float32], verdict: str) -> Pixels:
    from PIL import Image, ImageDraw, ImageFont

    groups = list(_groups(task, inputs))
    width = 2 * _MARGIN + sum(len(values) * _CELL + _GAP for _, values in groups)
    image = Image.new("RGB", (max(width, 288), 144), "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(16)
    pen.text((_MARGIN, 10), task.id, INK, font)
    left = _MARGIN
    for name, values in groups:
        pen.text((left, 42), name[: 3 * len(values) + 1], INK, font)
        for value in values:
            box = (left, 66, left + _CELL - 4, 62 + _CELL)
            pen.rounded_rectangle(box, 4, ACTIVE if value > 0 else IDLE)
            left += _CELL
        left += _GAP
    pen.text((_MARGIN, 110), verdict, INK, font)
    return np.array(image)


class Rendered:
    """Gives an environment `render()`, from its `_frame()`."""

    metadata: dict[str, Any] = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 4}  # noqa: RUF012
    render_mode: str | None

    def _set_up_rendering(self, render_mode: str | None) -> None:
        if render_mode is not None:
            one_of("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode, self._window = render_mode, Window()

    def _has_started(self) -> bool:
        raise NotImplementedError

    def _frame(self) -> Any:
        """Text if `render_mode` is "ansi", else pixels."""
        raise NotImplementedError

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn("render() needs a render_mode: pass one when making the environment")
            return None
        if not self._has_started():
            raise gym.error.ResetNeeded("call reset() before render()")
        if self.render_mode != "human":
            return self._frame()
        self._window.show(self._frame(), self.metadata["render_fps"])
        return None

    def close(self) -> None:
        self._window.close()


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
