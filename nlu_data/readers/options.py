"""What a user can say about their files, where the files cannot say it themselves."""

from dataclasses import dataclass

FORMATS = ("jsonl", "json", "csv", "tsv", "xlsx", "parquet", "text", "rasa", "dialogflow", "seq-in", "dailydialog")


@dataclass(frozen=True)
class ReadOptions:
    """Each default is to go by the file's name and shape, and by the usual names of columns."""

    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    language: str | None = None
    text_column: str | None = None
    intent_column: str | None = None
    speaker_column: str | None = None
    conversation_column: str | None = None
    # Pairs of a speaker's name in the file and the role that it stands for.
    speaker_roles: tuple[tuple[str, str], ...] = ()
    order_by: str | None = None
    # Trust the order of the rows, whatever their turn numbers and times say.
    file_order: bool = False


DEFAULTS = ReadOptions()
