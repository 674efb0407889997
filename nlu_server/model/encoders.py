"""Turns' text to vectors, by a model's encoders."""

from collections.abc import Mapping, Sequence

import numpy as np

from nlu_data.turns import Turn
from nlu_server.model.graphs import Array, Backend
from nlu_server.model.manifest import EncoderSpec, Manifest
from nlu_server.model.tokenizer import TokenReader, group_by_length, pad

# The turn to label comes last. Turns further back than the model reads are ignored.
Window = Sequence[Turn]


class Encoders:
    def __init__(self, manifest: Manifest, readers: Mapping[str, TokenReader], backend: Backend) -> None:
        self._manifest = manifest
        self.readers = readers
        self._backend = backend

    def encode(self, encoder: EncoderSpec, texts: Sequence[str]) -> tuple[Array, list[bool]]:
        """Return each text's vector, and whether it was truncated."""
        rows, truncated = self.readers[encoder.tokenizer].read(texts)
        vectors = np.empty((len(rows), encoder.size), "<f4")
        for group in group_by_length(rows, self._backend.grouping(encoder.name)):
            vectors[group] = self._backend.run(encoder.name, pad([rows[position] for position in group]))[0]
        return vectors, truncated

    def fill(self, turns: Sequence[Turn], windows: Sequence[Window]) -> set[int]:
        """Leave its vector on each of the turns, and on each turn of the windows that has none.

        Returns the identities of the turns that were truncated.
        """
        missing = {id(turn): turn for turn in turns}
        for window in windows:
            for turn in window[-self._manifest.window :]:
                if turn.vector is None:
                    missing[id(turn)] = turn
        if not missing:
            return set()
        texts = [turn.text for turn in missing.values()]
        vectors, cuts = zip(*(self.encode(encoder, texts) for encoder in self._manifest.encoders), strict=True)
        for turn, vector in zip(missing.values(), np.concatenate(vectors, axis=1), strict=True):
            turn.vector = vector.tobytes()
        return {identity for cut in cuts for identity, was_cut in zip(missing, cut, strict=True) if was_cut}
