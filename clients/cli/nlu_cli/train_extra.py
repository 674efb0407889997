"""Explains how to install the [train] extra when a command needs it."""

from collections.abc import Iterator
from contextlib import contextmanager

import click


@contextmanager
def train_extra() -> Iterator[None]:
    """Wrap imports of the trainer, to turn a missing dependency into an error that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f"this command needs {error.name}, which comes with the [train] extra: install 'dialog-nlu[train]' "
            "from where you installed dialog-nlu (in a checkout: pip install '.[train]')"
        ) from error
