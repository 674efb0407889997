"""A short cut through uncased BERT in tokenizers 0.x, which tracks offsets at several times the cost of the ids."""

import re
from collections.abc import Callable

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

# In printable ASCII, that tokenizer splits at spaces and around every other mark.
_PIECE = re.compile(r"[a-z0-9]+|[^ ]")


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
