"""Loads a pretrained encoder, checks that it can read the data's script, and runs it without fine-tuning."""

import sys
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from nlu_data.errors import UserError
from nlu_server.model.graphs import Array
from nlu_server.model.tokenizer import TextTokenizer
from nlu_trainer.fit.embedding import encode
from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.recipe import BertSettings

_SAMPLE = 2_000
# Stripping the accents of French loses about 3% of its letters; stripping Hindi's vowel marks loses over 15%.
_MAX_LOST = 0.1
# English takes about one token for four letters. At this rate words are being spelt out.
_MAX_TOKENS_PER_LETTER = 0.75


class FrozenEncoder:
    """A pretrained encoder's sentence embeddings, for `sample` and the report."""

    def __init__(self, name: str, pooling: Literal["tokens", "sentence"] = "tokens", max_tokens: int = 128) -> None:
        self._name = name
        self._tokenizer = load_tokenizer(name, max_tokens)
        self._network = BertEncoder(load_transformer(name), BertSettings(name, pooling=pooling, tanh_layers=())).eval()

    def vectors(self, texts: Sequence[str]) -> Array:
        """As `encode`, but raises `UserError` for texts in a script that the encoder cannot read."""
        if not can_read(self._tokenizer, texts):
            raise UserError(f"the encoder {self._name!r} cannot read this language: name a multilingual one, or none")
        return self.encode(texts)

    def encode(self, texts: Sequence[str]) -> Array:
        with torch.no_grad():
            return encode(self._network, self._tokenizer.ids(texts)).numpy()


def load_tokenizer(name: str, max_tokens: int) -> TextTokenizer:
    pretrained = _load(AutoTokenizer, name)
    if not hasattr(pretrained, "backend_tokenizer"):
        raise UserError(f"the encoder {name!r} has no tokenizer that the `tokenizers` library can run")
    # Not every tokenizer states its limit. RoBERTa and its kin spend two of their positions on padding.
    positions = getattr(_load(AutoConfig, name), "max_position_embeddings", sys.maxsize)
    return TextTokenizer(pretrained.backend_tokenizer, min(max_tokens, pretrained.model_max_length, positions - 2))


def load_transformer(name: str) -> Any:
    transformer = _load(AutoModel, name, dtype=torch.float32)
    if transformer.config.is_encoder_decoder:
        raise UserError(f"{name!r} is not a BERT-family encoder")
    return transformer


def can_read(tokenizer: TextTokenizer, texts: Sequence[str]) -> bool:
    """Whether the tokenizer keeps the texts' letters, and knows their words."""
    sample = [text[:200] for text in texts[:: len(texts) // _SAMPLE + 1]]
    rows = [encoding.ids for encoding in tokenizer.backend.encode_batch_fast(sample, add_special_tokens=False)]
    written, kept = _letters(sample), _letters(tokenizer.backend.decode_batch(rows))
    if (written - kept).total() > _MAX_LOST * written.total():
        return False
    # One token a character is right for Chinese and the like, and digits say nothing of a language.
    narrow = sum(count for letter, count in written.items() if unicodedata.east_asian_width(letter) != "W")
    if narrow < 0.9 * written.total():
        return True
    pieces = sum(any(map(str.isalpha, tokenizer.backend.id_to_token(token) or "")) for ids in rows for token in ids)
    return pieces <= _MAX_TOKENS_PER_LETTER * narrow


def _letters(texts: Sequence[str]) -> Counter[str]:
    text = unicodedata.normalize("NFKD", "".join(texts).casefold())
    return Counter(character for character in text if unicodedata.category(character)[0] in "LM")


def _load(loader: Any, name: str, **options: Any) -> Any:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        return loader.from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise UserError(f"cannot load the encoder {name!r}, as a folder or from Hugging Face: {error}") from error
