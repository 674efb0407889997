"""The one path from turns to labels, behind every command and every call."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nlu_data.turns import Label, Refusal, Run, Turn
from nlu_server.backends import MAX_BATCH, Array, Backend
from nlu_server.limits import Limits
from nlu_server.manifest import CONTEXT_GRAPH, FUSION_GRAPH, EncoderSpec, Manifest
from nlu_server.speakers import Speakers, speaker_key
from nlu_server.tokens import TokenReader, group_by_length, pad
from nlu_server.verdicts import Judge, Scores

RANKING_SIZE = 10

# The turn to label comes last. Turns further back than the model reads are ignored.
Window = Sequence[Turn]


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
        self._readers = readers
        self._speakers = Speakers(manifest.roles)
        self._judge = Judge(manifest)
        self._bert_on_every_turn = any(encoder.name == "bert" for encoder in manifest.encoders)

    @classmethod
    def load(cls, folder: Path | str, triton: str | None = None, limits: Limits | None = None) -> "Pipeline":
        """Open a model folder, to be run in this process or by the Triton at `HOST:PORT`."""
        folder = Path(folder)
        manifest = Manifest.read(folder)
        files = {encoder.tokenizer: encoder.max_tokens for encoder in manifest.all_encoders}
        readers = {file: TokenReader.load(folder / file, max_tokens) for file, max_tokens in files.items()}
        # Each backend's library costs time and memory to import, and a process uses only one.
        if triton:
            from nlu_server.backends.triton import TritonBackend

            return cls(manifest, readers, TritonBackend(triton, manifest), limits)
        from nlu_server.backends.onnx import OnnxBackend

        return cls(manifest, readers, OnnxBackend(folder, manifest), limits)

    @property
    def window(self) -> int:
        return self.manifest.window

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
        problems = [[self.problem(turn) for turn in run.turns] for run in runs]
        for run, run_problems in zip(runs, problems, strict=True):
            accepted = list(run.history)
            for turn, problem in zip(run.turns, run_problems, strict=True):
                if problem is None:
                    accepted.append(turn)
                    windows.append(accepted[-self.window :])
        labels = iter(self.label(windows, ranking_size))
        return [[Refusal(problem) if problem else next(labels) for problem in found] for found in problems]

    def label(self, windows: Sequence[Window], ranking_size: int = RANKING_SIZE) -> list[Label]:
        """Label the last turn of each window, by both passes."""
        results = self.first_pass(windows, ranking_size)
        settled = iter(self.second_pass([result for result in results if isinstance(result, Unsure)], ranking_size))
        return [next(settled) if isinstance(result, Unsure) else result for result in results]

    def first_pass(self, windows: Sequence[Window], ranking_size: int = RANKING_SIZE) -> list[Label | Unsure]:
        """Answer the turns that pass the gate. Leaves its vector on each turn that was encoded."""
        silent = [self._is_context_only(window[-1]) for window in windows]
        asked = [window for window, skip in zip(windows, silent, strict=True) if not skip]
        # A turn that is context only is encoded now, so that its vector is stored with it.
        later = [window[-1] for window, skip in zip(windows, silent, strict=True) if skip]
        truncated = self._fill_vectors(asked, later if self.manifest.uses_context else [])
        answers: list[Label | Unsure] = []
        for start in range(0, len(asked), MAX_BATCH):
            batch = asked[start : start + MAX_BATCH]
            logits, nearness, states = self._run_context(batch)
            scores = Scores.of(logits, nearness, self.manifest.calibration)
            cascade = self.manifest.cascade
            passed = scores.pass_gate(cascade).tolist() if cascade else [True] * len(batch)
            for row, (window, sure) in enumerate(zip(batch, passed, strict=True)):
                turn = window[-1]
                answers.append(
                    self._label(turn, scores, row, ranking_size, id(turn) in truncated, self._bert_on_every_turn)
                    if sure
                    else Unsure(turn, states[row])
                )
        remaining = iter(answers)
        return [
            Label(None, truncated=id(window[-1]) in truncated) if skip else next(remaining)
            for window, skip in zip(windows, silent, strict=True)
        ]

    def second_pass(self, unsure: Sequence[Unsure], ranking_size: int = RANKING_SIZE) -> list[Label]:
        """Answer the turns that the first pass left, with the second encoder and the fusion head."""
        if not unsure or self.manifest.cascade is None:
            return []
        logits, nearness, truncated = self.fuse(unsure, self.manifest.cascade.encoder)
        scores = Scores.of(logits, nearness, self.manifest.cascade.calibration)
        return [
            self._label(item.turn, scores, row, ranking_size, truncated[row], used_bert=True)
            for row, item in enumerate(unsure)
        ]

    def read_context(self, windows: Sequence[Window]) -> list[Array]:
        """Return the context graph's own outputs, before calibration."""
        self._fill_vectors(windows, [])
        starts = range(0, len(windows), MAX_BATCH)
        return _join([self._run_context(windows[start : start + MAX_BATCH]) for start in starts])

    def fuse(self, unsure: Sequence[Unsure], encoder: EncoderSpec) -> tuple[Array, Array, list[bool]]:
        """Return the fusion graph's own outputs, before calibration, and which turns were truncated."""
        vectors, truncated = self._encode(encoder, [item.turn.text for item in unsure])
        states = np.stack([item.state for item in unsure])
        batches = [slice(start, start + MAX_BATCH) for start in range(0, len(unsure), MAX_BATCH)]
        logits, nearness = _join(
            [self.backend.run(FUSION_GRAPH, {"state": states[rows], "vector": vectors[rows]}) for rows in batches]
        )
        return logits, nearness, truncated

    def _is_context_only(self, turn: Turn) -> bool:
        return turn.context_only or speaker_key(turn.speaker) in self.manifest.context_only_roles

    def _fill_vectors(self, windows: Sequence[Window], others: Sequence[Turn]) -> set[int]:
        """Encode each window's last turn, the other turns, and any context that lacks a vector.

        Returns the identities of the turns that were truncated.
        """
        missing = {id(turn): turn for turn in others}
        for window in windows:
            missing[id(window[-1])] = window[-1]
            for turn in window[-self.window : -1]:
                if turn.vector is None:
                    missing[id(turn)] = turn
        if not missing:
            return set()
        texts = [turn.text for turn in missing.values()]
        vectors, cuts = zip(*(self._encode(encoder, texts) for encoder in self.manifest.encoders), strict=True)
        for turn, vector in zip(missing.values(), np.concatenate(vectors, axis=1), strict=True):
            turn.vector = vector.tobytes()
        return {identity for cut in cuts for identity, was_cut in zip(missing, cut, strict=True) if was_cut}

    def _encode(self, encoder: EncoderSpec, texts: Sequence[str]) -> tuple[Array, list[bool]]:
        rows, truncated = self._readers[encoder.tokenizer].read(texts)
        vectors = np.empty((len(rows), encoder.size), "<f4")
        for group in group_by_length(rows):
            vectors[group] = self.backend.run(encoder.name, pad([rows[position] for position in group]))[0]
        return vectors, truncated

    def _run_context(self, windows: Sequence[Window]) -> Sequence[Array]:
        windows = [window[-self.window :] for window in windows]
        inputs = self._speakers.inputs([[turn.speaker for turn in window] for window in windows])
        width = inputs["speakers"].shape[1]
        padding = bytes(len(windows[0][-1].vector or b""))
        parts: list[bytes] = []
        for window in windows:
            parts += [turn.vector or padding for turn in window]
            parts += [padding] * (width - len(window))
        vectors = np.frombuffer(b"".join(parts), "<f4").reshape(len(windows), width, -1)
        return self.backend.run(CONTEXT_GRAPH, {"vectors": vectors, **inputs})

    def _label(
        self, turn: Turn, scores: Scores, row: int, ranking_size: int, truncated: bool, used_bert: bool
    ) -> Label:
        probabilities, scope = scores.probabilities[row], float(scores.scope[row])
        intent, confidence = self._judge.choose(turn, probabilities, scope)
        ranking = self._judge.rank(probabilities, ranking_size)
        return Label(intent, confidence, ranking, scope, used_bert, truncated, self._speakers.is_unknown(turn.speaker))


def _join(batches: Sequence[Sequence[Array]]) -> list[Array]:
    return [np.concatenate(parts) for parts in zip(*batches, strict=True)]
