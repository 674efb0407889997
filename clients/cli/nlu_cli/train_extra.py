"""Names the extra that training and export need."""

from collections.abc import Iterator
from contextlib import contextmanager

import click


@contextmanager
def train_extra() -> Iterator[None]:
    """Wraps imports of the trainer."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f"this command needs {error.name}, which comes with the [train] extra: install 'dialog-nlu[train]' "
            "from where you installed dialog-nlu (in a checkout: pip install '.[train]')"
        ) from error
