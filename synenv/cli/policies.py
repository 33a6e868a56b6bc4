"""The commands that take a saved policy."""

import csv
import io
import re
import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np

from synenv import envs
from synenv.agents import archive
from synenv.agents.controllers import CONTROLLERS
from synenv.bench.metric import Metric
from synenv.bench.scoring import classes, play
from synenv.bench.scoring.evaluation import evaluate
from synenv.bench.training import roster
from synenv.checks import whole
from synenv.cli.tasks import input_files, named_task
from synenv.cli.terminal import say
from synenv.envs import cells, lookup
from synenv.envs.declaration import Options, Predictor
from synenv.envs.encoder import Encoder
from synenv.envs.preprocessing import Preprocessing
from synenv.envs.rendering import Window
from synenv.envs.table_files import is_table_file, read_table
from synenv.files import check_writable

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_PLAIN_NUMBERS = re.compile(r"(?:-?[0-9]++(?:\.[0-9]++)?+\n|\n)*+")


def _encoder(path: Path) -> Encoder:
    with archive.reading(path) as (manifest, _):
        preprocessing = Preprocessing.from_data(manifest)
    if not (preprocessing.encoder and preprocessing.direct):
        raise ValueError(f"{path} was not trained on a table, or was trained through a wrapper")
    return preprocessing.encoder


def _on_file(policy: Path, env_kwargs: Options) -> Options:
    """The policy's own table is split as it was in training. Any other is scored whole."""
    encoder = _encoder(policy)
    try:
        own = lookup.make("Dataset-v0", env_kwargs).encoder == encoder
    except ValueError:  # too small or too uniform to have been trained on
        own = False
    if own or "X_test" in env_kwargs:
        return {"encoder": encoder, **env_kwargs}
    return {"encoder": encoder, "test_size": 0, "split": "all", **env_kwargs}


def _load(path: Path, env: lookup.Env) -> Predictor:
    with archive.reading(path) as (manifest, _):
        agent = roster.find(manifest["agent"])
    return agent.load(path, env)


def _saved_policy(arguments: Namespace, **more: str) -> tuple[Predictor, lookup.Env]:
    """The policy in a file, and the environment to try it on."""
    with archive.reading(arguments.policy) as (manifest, _):
        trained_on = manifest["env"]
        stored = {name: v for name, v in dict(manifest["env_kwargs"]).items() if name != "split"}
    arguments.env = arguments.env or (trained_on if trained_on in envs.SELF_CONTAINED else None)
    if arguments.env is None:
        raise ValueError(
            f"{arguments.policy} is not from a built-in task: name the environment or CSV file"
        )
    env_id, env_kwargs = named_task(arguments)
    if is_table_file(arguments.env):
        env_kwargs = _on_file(arguments.policy, env_kwargs)
    env_kwargs = {**(stored if env_id == trained_on else {}), **env_kwargs}
    policy = _load(arguments.policy, lookup.make(env_id, env_kwargs))
    return policy, lookup.make(env_id, env_kwargs | more)


def run_evaluate(arguments: Namespace) -> None:
    policy, env = _saved_policy(arguments)
    with closing(env):
        found, metric = evaluate(policy, env), Metric.of(env)
    over = f"the {found.episodes} patterns of split {found.split!r}"
    over = over if found.split else f"{found.episodes} episodes"
    value = metric.spread([found.score]) + "%" * metric.percent
    if rows := classes.uneven_rows(env):
        value += f" ({classes.BALANCED} {classes.balanced_accuracy(policy, rows):.1%})"
    say(f"{arguments.env}: {metric.name} {value} over {over}")


def _as_text(cell: object) -> str:
    """Neither a terminal nor a spreadsheet may take it for a command."""
    text = _CONTROL_CODES.sub("?", str(cell).strip())
    return f"'{text}" if re.match(r"[-+=@].", text) and cells.number(text) is None else text


def _all_as_text(column: list[str]) -> Iterable[str]:
    is_plain = _PLAIN_NUMBERS.fullmatch("\n".join([*column, ""]))
    return column if is_plain else map(cache(_as_text), column)


def run_classify(arguments: Namespace) -> None:
    encoder, table = _encoder(arguments.policy), read_table(arguments.file, as_text=True)
    if table.empty:
        raise ValueError(f"{arguments.file} has no rows below the names of its columns")
    # A policy of any kind loads onto an environment, so make one of these rows, with any label.
    given = {"X": table, "y": encoder.labels[:1] * len(table), "encoder": encoder, "test_size": 0}
    env = lookup.make("Dataset-v0", given | {"split": "all"})
    actions = classes.answers(_load(arguments.policy, env), env.patterns.inputs)
    labels = np.array([_as_text(label) for label in encoder.labels], object)[actions]
    name = "predicted"
    while name in table:
        name += "_"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # on Windows it may be a code page
    out = csv.writer(sys.stdout, lineterminator="\n")
    out.writerow([*map(_as_text, table.columns), name])
    out.writerows(zip(*map(_all_as_text, table.to_numpy().T.tolist()), labels, strict=True))


def run_play(arguments: Namespace) -> None:
    policy: Predictor
    if arguments.policy in CONTROLLERS:
        arguments.env = arguments.env or "MechanicalArm-v0"
        env_id, env_kwargs = named_task(arguments)
        env = lookup.make(env_id, {**env_kwargs, "render_mode": "rgb_array"})
        policy = CONTROLLERS[arguments.policy][0](env)
    else:
        policy, env = _saved_policy(arguments, render_mode="rgb_array")
    with closing(env):
        every, fps = play.stride(env), env.metadata.get("render_fps", 25)
        steps = whole("steps", 5 * fps if arguments.steps is None else arguments.steps, 1, 10_000)
        pictures = play.frames(policy, env, steps, whole("seed", arguments.seed, 0, 10**8), every)
        if arguments.gif:
            check_writable(arguments.gif, input_files(arguments))
            play.write_gif(pictures, arguments.gif, fps / every)
            say(f"Wrote {arguments.gif}")
            return
        with closing(Window()) as window:
            for picture in pictures:
                window.show(picture, fps / every)
