"""Pictures of a layered team."""

from itertools import pairwise, product

import numpy as np

from synenv.envs.base import Array
from synenv.envs.pictures import IDLE, INK, Pixels

_MOST_SHOWN = 32  # cells of a layer
_POSITIVE, _NEGATIVE, _TURN = np.array([37, 99, 235]), np.array([234, 88, 12]), "#fef3c7"


def as_text(columns: dict[str, Array], turn: str | None, verdict: str) -> str:
    lines = (
        f"{'>' if name == turn else ' '} {name:8} " + " ".join(f"{v:+.2f}" for v in values)
        for name, values in columns.items()
    )
    return "\n".join([*lines, verdict])


def as_pixels(columns: dict[str, Array], turn: str | None, verdict: str) -> Pixels:
    """Blue is positive and orange negative. The layer whose turn it is stands on yellow."""
    from PIL import Image, ImageDraw, ImageFont

    image = Image.new("RGB", (max(130 * len(columns), 260), 420), "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(15)
    centres = []
    for place, (name, values) in enumerate(columns.items()):
        x, shown = 65 + 130 * place, min(len(values), _MOST_SHOWN)
        centres.append([(x, 36 + 344 * (row + 0.5) / shown) for row in range(shown)])
        if name == turn:
            pen.rounded_rectangle((x - 50, 4, x + 50, 384), 8, _TURN)
        title = name if shown == len(values) else f"{name} ({shown}/{len(values)})"
        pen.text((x, 18), title, INK, font, "mm")
    for before, after in pairwise(centres):
        for ends in product(before, after):
            pen.line(ends, IDLE)
    for points, values in zip(centres, columns.values(), strict=True):
        radius = min(13, 150 / len(points))
        for (x, y), value in zip(points, values, strict=False):
            colour = 255 + min(abs(value), 1) * ((_POSITIVE if value > 0 else _NEGATIVE) - 255)
            box = (x - radius, y - radius, x + radius, y + radius)
            pen.ellipse(box, tuple(colour.astype(int).tolist()), INK)
    pen.text((15, 394), verdict, INK, font)
    return np.array(image)
