"""The options by which a command is told how to read its files."""

import functools
from collections.abc import Callable
from typing import Any

import click

from nlu_cli.bundles import bundled
from nlu_data.read_options import FORMATS, ReadOptions


def _encoding(context: click.Context, option: click.Parameter, name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except LookupError as error:
        raise click.BadParameter(f"{name!r} is not a text encoding, as cp1252 and shift_jis are.") from error
    return name


def _pairs(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    roles: dict[str, str] = {}
    for value in values:
        name, _, role = map(str.strip, value.rpartition("="))
        if not (name and role):
            raise click.BadParameter(f"write {value!r} as NAME=ROLE, such as Customer=user.")
        if roles.setdefault(name.casefold(), role) != role:
            raise click.BadParameter(f"{name!r} is given two roles.")
    return tuple(roles.items())


_OPTIONS = [
    click.option("--format", type=click.Choice(FORMATS), help="The input's format, if its name and shape do not tell."),
    click.option("--encoding", callback=_encoding, metavar="NAME", help="For text that is not Unicode: cp1252, ..."),
    click.option("--sheet", metavar="NAME", help="The sheet to read, in a workbook with several tables."),
    click.option("--language", metavar="CODE", help="The language to read from a Dialogflow export, or `all`."),
    click.option("--text-column", metavar="NAME", help="The column that holds what was said."),
    click.option("--intent-column", metavar="NAME", help="The column that holds the true intent."),
    click.option("--speaker-column", metavar="NAME", help="The column that holds who spoke."),
    click.option("--conversation-column", metavar="NAME", help="The column that holds the conversation's id."),
    click.option(
        "--map-speaker",
        "speaker_roles",
        multiple=True,
        callback=_pairs,
        metavar="NAME=ROLE",
        help="Read this speaker as one of the model's roles. Repeat it for others; the name * stands for the rest.",
    ),
    click.option("--order-by", metavar="COLUMN", help="Put each conversation in the order of these numbers or times."),
    click.option("--file-order", is_flag=True, help="Trust the rows' order over their turn numbers and times."),
]


def read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, which receives them as one argument, `reading`."""

    @functools.wraps(command)
    def checked(*args: Any, reading: ReadOptions, **options: Any) -> None:
        if reading.order_by and reading.file_order:
            raise click.UsageError("Give --order-by or --file-order, not both.")
        command(*args, reading=reading, **options)

    return bundled(checked, _OPTIONS, ReadOptions, "reading")
