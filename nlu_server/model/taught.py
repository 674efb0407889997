"""The file of what a model was taught: its examples as embeddings, and listed entity values. It holds no sentence."""

import io
import json
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from nlu_server.errors import ModelError
from nlu_server.model.digests import checked, reading
from nlu_server.model.graphs import Array
from nlu_server.model.manifest import Manifest

# Two texts within this cosine distance are the same to the model. It allows for another backend's rounding.
SAME = 1e-4
# A text stays within this distance of itself with other punctuation, by the first pass's encoders.
_REPUNCTUATED = 0.2
_PUNCTUATION = re.compile(r"[\s.,;!?¡¿…。、\uff01\uff0c\uff1f]+")
_APOSTROPHES = re.compile("['\u2019]")


def unpunctuated(text: str) -> str:
    """Texts that differ only by case, spacing and punctuation are one turn to teach."""
    return _PUNCTUATION.sub(" ", _APOSTROPHES.sub("", text.casefold())).strip() or text.strip()


def checksums(texts: Sequence[str]) -> Array:
    """Sixteen bits of each text: enough to tell it from its like, and too few to search for it."""
    return np.array([zlib.crc32(unpunctuated(text).encode(errors="replace")) & 0xFFFF for text in texts], np.uint16)


class TaughtValue(NamedTuple):
    """One way to say a listed value."""

    entity: str
    wording: str
    value: str
    # That of the row which marked it, if one did.
    intent: str | None = None
    is_ambiguous: bool = False
    # Its file's position among the manifest's `taught_files`.
    source: int = 0


class Examples(NamedTuple):
    """The taught turns in the order of teaching, with a row for each in every array."""

    sources: Array
    # An empty intent takes back the same turn of the same file.
    intents: Array
    checksums: Array
    roles: Array
    # Whether it holds only after its question, or only after none if it has none, and not in any context.
    is_bound: Array
    # Whether it is a common reply such as "yes", which stands for all replies of its kind.
    is_stock_reply: Array
    # The unit vectors of each turn and of its question, which are zero if it has none: by the first pass's encoders,
    # and by the second's. Without a cascade the latter are empty.
    turns: Array
    questions: Array
    second_turns: Array
    second_questions: Array

    def select(self, rows: Array) -> "Examples":
        return Examples(*(column[rows] for column in self))

    def have_words_of(self, distances: Array, checksums: Array) -> Array:
        """For each of some turns and each example, from their distances by the first pass's encoders."""
        same: Array = (distances < _REPUNCTUATED) & (checksums[:, None] == self.checksums)
        return same | (distances < SAME)


class Head(NamedTuple):
    """What was fitted in one pass's embedding space."""

    # A softmax regression, whose last row is its bias. Its classes end with the new intents.
    weights: Array
    # The median cosine distance between two prototypes, which is the unit of all other distances.
    spread: Array


class Taught(NamedTuple):
    examples: Examples
    # False where the same turn was taught again or taken back. Such an example is kept only for an undo.
    is_current: Array
    heads: Sequence[Head]
    values: Sequence[TaughtValue]

    def to_bytes(self) -> bytes:
        arrays = {**self.examples._asdict(), "is_current": self.is_current}
        for number, head in enumerate(self.heads):
            arrays |= {f"{name}_{number}": array for name, array in head._asdict().items()}
        arrays["values"] = np.frombuffer(json.dumps(self.values).encode(), np.uint8)
        np.savez_compressed(buffer := io.BytesIO(), **arrays)
        return buffer.getvalue()

    @classmethod
    def read(cls, folder: Path, manifest: Manifest) -> "Taught | None":
        if manifest.taught is None:
            return None
        path = folder / manifest.taught.file
        try:
            with checked(folder, [path.name], manifest.files), reading(path), np.load(path) as arrays:
                passes = range(2 if manifest.cascade else 1)
                return cls(
                    Examples(*(arrays[name] for name in Examples._fields)),
                    arrays["is_current"],
                    [Head(*(arrays[f"{name}_{number}"] for name in Head._fields)) for number in passes],
                    [TaughtValue(*each) for each in json.loads(arrays["values"].tobytes())],
                )
        except (BadZipFile, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{path} is damaged: {error}") from error


def read_latest(folder: Path, manifest: Manifest) -> tuple[Manifest, Taught | None]:
    """Teaching removes the file that it replaces, which may happen just after `manifest` was read."""
    try:
        return manifest, Taught.read(folder, manifest)
    except ModelError:
        manifest = Manifest.read(folder)
        return manifest, Taught.read(folder, manifest)
