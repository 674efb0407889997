"""What a writer is told besides its rows."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from nlu_data.formats.source import Form


class Layout(NamedTuple):
    # A table ends with these columns, of these types, whether or not any row has them.
    last_columns: Mapping[str, type] = {}
    # Where rows may wait. The output's own folder is known to have room for them, and TMPDIR is not.
    folder: Path | None = None
    # Whether a person will open the file and type in it.
    for_editing: bool = False
    # How the input was saved. Its reader fills this in, so it is known only once a row has been read.
    form: Form = Form()
    # The first columns of a table of no rows, as an empty shard is.
    empty_columns: Callable[[], Iterable[str]] = tuple
