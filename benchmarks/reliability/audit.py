"""Judges a conversation from its script, the answers that its caller got, and what the store was seen to hold."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from benchmarks.one_answer import TOLERANCE
from benchmarks.reliability.scripts import Said
from nlu_client import Prediction
from nlu_data.turns import Label, Run, Turn
from nlu_server.pipeline import Pipeline
from nlu_server.stores import KEPT_TURNS

HARMS = ("unanswered", "lost", "doubled", "reordered", "misnumbered", "other intent", "other confidence")


@dataclass
class Record:
    """What became of one conversation. Turns are known by their position in the script."""

    script: Sequence[Said]
    answers: list[tuple[int, Prediction]] = field(default_factory=list)
    failures: list[tuple[int, str]] = field(default_factory=list)
    readings: list[Sequence[Said]] = field(default_factory=list)


@dataclass
class Findings:
    """`harms` counts turns: each once for each kind of harm."""

    harms: Counter[str] = field(default_factory=Counter)
    answers_by_model: Counter[str] = field(default_factory=Counter)
    largest_difference: float = 0.0


def audit(records: Sequence[Record], pipelines: Mapping[str, Pipeline]) -> Findings:
    """`pipelines` are by model version. They label each script in this process, which no fault reaches."""
    findings = Findings()
    for record in records:
        harmed = harms_in_store(record.script, record.readings)
        harmed["unanswered"] = {position for position, _ in record.failures}
        kinds = {(answer.model_version, answer.interim) for _, answer in record.answers}
        labels = {kind: _undisturbed(pipelines[kind[0]], record.script, kind[1]) for kind in kinds}
        for position, answer in record.answers:
            label = labels[answer.model_version, answer.interim][position]
            difference = abs(answer.confidence - label.confidence)
            findings.answers_by_model[answer.model_version] += 1
            findings.largest_difference = max(findings.largest_difference, difference)
            if answer.turn_number != position + 1:
                harmed["misnumbered"].add(position)
            if answer.intent != label.intent:
                harmed["other intent"].add(position)
            elif difference > TOLERANCE:
                harmed["other confidence"].add(position)
        findings.harms.update({harm: len(positions) for harm, positions in harmed.items() if positions})
    return findings


def harms_in_store(script: Sequence[Said], readings: Sequence[Sequence[Said]]) -> dict[str, set[int]]:
    """A turn is lost if no reading shows it, or if one shows a later turn without it and has room for it."""
    position_of = {said: position for position, said in enumerate(script)}
    harmed: dict[str, set[int]] = {harm: set() for harm in HARMS}
    unseen = set(position_of.values())
    for reading in filter(None, readings):
        positions = [position_of[said] for said in reading]
        unseen -= set(positions)
        oldest_owed = positions[0] if len(positions) == KEPT_TURNS else 0
        harmed["lost"] |= set(range(oldest_owed, max(positions))) - set(positions)
        harmed["doubled"] |= {position for position, copies in Counter(positions).items() if copies > 1}
        harmed["reordered"] |= {later for earlier, later in pairwise(positions) if later < earlier}
    harmed["lost"] |= unseen
    return harmed


def _undisturbed(pipeline: Pipeline, script: Sequence[Said], interim: bool) -> list[Label]:
    [labels] = pipeline.label_runs(
        [Run([Turn(text=said.text, speaker=said.speaker, interim=interim) for said in script])], ranking_size=0
    )
    return [label for label in labels if isinstance(label, Label)]
