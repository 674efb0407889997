"""The readers on other projects' real files, which are not part of this repository."""

import os
from pathlib import Path

import pytest

from nlu_data.corpus import read_conversations

BESIDE_CHECKOUT = Path(__file__).resolve().parents[3] / "shared" / "samples"
FOLDER = Path(os.environ.get("NLU_SAMPLES") or BESIDE_CHECKOUT)

# The numbers of examples, intents and spans. They come from Rasa 3.6, `csv`, `grep` and `wc`, except for three files:
# Rasa drops a repeated example from demo-rasa_zh.json, and both of metadata_nlu.yml's for their lack of a dash.
# The LUIS app has 181 labels, of which 13 are composites around others.
SAMPLES = {
    "csv/banking77.csv": (300, 3, 0),
    "csv/hint3_sofmattress.csv": (328, 21, 0),
    "dailydialog_raw": (439, 4, 0),
    "dialogflow_es/BikeShopAgent.zip": (13, 4, 7),
    "dialogflow_es/bike-shop": (13, 4, 7),
    "dialogflow_es/restaurant": (24, 4, 6),
    "other_products/dialogflow_es_number_genie.zip": (91, 9, 30),
    "other_products/lex_v2_reminder": (47, 2, 13),
    "other_products/luis_ContosoApp.json": (179, 11, 168),
    "other_products/nlu_devops_utterances.json": (9, 2, 3),
    "other_products/rasa_markdown_helpdesk_nlu.md": (132, 14, 11),
    "other_products/snips_lights_dataset.json": (14, 3, 19),
    "other_products/watson_customer_care.json": (184, 9, 0),
    "rasa_json/demo-rasa.json": (46, 6, 14),
    "rasa_json/demo-rasa_zh.json": (42, 5, 9),
    "rasa_yaml/botfront-fixtures/nlu02.yml": (7, 2, 1),
    "rasa_yaml/botfront-fixtures/stories_rules_and_nlu_all_together.yml": (2, 1, 2),
    "rasa_yaml/financial-demo": (578, 17, 258),
    "rasa_yaml/helpdesk-assistant": (452, 14, 14),
    "rasa_yaml/knowledgebasebot": (44, 4, 53),
    "rasa_yaml/packt-book": (43, 8, 43),
    "rasa_yaml/rasa-fixtures/metadata_nlu.yml": (2, 1, 1),
    "rasa_yaml/rasa-fixtures/selectors_nlu.yml": (183, 9, 5),
    "seq_in/atis": (200, 10, 643),
    "seq_in/snips": (200, 7, 503),
}


@pytest.mark.skipif(not FOLDER.is_dir(), reason=f"there is no folder {FOLDER}; NLU_SAMPLES may name another")
@pytest.mark.parametrize("name", SAMPLES)
def test_public_files_are_read_with_the_right_counts(name):
    turns = [turn for conversation in read_conversations([FOLDER / name]) for turn in conversation]
    spans = sum(len(turn.entities or ()) for turn in turns)
    assert (len(turns), len({turn.intent for turn in turns}), spans) == SAMPLES[name]
