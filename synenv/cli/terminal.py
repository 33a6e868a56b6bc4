"""Tables and progress bars. Whatever is shown is text, never markup or control codes."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from synenv.checks import printable

_PIPE_WIDTH = 200  # a file has no edge to wrap at


def _text(value: object, style: str = "") -> Text:
    return Text(printable(value), style)


def _print(content: Any, stderr: bool = False, **options: Any) -> None:
    console = Console(stderr=stderr, width=None if Console().is_terminal else _PIPE_WIDTH)
    with console.capture() as captured:
        console.print(content, **options)
    console.file.write(captured.get().encode(console.encoding, "replace").decode(console.encoding))


def say(line: object, stderr: bool = False) -> None:
    _print(_text(line), stderr, soft_wrap=True)


def show(title: str, frame: Any, numbers: bool = True) -> None:
    """Print a pandas table. With `numbers`, all columns but the first align right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for index, name in enumerate(frame.columns):
        table.add_column(
            _text(name), justify="right" if numbers and index else "left", overflow="fold"
        )
    for row in frame.itertuples(index=False):
        table.add_row(*map(_text, row))
    _print(_text(title, "bold"), soft_wrap=True)
    _print(table)
    say("")


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes each share of the work as it is done."""
    console = Console(stderr=True)
    name = TextColumn("{task.description}", markup=False)
    columns = name, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(_text(title).plain, total=1)
        yield lambda share: bar.advance(task, share)


@contextmanager
def tidy_warnings() -> Iterator[None]:
    """Show a warning as its message alone, without a line of our source."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"synenv: warning: {message}", True)
        yield
