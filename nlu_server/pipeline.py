"""The one path from turns to labels, behind every command and every call."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nlu_data.entities import Entity
from nlu_data.turns import Label, Refusal, Run, Turn
from nlu_server.limits import Limits, unknown_intent_problem
from nlu_server.loading import load_parts
from nlu_server.model.context import ContextEncoder, Speakers, Window, speaker_key
from nlu_server.model.decision import IntentSelector, Scores
from nlu_server.model.encoders import Encoders
from nlu_server.model.graphs import BERT_GRAPH, FUSION_GRAPH, MAX_BATCH, Array, Backend, Tensors, concatenate
from nlu_server.model.manifest import Manifest
from nlu_server.model.passage_search import PassageSearch
from nlu_server.model.tokenizer import TextTokenizer

# The code of entities and of teaching takes time to import, which only a model that has them should pay.
if TYPE_CHECKING:
    from nlu_server.entities.extractor import Known
    from nlu_server.entities.features import TaggerText
    from nlu_server.entities.resolver import Resolver
    from nlu_server.model.taught import Taught

RANKING_SIZE = 10


class Deferred(NamedTuple):
    """A window whose last turn is left to the second pass, with the context's state, which the fusion head reads."""

    window: Window
    state: Array
    # The first pass's answer, if it was sure of it. It stands unless a taught example overrules it.
    label: Label | None = None
    # The turn's tokens and matches, if the first pass found them for the taggers.
    read: "TaggerText | None" = None


class Pipeline:
    """Labels turns with one model, as a `Labeller`. Safe to call from several threads.

    It is a cascade. The first pass encodes every turn and reads it in context. The second runs BERT and the fusion
    head on the turns of which the first was not sure.

    Example:
        pipeline = Pipeline.load("model")
        results = label_examples(pipeline, read_conversations([Path("test.csv")]))
    """

    def __init__(
        self,
        manifest: Manifest,
        tokenizers: Mapping[str, TextTokenizer],
        backend: Backend,
        limits: Limits | None = None,
        resolver: "Resolver | None" = None,
        taught: "Taught | None" = None,
    ) -> None:
        """A model with entities needs the `resolver` of its trained rules."""
        self.manifest = manifest
        self.backend = backend
        self.limits = limits or Limits()
        self.encoders = Encoders(manifest, tokenizers, backend)
        self._speakers = Speakers(manifest.roles)
        self._context = ContextEncoder(manifest.window, self._speakers, backend)
        self._selector = IntentSelector(manifest)
        self._search = PassageSearch(manifest, self._selector)
        self._trained_resolver, self.taught = resolver, taught
        self._taught_scores = None
        if taught and taught.is_current.any():
            from nlu_server.model.taught_scores import TaughtScores

            self._taught_scores = TaughtScores(manifest, taught, self._speakers)
        if resolver and taught and taught.values:
            resolver = type(resolver)(resolver.rules.with_taught(taught.values))
        self.resolver = resolver
        self.extractor = None
        if resolver:
            from nlu_server.entities.extractor import EntityExtractor

            self.extractor = EntityExtractor(manifest, resolver, self.encoders, backend)
        self.runs_bert_first = any(encoder.name == BERT_GRAPH for encoder in manifest.encoders)

    @classmethod
    def load(
        cls, folder: Path | str, triton: str | None = None, limits: Limits | None = None, triton_all: bool = False
    ) -> "Pipeline":
        """Open a model folder, and check the files that it reads against their digests.

        Args:
            folder: What `nlu-cli train` wrote.
            triton: The `HOST:PORT` of a Triton that has the model, and that then runs BERT and the fusion head.
            limits: The longest text and speaker to accept. The default is the server's.
            triton_all: Whether Triton runs the other graphs too, which otherwise run in this process.

        Raises:
            ModelError: The folder is missing, damaged or half copied.
        """
        manifest, tokenizers, backend, resolver, taught = load_parts(Path(folder), triton, triton_all)
        return cls(manifest, tokenizers, backend, limits, resolver, taught)

    def replaced(self, manifest: Manifest, backend: Backend | None = None) -> "Pipeline":
        """The same model with other thresholds, or on another backend."""
        tokenizers, resolver = self.encoders.tokenizers, self._trained_resolver
        return Pipeline(manifest, tokenizers, backend or self.backend, self.limits, resolver, self.taught)

    def with_taught(self, manifest: Manifest, taught: "Taught | None") -> "Pipeline":
        """The same network, taught otherwise."""
        return Pipeline(manifest, self.encoders.tokenizers, self.backend, self.limits, self._trained_resolver, taught)

    @property
    def window(self) -> int:
        return self.manifest.window

    @property
    def roles(self) -> tuple[str, ...]:
        return self.manifest.roles

    @property
    def entity_types(self) -> Mapping[str, str]:
        return self.manifest.entity_types

    @property
    def call_turns(self) -> int:
        """How many turns of a file to label at once. Behind a gate, it takes many to fill BERT's batches."""
        return 512 if self.manifest.cascade else 128

    def warm_up(self) -> None:
        """Run every graph once, which also proves that they fit together."""
        window = [Turn(text="warm up"), Turn(text="warm up for two at noon today")]
        self.first_pass([window])
        self.second_pass([Deferred(window, self.run_context([window])["state"][0])])

    def problem(self, turn: Turn) -> str | None:
        """Say why a turn cannot be labelled. The passes below take only turns that have no problem."""
        return self.limits.turn_problem(turn) or self.unknown_intent_problem(turn)

    def unknown_intent_problem(self, turn: Turn) -> str | None:
        """The part of `problem` that depends on the model."""
        return unknown_intent_problem(turn, self._selector.positions) if turn.allowed_intents else None

    def label_runs(self, runs: Sequence[Run], ranking_size: int = RANKING_SIZE) -> list[list[Label | Refusal]]:
        """Label each turn in the context of the valid turns before it."""
        windows: list[Window] = []
        size = self.window
        problems = [[self.problem(turn) for turn in run.turns] for run in runs]
        for run, run_problems in zip(runs, problems, strict=True):
            accepted = list(run.history)
            for turn, problem in zip(run.turns, run_problems, strict=True):
                if problem is None:
                    accepted.append(turn)
                    windows.append(accepted[-size:])
        return with_refusals(self.label(windows, ranking_size), problems)

    def label(self, windows: Sequence[Window], ranking_size: int = RANKING_SIZE) -> list[Label]:
        """Label the last turn of each window, by both passes."""
        results = self.first_pass(windows, ranking_size)
        settled = iter(self.second_pass([result for result in results if isinstance(result, Deferred)], ranking_size))
        return [next(settled) if isinstance(result, Deferred) else result for result in results]

    def first_pass(self, windows: Sequence[Window], ranking_size: int = RANKING_SIZE) -> list[Label | Deferred]:
        """Answer the turns that pass the gate, and defer the others."""
        turns = [window[-1] for window in windows]
        asked = [index for index, turn in enumerate(turns) if not self.is_context_only(turn)]
        asked_windows = [windows[index] for index in asked]
        # A turn that is context only is encoded now too, so that its embedding is stored with it.
        encoded = range(len(turns)) if self.manifest.uses_context else asked
        known = self.extractor.read([turns[index].text for index in asked]) if self.extractor else {}
        cut = self.embed([turns[index] for index in encoded], asked_windows, known)
        truncated = dict(zip(encoded, cut, strict=True))
        results: dict[int, Label | Deferred] = {}
        if asked:
            outputs, calibration = self._context.run(asked_windows), self.manifest.calibration
            scores = Scores.of(outputs, calibration)
            gate, near_taught = self._selector.pass_gate(scores), [False] * len(asked)
            if self._taught_scores and self.manifest.cascade:
                scores, may_be_new, near_taught = self._taught_scores.screen(asked_windows, scores)
                gate = [passes and not is_new for passes, is_new in zip(gate, may_be_new, strict=True)]
            else:
                scores, _ = self.as_taught(asked_windows, scores)
            passed = [
                row
                for row, (index, passes) in enumerate(zip(asked, gate, strict=True))
                if passes
                and not self._search.may_hide_request(turns[index].text, truncated[index], scores, row, calibration)
            ]
            entities = self.first_entities(asked_windows, scores, passed, known)
            for row, index in enumerate(asked):
                label = None
                if row in entities:
                    label = self.answer(turns[index], scores, row, ranking_size, truncated[index], entities[row])
                if label is None or near_taught[row]:
                    results[index] = Deferred(
                        windows[index], outputs["state"][row], label, known.get(turns[index].text)
                    )
                else:
                    results[index] = label
        return [results.get(index) or Label(None, truncated=truncated.get(index, False)) for index in range(len(turns))]

    def first_entities(
        self, windows: Sequence[Window], scores: Scores, rows: Sequence[int], known: "Known | None" = None
    ) -> Mapping[int, Sequence[Entity]]:
        """The entities of each of these rows, unless the gate leaves them to the second pass."""
        if not (self.extractor and rows):
            return dict.fromkeys(rows, ())
        if len(rows) < len(windows):
            scores = Scores(*(each[rows] for each in scores))
        off_topic = self._selector.off_topic(scores, self.manifest.calibration)
        found = self.extractor.extract_first([windows[row] for row in rows], scores.probabilities, off_topic, known)
        return {row: entities for row, entities in zip(rows, found, strict=True) if entities is not None}

    def second_pass(self, deferred: Sequence[Deferred], ranking_size: int = RANKING_SIZE) -> list[Label]:
        """Answer the deferred turns, with the second encoder and the fusion head."""
        cascade = self.manifest.cascade
        if not deferred or cascade is None:
            return []
        windows, calibration = [item.window for item in deferred], cascade.calibration
        known = {item.window[-1].text: item.read for item in deferred if item.read}
        texts = [window[-1].text for window in windows]
        vectors, truncated, states = self.encoders.encode(cascade.encoder, texts, known)
        scores = Scores.of(self.run_fusion(np.stack([item.state for item in deferred]), vectors), calibration)
        scores, is_taught = self.as_taught(windows, scores, vectors)
        labels = [
            self.answer(window[-1], scores, row, ranking_size, truncated[row], fused=True)
            for row, window in enumerate(windows)
        ]
        off_topic = self._selector.off_topic(scores, calibration) if self.extractor else [False] * len(windows)
        searched = {
            row: window
            for row, window in enumerate(windows)
            if not is_taught[row]
            and self._search.may_hide_request(texts[row], truncated[row], scores, row, calibration)
        }
        for row, found in self._search.find(self, searched, scores, calibration, ranking_size).items():
            labels[row] = found._replace(truncated=truncated[row], used_bert=True)
            # The whole turn's entities are then those of the passage's intent.
            scores.probabilities[row] = [intent == found.intent for intent in self.manifest.intents]
            off_topic[row] = False
        if self.extractor:
            entities = self.extractor.extract(windows, scores.probabilities, off_topic, states, known)
            labels = [label._replace(entities=each) for label, each in zip(labels, entities, strict=True)]
        return [
            item.label._replace(used_bert=True) if item.label and not overruled else label
            for item, label, overruled in zip(deferred, labels, is_taught, strict=True)
        ]

    def as_taught(
        self, windows: Sequence[Window], scores: Scores, second_vectors: Array | None = None
    ) -> tuple[Scores, list[bool]]:
        """A pass's scores with all that the model was taught, and which turns a taught example decided."""
        if self._taught_scores is None:
            return scores, [False] * len(windows)
        return self._taught_scores.settle(windows, scores, second_vectors, self.vectors)

    def embed(self, turns: Sequence[Turn], windows: Sequence[Window], known: "Known | None" = None) -> list[bool]:
        """Encode the turns and any others of the windows that need it. Return whether each of `turns` was truncated.

        This is the one place that sets `Turn.vector`, so that a turn is encoded once however often it is context.
        """
        size = self.window
        earlier = {turn: None for window in windows for turn in window[-size:] if turn.vector is None}
        for turn in turns:
            earlier.pop(turn, None)
        if not (pending := [*turns, *earlier]):
            return []
        # A bot says the same few things, and so do users who answer it.
        rows: dict[str, int] = {}
        own_rows = [rows.setdefault(turn.text, len(rows)) for turn in pending]
        vectors, truncated, _ = self.encoders.encode_for_context(list(rows), known)
        for turn, row in zip(pending, own_rows, strict=True):
            turn.vector = vectors[row].tobytes()
        return [truncated[row] for row in own_rows[: len(turns)]]

    def run_context(self, windows: Sequence[Window]) -> Tensors:
        """Return the context graph's outputs, before calibration."""
        self.embed([], windows)
        return self._context.run(windows)

    def run_fusion(self, states: Array, vectors: Array) -> Tensors:
        """Return the fusion graph's outputs, before calibration."""
        batches = [slice(start, start + MAX_BATCH) for start in range(0, len(states), MAX_BATCH)]
        return concatenate(
            [self.backend.run(FUSION_GRAPH, {"state": states[rows], "vector": vectors[rows]}) for rows in batches]
        )

    def vectors(self, texts: Sequence[str]) -> Array:
        """The texts' embeddings, as unit vectors, by the model's best encoder: BERT, if it has one."""
        return self.encoders.encode(self.manifest.all_encoders[-1], texts).vectors

    def is_context_only(self, turn: Turn) -> bool:
        return turn.context_only or speaker_key(turn.speaker) in self.manifest.context_only_roles

    def answer(
        self,
        turn: Turn,
        scores: Scores,
        row: int,
        ranking_size: int,
        truncated: bool,
        entities: Sequence[Entity] = (),
        fused: bool = False,
    ) -> Label:
        """The label that a row of scores gives a turn."""
        cascade = self.manifest.cascade
        calibration = cascade.calibration if fused and cascade else self.manifest.calibration
        intent, confidence = self._selector.choose(turn, scores, row, calibration)
        return Label(
            intent=intent,
            confidence=confidence,
            ranking=self._selector.rank(scores.probabilities[row], ranking_size),
            scope_score=float(scores.scope[row]),
            used_bert=fused or self.runs_bert_first,
            truncated=truncated,
            unknown_speaker=self._speakers.is_unknown(turn.speaker),
            entities=entities,
        )


def with_refusals(labels: Iterable[Label], problems: Sequence[Sequence[str | None]]) -> list[list[Label | Refusal]]:
    """Put the valid turns' labels back into their runs, between the turns that have a problem."""
    remaining = iter(labels)
    return [[Refusal(problem) if problem else next(remaining) for problem in found] for found in problems]
