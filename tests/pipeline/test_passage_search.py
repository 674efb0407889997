"""The search itself, with a reader that knows a request by its words."""

import numpy as np
import pytest

from nlu_data.turns import OUT_OF_SCOPE, Label, Turn
from nlu_server.model.decision import IntentSelector, Scores
from nlu_server.model.manifest import Calibration, Cascade, EncoderSpec, Manifest
from nlu_server.model.passage_search import PassageSearch
from nlu_server.model.passages import passage_groups

REQUEST = ["please", "close", "my", "current", "account", "right", "now"]
MANIFEST = Manifest(
    model_version="v",
    intents=("close", "open"),
    roles=(),
    context_only_roles=(),
    window=1,
    encoders=(),
    calibration=Calibration(),
    cascade=None,
    scope_threshold=None,
)


class Reader:
    def __init__(self):
        self.screened, self.labelled = [], []

    def run_context(self, windows):
        self.screened += windows
        return {"logits": np.zeros((len(windows), 2)), "nearness": np.array([[share(each)] for each in windows])}

    def label(self, windows, ranking_size):
        self.labelled.append(windows)
        return [Label("close" if share(each) == 1 else OUT_OF_SCOPE, 0.9) for each in windows]


def share(window):
    return len(set(REQUEST).intersection(window[-1].text.split())) / len(REQUEST)


def search(reader, *turns):
    doubted = Scores(np.full((len(turns), 2), 0.5), np.zeros(len(turns)), np.zeros(len(turns)))
    windows = {row: [turn] for row, turn in enumerate(turns)}
    return PassageSearch(MANIFEST, IntentSelector(MANIFEST)).find(reader, windows, doubted, Calibration(), 0)


def hidden(at, words):
    talk = [f"w{number}" for number in range(words)]
    return " ".join(talk[:at] + REQUEST + talk[at:])


@pytest.mark.parametrize("at", [0, *range(900, 909), 1800])
def test_a_request_anywhere_in_the_longest_text_is_found_without_reading_most_passages(at):
    reader, text = Reader(), hidden(at, 1800)
    assert search(reader, Turn(text=text)) == {0: Label("close", 0.75)}
    assert len(reader.screened) < sum(map(len, passage_groups(text))) / 2


def test_the_passages_of_all_turns_are_labelled_in_one_batch_and_again_only_for_allowed_intents():
    reader = Reader()
    turns = Turn(text=hidden(9, 40)), Turn(text="talk " * 40), Turn(text=hidden(30, 40), allowed_intents=["open"])
    assert search(reader, *turns).keys() == {0, 2}
    _, [[again]] = reader.labelled
    assert again.allowed_intents == ["open"]


@pytest.mark.parametrize("truncated", [False, True])
def test_a_turn_of_a_usual_length_is_searched_only_if_it_was_not_read_whole(truncated):
    calibration, bert = Calibration(none_class=True), EncoderSpec(name="bert", tokenizer="t.json", max_tokens=8, size=1)
    manifest = MANIFEST.model_copy(
        update={"usual_words": 55, "cascade": Cascade(encoder=bert, calibration=calibration)}
    )
    doubted = Scores(np.full((1, 2), 0.4), np.zeros(1), np.zeros(1))
    search = PassageSearch(manifest, IntentSelector(manifest))
    assert search.may_hide_request(hidden(20, 40), truncated, doubted, 0, calibration) == truncated
