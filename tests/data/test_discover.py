import csv
import json
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import openpyxl
import pyarrow.parquet as pq
import pytest

from nlu_data.active_learning.discovery import topics
from nlu_data.active_learning.discovery.caching import CachingLabeller
from nlu_data.active_learning.discovery.clustering import assign, cluster_centres
from nlu_data.active_learning.discovery.keywords import topic_keywords
from nlu_data.active_learning.ngrams import normalize
from nlu_data.corpus import read_conversations
from nlu_data.turns import OUT_OF_SCOPE, Label, Run, Turn
from tests.data.fakes import Echo, run_cli

SUBJECTS = ["parking", "dogs", "wifi", "vouchers", "music"]


class Restaurant(Echo):
    """Is sure of a table, doubts music, and rejects the rest. A text lies near the subject that it names."""

    def __init__(self):
        super().__init__()
        self.labelled, self.encoded = Counter(), Counter()

    def _answer(self, run, ranking_size):
        for turn, echoed in zip(run.turns, super()._answer(run, ranking_size), strict=True):
            self.labelled[turn.text] += 1
            if not isinstance(echoed, Label) or echoed.intent is None:
                yield echoed
            elif "table" in turn.text or "music" in turn.text:
                yield Label("book", 0.9 if "table" in turn.text else 0.6, [("book", 1)])
            else:
                yield Label(OUT_OF_SCOPE, 0.9, [("ask_location" if "parking" in turn.text else "greet", 1)], 0.01)

    def vectors(self, texts):
        self.encoded.update(texts)
        vectors = np.array([np.random.default_rng(list(text.encode())).normal(0, 0.03, 256) for text in texts], "f")
        vectors[:, : len(SUBJECTS)] += [[subject in text.lower() for subject in SUBJECTS] for text in texts]
        return normalize(vectors)


@pytest.fixture
def model():
    return Restaurant()


@pytest.fixture
def discover(monkeypatch, model):
    return lambda *arguments: run_cli(monkeypatch, model, "discover", *arguments)


def sheet(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def sizes(result):
    return list({row["topic"]: (row["topic_words"], row["topic_size"]) for row in sheet(result)}.values())


def about(subject, count):
    return [{"text": f"what about {subject} {number}"} for number in range(count)]


def test_rejected_and_doubted_turns_form_topics_largest_first(discover, save):
    rows = about("dogs", 4) + about("a table", 40) + about("parking", 30) + about("music", 9)
    # What a log says of a turn is out of date.
    logs = save("turns.jsonl", [row | {"intent": "old", "predicted_intent": "old", "confidence": 1} for row in rows])
    result = discover(logs)
    assert sizes(result) == [("parking", 30), ("music", 9), ("dogs", 4)]
    assert Counter((row["topic"], row["nearest_intent"], row["intent"]) for row in sheet(result)) == {
        (1, "ask_location", ""): 20,
        (2, "book", ""): 9,
        (3, "greet", ""): 4,
    }
    assert "83 read, 43 rejected or doubted, 40 answered" in result.stderr
    assert [size for _, size in sizes(discover(logs, "--min-confidence", 0))] == [30, 4]


def test_a_topics_size_counts_conversations_and_its_commonest_wording_comes_first(discover, save):
    rows = [row | {"conversation_id": "angry"} for row in about("wifi", 30) * 2]
    rows += [row | {"conversation_id": n} for n, row in enumerate(about("dogs", 30))]
    rows += [{"conversation_id": n, "text": text} for n in range(20, 120) for text in ("Dogs ok?", "dogs  OK?")]
    rows = sheet(discover(save("turns.jsonl", rows)))
    assert [(row["topic_size"], row["said_by"]) for row in (rows[0], rows[1], rows[-1])] == [
        (120, 100),
        (120, 1),
        (1, 1),
    ]
    assert rows[0]["text"] in ("Dogs ok?", "dogs  OK?")


def test_a_turn_is_shown_in_its_commonest_context_and_a_bots_turn_is_no_topic(discover, save):
    questions = ["Anything else?", "Any pets?", "Any pets?"]
    turns = [(n, *turn) for n, asked in enumerate(questions) for turn in (("agent", asked), ("user", "two dogs"))]
    rows = [dict(zip(("conversation_id", "speaker", "text"), turn, strict=True)) for turn in turns]
    # The second conversation continues in the next file.
    [row] = sheet(discover(save("monday.jsonl", rows[:3]), save("tuesday.jsonl", rows[3:])))
    assert (row["earlier_turns"], row["speaker"], row["topic_size"]) == ("agent: Any pets?", "user", 3)


def test_repeats_are_labelled_and_encoded_once_and_turns_beyond_the_sample_still_count(
    monkeypatch, discover, model, save
):
    monkeypatch.setattr(topics, "SAMPLE_SIZE", 40)
    monkeypatch.setattr("nlu_data.labelling.batch.usable_cores", lambda: 1)
    result = discover(save("turns.jsonl", about("parking", 1500) + about("dogs", 500) + about("wifi", 1) * 6000))
    assert [size for _, size in sizes(result)] == [6000, 1500, 500]
    assert set(model.labelled.values()) == set(model.encoded.values()) == {1}


def test_a_remembered_answer_is_only_given_in_the_same_context():
    def runs():
        texts = ["a b yes", "c b yes", "a b refuse yes", "a b yes"]
        return [Run([Turn(text=text) for text in each.split()]) for each in texts]

    caching = CachingLabeller(Echo())
    assert caching.label_runs(runs(), 1) == caching.label_runs(runs(), 1) == Echo().label_runs(runs(), 1)


def test_unrelated_turns_stay_apart_and_only_the_largest_topics_are_written(discover, save):
    result = discover(save("turns.jsonl", about("nothing", 70) + about("dogs", 2)))
    assert [size for _, size in sizes(result)] == [2] + [1] * 49
    assert "50 in the sheet, 21 smaller" in result.stderr


def test_a_large_topic_is_not_cut_up_and_two_near_ones_stay_apart():
    subjects = np.repeat([0, 1, 2], [1000, 30, 30])
    vectors = np.random.default_rng(0).normal(0, 0.05, (len(subjects), 128)).astype("f")
    vectors[:, :3] += np.array([[1, 0, 0], [0, 1, 0], [0, 0.7, 0.7]])[subjects]
    found, _ = assign(normalize(vectors), cluster_centres(vectors, np.ones(len(subjects), "f")))
    assert len(set(found)) == len(set(zip(found, subjects, strict=True))) == 3


def test_keywords_are_whole_words_in_any_script():
    texts = {
        "停车场": ["停车场在哪里", "你们有停车场吗", "附近有没有停车场"],
        "ที่จอดรถ": ["มีที่จอดรถไหม", "ที่จอดรถอยู่ตรงไหน", "ขอที่จอดรถหน่อย"],
        "駐車場": ["駐車場はありますか", "近くの駐車場", "駐車場の料金"],
        "पार्किंग": ["पार्किंग कहाँ है", "क्या पार्किंग मिलेगी"],
        "parking": ["is the Parking free", "is the parking 24 hours", "the parking?"],
    }
    words = topic_keywords(list(texts.values()), ["is the table free"] * 20)
    assert [each[0] for each in words] == list(texts)
    assert words[:3] == [[word] for word in list(texts)[:3]]


@pytest.mark.parametrize("rows", [[], about("a table", 3)])
def test_with_nothing_to_find_the_sheet_is_only_a_header(discover, save, tmp_path, rows):
    result = discover(save("turns.jsonl", rows), "--out", tmp_path / "topics.csv")
    assert result.exit_code == 0 and "There is no topic" in result.stderr
    assert (tmp_path / "topics.csv").read_text().splitlines() == [
        "topic,topic_size,topic_words,nearest_intent,earlier_turns,speaker,text,intent,said_by"
    ]


def test_a_bad_row_is_named_and_the_rest_are_grouped(discover, save):
    result = discover(save("turns.jsonl", [{"text": "refuse"}, *about("dogs", 3)]))
    assert (result.exit_code, len(sheet(result))) == (1, 3)
    assert "line 1: refused" in result.stderr


def type_intent(path):
    """On one row, as the owner would. A CSV is also sorted, and saved as a German Excel saves it."""
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        assert "f" not in {cell.data_type for row in book.active for cell in row}
        book.active.cell(book.active.max_row, 8, "pets")
        book.save(path)
    elif path.suffix == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file)
        assert not any(cell.startswith("=") for row in rows for cell in row)
        rows[0][7] = "pets"
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, delimiter=";").writerows([header, *reversed(rows)])
    elif path.suffix == ".parquet":
        pq.write_table(pq.read_table(path).set_column(7, "intent", [[None, "pets"]]), path)
    else:
        path.write_text(path.read_text().replace('"intent":""', '"intent":"pets"', 1))


@pytest.mark.parametrize("name", ["topics.csv", "topics.xlsx", "topics.parquet", "topics.jsonl"])
def test_the_sheet_comes_back_as_examples_in_context_and_is_then_never_overwritten(discover, save, tmp_path, name):
    earlier = [("=user", "a table, for [two](size)", None), ("bot", '=1+1; "pets"?', None)]
    expected = [[*earlier, ("user", "=dogs [ü](here)", "pets")], [("", "dogs,\nplease", "pets")]]
    rows = [{"session": n, "role": who, "text": text} for n, turns in enumerate(expected) for who, text, _ in turns]
    logs, out = save("turns.jsonl", rows), tmp_path / name
    discover(logs, "--out", out)
    type_intent(out)
    read = [[(turn.speaker, turn.text, turn.intent) for turn in turns] for turns in read_conversations([out])]
    assert sorted(read) == sorted(expected)
    assert "may hold labels" in discover(logs, "--out", out).stderr


@pytest.mark.parametrize("intent", ["ask_parking", OUT_OF_SCOPE])
def test_without_torch_a_topic_is_found_and_taught_and_does_not_come_back(tiny_model, save, tmp_path, intent):
    def run(*arguments):
        command = "import sys; sys.modules.update(torch=None, scipy=None); from nlu_cli.main import main; main()"
        line = [sys.executable, "-c", command, *arguments, "--model", tmp_path / "model"]
        return subprocess.run(line, capture_output=True, text=True, check=True)

    shutil.copytree(tiny_model, tmp_path / "model")
    logs = save("turns.jsonl", [{"text": f"zzq {word} xxv"} for word in ("jjk", "qqw", "vvz", "kkx", "wwj")])
    rows = sheet(run("discover", logs))
    assert rows
    for row in {row["topic"]: row for row in rows}.values():
        row["intent"] = intent
    run("teach", save("topics.jsonl", rows))
    assert sheet(run("discover", logs)) == []
