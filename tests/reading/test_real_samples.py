"""The readers on other projects' real files, which are not part of this repository."""

import os
from pathlib import Path

import pytest

from nlu_data.corpus import read_conversations

BESIDE_CHECKOUT = Path(__file__).resolve().parents[3] / "shared" / "samples"
FOLDER = Path(os.environ.get("NLU_SAMPLES") or BESIDE_CHECKOUT)

# The numbers of examples and of intents. They come from Rasa 3.6, `csv`, `grep` and `wc`, except for two files:
# Rasa drops a repeated example from demo-rasa_zh.json, and both of metadata_nlu.yml's for their lack of a dash.
SAMPLES = {
    "csv/banking77.csv": (300, 3),
    "csv/hint3_sofmattress.csv": (328, 21),
    "dailydialog_raw": (439, 4),
    "dialogflow_es/BikeShopAgent.zip": (13, 4),
    "dialogflow_es/bike-shop": (13, 4),
    "dialogflow_es/restaurant": (24, 4),
    "rasa_json/demo-rasa.json": (46, 6),
    "rasa_json/demo-rasa_zh.json": (42, 5),
    "rasa_yaml/botfront-fixtures/nlu02.yml": (7, 2),
    "rasa_yaml/botfront-fixtures/stories_rules_and_nlu_all_together.yml": (2, 1),
    "rasa_yaml/financial-demo": (578, 17),
    "rasa_yaml/helpdesk-assistant": (452, 14),
    "rasa_yaml/knowledgebasebot": (44, 4),
    "rasa_yaml/packt-book": (43, 8),
    "rasa_yaml/rasa-fixtures/metadata_nlu.yml": (2, 1),
    "rasa_yaml/rasa-fixtures/selectors_nlu.yml": (183, 9),
    "seq_in/atis": (200, 10),
    "seq_in/snips": (200, 7),
}


@pytest.mark.skipif(not FOLDER.is_dir(), reason=f"there is no folder {FOLDER}; NLU_SAMPLES may name another")
@pytest.mark.parametrize("name", SAMPLES)
def test_public_files_are_read_with_the_right_counts(name):
    intents = [turn.intent for conversation in read_conversations([FOLDER / name]) for turn in conversation]
    assert (len(intents), len(set(intents))) == SAMPLES[name]
