"""Text to token ids, with spelling correction and truncation, and each token's offsets in the text as it was sent."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tokenizers import Tokenizer, models, pre_tokenizers

from nlu_server.errors import ModelError
from nlu_server.model.edits import Edit, Span, apply_edits, original_spans
from nlu_server.model.folding import Folding, own_normalizer
from nlu_server.model.spelling import SpellingCorrector

Ids = list[int]

# Texts for one call of the library, which holds over 100 bytes for each character until they are truncated.
_TEXTS_AT_ONCE = 32
_NON_SPACE = re.compile(r"\S+")
# In printable ASCII, an uncased BERT tokenizer splits at spaces and around every other mark.
_ASCII_PIECE = re.compile(r"[a-z0-9]+|[^ ]")


class Tokens(NamedTuple):
    """One text as an encoder reads it."""

    ids: Ids
    # The text was too long, and its middle was left out.
    truncated: bool


class TextTokenizer:
    """Corrects typos, tokenizes, and keeps the start and the end of a text that is too long."""

    def __init__(self, backend: Tokenizer, max_tokens: int, lexicon: Sequence[str] = ()) -> None:
        backend.no_padding()
        backend.no_truncation()
        # A user who types "[SEP]" has typed text.
        backend.encode_special_tokens = True
        self.backend = backend
        self.max_tokens = max_tokens
        self._folding = Folding.of(backend)
        self._ascii = AsciiFastPath(backend) if AsciiFastPath.suits(backend) else None
        is_whole = self._ascii.is_one_token if self._ascii else partial(is_one_token, backend)
        self.corrector = SpellingCorrector(lexicon, is_whole, self._folding) if lexicon else None

    @classmethod
    def load(cls, path: Path, max_tokens: int, lexicon: Sequence[str] = ()) -> "TextTokenizer":
        try:
            return cls(Tokenizer.from_file(str(path)), max_tokens, lexicon)
        except Exception as error:  # The library raises plain Exception.
            raise ModelError(f"cannot load {path}: {error}") from error

    def tokenize(self, texts: Sequence[str], *, correct: bool = True) -> list[Tokens]:
        corrector = self.corrector if correct else None
        found: list[Tokens] = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            found += self._without_offsets(texts[start : start + _TEXTS_AT_ONCE], corrector)
        return found

    def ids(self, texts: Sequence[str], *, correct: bool = True) -> list[Ids]:
        return [tokens.ids for tokens in self.tokenize(texts, correct=correct)]

    def is_short(self, text: str) -> bool:
        """Whether a text is tokenized whole before any truncation, so that `whole` gives it the same tokens."""
        return len(text) <= 4 * self.max_tokens

    def whole(self, text: str) -> tuple[Ids, list[Span]]:
        """The tokens of a text however long, and their spans in it as it was sent, which cost time to find.

        A span has no white space at its ends, and that of a marker such as [CLS] is empty.
        """
        if self._ascii and (found := self._ascii.with_offsets(text, self.corrector)):
            return found
        ids, spans = self._with_offsets(text)
        return ids, [_trimmed(text, *span) for span in spans]

    def _without_offsets(self, texts: Sequence[str], corrector: SpellingCorrector | None) -> list[Tokens]:
        rows, was_cut, others = [], [], []
        for text in texts:
            kept = apply_edits(text, cuts) if (cuts := self._cuts(text)) else text
            rows.append(self._ascii.ids(kept, corrector) if self._ascii else None)
            was_cut.append(kept is not text)
            if not rows[-1]:
                # Some tokenizers make a token of a space at the end, and a label must not hang on that.
                others.append((corrector.correct(kept) if corrector else kept).strip())
        encodings = iter(self.backend.encode_batch_fast(others) if others else ())
        return [self._truncated(ids or next(encodings).ids, is_cut) for ids, is_cut in zip(rows, was_cut, strict=True)]

    def _with_offsets(self, text: str) -> tuple[Ids, list[Span]]:
        corrections = self.corrector.corrections(text) if self.corrector else []
        text = apply_edits(text, corrections)
        leading_space = [Edit(0, len(text) - len(text.lstrip()), "")]
        encoding = self.backend.encode(text.strip())
        spans = _whole_letters(encoding.offsets, text.strip()) if self._folding else encoding.offsets
        for edits in (leading_space, corrections):
            spans = original_spans(spans, edits)
        markers = encoding.special_tokens_mask
        return encoding.ids, [(0, 0) if is_marker else span for span, is_marker in zip(spans, markers, strict=True)]

    def _cuts(self, text: str) -> Sequence[Edit]:
        """Keep `max_tokens` words at each end, a space apart. Each is a token or more, so the rest would be cut."""
        count = self.max_tokens
        if self.is_short(text) or len(text.split()) <= 2 * count:
            return ()
        words = [word.span() for word in _NON_SPACE.finditer(text)]
        return [Edit(end, start, " ") for (_, end), (start, _) in pairwise(words[:count] + words[-count:])]

    def _truncated(self, ids: Ids, was_cut: bool) -> Tokens:
        half = self.max_tokens // 2
        return Tokens(ids[:half] + ids[-half:], True) if len(ids) > self.max_tokens else Tokens(ids, was_cut)


def _trimmed(text: str, start: int, end: int) -> Span:
    token = text[start:end]
    start += len(token) - len(token.lstrip())
    return start, start + len(token.strip())


def _whole_letters(spans: Sequence[Span], text: str) -> list[Span]:
    """Extend each span over what was folded into it. Of a decomposed letter, the library gives only the first part."""
    starts = {start for start, _ in spans}
    extended = []
    for start, end in spans:
        while start < end < len(text) and end not in starts and not text[end].isspace():
            end += 1
        extended.append((start, end))
    return extended


def is_one_token(backend: Tokenizer, word: str) -> bool:
    tokens = backend.encode(word, add_special_tokens=False).tokens
    return len(tokens) == 1 and tokens[0] != getattr(backend.model, "unk_token", None)


class AsciiFastPath:
    """Gives exactly an uncased BERT tokenizer's ids for printable ASCII, without its cost of tracking offsets."""

    def __init__(self, backend: Tokenizer) -> None:
        self._backend, self._model = backend, backend.model
        self._start, self._end = backend.encode("").ids

    @staticmethod
    def suits(backend: Tokenizer) -> bool:
        normalizer = own_normalizer(backend)
        added = (token.content for token in backend.get_added_tokens_decoder().values() if not token.special)
        return (
            isinstance(backend.model, models.WordPiece)
            and isinstance(backend.pre_tokenizer, pre_tokenizers.BertPreTokenizer)
            and normalizer["type"] == "BertNormalizer"
            and normalizer["lowercase"]
            and not any(backend.normalizer.normalize_str(token).isascii() for token in added)
            and backend.encode("a").special_tokens_mask == [1, 0, 1]
        )

    def is_one_token(self, word: str) -> bool:
        if word.isascii() and word.isalpha():
            return self._model.token_to_id(word.lower()) is not None
        return is_one_token(self._backend, word)

    def ids(self, text: str, corrector: SpellingCorrector | None) -> Ids | None:
        """Return None for other text. The corrector runs only if a word is not one token, since it changes no other."""
        if not (text.isascii() and text.isprintable()):
            return None
        whole = self._model.token_to_id
        ids = [self._start, *map(whole, _ASCII_PIECE.findall(text.lower())), self._end]
        if None not in ids:
            return ids
        text = corrector.correct(text) if corrector else text
        if not text.isascii():
            return None
        ids = [self._start]
        for piece in _ASCII_PIECE.findall(text.lower()):
            number = whole(piece)
            ids += [token.id for token in self._model.tokenize(piece)] if number is None else [number]
        return [*ids, self._end]

    def with_offsets(self, text: str, corrector: SpellingCorrector | None) -> tuple[Ids, list[Span]] | None:
        """Return None for other text, and for one with a typo to correct."""
        if not (text.isascii() and text.isprintable()):
            return None
        pieces = list(_ASCII_PIECE.finditer(text.lower()))
        ids = [self._start, *map(self._model.token_to_id, map(re.Match.group, pieces)), self._end]
        spans = [(0, 0), *map(re.Match.span, pieces), (0, 0)]
        if None not in ids:
            return ids, spans
        if corrector and corrector.corrections(text):
            return None
        # From the end, so that the places of the earlier words stay as they are.
        for at in range(len(pieces), 0, -1):
            if ids[at] is None:
                tokens, start = self._model.tokenize(pieces[at - 1][0]), spans[at][0]
                ids[at : at + 1] = [token.id for token in tokens]
                spans[at : at + 1] = [(start + token.offsets[0], start + token.offsets[1]) for token in tokens]
        return ids, spans
