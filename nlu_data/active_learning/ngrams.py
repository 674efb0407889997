"""Hashed TF-IDF vectors of character n-grams, which need no model and no spaces between words."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nlu_data.turns import plain_wording

Vectors = NDArray[np.float32]

_DIMENSIONS = 1024
_NGRAM_LENGTHS = (2, 3, 4, 5)
_CHARACTERS_READ = 300
_HASH_BITS = 24
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def ngram_vectors(texts: Sequence[str]) -> Vectors:
    """Return a unit vector for each text. Only vectors of one call are comparable, since the IDF comes from `texts`."""
    padded = [f" {plain_wording(text[:_CHARACTERS_READ])} " for text in texts]
    codes = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), "<u4").astype(np.uint64)
    text_indices = np.repeat(np.arange(len(texts)), [len(text) for text in padded])
    vectors = np.zeros((len(texts), _DIMENSIONS), np.float32)
    hashes = codes * _HASH_MULTIPLIER
    for length in _NGRAM_LENGTHS:
        hashes = (hashes[:-1] + codes[length - 1 :]) * _HASH_MULTIPLIER
        within = text_indices[: len(hashes)] == text_indices[length - 1 :]
        ngrams = (hashes[within] >> np.uint64(64 - _HASH_BITS)).astype(np.int64)
        pairs, counts = np.unique(text_indices[length - 1 :][within] << _HASH_BITS | ngrams, return_counts=True)
        rows, ngrams = np.divmod(pairs, 1 << _HASH_BITS)
        _, inverse, document_frequency = np.unique(ngrams, return_inverse=True, return_counts=True)
        weights = (1 + np.log(counts)) * (1 + np.log(len(texts) / document_frequency[inverse]))
        # Signed feature hashing makes n-grams that share a dimension cancel out on average.
        signs = np.where(ngrams & _DIMENSIONS, 1, -1)
        np.add.at(vectors, (rows, ngrams % _DIMENSIONS), (signs * weights).astype(np.float32))
    return normalize(vectors)


def normalize(vectors: Vectors) -> Vectors:
    """Scale each row to unit length, in place."""
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return vectors
