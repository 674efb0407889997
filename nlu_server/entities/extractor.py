"""Runs a model's taggers on turns, and hands their spans to the resolver."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nlu_data.entities import Entity
from nlu_server.entities.decoding import decode
from nlu_server.entities.features import Featurizer, TaggerText, question
from nlu_server.entities.resolver import Match, Resolver, Tagged
from nlu_server.model.context import Window
from nlu_server.model.decision import chance, log_odds
from nlu_server.model.encoders import Encoders
from nlu_server.model.graphs import (
    BERT_TAGGER_GRAPH,
    TAGGER_GRAPH,
    Array,
    Backend,
    Tensors,
    group_by_length,
    pad,
    pad_arrays,
)
from nlu_server.model.manifest import Manifest

# BERT's weight where the two taggers' log-probabilities are averaged.
_BERT_SHARE = 0.65


class Tags(NamedTuple):
    """What the taggers and the definitions found in one turn."""

    spans: Sequence[Tagged]
    matches: Sequence[Match]
    # The probability of the least sure tag, which the gate reads.
    certainty: float = 1.0


class EntityExtractor:
    """`probabilities` are always those of the intents, with a row for each window."""

    def __init__(self, manifest: Manifest, resolver: Resolver, encoders: Encoders, backend: Backend) -> None:
        self._manifest = manifest
        self._resolver = resolver
        self._encoders = encoders
        self._backend = backend
        self._featurizer = Featurizer(encoders.tokenizers[manifest.all_encoders[-1].tokenizer], resolver)
        classes, repeated = (manifest.tagging.classes, manifest.tagging.repeated) if manifest.tagging else ((), ())
        self._repeated = {number for number, (entity, _) in enumerate(classes) if entity in repeated}

    def extract_first(
        self, windows: Sequence[Window], probabilities: Array, off_topic: Sequence[bool]
    ) -> list[list[Entity] | None]:
        """The first pass's entities, or None where a cascade's first tagger is not sure enough to answer alone."""
        tagging = self._manifest.tagging
        least = tagging.min_certainty if tagging else 0
        found = self.tag(windows, probabilities, with_bert=not self._manifest.cascade)
        return [
            self._entities(window, tags, row, is_off) if tags.certainty >= least else None
            for window, tags, row, is_off in zip(windows, found, probabilities, off_topic, strict=True)
        ]

    def extract(
        self, windows: Sequence[Window], probabilities: Array, off_topic: Sequence[bool], states: Sequence[Array]
    ) -> list[list[Entity]]:
        """The second pass's entities."""
        found = self.tag(windows, probabilities, True, states)
        return list(map(self._entities, windows, found, probabilities, off_topic))

    def tag(
        self, windows: Sequence[Window], probabilities: Array, with_bert: bool, states: Sequence[Array] = ()
    ) -> list[Tags]:
        """`states` are BERT's for each last turn, if it has already run."""
        tagging = self._manifest.tagging
        if tagging is None:
            return [Tags((), self._resolver.matches(window[-1].text)) for window in windows]
        texts = [self._featurizer.read(window[-1].text) for window in windows]
        owners, pieces = zip(
            *((row, piece) for row, text in enumerate(texts) for piece in self._featurizer.pieces(text)), strict=True
        )
        rows = [piece.ids for piece in pieces]
        reads_bert = with_bert and tagging.reads_bert
        if reads_bert:
            known = {at: states[row] for at, row in enumerate(owners) if states and rows[at] is texts[row].ids}
            others = [ids for at, ids in enumerate(rows) if at not in known]
            encoded = iter(self._encoders.run(self._manifest.all_encoders[-1], others)[1])
            states = [known[at] if at in known else next(encoded) for at in range(len(rows))]
        questions = [self._featurizer.question_ids(self._question(window)) for window in windows]
        scores: dict[int, Array] = {}
        for group in group_by_length(rows, self._backend.grouping(TAGGER_GRAPH)):
            asked = pad([questions[owners[at]] for at in group])
            inputs = pad([rows[at] for at in group]) | {
                "features": pad_arrays([texts[owners[at]].features[pieces[at].positions] for at in group]),
                "intents": probabilities[[owners[at] for at in group]].astype(np.float32, copy=False),
            }
            outputs = self._backend.run(
                TAGGER_GRAPH, inputs | {"question_ids": asked["ids"], "question_lengths": asked["lengths"]}
            )
            tags = self._with_bert(inputs, outputs, [states[at] for at in group]) if reads_bert else outputs["tags"]
            scores |= {at: each[: len(rows[at])][pieces[at].kept] for at, each in zip(group, tags, strict=True)}
        parts: list[list[Array]] = [[] for _ in texts]
        for at, row in enumerate(owners):
            parts[row].append(scores[at])
        return [self._decode(text, np.concatenate(each)) for text, each in zip(texts, parts, strict=True)]

    def _entities(self, window: Window, tags: Tags, probabilities: Array, is_off_topic: bool) -> list[Entity]:
        intent = self._manifest.intents[int(probabilities.argmax())]
        return self._resolver.entities(
            window[-1], tags.spans, tags.matches, intent, self._question(window), is_off_topic
        )

    def _question(self, window: Window) -> str:
        return question(window[-self._manifest.window :])

    def _with_bert(self, inputs: Mapping[str, Array], first: Tensors, states: Sequence[Array]) -> Array:
        shared = {name: inputs[name] for name in ("lengths", "features", "intents")}
        outputs = self._backend.run(
            BERT_TAGGER_GRAPH, shared | {"tokens": pad_arrays(states), "question": first["question"]}
        )
        blend = _BERT_SHARE * outputs["tags"] + (1 - _BERT_SHARE) * first["tags"]
        normalised: Array = blend - np.log(np.exp(blend).sum(axis=2, keepdims=True))
        return normalised

    def _decode(self, text: TaggerText, log_probabilities: Array) -> Tags:
        tagging = self._manifest.tagging
        assert tagging
        real = [at for at, (start, end) in enumerate(text.offsets) if start < end]
        found, certainty = decode(log_probabilities[real], text.inside_word[real], self._repeated)
        spans = []
        for first, last, number, probability in found:
            confidence = chance(tagging.confidence, [log_odds(probability)]) if tagging.confidence else probability
            start, end = text.offsets[real[first]][0], text.offsets[real[last - 1]][1]
            spans.append(Tagged(*tagging.classes[number], start, end, float(np.float32(confidence))))
        return Tags(spans, text.matches, certainty)
