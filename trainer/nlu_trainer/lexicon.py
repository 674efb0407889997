"""The words to which a model's speller may mend others."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import partial

from tokenizers import Tokenizer

from nlu_server.spelling import WORD, Speller
from nlu_server.tokens import is_whole

_MOST_WORDS = 5_000
# Typed without the apostrophe these are one edit from other words: "dont" must never become "done", nor "cant" "want".
_NEGATIONS = "do does did is are was were has have had could would should must need ca wo ai sha"
# A name in this many different texts is more likely a product's or a place's than a customer's.
_COMMON_NAME = 5
# The speller leaves these alone, and they can spell out a person.
_ADDRESS = re.compile(r"(?<!\S)\S*(?:@|://)\S*")
_SENTENCE_END = re.compile(r"[.!?:\n]")


def make_lexicon(texts: Sequence[str], tokenizer: Tokenizer) -> list[str]:
    """Words that recur or that the tokenizer knows, so that a slip is not among them, and as few names as can be.

    Only alphabets with letter case take part. In the others one character is too much of a word.
    """
    texts = [_ADDRESS.sub(" ", text) for text in texts]
    counts = Counter(word for text in texts for word in WORD.findall(text.lower()))
    whole = partial(is_whole, tokenizer)
    words = [
        word
        for word in commonest(counts, 2 * _MOST_WORDS)
        if all(letter.islower() or letter == "'" for letter in word) and (counts[word] > 1 or whole(word))
    ]
    words = list(dict.fromkeys([*(f"{verb}n't" for verb in _NEGATIONS.split()), *words]))
    names = _rare_names(texts).intersection(words)
    while True:
        lexicon = [word for word in words if word not in names][:_MOST_WORDS]
        speller = Speller(lexicon, whole)
        # A name has to stay if it would otherwise be taken for a typo.
        if not (needed := {name for name in names if speller.mend(name) != name}):
            return lexicon
        names -= needed


def commonest(counts: Counter[str], most: int) -> list[str]:
    """Ties are shuffled, since rare words in the order of their first use spell out their sentences."""
    return sorted(counts, key=lambda word: (-counts[word], zlib.crc32(word.encode()), word))[:most]


def _rare_names(texts: Sequence[str]) -> set[str]:
    """Words that are never in lower case, and have a capital that the start of a sentence does not explain."""
    uses: Counter[str] = Counter()
    names: set[str] = set()
    ordinary: set[str] = set()
    for text in set(texts):
        uses.update(set(WORD.findall(text.lower())))
        for sentence in _SENTENCE_END.split(text):
            words = WORD.findall(sentence)
            ordinary.update(word for word in words if word.islower())
            capitalised = [word for word in words if word[0].isupper() and not word.isupper()]
            # "Ana Silva" is all name.
            skips_first = capitalised[:1] == words[:1] and not 1 < len(capitalised) == len(words)
            names.update(word.lower() for word in capitalised[skips_first:])
    return {name for name in names - ordinary if uses[name] < _COMMON_NAME}
