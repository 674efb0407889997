"""The vocabularies built from the training text: the spelling corrector's lexicon, and a word-level RMCNN's."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import Tensor

from nlu_server.model.folding import Folding
from nlu_server.model.spelling import WORD, SpellingCorrector
from nlu_server.model.tokenizer import is_one_token
from nlu_trainer.data.names import known_names
from nlu_trainer.data.normalization import with_folding
from nlu_trainer.data.word_vectors import read_word_vectors
from nlu_trainer.recipe import RmcnnSettings

_LEXICON_WORDS = 5_000
# Typed without the apostrophe these are one edit from other words: "dont" must never become "done", nor "cant" "want".
_NEGATIONS = "do does did is are was were has have had could would should must need ca wo ai sha"
# A name in this many different texts is more likely a product's or a place's than a customer's.
_COMMON_NAME = 5
# The corrector ignores email addresses and URLs, and they can identify a person.
_ADDRESS = re.compile(r"(?<!\S)\S*(?:@|://)\S*")
_SENTENCE_END = re.compile(r"[.!?:\n]")

# No word looks like these, since a bracket is a word by itself.
_SPECIAL_TOKENS = _PADDING, _UNKNOWN, _START, _END = "[PAD]", "[UNK]", "[START]", "[END]"
# This splits words as GloVe does: "don't" is "do" and "n't".
_WORD = r"\w+?(?=n't\b)|n't\b|(?<=\w)'\w+|\w+|[^\w\s]"
_MAX_WORDS = 50_000
_INITIAL_STD = 0.4


def make_lexicon(texts: Sequence[str], tokenizer: Tokenizer) -> list[str]:
    """The words to which typos are corrected: those that recur or that the tokenizer knows, without rare names.

    Only scripts with letter case are included. In the others, one character is too large a part of a word.
    After them, with a capital, come the well-known names that would be taken for their typos.
    """
    folding = Folding.of(tokenizer)
    texts = [_ADDRESS.sub(" ", folding.apply(text) if folding else text) for text in texts]
    counts = Counter(word for text in texts for word in WORD.findall(text.lower()))
    is_known = partial(is_one_token, tokenizer)
    words = [
        word
        for word in _most_frequent(counts, 2 * _LEXICON_WORDS)
        if all(letter.islower() or letter == "'" for letter in word) and (counts[word] > 1 or is_known(word))
    ]
    words = list(dict.fromkeys([*(f"{verb}n't" for verb in _NEGATIONS.split()), *words]))
    names = _rare_names(texts).intersection(words)
    while True:
        lexicon = [word for word in words if word not in names][:_LEXICON_WORDS]
        corrector = SpellingCorrector(lexicon, is_known)
        # A name has to stay if it would otherwise be taken for a typo.
        if not (needed := {name for name in names if corrector.correct(name) != name}):
            return lexicon + _names_at_risk(corrector)
        names -= needed


def _names_at_risk(corrector: SpellingCorrector) -> list[str]:
    # "Cant" is a surname, but far more often a negation.
    names = known_names() - {f"{verb}nt" for verb in _NEGATIONS.split()}
    return sorted(name[0].upper() + name[1:] for name in names if corrector.correct(name) != name)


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


def make_word_vocabulary(texts: Sequence[str], settings: RmcnnSettings) -> tuple[Tokenizer, Tensor]:
    """Return a word-level tokenizer and its initial embedding matrix.

    The words are those that recur in the texts, and from a file of word vectors its most frequent ones and any that
    the texts use. A word that occurs once and has no vector maps to [UNK], so that [UNK] is trained too.
    """
    splitter = _tokenizer([], texts)
    counts = Counter(
        word
        for text in texts
        for word, _ in splitter.pre_tokenizer.pre_tokenize_str(splitter.normalizer.normalize_str(text))
    )
    known = read_word_vectors(Path(settings.word_vectors), counts, _MAX_WORDS) if settings.word_vectors else {}
    recurring = [word for word in _most_frequent(counts, _MAX_WORDS) if counts[word] > 1]
    words = [word for word in dict.fromkeys([*known, *recurring]) if word not in _SPECIAL_TOKENS]
    tokenizer = _tokenizer(words, texts)
    if not known:
        return tokenizer, _INITIAL_STD * torch.randn(len(_SPECIAL_TOKENS) + len(words), settings.token_size)
    vectors = torch.stack([torch.from_numpy(vector) for vector in known.values()])
    table = vectors.std() * torch.randn(len(_SPECIAL_TOKENS) + len(words), vectors.shape[1])
    table[len(_SPECIAL_TOKENS) : len(_SPECIAL_TOKENS) + len(vectors)] = vectors
    return tokenizer, table


def unknown_share(tokenizer: Tokenizer, texts: Sequence[str]) -> float:
    """The share of the texts' tokens that are [UNK]."""
    rows = [encoding.ids for encoding in tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)]
    return sum(ids.count(_SPECIAL_TOKENS.index(_UNKNOWN)) for ids in rows) / max(1, sum(map(len, rows)))


def _tokenizer(words: Sequence[str], texts: Sequence[str]) -> Tokenizer:
    numbers = {word: number for number, word in enumerate((*_SPECIAL_TOKENS, *words))}
    tokenizer = Tokenizer(models.WordLevel(numbers, unk_token=_UNKNOWN))
    tokenizer.normalizer = normalizers.BertNormalizer(strip_accents=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_WORD), "removed", invert=True)
    tokenizer.post_processor = processors.BertProcessing((_END, numbers[_END]), (_START, numbers[_START]))
    return with_folding(tokenizer, texts)


def _most_frequent(counts: Counter[str], count: int) -> list[str]:
    """Ties are broken by a hash, because rare words in order of first use would reveal the training sentences."""
    return sorted(counts, key=lambda word: (-counts[word], zlib.crc32(word.encode()), word))[:count]
