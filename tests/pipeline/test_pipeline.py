import json
import random
import shutil
import subprocess
import sys

import pytest

from harness.tiny_models import EXAMPLE
from nlu_data.corpus import read_conversations
from nlu_data.turns import Label, Refusal, Run, Turn
from nlu_server.errors import ModelError
from nlu_server.pipeline import Pipeline
from tests.answers import NOW, assert_same_answers, assert_same_entities


@pytest.fixture(scope="module", params=["onnx", "triton", "all in triton"])
def pipeline(request, tiny_model):
    """The same model behind each backend."""
    triton = request.getfixturevalue("triton_server").address if "triton" in request.param else None
    pipeline = Pipeline.load(tiny_model, triton, triton_all="all" in request.param)
    pipeline.warm_up()
    yield pipeline
    pipeline.backend.close()


def run_of(*texts):
    return Run([Turn(text=text, speaker="user") for text in texts])


def last_label(pipeline, *turns):
    return pipeline.label_runs([Run(turns)])[0][-1]


def test_an_answer_depends_on_neither_the_backend_nor_batch_mates_nor_later_turns(pipeline, tiny_model):
    conversations = read_conversations([EXAMPLE / "test.csv"])
    windows = [turns[:end] for turns in conversations for end in range(1, len(turns) + 1)]

    def fresh(examples):
        return [Turn(text=example.text, speaker=example.speaker, now=NOW) for example in examples]

    reference = Pipeline.load(tiny_model)
    alone = [reference.label([fresh(window)])[0] for window in windows]
    assert {label.used_bert for label in alone if label.intent} == {True, False}

    whole = pipeline.label_runs([Run(fresh(turns)) for turns in conversations])
    assert_same_answers([label for labels in whole for label in labels], alone)
    order = random.Random(0).choices(range(len(windows)), k=700)
    mixed = pipeline.label([fresh(windows[at]) for at in order])
    assert_same_answers(mixed, [alone[at] for at in order])
    assert any(label.entities for label in alone)
    for label, at in zip(mixed, order, strict=True):
        assert_same_entities(label.entities, alone[at].entities)


def test_turns_inside_the_window_matter_and_turns_before_it_do_not(pipeline):
    recent = ["yes please"] * (pipeline.window - 1)
    first, second, third = (
        pipeline.label_runs([run_of(*texts)])[0][-1].ranking
        for texts in (
            ["hello", "hi", *recent],
            ["cancel it", "hi", *recent],
            ["hello", "hi", *recent[2:], "bye", "yes please"],
        )
    )
    assert first == second != third


def test_the_bot_and_flagged_turns_are_context_only(pipeline):
    assert last_label(pipeline, Turn(text="Shall I book it?", speaker="BOT")) == Label(None)
    assert last_label(pipeline, Turn(text="hello", speaker="user", context_only=True)) == Label(None)


def test_an_unseen_speaker_is_labelled_and_reported(pipeline):
    stranger, user = (last_label(pipeline, Turn(text="hello", speaker=speaker)) for speaker in ("caller 7", "User"))
    assert stranger.intent and stranger.unknown_speaker and not user.unknown_speaker


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (Turn(text=" \t"), "blank"),
        (Turn(text="a" * 10_001), "text has 10001 characters, and the limit is 10000"),
        (Turn(text="hi", allowed_intents=["gret"]), "'gret'"),
        (Turn(text="half an emoji \ud83d"), "not valid Unicode"),
    ],
)
def test_a_bad_turn_fails_alone_and_is_never_context(pipeline, bad, message):
    first, refusal, last = pipeline.label_runs([Run([Turn(text="hello"), bad, Turn(text="yes please")])])[0]
    assert isinstance(refusal, Refusal) and message in refusal.message
    assert_same_answers([first, last], pipeline.label_runs([Run([Turn(text="hello"), Turn(text="yes please")])])[0])


@pytest.mark.parametrize("text", ["🙂", "मुझे मेज़ चाहिए", "จองโต๊ะ", "订桌子", "\u200b", "[SEP] [PAD]", "\0"])
def test_any_script_gets_an_answer(pipeline, text):
    label = last_label(pipeline, Turn(text=text))
    assert label.intent and 0 <= label.confidence <= 1


def test_a_long_text_is_labelled_from_its_start_and_end_and_flagged(pipeline):
    def pasted(start, middle, end):
        return last_label(pipeline, Turn(text=f"{start} {'please ' * 99} {middle} {'please ' * 99} {end}"))

    label = pasted("book", "table", "tonight")
    assert label.truncated and not last_label(pipeline, Turn(text="book a table")).truncated
    assert label._replace(entities=()) == pasted("book", "cancel", "tonight")._replace(entities=())
    assert label not in (pasted("cancel", "table", "tonight"), pasted("book", "table", "cancel"))


def test_allowed_intents_narrow_the_choice_and_never_raise_a_confidence(pipeline):
    free = last_label(pipeline, Turn(text="cancel my booking", speaker="user"))
    third, fourth = free.ranking[2:4]
    narrowed = last_label(
        pipeline, Turn(text="cancel my booking", speaker="user", allowed_intents=[fourth[0], third[0]])
    )
    in_scope = free.confidence / free.ranking[0][1]
    assert (narrowed.intent, narrowed.confidence) == (third[0], pytest.approx(in_scope * third[1], rel=1e-4))
    assert narrowed.ranking == free.ranking


def test_a_newer_format_is_refused_with_both_versions(tmp_path, tiny_model):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ModelError, match=r"format 99.*format 2"):
        Pipeline.load(folder)


@pytest.mark.parametrize("name", ["model.json", "tokenizer.json", "bert.onnx"])
def test_a_damaged_file_is_named(tmp_path, tiny_model, name):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / name).write_bytes((folder / name).read_bytes()[:100])
    with pytest.raises(ModelError, match=name):
        Pipeline.load(folder)


def test_labelling_imports_no_training_library(tiny_model):
    code = (
        "import sys; from nlu_server.pipeline import Pipeline; Pipeline.load(sys.argv[1]).warm_up();"
        "print(sorted({'torch', 'transformers', 'sklearn', 'scipy'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tiny_model], text=True).strip() == "[]"


def test_onnx_runtime_keeps_no_telemetry(tiny_model, tmp_path):
    """Its telemetry begins by writing a device id and a queue of events under the home folder."""
    code = "import sys; from nlu_server.pipeline import Pipeline; Pipeline.load(sys.argv[1]).warm_up()"
    subprocess.run([sys.executable, "-c", code, tiny_model], env={"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())


def test_a_turn_is_tokenized_and_matched_once_even_if_it_takes_both_passes(tiny_model, monkeypatch):
    def record(owner, name, calls):
        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda given, **options: calls.append(given) or method(given, **options))

    pipeline, read, matched, batches = Pipeline.load(tiny_model), [], [], []
    record(pipeline.encoders.last_tokenizer, "whole", read)
    record(pipeline.encoders.last_tokenizer, "tokenize", batches)
    record(pipeline.resolver, "matches", matched)
    texts = sorted({turn.text for turns in read_conversations([EXAMPLE / "test.csv"]) for turn in turns})
    labels = pipeline.label([[Turn(text=text, speaker="user")] for text in texts])
    assert {label.used_bert for label in labels} == {True, False}
    assert sorted(read) == sorted(matched) == texts and not any(batches)


def test_a_text_that_recurs_in_a_batch_is_encoded_once(tiny_model, monkeypatch):
    pipeline, rows = Pipeline.load(tiny_model), []
    run = pipeline.encoders.run
    monkeypatch.setattr(pipeline.encoders, "run", lambda encoder, ids: rows.extend(ids) or run(encoder, ids))
    turns = [Turn(text=text) for text in ("yes", "please " * 99, "yes", "please " * 99)]
    assert pipeline.embed(turns, []) == [False, True, False, True] and len(rows) == 2
    assert turns[0].vector == turns[2].vector != turns[1].vector == turns[3].vector
