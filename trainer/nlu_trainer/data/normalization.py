"""Makes a tokenizer read equivalent spellings alike. The steps are saved with it, so each model keeps its own."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence

from tokenizers import Tokenizer

from nlu_server.model.folding import Step, normalizing_tokenizer, own_normalizer, sequence

# Zero-width characters, soft hyphens, direction marks and variation selectors. Then controls, skin tones and keycaps.
_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\x{0}-\x{8}\x{E}-\x{1F}\x{7F}\x{1F3FB}-\x{1F3FF}\x{20E3}]"
_APOSTROPHES = r"[\x{B4}\x{2BC}\x{2018}\x{2019}\x{201B}\x{2032}]"
_QUOTES = r"[\x{201C}-\x{201F}]"
_ARABIC_VOWELS_AND_TATWEEL = r"\x{610}-\x{61A}\x{640}\x{64B}-\x{652}\x{656}-\x{65F}\x{670}\x{6D6}-\x{6ED}"
_HEBREW_POINTS = r"\x{591}-\x{5BD}\x{5BF}\x{5C1}\x{5C2}\x{5C4}\x{5C5}\x{5C7}"
_CYRILLIC_STRESS = r"(?<=\p{Cyrillic})\x{301}"

_ACUTE = "\N{COMBINING ACUTE ACCENT}"
_SIGMA, _FINAL_SIGMA = "\N{GREEK SMALL LETTER SIGMA}", "\N{GREEK SMALL LETTER FINAL SIGMA}"
_GREEK_WORD = re.compile(r"[\u0386-\u03ce]+")


def with_folding(tokenizer: Tokenizer, texts: Sequence[str]) -> Tokenizer:
    """A copy that ignores letter case, invisible characters, optional marks and the way a letter is encoded."""
    keeping_case = sequence(
        _replace(_INVISIBLE, ""),
        _replace(_APOSTROPHES, "'"),
        _replace(_QUOTES, '"'),
        {"type": "NFKC"},
        _replace(f"[{_ARABIC_VOWELS_AND_TATWEEL}{_HEBREW_POINTS}]|{_CYRILLIC_STRESS}", ""),
    )
    # Lowering the Turkish İ leaves its dot behind. Greek capitals have no final sigma, and are written without accents.
    removing_case = [
        {"type": "Lowercase"},
        {"type": "NFD"},
        _replace(rf"(?<=i)\x{{307}}|(?<=\p{{Greek}}|\p{{Greek}}\x{{308}}){_contrasts(texts)}{_ACUTE}", ""),
        {"type": "NFC"},
    ]
    final_sigma = _replace(rf"(?<=\p{{Greek}}){_SIGMA}\b", _FINAL_SIGMA)
    content = json.loads(tokenizer.to_str())
    content["normalizer"] = sequence(keeping_case, sequence(*removing_case, final_sigma), own_normalizer(tokenizer))
    if not own_normalizer(tokenizer).get("lowercase"):
        reserved = {token["content"] for token in content["added_tokens"]}
        _respell(content["model"], reserved, normalizing_tokenizer(sequence(*removing_case)).normalizer.normalize_str)
    return Tokenizer.from_str(json.dumps(content))


def _replace(pattern: str, content: str) -> Step:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def _contrasts(texts: Sequence[str]) -> str:
    """A pattern that spares the accent of Greek words which the texts tell apart by it, as "when" and "never"."""
    spellings = defaultdict(set)
    for word in _GREEK_WORD.findall(unicodedata.normalize("NFC", " ".join(texts).lower())):
        if _ACUTE in (decomposed := unicodedata.normalize("NFD", word)):
            spellings[decomposed.replace(_ACUTE, "")].add(decomposed)
    # One of each set can do without its accent.
    spared = (word.partition(_ACUTE) for words in spellings.values() for word in sorted(words)[1:])
    return "".join(rf"(?!(?<=\b{before}){_ACUTE}{after}\b)" for before, _, after in sorted(spared))


def _respell(model: Step, reserved: set[str], fold: Callable[[str], str]) -> None:
    """Rename tokens that folded text would never reach, so that "paris" gets the embedding of "Paris".

    The likeliest token takes a spelling that none has yet. Byte-pair merges cannot be renamed.
    """
    vocabulary = model["vocab"]
    if model["type"] == "Unigram":
        tokens = [token for token, _ in vocabulary]
    elif model["type"] == "WordPiece":
        tokens = sorted(vocabulary, key=vocabulary.get)
    else:
        return
    taken, renamed = set(tokens), {}
    for token in tokens:
        folded = token.lower() if token.isascii() else fold(token)
        if folded not in taken and token not in reserved:
            taken.add(folded)
            renamed[token] = folded
    if model["type"] == "Unigram":
        model["vocab"] = [(renamed.get(token, token), score) for token, score in vocabulary]
    else:
        model["vocab"] = {renamed.get(token, token): number for token, number in vocabulary.items()}
