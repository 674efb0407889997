"""Tokens for emoji and for other characters that a pretrained tokenizer lacks, and their embeddings."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import torch
from emoji import EMOJI_DATA
from tokenizers import AddedToken, Tokenizer
from torch import Tensor
from torch.nn.functional import normalize

_ANSWERS = dict.fromkeys("👍👌✅✔☑✓🗸🆗🙆💯", "yes") | dict.fromkeys("👎❌❎✖✗✘☒🚫⛔🙅", "no")
# Miscellaneous symbols and dingbats, of which only some count as emoji, and the letters that flags are made of.
_SYMBOLS = (*range(0x2600, 0x27C0), *range(0x1F1E6, 0x1F200))
# The length of a row's random part, beside a meaning of length 1. It lets training tell a tick from "yes".
_OWN_PART = 0.35


def add_tokens(tokenizer: Tokenizer, texts: Sequence[str]) -> dict[str, str]:
    """Add the tokens, and return each with its meaning in words, which is empty if it is not known.

    An added token is found wherever it stands, so the words that it touches stay whole.
    """
    meanings = {chr(code): unicodedata.name(chr(code), "") for code in _SYMBOLS}
    # "©" and "®" are left out, since a tokenizer of bytes has other uses for them.
    meanings |= {emoji: data["en"] for emoji, data in EMOJI_DATA.items() if len(emoji) == 1 and ord(emoji) > 0xFF}
    meanings |= _ANSWERS
    normalized = tokenizer.normalizer.normalize_str
    meanings = {token: meaning for token, meaning in meanings.items() if normalized(token) == token}
    characters = {character for text in set(texts) if not text.isascii() for character in normalized(text)}
    unknown = _unknown(tokenizer, sorted(character for character in characters if not character.isascii()))
    meanings = dict.fromkeys(unknown, "") | meanings
    tokenizer.add_tokens([AddedToken(token, normalized=True) for token in meanings])
    return {token: meaning.replace("_", " ").strip(":") for token, meaning in meanings.items()}


def _unknown(tokenizer: Tokenizer, characters: Sequence[str]) -> list[str]:
    """Those that the tokenizer cannot read at the start of a word, or inside one."""
    special = {number for number, token in tokenizer.get_added_tokens_decoder().items() if token.special}
    encodings = tokenizer.encode_batch_fast([f"{each} a{each}" for each in characters], add_special_tokens=False)
    return [each for each, encoding in zip(characters, encodings, strict=True) if special.intersection(encoding.ids)]


@torch.no_grad()
def embed_added_tokens(transformer: Any, tokenizer: Tokenizer, meanings: dict[str, str]) -> None:
    """Give each added token a row: the mean of the rows of its meaning, plus a random part that is its own."""
    known = transformer.get_input_embeddings().weight
    centre = known.mean(0)
    length = (known - centre).norm(dim=1).median()
    numbers = {token.content: number for number, token in tokenizer.get_added_tokens_decoder().items()}
    rows: dict[int, Tensor] = {}
    encodings = tokenizer.encode_batch_fast(list(meanings.values()), add_special_tokens=False)
    for token, encoding in zip(meanings, encodings, strict=True):
        own = normalize(torch.randn(len(centre), generator=torch.Generator().manual_seed(ord(token))), dim=0)
        words = known[encoding.ids] - centre
        meaning, size = (normalize(words.mean(0), dim=0), words.norm(dim=1).mean()) if len(words) else (0, length)
        rows[numbers[token]] = centre + size * normalize(meaning + _OWN_PART * own, dim=0)
    transformer.resize_token_embeddings(max(len(known), max(rows) + 1), mean_resizing=False)
    transformer.get_input_embeddings().weight[list(rows)] = torch.stack(list(rows.values()))
