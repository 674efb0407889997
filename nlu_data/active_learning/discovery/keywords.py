"""Finds the words that set each topic apart from all other turns, as class-based TF-IDF does."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from nlu_data.turns import UNSPACED

_WORDS_SHOWN = 5
_CHARACTERS_READ = 200
_LONGEST_WORD = 30
# A word must score this share of the best one's score, which keeps "my" and "the" out of a short list.
_LEAST_SCORE = 0.15
# In a topic of up to this many texts, even a word that is said once may be a keyword.
_FEW_TEXTS = 5
# A small log cannot show which words are common in its language, but most of those are shorter than this.
_SHORT_WORD = 4
_STEM_LETTERS = 6

_MARKS = "".join(mark for mark in map(chr, range(0x300, 0x309B)) if unicodedata.category(mark)[0] == "M")
_LETTERS = rf"(?:[^\W\d_{UNSPACED}][{_MARKS}]*)+"
_WORD = re.compile(rf"{_LETTERS}(?:'{_LETTERS})?")
# In a script without spaces, any run of a few letters may be a word. A letter keeps its marks, and in Thai and Lao
# the vowels that are written before and after it.
_UNSPACED_LETTER = re.compile(
    rf"[\u0e40-\u0e44\u0ec0-\u0ec4]?(?=[^\W\d])[{UNSPACED}][{_MARKS}\u0e30\u0e32\u0e33\u0eb0\u0eb2\u0eb3]*"
)
_UNSPACED_RUN = re.compile(f"(?:{_UNSPACED_LETTER.pattern})+")
_MOST_LETTERS = 16
# A run is only part of a word if it stands within one longer run in this share of its turns.
_FRAGMENT_SHARE = 0.75


def topic_keywords(topics: Sequence[Sequence[str]], others: Iterable[str]) -> list[list[str]]:
    """Return a few keywords for each topic's texts, the best first. `others` are texts of no topic."""
    counts = [_common_stems(texts) for texts in topics]
    wanted = set().union(*counts)
    everywhere: Counter[str] = Counter()
    total = 0
    for texts in (*topics, others):
        for text in texts:
            everywhere.update(wanted.intersection(_words(text)))
            total += 1
    return [_best(texts, own, everywhere, total) for texts, own in zip(topics, counts, strict=True)]


def _words(text: str) -> dict[str, str]:
    """Return a text's words by their stems. The stem is rough, but in many languages it joins a word's forms."""
    text = unicodedata.normalize("NFC", text[:_CHARACTERS_READ].lower().replace("\u2019", "'"))
    spaced = (word for word in _WORD.findall(text) if len(word) <= _LONGEST_WORD)
    words = {(word.removesuffix("s") if len(word) > 3 else word)[:_STEM_LETTERS]: word for word in spaced}
    for letters in map(_UNSPACED_LETTER.findall, _UNSPACED_RUN.findall(text)):
        for length in range(min(2, len(letters)), _MOST_LETTERS + 1):
            runs = ("".join(letters[start : start + length]) for start in range(len(letters) - length + 1))
            words.update((run, run) for run in runs)
    return words


def _common_stems(texts: Sequence[str]) -> dict[str, int]:
    """Count the texts that have each stem, leaving out fragments of words."""
    counts = Counter(stem for text in texts for stem in _words(text))
    if len(texts) > _FEW_TEXTS:
        counts = Counter({stem: count for stem, count in counts.items() if count > 1}) or counts
    fragments = {
        part
        for word, count in counts.items()
        if len(letters := _UNSPACED_LETTER.findall(word)) > 2
        for part in ("".join(letters[1:]), "".join(letters[:-1]))
        if count >= _FRAGMENT_SHARE * counts[part]
    }
    return {word: count for word, count in counts.items() if word not in fragments}


def _best(texts: Sequence[str], counts: dict[str, int], everywhere: Counter[str], total: int) -> list[str]:
    def score(stem: str) -> float:
        share = counts[stem] / len(texts)
        share_elsewhere = (everywhere[stem] - counts[stem] + 0.5) / (total - len(texts) + 1)
        length = 1 if _UNSPACED_LETTER.match(stem) else min(1, len(stem) / _SHORT_WORD) ** 2
        # The root lowers a word that is frequent here, but mostly said elsewhere.
        return share * math.log(1 + share / share_elsewhere) * math.sqrt(counts[stem] / everywhere[stem]) * length

    chosen: list[str] = []
    for stem in sorted(counts, key=lambda stem: (-score(stem), -len(stem))):
        if len(chosen) == _WORDS_SHOWN or (chosen and score(stem) < _LEAST_SCORE * score(chosen[0])):
            break
        if _letter_pairs(stem).isdisjoint(pair for each in chosen for pair in _letter_pairs(each)):
            chosen.append(stem)
    # Each is shown as the first text that has it spells it.
    return [next(words[stem] for words in map(_words, texts) if stem in words) for stem in chosen]


def _letter_pairs(word: str) -> set[tuple[str, str]]:
    """Runs of unspaced letters that share one of these are cuts of the same phrase."""
    letters = _UNSPACED_LETTER.findall(word)
    return set(pairwise(letters))
