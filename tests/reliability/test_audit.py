"""The judges of the fault run and the soak must find harm that is planted."""

from dataclasses import replace

import pytest

from benchmarks.reliability.audit import Record, audit, harms_in_store
from benchmarks.reliability.scripts import Said
from benchmarks.soak import WARM_UP_SWAPS, Sample, growth
from nlu_client import Prediction
from nlu_client.v1 import nlu_pb2 as pb
from nlu_data.turns import Run, Turn
from nlu_server.pipeline import Pipeline

SCRIPT = [Said("user", f"a table for {guests}") for guests in range(70)]


@pytest.mark.parametrize(
    ("length", "readings", "wanted"),
    [
        (70, [range(32), range(6, 70)], {}),
        (3, [[0, 1], [], [0], [0, 1, 2]], {}),
        (3, [[0, 1]], {"lost": {2}}),
        (3, [[0, 1], [0, 2]], {"lost": {1}}),
        (3, [[0, 1], [2]], {"lost": {0, 1}}),
        (70, [range(6, 70)], {"lost": set(range(6))}),
        (3, [[0, 1, 1, 2]], {"doubled": {1}}),
        (3, [[0, 2, 1]], {"reordered": {1}}),
    ],
)
def test_readings_of_the_store_show_turns_that_were_lost_doubled_or_reordered(length, readings, wanted):
    harmed = harms_in_store(SCRIPT[:length], [[SCRIPT[position] for position in reading] for reading in readings])
    assert {harm: positions for harm, positions in harmed.items() if positions} == wanted


def test_an_answer_must_have_its_number_and_its_models_intent_and_confidence(tiny_model):
    pipeline, script = Pipeline.load(tiny_model), SCRIPT[:2]
    label = pipeline.label_runs([Run([Turn(text=said.text, speaker=said.speaker) for said in script])])[0][1]
    message = pb.Prediction(model_version="m", turn_number=2, intent=label.intent, confidence=label.confidence)

    def harms(failures=(), **changes):
        record = Record(script, [(1, replace(Prediction.decode(message), **changes))], failures, [script])
        return audit([record], {"m": pipeline}).harms

    assert harms(confidence=label.confidence - 0.0009) == {}
    assert harms(confidence=label.confidence - 0.0011) == {"other confidence": 1}
    assert harms(intent="another") == {"other intent": 1}
    assert harms(turn_number=3) == {"misnumbered": 1}
    assert harms(failures=[(0, "no answer")]) == {"unanswered": 1}


def test_growth_is_the_worst_after_warm_up_against_the_same_model():
    sizes = [10] * (WARM_UP_SWAPS - 2) + [100, 200, 115, 200, 101, 202]
    samples = [Sample("ab"[position % 2], {"server": size}) for position, size in enumerate(sizes)]
    assert growth(samples, "server") == pytest.approx(0.15)
