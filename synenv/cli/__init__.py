"""The `synenv` command."""

import sys
from collections.abc import Sequence

import gymnasium as gym

from synenv.checks import printable
from synenv.cli.arguments import parser

_USERS_FAULTS = (ValueError, TypeError, OSError, ImportError, ArithmeticError, gym.error.Error)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    try:
        from synenv.cli import commands, terminal  # after parsing, so that --help is quick

        with terminal.tidy_warnings():
            return int(getattr(commands, f"run_{arguments.command}")(arguments) or 0)
    except _USERS_FAULTS as error:
        message = "\n".join(map(printable, str(error).splitlines()))
        print(f"synenv: error: {message}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("synenv: interrupted", file=sys.stderr)
        return 130
