"""The one path from turns to labels, behind every command and every call."""

from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nlu_data.turns import Label, Refusal, Run, Turn
from nlu_server.limits import Limits
from nlu_server.model.context import ContextReader, Speakers, speaker_key
from nlu_server.model.decision import Judge, Scores
from nlu_server.model.digests import checked
from nlu_server.model.encoders import Encoders, Window
from nlu_server.model.graphs import MAX_BATCH, Array, Backend, join
from nlu_server.model.manifest import BERT_GRAPH, FUSION_GRAPH, Manifest
from nlu_server.model.tokenizer import TokenReader

RANKING_SIZE = 10


class Unsure(NamedTuple):
    """A turn that did not pass the gate, with what the fusion head needs of the first pass."""

    turn: Turn
    state: Array


class Pipeline:
    """Labels turns with one model. Safe to call from several threads."""

    def __init__(
        self, manifest: Manifest, readers: Mapping[str, TokenReader], backend: Backend, limits: Limits | None = None
    ) -> None:
        self.manifest = manifest
        self.backend = backend
        self.limits = limits or Limits()
        self.encoders = Encoders(manifest, readers, backend)
        self._speakers = Speakers(manifest.roles)
        self._context = ContextReader(manifest.window, self._speakers, backend)
        self._judge = Judge(manifest)
        self._bert_on_every_turn = any(encoder.name == BERT_GRAPH for encoder in manifest.encoders)

    @classmethod
    def load(cls, folder: Path | str, triton: str | None = None, limits: Limits | None = None) -> "Pipeline":
        """Open a model folder, to be run in this process or by the Triton at `HOST:PORT`."""
        folder = Path(folder)
        manifest = Manifest.read(folder)
        files = {encoder.tokenizer: encoder.max_tokens for encoder in manifest.all_encoders}
        with checked(folder, files, manifest.files):
            readers = {file: TokenReader.load(folder / file, most, manifest.lexicon) for file, most in files.items()}
        # Each backend's library costs time and memory to import, and a process uses only one.
        if triton:
            from nlu_server.backends.triton import TritonBackend

            return cls(manifest, readers, TritonBackend(triton, manifest), limits)
        from nlu_server.backends.onnx import OnnxBackend

        with checked(folder, manifest.graph_files, manifest.files):
            return cls(manifest, readers, OnnxBackend(folder, manifest), limits)

    @property
    def roles(self) -> tuple[str, ...]:
        return self.manifest.roles

    @property
    def window(self) -> int:
        return self.manifest.window

    @property
    def call_turns(self) -> int:
        """How many turns of a file to label at once. Behind a gate, it takes many to fill BERT's batches."""
        return 512 if self.manifest.cascade else 128

    def without_gate(self) -> "Pipeline":
        """The same model with BERT on every turn, against which the cascade is judged."""
        closed = self.manifest.cascade and self.manifest.cascade.model_copy(update={"min_confidence": 2.0})
        manifest = self.manifest.model_copy(update={"cascade": closed})
        return Pipeline(manifest, self.encoders.readers, self.backend, self.limits)

    def warm_up(self) -> None:
        """Run every graph once, which also proves that they fit together."""
        turn = Turn("warm up")
        state = self.read_context([[Turn("warm up"), turn]])[2]
        if self.manifest.cascade:
            self.second_pass([Unsure(turn, state[0])])

    def problem(self, turn: Turn) -> str | None:
        """Say why a turn cannot be labelled. The passes below take only turns that have no problem."""
        return self.limits.turn_problem(turn, self._judge.positions)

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
        settled = iter(self.second_pass([result for result in results if isinstance(result, Unsure)], ranking_size))
        return [next(settled) if isinstance(result, Unsure) else result for result in results]

    def first_pass(self, windows: Sequence[Window], ranking_size: int = RANKING_SIZE) -> list[Label | Unsure]:
        """Answer the turns that pass the gate. Leaves its vector on each turn that was encoded."""
        silent = [self.is_context_only(window[-1]) for window in windows]
        asked = [window for window, skip in zip(windows, silent, strict=True) if not skip]
        # A turn that is context only is encoded now, so that its vector is stored with it.
        newest = [window[-1] for window in (windows if self.manifest.uses_context else asked)]
        truncated = self.encoders.fill(newest, asked)
        remaining = iter(self._gate(asked, ranking_size, truncated) if asked else ())
        return [
            Label(None, truncated=id(window[-1]) in truncated) if skip else next(remaining)
            for window, skip in zip(windows, silent, strict=True)
        ]

    def second_pass(self, unsure: Sequence[Unsure], ranking_size: int = RANKING_SIZE) -> list[Label]:
        """Answer the turns that the first pass left, with the second encoder and the fusion head."""
        if not unsure or self.manifest.cascade is None:
            return []
        vectors, truncated = self.encoders.encode(self.manifest.cascade.encoder, [item.turn.text for item in unsure])
        logits, nearness = self.fuse(np.stack([item.state for item in unsure]), vectors)
        scores = Scores.of(logits, nearness, self.manifest.cascade.calibration)
        return [
            self.answer(item.turn, scores, row, ranking_size, truncated[row], fused=True)
            for row, item in enumerate(unsure)
        ]

    def read_context(self, windows: Sequence[Window]) -> list[Array]:
        """Return the context graph's own outputs, before calibration."""
        self.encoders.fill([], windows)
        return self._context.read(windows)

    def fuse(self, states: Array, vectors: Array) -> list[Array]:
        """Return the fusion graph's own outputs, before calibration."""
        batches = [slice(start, start + MAX_BATCH) for start in range(0, len(states), MAX_BATCH)]
        return join(
            [self.backend.run(FUSION_GRAPH, {"state": states[rows], "vector": vectors[rows]}) for rows in batches]
        )

    def vectors(self, texts: Sequence[str]) -> Array:
        """The texts' unit vectors by the model's best encoder: BERT, if it has one."""
        return self.encoders.encode(self.manifest.all_encoders[-1], texts)[0]

    def is_context_only(self, turn: Turn) -> bool:
        return turn.context_only or speaker_key(turn.speaker) in self.manifest.context_only_roles

    def answer(
        self, turn: Turn, scores: Scores, row: int, ranking_size: int, truncated: bool, fused: bool = False
    ) -> Label:
        """The label that a row of scores gives a turn."""
        probabilities, scope = scores.probabilities[row], float(scores.scope[row])
        intent, confidence = self._judge.choose(turn, probabilities, scope)
        ranking = self._judge.rank(probabilities, ranking_size)
        used_bert = fused or self._bert_on_every_turn
        return Label(intent, confidence, ranking, scope, used_bert, truncated, self._speakers.is_unknown(turn.speaker))

    def _gate(self, windows: Sequence[Window], ranking_size: int, truncated: Container[int]) -> list[Label | Unsure]:
        logits, nearness, states = self._context.read(windows)
        scores = Scores.of(logits, nearness, self.manifest.calibration)
        cascade = self.manifest.cascade
        passed = scores.pass_gate(cascade, self.manifest.scope_threshold).tolist() if cascade else [True] * len(windows)
        return [
            self.answer(turn, scores, row, ranking_size, id(turn) in truncated) if sure else Unsure(turn, states[row])
            for row, (turn, sure) in enumerate(zip([window[-1] for window in windows], passed, strict=True))
        ]


def with_refusals(labels: Iterable[Label], problems: Sequence[Sequence[str | None]]) -> list[list[Label | Refusal]]:
    """Deal the valid turns' labels back into their runs, between the turns that have a problem."""
    remaining = iter(labels)
    return [[Refusal(problem) if problem else next(remaining) for problem in found] for found in problems]
