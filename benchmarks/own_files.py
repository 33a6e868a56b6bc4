"""From a CSV file to a policy and back, against pandas with scikit-learn."""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import comparison, rate, report

from synenv.cli import main

NUMBERS, WORDS = [f"number {i}" for i in range(16)], [f"word {i}" for i in range(4)]


def write(path, rows):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, len(NUMBERS))).round(4), columns=NUMBERS)
    table[WORDS] = random.choice(["red", "green", "blue", "grey"], (rows, len(WORDS)))
    table["label"] = np.where(table[NUMBERS[0]] * table[NUMBERS[1]] > 0, "same", "other")
    table.to_csv(path, index=False)


def command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        main(list(map(str, arguments)))


def fit(path, epochs):
    """With as many hidden cells and presentations as ours. It is told the labels."""
    table = pd.read_csv(path)
    columns = make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(), WORDS))
    network = MLPClassifier((64,), max_iter=epochs, n_iter_no_change=epochs)
    return make_pipeline(columns, network).fit(table, table["label"])


def predict(model, path):
    table = pd.read_csv(path)
    table.assign(predicted=model.predict(table)).to_csv(io.StringIO(), index=False)


def comparisons(folder):
    path, policy = folder / "table.csv", folder / "policy.zip"
    for rows, epochs in ((500, 200), (100_000, 10)):
        write(path, rows)
        train = "train", path, "--target", "label", "--steps", rows * epochs, "--save", policy
        ours, theirs = partial(command, *train), partial(fit, path, epochs)
        yield comparison(f"train, {rows:,} rows", rate(ours, rows, 2), rate(theirs, rows, 2))
        ours, theirs = partial(command, "classify", policy, path), partial(predict, theirs(), path)
        yield comparison(f"classify, {rows:,} rows", rate(ours, rows, 2), rate(theirs, rows, 2))


def run():
    with tempfile.TemporaryDirectory() as folder:
        report("Commands on a CSV file, rows a second", comparisons(Path(folder)))
