"""Finds whether training data is in English, or has enough of other languages to need a multilingual encoder."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from random import Random

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from nlu_trainer.data.names import known_names

_SAMPLE = 1_000
_MAX_WORDS = 30
# The identifier is often wrong about a word or two, so English has the benefit of the doubt, up to these odds.
_ODDS = 10
_ODDS_FOR_ONE_WORD = 100
# Of English data, about 1% seems foreign.
_MIN_SHARE = 0.1
# Under a half, since some texts of any language pass for English.
_MAIN_SHARE = 0.4
_MIN_TEXTS = 3
# English, Nigerian Pidgin, which is often mistaken for it, and "not a language".
_ENGLISH = ("en", "pcm", "zxx")
# These make a text English, even if the rest of it is a dish or a song's title.
_ENGLISH_WORDS = frozenset({"the", "and", "with", "you", "your", "want", "would", "like", "please", "what", "how"})
_WORD = regex.compile(r"[\p{L}\p{M}'\u2019]+")
_OTHER_SCRIPT = regex.compile(r"[^\p{Latin}\P{L}]")


def main_language(texts: Sequence[str]) -> str:
    """The ISO 639 code of the language of most of the data."""
    return [*foreign_languages(texts, _MAIN_SHARE), "en"][0]


def foreign_languages(texts: Sequence[str], min_share: float = _MIN_SHARE) -> list[str]:
    """The ISO 639 codes of the data's other languages, the commonest first. English data has none."""
    distinct = sorted(set(texts))
    sample = [_without_names(text) for text in Random(0).sample(distinct, min(len(distinct), _SAMPLE))]
    foreign = [(language, text) for text in sample if (language := _foreign_language(text))]
    sizes: Counter[str] = Counter()
    for language, text in foreign:
        # In bytes, since a Chinese character says as much as several letters.
        sizes[language] += len(text.encode())
    total = sum(len(text.encode()) for text in sample)
    if len(foreign) < min(_MIN_TEXTS, len(sample)) or sizes.total() < min_share * total:
        return []
    return [language for language, _ in sizes.most_common()]


def _without_names(text: str) -> str:
    """The words in lower case, without those whose capital may mark a name."""
    words = _WORD.findall(unicodedata.normalize("NFKC", text))[:_MAX_WORDS]
    return " ".join(word for at, word in enumerate(words) if not (at and word.istitle())).lower()


def _foreign_language(text: str) -> str | None:
    words = [word for word in text.split() if word not in known_names()]
    if not (words or _OTHER_SCRIPT.search(text)) or _ENGLISH_WORDS.intersection(text.split()):
        return None
    ranking = _identifier().rank(text)
    language, probability = ranking[0]
    english = max(each for code, each in ranking if code in _ENGLISH)
    return str(language) if probability > english * (_ODDS if len(words) > 1 else _ODDS_FOR_ONE_WORD) else None


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
