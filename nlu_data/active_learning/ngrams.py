"""Vectors from spelling alone: TF-IDF of runs of characters, which needs no model and no spaces between words."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nlu_data.turns import plain_wording

Vectors = NDArray[np.float32]

_SIZE = 1024
_RUN_LENGTHS = (2, 3, 4, 5)
_CHARACTERS_READ = 300
_HASH_BITS = 24
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def spelling_vectors(texts: Sequence[str]) -> Vectors:
    """Unit vectors that compare only within one call, since a run's weight depends on how many texts have it."""
    padded = [f" {plain_wording(text[:_CHARACTERS_READ])} " for text in texts]
    codes = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), "<u4").astype(np.uint64)
    owners = np.repeat(np.arange(len(texts)), [len(text) for text in padded])
    vectors = np.zeros((len(texts), _SIZE), np.float32)
    hashes = codes * _MIXER
    for length in _RUN_LENGTHS:
        hashes = (hashes[:-1] + codes[length - 1 :]) * _MIXER
        within = owners[: len(hashes)] == owners[length - 1 :]
        runs = (hashes[within] >> np.uint64(64 - _HASH_BITS)).astype(np.int64)
        pairs, counts = np.unique(owners[length - 1 :][within] << _HASH_BITS | runs, return_counts=True)
        rows, runs = np.divmod(pairs, 1 << _HASH_BITS)
        _, which, spread = np.unique(runs, return_inverse=True, return_counts=True)
        weights = (1 + np.log(counts)) * (1 + np.log(len(texts) / spread[which]))
        # With signs, runs that share a dimension cancel out on average.
        signs = np.where(runs & _SIZE, 1, -1)
        np.add.at(vectors, (rows, runs % _SIZE), (signs * weights).astype(np.float32))
    return unit(vectors)


def unit(vectors: Vectors) -> Vectors:
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return vectors
