"""Loads a pretrained encoder, and checks that it can read the data."""

import sys
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from nlu_data.errors import UserError
from nlu_server.model.tokenizer import TextTokenizer

_SAMPLE = 2_000
# Stripping the accents of French loses about 3% of its letters; stripping Hindi's vowel marks loses over 15%.
_MOST_LOST = 0.1
# English takes about one token for four letters. At this rate words are being spelt out.
_MOST_TOKENS_PER_LETTER = 0.75


def load_reader(name: str, max_tokens: int) -> TextTokenizer:
    tokenizer = _load(AutoTokenizer, name)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise UserError(f"the encoder {name!r} has no tokenizer that the `tokenizers` library can run")
    # Not every tokenizer states its limit. RoBERTa and its kin spend two of their positions on padding.
    positions = getattr(_load(AutoConfig, name), "max_position_embeddings", sys.maxsize)
    return TextTokenizer(tokenizer.backend_tokenizer, min(max_tokens, tokenizer.model_max_length, positions - 2))


def load_transformer(name: str) -> Any:
    transformer = _load(AutoModel, name, dtype=torch.float32)
    if transformer.config.is_encoder_decoder:
        raise UserError(f"{name!r} is not a BERT-family encoder")
    return transformer


def can_read(reader: TextTokenizer, texts: Sequence[str]) -> bool:
    """Whether the tokenizer keeps the texts' letters, and knows their words."""
    sample = [text[:200] for text in texts[:: len(texts) // _SAMPLE + 1]]
    rows = [encoding.ids for encoding in reader.backend.encode_batch_fast(sample, add_special_tokens=False)]
    written, kept = _letters(sample), _letters(reader.backend.decode_batch(rows))
    if (written - kept).total() > _MOST_LOST * written.total():
        return False
    # One token a character is right for Chinese and the like, and digits say nothing of a language.
    narrow = sum(count for letter, count in written.items() if unicodedata.east_asian_width(letter) != "W")
    if narrow < 0.9 * written.total():
        return True
    pieces = sum(any(map(str.isalpha, reader.backend.id_to_token(token) or "")) for ids in rows for token in ids)
    return pieces <= _MOST_TOKENS_PER_LETTER * narrow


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
