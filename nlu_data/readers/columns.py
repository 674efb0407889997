"""Maps a file's column names to a row's four fields: text, intent, speaker and conversation_id."""

import re
from collections.abc import Iterable
from functools import lru_cache

from nlu_data.errors import DataError
from nlu_data.excerpts import name_some
from nlu_data.readers.options import ReadOptions

# Published data sets often number their labels in `label`, and name them in one of these.
_LABEL_NAMES = ("label_text", "label_name")

COLUMN_ALIASES = {
    "text": ("utterance", "sentence", "message", "content", "query", "question", "phrase", "example", "transcript"),
    "intent": ("label", *_LABEL_NAMES, "category", "class", "intent_name", "act", "dialog_act", "dialogue_act"),
    "speaker": ("role", "sender", "author", "participant", "speaker_id", "speaker_name"),
    "conversation_id": (
        "conversation",
        "conv_id",
        "dialogue_id",
        "dialogue",
        "dialog_id",
        "dialog",
        "session_id",
        "session",
        "chat_id",
        "call_id",
        "thread_id",
    ),
}
# These are tried in order, and only if no column has one of the speaker's aliases.
_OTHER_SPEAKERS = (
    *(who + what for what in ("role", "type") for who in ("speaker", "participant", "sender", "author")),
    "speakerlabel",
    "speakertag",
)
# These may as well hold cities or e-mail addresses, so only their values can show that they hold speakers.
_POSSIBLE_SPEAKERS = ("from", "who", "actor", "party", "sentby", "participantid", "senderid", "sendername")


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """Normalize a name for comparison, by removing letter case, spaces, underscores and hyphens."""
    return re.sub(r"[\s_-]", "", name).casefold()


@lru_cache(maxsize=1024)
def column_named(names: tuple[str, ...], wanted: str) -> str | None:
    """Return the column with exactly this name, or else the first whose name is the same when normalized."""
    return wanted if wanted in names else next((name for name in names if name_key(name) == name_key(wanted)), None)


def option_for(field: str) -> str:
    """Return the command-line option that names a field's column."""
    return f"--{field.removesuffix('_id')}-column"


def list_names(names: Iterable[str]) -> str:
    """Quote a file's names in a message, which stays short however many and however long they are."""
    return name_some([repr(name[:40]) for name in names], 12)


class Columns:
    """Finds the column for each field: the one that the user named, or else one with a known alias."""

    def __init__(self, options: ReadOptions) -> None:
        given = options.text_column, options.intent_column, options.speaker_column, options.conversation_column
        self.named = {field: name for field, name in zip(COLUMN_ALIASES, given, strict=True) if name}
        # A field's own name stays valid beside a named column, since one command may read files of several kinds.
        self._fields = {
            name_key(name): field
            for field, others in COLUMN_ALIASES.items()
            for name in (field, *(() if field in self.named else others))
        } | {name_key(name): field for field, name in self.named.items()}
        self.find = lru_cache(maxsize=1024)(self._find)
        self.possible_speakers = lru_cache(maxsize=1024)(self._possible_speakers)
        self.of_row = lru_cache(maxsize=1024)(self._of_row)

    def field_of(self, name: str) -> str | None:
        """Which field a column of this name would hold."""
        return self._fields.get(name_key(name))

    def _of_row(self, names: tuple[str, ...], with_intent: bool) -> tuple[str | None, ...]:
        """The columns that hold the text, the speaker, the conversation's id and the intent."""
        found = (self._find(names, field) for field in ("text", "speaker", "conversation_id"))
        return *found, self._find(names, "intent") if with_intent else None

    def _find(self, names: tuple[str, ...], field: str) -> str | None:
        """Pick the column that holds a field. The field's own name beats its aliases, and a tie is an error."""
        best = self.named.get(field, field)
        if field in self.named and best in names:
            return best
        usual = [name for name in names if self.field_of(name) == field]
        if any(name in _LABEL_NAMES for name in usual):
            usual = [name for name in usual if name != "label"]
        found = [name for name in usual if name_key(name) == name_key(best)] or usual
        if len(found) > 1:
            raise DataError(
                f"{found[0]!r} and {found[1]!r} could each be the {field}: name the right one with {option_for(field)}"
            )
        if not found and field == "speaker":
            found = self._unclaimed(names, _OTHER_SPEAKERS)
        return found[0] if found else None

    def _possible_speakers(self, names: tuple[str, ...]) -> list[str]:
        return self._unclaimed(names, _POSSIBLE_SPEAKERS)

    def _unclaimed(self, names: tuple[str, ...], keys: tuple[str, ...]) -> list[str]:
        """The columns with these names that hold no other field, unless the user has named the speakers' column."""
        if "speaker" in self.named:
            return []
        return [name for key in keys for name in names if name_key(name) == key and not self.field_of(name)]
