"""Formats text and tables for a terminal, so that nothing from a user's file acts as markup or a control code."""

from rich.console import Console
from rich.table import Column, Table


def open_console(stderr: bool = False) -> Console:
    # Labels and names come from users' files, so `[red]` and `:smile:` must be printed literally.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(console: Console, message: str) -> None:
    console.print(message, soft_wrap=True)


def table(first: str, *numbers: str) -> Table:
    columns = (Column(name, justify="right", no_wrap=True) for name in numbers)
    return Table(Column(first, overflow="fold"), *columns, box=None, pad_edge=False)


def printable(name: str, console: Console) -> str:
    """Escape control characters, and characters that the terminal's encoding lacks."""
    shown = name if name.isprintable() else repr(name)
    return shown.encode(console.encoding, "backslashreplace").decode(console.encoding)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def points(difference: float) -> str:
    """Format a difference of two shares in percentage points."""
    return f"{100 * difference:+z.1f}"
