"""Equivalent spellings of a text, folded to one by the steps that training put into the tokenizer's normalizer.

Such a normalizer is a sequence of three: the steps that keep letter case, those that remove it, and the tokenizer's own
normalizer. The first two leave printable ASCII as it is, but for its case.
"""

import json
from collections.abc import Sequence
from typing import Any

from tokenizers import Regex, Tokenizer, pre_tokenizers

from nlu_server.model.edits import Edit

# A normalizer as tokenizer.json has it.
Step = dict[str, Any]


def sequence(*steps: Step) -> Step:
    return {"type": "Sequence", "normalizers": list(steps)}


def own_normalizer(backend: Tokenizer) -> Step:
    """The tokenizer's normalizer without the folding."""
    return _parts(backend)[-1]


def normalizing_tokenizer(normalizer: Step) -> Tokenizer:
    """A tokenizer that runs `normalizer`, and makes a token of each character of the result."""
    model = {"type": "WordLevel", "vocab": {"": 0}, "unk_token": ""}
    tokenizer = Tokenizer.from_str(json.dumps({"normalizer": normalizer, "model": model}))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
    return tokenizer


class Folding:
    """The steps that keep letter case, which the spelling corrector needs."""

    def __init__(self, steps: Step) -> None:
        self._characters = normalizing_tokenizer(steps)
        self._normalize = self._characters.normalizer.normalize_str

    @classmethod
    def of(cls, backend: Tokenizer) -> "Folding | None":
        parts = _parts(backend)
        return cls(parts[0]) if len(parts) > 1 else None

    def apply(self, text: str) -> str:
        return text if text.isascii() and text.isprintable() else str(self._normalize(text))

    def unfold(self, edits: Sequence[Edit], text: str) -> list[Edit]:
        """Turn edits of the folded text into edits of `text`. Each takes in the marks that were folded into its end."""
        starts = [start for start, _ in self._characters.encode(text).offsets] + [len(text)]
        # One character can fold to several, as "№" does, and an edit must not cut it.
        return [
            Edit(starts[start], starts[end], replacement)
            for start, end, replacement in edits
            if starts[end - 1] < starts[end] and (not start or starts[start - 1] < starts[start])
        ]


def _parts(backend: Tokenizer) -> list[Step]:
    # Only as JSON do all versions of the library show what is in a sequence.
    whole: Step = sequence() if backend.normalizer is None else json.loads(backend.normalizer.__getstate__())
    parts: list[Step] = whole.get("normalizers", [])
    return parts if len(parts) == 3 and parts[0]["type"] == parts[1]["type"] == "Sequence" else [whole]
