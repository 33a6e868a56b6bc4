"""What one cell of a table means.

A file reader picks a column's type from all of its rows, so the cell `38.50` arrives as a number
or as text, by its neighbours. Here it means the same either way.
"""

import math
import unicodedata
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any

Cell = Hashable

# "?", and all that `pandas.read_csv` takes for missing.
_MISSING = {"?", "", "NA", "N/A", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A", "NULL", "null", "None"}
_MISSING |= {"NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
# Among numbers these are gaps too. Among words they may be values.
_GAPS = {"-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "na", "n.a.", "missing", "unknown"}
_WORDS = dict.fromkeys(_GAPS | {mark.lower() for mark in _MISSING}, math.nan)
_WORDS |= {"true": 1.0, "false": 0.0}


def spelling(cell: Cell) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def is_missing(cell: Cell) -> bool:
    return str(cell).strip() in _MISSING


def number(cell: Cell) -> float | None:
    """NaN for a gap, and None for anything else that is no number."""
    text = str(cell).strip().lower()
    if text in _WORDS:
        return _WORDS[text]
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return None


def numbers(cells: Sequence[Any]) -> Sequence[float | None]:
    """The `number` of each. Text that holds nothing else skips the look-up of marks."""
    with suppress(TypeError, ValueError):
        if "_" not in "".join(cells):
            return list(map(float, cells))
    return list(map(number, cells))


def meaning(cell: Cell) -> str:
    """The same for all ways to write one value."""
    value = number(cell)
    if value is None or math.isnan(value):
        return unicodedata.normalize("NFC", str(cell).strip())
    return f"{value + 0.0:.15g}"  # readers differ in the last digits, and -0 is 0


def finder(known: Sequence[Cell]) -> Callable[[Cell], int]:
    """A function from a cell to its place in `known`, or to -1.

    It goes by spelling, then by meaning, then without letter case, if only one place fits.
    """
    keys: list[Callable[[Cell], str]] = [spelling, meaning, lambda cell: meaning(cell).casefold()]
    indexes: list[dict[str, int]] = []

    def find(cell: Cell) -> int:
        for level, key in enumerate(keys):
            if level == len(indexes):  # most tables never need the later ones
                indexes.append({})
                for place, text in enumerate(map(key, known)):
                    indexes[level][text] = -1 if text in indexes[level] else place
            if (place := indexes[level].get(key(cell), -1)) >= 0:
                return place
        return -1

    return find
