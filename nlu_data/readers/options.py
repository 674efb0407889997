"""The options that say how to read a file, for what cannot be detected."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """The commands' read options, such as `--format`. Whatever is left as None is detected from the file."""

    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    language: str | None = None
    # The names of the columns, with commas between them, for a CSV or TSV file that has no header.
    header: str | None = None
    text_column: str | None = None
    intent_column: str | None = None
    speaker_column: str | None = None
    conversation_column: str | None = None
    # When each turn was said. No column is taken for this unless it is named.
    now_column: str | None = None
    # Pairs of a speaker's name in the file and the role that it stands for.
    speaker_roles: tuple[tuple[str, str], ...] = ()
    order_by: str | None = None
    # Trust the order of the rows, whatever their turn numbers and times say.
    file_order: bool = False
    # Take the brackets of `[six](party_size)` as text.
    no_markup: bool = False
    # Read only the intents. Markup is still taken out of the text.
    no_entities: bool = False


DEFAULTS = ReadOptions()
