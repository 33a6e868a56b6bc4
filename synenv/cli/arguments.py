"""The commands and their options."""

import argparse
import ast
from pathlib import Path
from typing import Any

from synenv import __version__

REPRODUCTIONS = (
    "table1",
    "parity",
    "coincidence",
    "arm",
    "scaling",
    "gradients",
    "hardware",
    "miconi",
)


def _assignment(text: str) -> tuple[str, object]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    try:
        return name.strip(), ast.literal_eval(value.strip())
    except (ValueError, SyntaxError):
        return name.strip(), {"true": True, "false": False}.get(value, value)


def _number(text: str) -> int | float:
    try:
        return int(text) if text.isdecimal() else float(text)  # so that 1e6 works
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a number, not {text!r}") from None


_REPEATED = {"action": "append", "default": []}
_PAIRS = {**_REPEATED, "type": _assignment, "metavar": "NAME=VALUE"}
_OPTIONS: dict[str, dict[str, Any]] = {
    "--seeds": {"type": _number, "metavar": "N", "help": "how many seeds, counted from 0"},
    "--steps": {"type": _number, "metavar": "N", "help": "steps per seed (default: the preset's)"},
    "--workers": {"type": _number, "metavar": "N", "help": "cores to use (default: all)"},
    "--set": {**_PAIRS, "help": "a hyperparameter, such as hidden=8,8; may be repeated"},
    "--env-arg": {**_PAIRS, "help": "an argument of the environment, such as bits=6"},
    "--target": {"metavar": "COLUMN", "help": "the column of a CSV file that holds the labels"},
    "--ignore": {**_REPEATED, "metavar": "COLUMN", "help": "a column to leave out, such as an id"},
    "--import": {
        **_REPEATED,
        "dest": "imports",
        "metavar": "FILE.py",
        "help": "run this first, to register your rules, agents and tasks; may be repeated",
    },
}
_TASK = ("--env-arg", "--target", "--ignore")
_BUDGET = ("--seeds", "--steps", "--workers")


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser("synenv", description="Neurons as agents.", allow_abbrev=False)
    main.add_argument("--version", action="version", version=f"synenv {__version__}")
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, *options: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        for option in (*options, "--import"):
            added.add_argument(option, **_OPTIONS[option])
        return added

    command("list", "show the environments and agents")

    train = command("train", "train an agent and score it", *_BUDGET, "--set", *_TASK)
    train.set_defaults(seeds=1)
    train.add_argument("env", help="a Gymnasium id, such as Monk3-v0, or a CSV file")
    train.add_argument("agent", nargs="?", default="A+", help="default: %(default)s")
    train.add_argument("--save", type=Path, metavar="FILE", help="write the policy of seed 0")

    evaluate = command("evaluate", "score a saved policy", *_TASK)
    evaluate.add_argument("policy", type=Path, help="a file from train --save or policy.save()")
    evaluate.add_argument("env", nargs="?", help="default: the task that it was trained on")

    classify = command("classify", "label the rows of a CSV file, and write them out as CSV")
    classify.add_argument("policy", type=Path, help="a policy that was trained on a table")
    classify.add_argument("file", type=Path, help="with the columns that it was trained on")

    play = command("play", "watch a saved policy or a fixed controller", *_TASK)
    play.add_argument("policy", help="a policy file, or PD, hold-centre or do-nothing")
    play.add_argument("env", nargs="?", help="default: the task that it was trained on")
    play.add_argument("--gif", type=Path, metavar="FILE", help="write this, and open no window")
    play.add_argument("--steps", type=_number, metavar="N", help="default: 5 seconds' worth")
    play.add_argument("--seed", type=_number, default=0, metavar="N", help="picks the episodes")

    reproduce = command("reproduce", "rerun a table or figure", "--seeds", "--workers")
    reproduce.add_argument("what", choices=REPRODUCTIONS)
    reproduce.add_argument(
        "--out", type=Path, default="results", metavar="DIR", help="default: results"
    )

    bench = command("bench", "compare agents, resuming where DIR left off", "--workers")
    bench.add_argument(
        "suite", nargs="?", default="quick", help="quick, full, teams or a TOML file"
    )
    bench.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the results")
    bench.add_argument("--scheduler", metavar="ADDRESS", help="send the runs to a Dask cluster")

    tune = command("tune", "search hyperparameters", *_BUDGET, "--set", *_TASK)
    tune.set_defaults(seeds=2)
    tune.add_argument("env", help="a Gymnasium id, or a CSV file")
    tune.add_argument("agents", nargs="+", metavar="agent", help="each gets the same budget")
    tune.add_argument("--trials", type=_number, default=12, metavar="N", help="default: 12")

    report = command("report", "make a page, tables and figures from the results of bench")
    report.add_argument("folder", type=Path, metavar="DIR")
    return main
