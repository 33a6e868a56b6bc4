"""Fitting and encoding the two kinds of column: numbers and categories."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from synenv.envs import cells
from synenv.envs.base import Array
from synenv.envs.frames import as_table

if TYPE_CHECKING:
    import pandas as pd

LIMIT = 10.0  # standard deviations, past which a value is clipped
MAX_CATEGORIES = 100
UNKNOWN, MISSING = -1, -2  # in place of a category's number
_VALUES_AT_ONCE, _VALUES_TO_FIT = 1 << 16, 1 << 20
_FORMATTED_NUMBER = re.compile(r"[-+]?[$€£]? ?\d[\d.]*([,' \xa0\u202f]\d[\d.]*)* ?[%$€£]?")


class Column(NamedTuple):
    """How one column is encoded.

    Attributes:
        categories: The commonest values, each with a ±1 input. None for a column of numbers.
        fill: What stands in for a missing number: the median.
        flags_missing: Whether one more ±1 input tells that the value is missing.
    """

    name: str
    flags_missing: bool
    categories: list[str] | None = None
    fill: float = 0.0
    mean: float = 0.0
    deviation: float = 1.0

    @property
    def width(self) -> int:
        return (1 if self.categories is None else len(self.categories)) + self.flags_missing

    def places(self, values: "pd.Series") -> Array:
        """Each row's place among the categories, or `UNKNOWN` or `MISSING`."""
        codes, distinct = _distinct(values)
        known = self.categories or []
        find = cells.finder(known)
        # Older encoders hold marks such as "?" as categories.
        places = [MISSING if cells.is_missing(c) and c not in known else find(c) for c in distinct]
        return np.array([*places, MISSING])[codes]


def _distinct(values: "pd.Series") -> tuple[Array, list[cells.Cell]]:
    """Each row's code, which is -1 for a null, and each code's cell."""
    try:
        codes, uniques = values.factorize()
    except TypeError as error:
        raise ValueError(f"column {values.name!r} must hold numbers or text: {error}") from None
    return codes, uniques.tolist()


def holds_numbers(values: "pd.Series") -> bool:
    """Raises if they are numbers that cannot be read: as categories they would teach nothing."""
    from pandas.api.types import infer_dtype

    kind = infer_dtype(values)
    if kind.startswith(("date", "time", "period", "complex", "interval")):
        raise ValueError(
            f"column {values.name!r} holds {kind} values: turn them into numbers or text"
        )
    if kind in ("categorical", "floating", "integer", "mixed-integer-float", "empty"):
        return kind != "categorical"
    read = {str(cell).strip(): cells.number(cell) for cell in _distinct(values)[1]}
    words = [text for text, value in read.items() if value is None]
    numbers = sum(not math.isnan(value) for value in read.values() if value is not None)
    if not words:
        return numbers > 0 or all(map(cells.is_missing, read))
    if numbers >= 20 * len(words) or all(map(_FORMATTED_NUMBER.fullmatch, words)):
        raise ValueError(
            f"column {values.name!r} looks like numbers, but holds {words[0]!r}: write them "
            "plainly, as in 1234.5, or give the column the type 'category'"
        )
    return False


def fit_categories(values: "pd.Series") -> tuple[Column, float]:
    """The column, and the chance that a new row's value is unknown (Good and Turing's estimate)."""
    codes, distinct = _distinct(values)
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for cell, count in zip(distinct, np.bincount(codes[codes >= 0]).tolist(), strict=True):
        if not cells.is_missing(cell):
            counts[spellings.setdefault(cells.meaning(cell), cells.spelling(cell).strip())] += count
    kept, present = dict(counts.most_common(MAX_CATEGORIES)), counts.total()
    repeated = sum(count for count in kept.values() if count > 1)
    column = Column(str(values.name), present < len(values), sorted(kept))
    return column, 1 - repeated / max(present, 1)


def as_numbers(table: "pd.DataFrame") -> "pd.DataFrame":
    """`table` with numbers in place of the text that spells them, and NaN for gaps."""
    kinds = zip(table.columns.tolist(), table.dtypes, strict=True)
    read = {name: _read(table[name]) for name, dtype in kinds if dtype.kind not in "biuf"}
    return as_table("rows", {n: read.get(n, table[n]) for n in table.columns}) if read else table


def _read(values: "pd.Series") -> Array:
    if (plain := values.infer_objects()).dtype.kind in "biuf":
        return plain.to_numpy(float, na_value=np.nan)
    codes, distinct = _distinct(values)
    numbers = cells.numbers(distinct)
    if None in numbers:
        raise ValueError(
            f"column {values.name!r} must hold numbers, not {distinct[numbers.index(None)]!r}"
        )
    return np.array([*numbers, np.nan])[codes]


def _floats(table: "pd.DataFrame") -> Array:
    numbers = table.to_numpy(float, na_value=np.nan)
    if (huge := np.abs(numbers) > 1e150).any():
        name = table.columns[int(huge.any(axis=0).argmax())]
        raise ValueError(f"column {name!r} has infinite or overflowing values")
    return numbers


def fit_numbers(table: "pd.DataFrame") -> Iterator[Column]:
    """A few columns at a time, each summed as if it were alone."""
    width = 1 + _VALUES_TO_FIT // len(table)
    for first in range(0, table.shape[1], width):
        part = as_numbers(table.iloc[:, first : first + width])
        numbers = np.array(_floats(part).T, order="C")
        missing = np.isnan(numbers)
        known = len(table) - np.count_nonzero(missing, axis=1, keepdims=True)
        # Sorting puts NaN last, and is many times as fast as np.nanmedian.
        middles = np.take_along_axis(np.sort(numbers), np.c_[(known - 1) // 2, known // 2], 1)
        fill = np.nan_to_num(middles.mean(axis=1))
        np.copyto(numbers, fill[:, None], where=missing)
        # A constant column tells nothing, whatever it holds later.
        deviation = np.where(np.ptp(numbers, axis=1) > 0, numbers.std(axis=1), np.inf)
        fields = part.columns, missing.any(axis=1), fill, numbers.mean(axis=1), deviation
        for name, flags, *statistics in zip(*(field.tolist() for field in fields), strict=True):
            yield Column(name, flags, None, *statistics)


def standardise(columns: list[Column], table: "pd.DataFrame", places: Array, out: Array) -> None:
    """Encode all columns of numbers together, a few rows at a time so that they stay cached."""
    fill, mean, deviation = np.array([(c.fill, c.mean, c.deviation) for c in columns]).T.copy()
    flagged = np.flatnonzero([column.flags_missing for column in columns])
    where = slice(None) if len(places) == out.shape[1] else places
    table, count = as_numbers(table), 1 + _VALUES_AT_ONCE // len(columns)
    for first in range(0, len(table), count):
        rows = slice(first, first + count)
        numbers = _floats(table.iloc[rows])
        missing = np.isnan(numbers)
        scores = (np.where(missing, fill, numbers) - mean) / deviation
        out[rows, where] = np.clip(scores, -LIMIT, LIMIT, out=scores)
        out[rows, places[flagged] + 1] = np.where(missing[:, flagged], 1, -1)
