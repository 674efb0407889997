"""A tokenizer of whole words, and their table, for an RMCNN that does not read BERT's."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import Tensor

from nlu_trainer.lexicon import commonest
from nlu_trainer.recipe import RmcnnSettings
from nlu_trainer.word_vectors import read_word_vectors

# No word looks like these, since a bracket is a word by itself.
_MARKERS = _PADDING, _UNKNOWN, _START, _END = "[PAD]", "[UNK]", "[START]", "[END]"
# As GloVe's words were cut: "don't" is "do" and "n't".
_WORD = r"\w+?(?=n't\b)|n't\b|(?<=\w)'\w+|\w+|[^\w\s]"
_MOST_WORDS = 50_000
_FRESH_SCALE = 0.4


def make_words(texts: Sequence[str], settings: RmcnnSettings) -> tuple[Tokenizer, Tensor]:
    """The words are those that recur in the texts, and the file's commonest and those that the texts use.

    A word that occurs once and has no vector is unknown, so that the unknown word is learnt too.
    """
    splitter = _tokenizer([])
    counts = Counter(
        word
        for text in texts
        for word, _ in splitter.pre_tokenizer.pre_tokenize_str(splitter.normalizer.normalize_str(text))
    )
    known = read_word_vectors(Path(settings.word_vectors), counts, _MOST_WORDS) if settings.word_vectors else {}
    recurring = [word for word in commonest(counts, _MOST_WORDS) if counts[word] > 1]
    words = [word for word in dict.fromkeys([*known, *recurring]) if word not in _MARKERS]
    if not known:
        return _tokenizer(words), _FRESH_SCALE * torch.randn(len(_MARKERS) + len(words), settings.token_size)
    vectors = torch.stack([torch.from_numpy(vector) for vector in known.values()])
    table = vectors.std() * torch.randn(len(_MARKERS) + len(words), vectors.shape[1])
    table[len(_MARKERS) : len(_MARKERS) + len(vectors)] = vectors
    return _tokenizer(words), table


def _tokenizer(words: Sequence[str]) -> Tokenizer:
    numbers = {word: number for number, word in enumerate((*_MARKERS, *words))}
    tokenizer = Tokenizer(models.WordLevel(numbers, unk_token=_UNKNOWN))
    tokenizer.normalizer = normalizers.Sequence(
        [
            normalizers.NFKC(),
            normalizers.Replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"),
            normalizers.BertNormalizer(strip_accents=False),
        ]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_WORD), "removed", invert=True)
    tokenizer.post_processor = processors.BertProcessing((_END, numbers[_END]), (_START, numbers[_START]))
    return tokenizer


def unknown_share(tokenizer: Tokenizer, texts: Sequence[str]) -> float:
    rows = [encoding.ids for encoding in tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)]
    return sum(ids.count(_MARKERS.index(_UNKNOWN)) for ids in rows) / max(1, sum(map(len, rows)))
