"""Text to token ids."""

import re
from collections.abc import Callable, Iterator, Sequence, Sized
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from nlu_server.errors import ModelError
from nlu_server.model.graphs import MAX_BATCH, Array, Grouping
from nlu_server.model.spelling import Speller

Ids = list[int]

# No vocabulary has this word or can spell it, so it gives the unknown token, which tokenizers 1.x does not name.
_NO_WORD = "\N{CYRILLIC LETTER MULTIOCULAR O}" * 101

# In printable ASCII, that tokenizer splits at spaces and around every other mark.
_PIECE = re.compile(r"[a-z0-9]+|[^ ]")


class TokenReader:
    """A tokenizer that keeps the start and the end of a text that is too long."""

    def __init__(self, tokenizer: Tokenizer, max_tokens: int, lexicon: Sequence[str] = ()) -> None:
        # The file's own padding and truncation are turned off. A user who types "[SEP]" has typed text.
        if hasattr(tokenizer, "compile"):
            self.tokenizer, self._plain = cast(Tokenizer, _Compiled(tokenizer.compile())), None
        else:
            tokenizer.no_padding()
            tokenizer.no_truncation()
            tokenizer.encode_special_tokens = True
            self.tokenizer, self._plain = tokenizer, PlainText(tokenizer) if PlainText.suits(tokenizer) else None
        self.max_tokens = max_tokens
        self.speller = Speller(lexicon, partial(is_whole, self.tokenizer)) if lexicon else None

    @classmethod
    def load(cls, path: Path, max_tokens: int, lexicon: Sequence[str] = ()) -> "TokenReader":
        try:
            return cls(Tokenizer.from_file(str(path)), max_tokens, lexicon)
        except Exception as error:  # The library raises plain Exception.
            raise ModelError(f"cannot load {path}: {error}") from error

    def read(self, texts: Sequence[str], mend: bool = True) -> tuple[list[Ids], list[bool]]:
        """Return each text's ids, and whether it was truncated."""
        mender = self.speller.mend if mend and self.speller else None
        ends = [_ends(text, self.max_tokens) if len(text) > 4 * self.max_tokens else text for text in texts]
        plain = [self._plain and self._plain.read(text, mender) for text in ends]
        others = [mender(text) if mender else text for text, ids in zip(ends, plain, strict=True) if not ids]
        # Some tokenizers make a token of a space at the end, and a label must not hang on that.
        encodings = iter(self.tokenizer.encode_batch_fast([text.strip() for text in others]) if others else ())
        rows = [ids or next(encodings).ids for ids in plain]
        most, half = self.max_tokens, self.max_tokens // 2
        truncated = [len(ids) > most or kept is not text for ids, kept, text in zip(rows, ends, texts, strict=True)]
        return [ids[:half] + ids[-half:] if len(ids) > most else ids for ids in rows], truncated


class _Compiled:
    """tokenizers 1.x, behind the two calls of 0.x that serving makes. The `train` extra always installs 0.x."""

    def __init__(self, compiled: Any) -> None:
        options = {"padding": None, "truncation": None, "encode_special_tokens": True}
        self.encode = partial(compiled.encode, **options)
        self.encode_batch_fast = partial(compiled.encode_batch, **options)


def _ends(text: str, count: int) -> str:
    """The first and the last so many words. A visible one is a token or more, so those between would be cut."""
    words = text.split()
    return " ".join(words[:count] + words[-count:]) if len(words) > 2 * count else text


def is_whole(tokenizer: Tokenizer, word: str) -> bool:
    ids = tokenizer.encode(word, add_special_tokens=False).ids
    return len(ids) == 1 and ids != tokenizer.encode(_NO_WORD, add_special_tokens=False).ids


def pad(rows: Sequence[Ids]) -> dict[str, Array]:
    """Make an encoder's inputs."""
    lengths = [len(ids) for ids in rows]
    width = max(1, *lengths)
    return {
        "ids": np.array([ids + [0] * (width - len(ids)) for ids in rows], np.int64),
        "lengths": np.array(lengths, np.int64)[:, None],
    }


def group_by_length(rows: Sequence[Sized], most: Grouping) -> Iterator[list[int]]:
    """Yield the rows' positions in groups that need little padding."""
    group: list[int] = []
    tokens = 0
    lengths = [len(row) for row in rows]
    for position in sorted(range(len(rows)), key=lengths.__getitem__):
        length = lengths[position]
        padded = length * len(group)
        if group and (padded - tokens > most.padding or padded + length > most.places or len(group) == MAX_BATCH):
            yield group
            group, tokens = [], 0
        group.append(position)
        tokens += length
    if group:
        yield group


class PlainText:
    """Gives exactly the tokenizer's ids for text in printable ASCII."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._model = tokenizer.model
        self._start, self._end = tokenizer.encode("").ids

    @staticmethod
    def suits(tokenizer: Tokenizer) -> bool:
        return (
            isinstance(tokenizer.model, models.WordPiece)
            and isinstance(tokenizer.pre_tokenizer, pre_tokenizers.BertPreTokenizer)
            and isinstance(tokenizer.normalizer, normalizers.BertNormalizer)
            and tokenizer.normalizer.lowercase
            and all(token.special for token in tokenizer.get_added_tokens_decoder().values())
            and tokenizer.encode("a").special_tokens_mask == [1, 0, 1]
        )

    def read(self, text: str, mend: Callable[[str], str] | None) -> list[int] | None:
        """Return None for other text. `mend` is called only if a word is not one token, since it changes no other."""
        if not (text.isascii() and text.isprintable()):
            return None
        whole = self._model.token_to_id
        ids = [self._start, *map(whole, _PIECE.findall(text.lower())), self._end]
        if None not in ids:
            return ids
        text = mend(text) if mend else text
        if not text.isascii():
            return None
        ids = [self._start]
        for piece in _PIECE.findall(text.lower()):
            number = whole(piece)
            ids += [token.id for token in self._model.tokenize(piece)] if number is None else [number]
        return [*ids, self._end]
