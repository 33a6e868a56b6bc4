"""A user's table as a classification task."""

from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

from synenv.checks import real, whole
from synenv.envs.base import Array
from synenv.envs.classification import ClassificationEnv
from synenv.envs.encoder import LIMIT, Encoder, as_table
from synenv.envs.task import Patterns, Task

MAX_CLASSES = 1_000
MAX_ROWS = 1 << 24


def _labelled(names: tuple[str, str], rows: Any, labels: Any) -> tuple[Any, Any]:
    """The table and its labels, which may be the name of one of its columns."""
    table = as_table(names[0], rows)
    if isinstance(labels, str):
        if labels not in table:
            raise ValueError(f"{names[0]} has no column {labels!r} to take the labels from")
        table, labels = table.drop(columns=labels), table[labels]
    if 0 in table.shape:
        raise ValueError(
            f"{names[0]} is empty: it has {len(table)} rows of {table.shape[1]} columns"
        )
    whole(f"the number of rows in {names[0]}", len(table), 1, MAX_ROWS)
    values = np.asarray(labels, object if isinstance(labels, list | tuple) else None)
    if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
        raise ValueError(f"{names[1]} must hold one label a row, not have shape {values.shape}")
    if len(values) != len(table):
        raise ValueError(
            f"{names[0]} has {len(table)} rows but {names[1]} has {len(values)} labels"
        )
    series = pd.Series(values.ravel()).infer_objects()
    if series.isna().any():
        raise ValueError(f"{names[1]} has a missing label, in row {series.isna().argmax()}")
    if series.dtype.kind == "f" and not (series % 1 == 0).all():
        raise ValueError(f"{names[1]} has fractional or infinite values: labels must be classes")
    return table, series


def _classes(labels: list[Any]) -> list[Any]:
    found = {label for series in labels for label in series.drop_duplicates().tolist()}
    if len(found) > MAX_CLASSES:
        raise ValueError(f"y has {len(found):,} classes; the limit is {MAX_CLASSES:,}")
    if not any(all(isinstance(label, kind) for label in found) for kind in (str, int | float)):
        raise ValueError("the labels in y must be all numbers or all text")
    return sorted(found)


def _stratified(classes: Array, test_size: float, seed: int) -> Array:
    """Which rows to hold out: that share of each class, but never its last row."""
    random, held_out = np.random.default_rng(seed), np.zeros(len(classes), bool)
    by_class = np.argsort(classes, kind="stable")
    for rows in np.split(by_class, np.flatnonzero(np.diff(classes[by_class])) + 1):
        count = min(int(len(rows) * test_size + 0.5), len(rows) - 1)
        held_out[random.permutation(rows)[:count]] = True
    if not held_out.any():
        raise ValueError("X has too few rows of each class to hold any out: pass X_test and y_test")
    return held_out


class DatasetEnv(ClassificationEnv):
    """Classify the rows of your own table.

    Observation: the row, encoded. Numbers are standardised, with the median for a missing one;
        text and categories are one-hot ±1. All of it is fitted on the training rows.
    Action: the class's place among the sorted labels.
    Reward: +1 if right, -1 if wrong.
    Start: the next row of the split, in an order shuffled every epoch.
    End: terminated after one step, with `info["is_success"]`.
    Arguments: `X`, an array or pandas table, and `y`, its labels or the name of their column.
        Without `X_test` and `y_test`, `test_size` of each class is held out by `split_seed`.
        `encoder` reuses the encoding of an earlier dataset.
    """

    def __init__(
        self,
        X: Any = None,
        y: Any = None,
        X_test: Any = None,
        y_test: Any = None,
        split: str | None = None,
        test_size: float = 0.25,
        split_seed: int = 0,
        encoder: Encoder | None = None,
        render_mode: str | None = None,
    ) -> None:
        if X is None or y is None:
            raise ValueError("Dataset-v0 needs X and y")
        if X_test is not None and y_test is None and isinstance(y, str):
            y_test = y
        if (X_test is None) != (y_test is None):
            raise ValueError("X_test and y_test go together")
        parts = [_labelled(("X", "y"), X, y)]
        if X_test is not None:
            parts.append(_labelled(("X_test", "y_test"), X_test, y_test))
        labels = _classes([series for _, series in parts])
        if encoder:
            if unknown := [label for label in labels if label not in encoder.labels]:
                raise ValueError(f"the encoder does not know the label {unknown[0]!r}")
            labels = encoder.labels
        places = {label: place for place, label in enumerate(labels)}
        tables = [table for table, _ in parts]
        classes = [series.map(places).to_numpy(np.uint32) for _, series in parts]
        if not encoder and classes[0].min() == classes[0].max():
            raise ValueError(
                f"y has a single class, {labels[classes[0][0]]!r}: it needs two or more"
            )
        if X_test is None:
            share = real("test_size", test_size, 0, 1)
            seed = whole("split_seed", split_seed, 0, 1 << 62)
            held_out = _stratified(classes[0], share, seed)
            tables, classes = (
                [both[0][~held_out], both[0][held_out]] for both in (tables, classes)
            )
        self.encoder = encoder or Encoder.fit(tables[0], labels)
        inputs = np.concatenate([self.encoder.encode(table) for table in tables])
        everything, first_test = Patterns(inputs, np.concatenate(classes)), len(tables[0])
        splits = {
            name: Patterns(everything.inputs[rows], everything.labels[rows])
            for name, rows in (("train", slice(first_test)), ("test", slice(first_test, None)))
        }
        attributes = tuple((column.name, column.width) for column in self.encoder.columns)
        task = Task(
            "Dataset-v0", {}, splits | {"all": everything}, tuple(map(str, labels)), attributes
        )
        super().__init__(task, split, render_mode)
        self.observation_space = gym.spaces.Box(-LIMIT, LIMIT, inputs.shape[1:], np.float32)


DatasetVectorEnv = DatasetEnv.vector
