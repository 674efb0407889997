"""The trials on corpora with entities, and Rasa's DIET beside one of them."""

import asyncio
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp

from benchmarks.speed.peers.rasa import RasaServer, train_rasa
from benchmarks.trials.results import Figures
from benchmarks.trials.trial import Subject, Trial, without_gate
from nlu_data.entities import Entity
from nlu_data.results import Result, Results, label_examples
from nlu_data.scoring import score
from nlu_data.turns import Conversation, Label


class EntityRow(NamedTuple):
    name: str
    corpus: str
    train_file: str = "train"


BESIDE_DIET = EntityRow("snips 20-shot", "snips_entities", "train_20shot")
ENTITY_ROWS = (
    EntityRow("snips", "snips_entities"),
    BESIDE_DIET,
    EntityRow("atis", "atis_entities"),
    EntityRow("restaurants8k", "restaurants8k"),
    EntityRow("restaurants8k 1/64", "restaurants8k", "train_64th"),
    EntityRow("sgd", "sgd_entities"),
    EntityRow("facebook_th", "facebook_th_entities"),
)


def entity_trials() -> list[Trial]:
    return [
        Trial(
            f"entities/{row.name}",
            row.corpus,
            _beside_diet if row is BESIDE_DIET else entity_scores,
            train_file=row.train_file,
            validated=row.train_file == "train",
        )
        for row in ENTITY_ROWS
    ]


def entity_scores(subject: Subject) -> Figures:
    ungated = _figures(label_examples(without_gate(subject.pipeline), subject.test))
    return _figures(label_examples(subject.pipeline, subject.test)) | {"span_f1_without_gate": ungated["span_f1"]}


def _figures(results: Results) -> Figures:
    scores = score(results)
    assert scores.entities
    return {
        "span_f1": scores.entities.f1,
        "frames": scores.entities.top_ranked_frame_accuracy,
        "served_frames": scores.entities.frame_accuracy,
        "span_calibration": scores.entities.expected_calibration_error,
        "top_ranked_accuracy": scores.top_ranked_accuracy,
        "bert_share": scores.bert_share,
    }


def _beside_diet(subject: Subject) -> Figures:
    return entity_scores(subject) | {"diet": _figures(_diet(subject.training, subject.test))}


def _diet(training: list[Conversation], test: list[Conversation]) -> Results:
    """Rasa's default pipeline, trained and run on lone turns."""
    examples = [
        {
            "text": turn.text,
            "intent": turn.intent,
            "entities": [
                {"entity": span.entity, "start": span.start, "end": span.end, "value": turn.text[span.start : span.end]}
                for span in turn.entities or ()
            ],
        }
        for [turn] in training
    ]
    with tempfile.TemporaryDirectory() as scratch:
        train_rasa(examples, Path(scratch, "model"))
        with RasaServer(Path(scratch, "model")) as server:
            labels = asyncio.run(_parse(server.address, [turn.text for [turn] in test]))
    results = [Result(turns, 0, str(turns[0].intent), label) for turns, label in zip(test, labels, strict=True)]
    entities = {span.entity: "" for [turn] in training for span in turn.entities or ()}
    return Results(results, frozenset(str(turn.intent) for [turn] in training), {}, entities, None)


async def _parse(address: str, texts: list[str]) -> list[Label]:
    async with aiohttp.ClientSession(f"http://{address}", raise_for_status=True) as session:
        return [_label(await (await session.post("/model/parse", json={"text": text})).json()) for text in texts]


def _label(parsed: dict[str, Any]) -> Label:
    ranking = [
        (each["name"], each["confidence"]) for each in parsed["intent_ranking"] if each["name"] != "nlu_fallback"
    ]
    entities = [
        Entity(each["entity"], "", each["start"], each["end"], "", each["value"], (), each["confidence_entity"])
        for each in parsed["entities"]
    ]
    return Label(*ranking[0], ranking, entities=entities)
