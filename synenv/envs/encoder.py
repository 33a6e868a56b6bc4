"""Turning a table's rows into observations. It is plain data, so a policy file can hold it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from synenv.envs.base import Array

LIMIT = 10.0  # standard deviations, past which a value is clipped
MAX_CATEGORIES = 100
MAX_VALUES = 2_000_000_000
_VALUES_AT_ONCE, _VALUES_TO_FIT = 1 << 16, 1 << 20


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

    def one_hot(self, values: Any, out: Array) -> None:
        codes, texts = _as_categories(values)
        places = {text: place for place, text in enumerate(self.categories or ())}
        hot = np.array([*(places.get(text, -1) for text in texts), -1])[codes]
        out[:] = -1
        out[hot >= 0, hot[hot >= 0]] = 1


def _fit_categories(values: Any) -> Column:
    codes, texts = _as_categories(values)
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
    return Column(values.name, bool((codes < 0).any()), sorted({texts[code] for code in commonest}))


def _fit_numbers(table: Any, names: list[str]) -> Iterator[Column]:
    """A few columns at a time, each summed as if it were alone."""
    width = 1 + _VALUES_TO_FIT // len(table)
    for first in range(0, len(names), width):
        part = table[names[first : first + width]]
        numbers = np.array(_as_numbers(part).T, order="C")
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


def _standardise(columns: list[Column], table: Any, places: Array, out: Array) -> None:
    """Encode all columns of numbers together, a few rows at a time so that they stay cached."""
    fill, mean, deviation = np.array([(c.fill, c.mean, c.deviation) for c in columns]).T.copy()
    where = slice(None) if len(places) == out.shape[1] else places
    rows = 1 + _VALUES_AT_ONCE // len(columns)
    for first in range(0, len(table), rows):
        numbers = _as_numbers(table.iloc[first : first + rows])
        scores = (np.where(np.isnan(numbers), fill, numbers) - mean) / deviation
        out[first : first + rows, where] = np.clip(scores, -LIMIT, LIMIT, out=scores)


def _holds_numbers(values: Any) -> bool:
    from pandas.api.types import infer_dtype

    kind = infer_dtype(values)
    if kind.startswith(("date", "time", "period", "complex", "interval")):
        raise ValueError(
            f"column {values.name!r} holds {kind} values: turn them into numbers or text"
        )
    return kind in ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")


def _as_numbers(values: Any) -> Array:
    """A column or a table as floats, with NaN for what is missing."""
    try:
        numbers: Array = values.to_numpy(float, na_value=np.nan)
        if not (np.abs(numbers) > 1e150).any():
            return numbers
        fault = "has infinite or overflowing values"
    except (ValueError, TypeError, OverflowError) as error:
        fault = f"must hold numbers: {error}"
    if values.ndim == 2:  # to name the column at fault
        return np.column_stack([_as_numbers(column) for _, column in values.items()])
    raise ValueError(f"column {values.name!r} {fault}")


def _as_categories(values: Any) -> tuple[Array, list[str]]:
    """Each row's code, -1 if missing, and each code's text. 1 and 1.0 are the same category."""
    try:
        codes, uniques = values.factorize()
    except TypeError as error:
        raise ValueError(f"column {values.name!r} must hold numbers or text: {error}") from None
    whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in uniques.tolist())
    return codes, list(map(str, whole))


def as_table(name: str, rows: Any) -> Any:
    """`rows` as a pandas table whose columns have text names."""
    import pandas as pd

    if hasattr(rows, "toarray"):
        raise ValueError(f"{name} is sparse: pass {name}.toarray()")
    if isinstance(rows, list | tuple) and rows and not isinstance(rows[0], dict):
        rows = np.array(rows, object)  # ragged rows become one axis, and are refused below
    if not isinstance(rows, dict | list | tuple) and np.ndim(rows) != 2:
        raise ValueError(
            f"{name} must be a table of rows and columns, not {np.ndim(rows)}-dimensional"
        )
    table = pd.DataFrame(rows, copy=False).rename(columns=str)
    if table.columns.has_duplicates:
        raise ValueError(
            f"{name} has two columns named {table.columns[table.columns.duplicated()][0]!r}"
        )
    return table


@dataclass(frozen=True)
class Encoder:
    """Fitted on training rows. `labels` are the classes in order, so action i means `labels[i]`."""

    columns: list[Column]
    labels: list[Any]

    @classmethod
    def fit(cls, table: Any, labels: list[Any]) -> "Encoder":
        names = table.columns.tolist()
        kinds = (dtype.kind for dtype in table.dtypes)
        unsure = (
            table[n].infer_objects() for n, k in zip(names, kinds, strict=True) if k not in "biuf"
        )
        fitted = {v.name: _fit_categories(v) for v in unsure if not _holds_numbers(v)}
        numeric = _fit_numbers(table, [name for name in names if name not in fitted])
        fitted |= {column.name: column for column in numeric}
        return cls([fitted[name] for name in names], labels)

    def as_data(self) -> dict[str, Any]:
        return {"columns": [column._asdict() for column in self.columns], "labels": self.labels[:]}

    def __deepcopy__(self, memo: Any) -> "Encoder":
        return self  # nothing in it changes, and it can have thousands of columns

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Encoder":
        return cls([Column(**column) for column in data["columns"]], data["labels"])

    def encode(self, rows: Any) -> Array:
        """Observations for raw rows. Named columns are matched by name, others by position."""
        table, names = as_table("rows", rows), [column.name for column in self.columns]
        if _is_unnamed(table.columns.tolist()) or _is_unnamed(names):
            if len(names) != table.shape[1]:
                raise ValueError(f"the rows have {table.shape[1]} columns, and X had {len(names)}")
            table.columns = names
        present = set(table.columns.tolist())
        if absent := [name for name in names if name not in present]:
            raise ValueError(f"the rows lack column {absent[0]!r}")
        ends = np.cumsum([column.width for column in self.columns])
        if len(table) * int(ends[-1]) > MAX_VALUES:
            raise ValueError(
                f"{len(table):,} rows of {ends[-1]:,} inputs exceed {MAX_VALUES:,} values"
            )
        out = np.empty((len(table), ends[-1]), np.float32)
        for column, end in zip(self.columns, ends, strict=True):
            if column.categories is not None:
                column.one_hot(table[column.name], out[:, end - column.width : end])
            if column.flags_missing:
                out[:, end - 1] = np.where(table[column.name].isna(), 1, -1)
        if numeric := [column for column in self.columns if column.categories is None]:
            places = np.r_[0, ends[:-1]][[column.categories is None for column in self.columns]]
            _standardise(numeric, table[[column.name for column in numeric]], places, out)
        return out


def _is_unnamed(names: list[str]) -> bool:
    return names == [str(place) for place in range(len(names))]


def check_same_encoder(policy: Any, env: Any) -> None:
    """A policy that learned on one scaling would be silently wrong on another."""
    ours, theirs = getattr(policy, "encoder", None), getattr(env, "encoder", None)
    if isinstance(ours, Encoder) and theirs and ours != theirs:
        raise ValueError(
            "this dataset was encoded from other training rows than the policy's: "
            "make it with encoder=policy.encoder"
        )
