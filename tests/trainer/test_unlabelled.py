"""Training with unlabelled turns: the sample, the pseudo-labels, and the calibration for the traffic."""

import json
import shutil
import tracemalloc
from collections import Counter
from itertools import product
from random import Random

import numpy as np
import pytest
from click.testing import CliRunner

from harness.tiny_models import EXAMPLE, tiny_recipe, tiny_settings
from nlu_cli.main import main
from nlu_data.corpus import read_conversations
from nlu_data.errors import DataError
from nlu_data.turns import Example, count_intents
from nlu_server.model.decision import Scores
from nlu_server.model.manifest import Manifest
from nlu_server.pipeline import Pipeline
from nlu_trainer.calibration.calibrate import windows_of
from nlu_trainer.calibration.traffic import fit_to_traffic, transfer_calibration
from nlu_trainer.config import flattened
from nlu_trainer.data.split import hold_out
from nlu_trainer.folder.threshold import set_rejected_share
from nlu_trainer.progress import Reporter
from nlu_trainer.training import train
from nlu_trainer.unlabelled.propagation import NeighbourGraph
from nlu_trainer.unlabelled.pseudo_labels import Scored, ignores_context, oversampled, without_surplus
from nlu_trainer.unlabelled.sample import UNLABELLED, read_unlabelled
from nlu_trainer.unlabelled.traffic import study_traffic

REQUESTS = {
    "book": ["book a table", "reserve a table", "make a booking", "get us a table"],
    "hours": ["when do you open", "when do you close", "what are your hours", "are you open late"],
    "menu": ["show the menu", "what is on the menu", "any vegan dishes", "which dishes are good"],
}
ENDS = ["", "please", "today", "tonight", "tomorrow", "for me", "this week", "on friday", "on monday", "again"]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def requests(start):
    return [
        Example(f"{start} {text} {end}".strip(), "", intent)
        for intent, texts in REQUESTS.items()
        for text, end in product(texts, ENDS)
    ]


def without_labels(conversations):
    return [[turn._replace(intent=UNLABELLED, entities=None) for turn in turns] for turns in conversations]


def pseudo_labelled(traffic):
    return [turn for turns in traffic.additions.conversations for turn in turns if turn.intent]


def test_labels_are_ignored_and_bad_rows_are_counted_and_left_out(tmp_path, caplog):
    rows = [{"text": "hi", "intent": ["not", "a", "label"]}, {"text": " "}, {"text": "x" * 20_000}, {"text": "bye"}]
    path = write_rows(tmp_path / "log.jsonl", rows)
    assert sorted(read_unlabelled([path, path])) == [[Example(text, "", UNLABELLED)] for text in ("bye", "hi")]
    assert "line 2: text is blank" in caplog.text and "left out: 2" in caplog.text
    with pytest.raises(DataError, match="line 1: the row has no text"):
        read_unlabelled([write_rows(tmp_path / "other.jsonl", [{"words": 1, "more": 2}])])


def test_a_long_log_is_sampled_as_whole_conversations_in_bounded_memory(tmp_path):
    rows = ({"conversation_id": at % 2_000, "speaker": "user", "text": f"{at} {'x' * 2_000}"} for at in range(6_000))
    path = write_rows(tmp_path / "log.jsonl", rows)
    read_unlabelled([write_rows(tmp_path / "imports.jsonl", [{"text": "hi"}])])
    tracemalloc.start()
    sample = read_unlabelled([path], most=90)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    numbers = [[int(turn.text.split()[0]) for turn in turns] for turns in sample]
    assert len(numbers) == 30 and all(each == [each[0], each[0] + 2_000, each[0] + 4_000] for each in numbers)
    assert min(numbers)[0] < 500 < 1_500 < max(numbers)[0] and peak < path.stat().st_size / 2


def test_labels_spread_along_a_cluster_however_unbalanced_the_clusters_are():
    # Two arcs of a circle. The long one's far end is nearer to the other's example than to its own.
    angles = np.append(np.linspace(0, 2, 300), np.linspace(2.6, 2.8, 30))
    vectors, truths = np.stack([np.cos(angles), np.sin(angles)], axis=1), np.repeat([0, 1], [300, 30])
    examples = np.array([0, 130, 329])
    assert (truths[examples][(vectors @ vectors[examples].T).argmax(axis=1)] != truths).sum() > 10
    found = NeighbourGraph(vectors).propagate(np.full((330, 2), 0.5), examples, truths[examples])
    assert (found.argmax(axis=1) == truths).all()


def test_frequent_intents_are_capped_and_rare_ones_keep_their_share():
    labelled = [[Example(f"{intent} {at}", "", str(intent))] for intent in range(20) for at in range(10)]
    added = Counter(without_surplus(dict(enumerate(["0"] * 5_000 + ["1"] * 100)), labelled, Random(0)).values())
    assert added == {"0": 200, "1": 100}
    copies = count_intents(oversampled(labelled, added, window=1))
    assert copies == {str(intent): 10 for intent in range(2, 20)}


@pytest.mark.parametrize("share", [0, 0.25, 0.5])
def test_the_off_topic_share_is_estimated_and_moves_the_threshold_within_bounds(tiny_model, share):
    manifest, random = Manifest.read(tiny_model), np.random.default_rng(0)
    usual = manifest.cascade.calibration.familiarity
    in_scope, more = (usual.midpoint + random.normal(3.5, 1, size) / usual.slope for size in (300, 2_000))
    traffic = np.where(np.arange(2_000) < 2_000 * share, more - 7 / usual.slope, more)
    fitted, estimate = fit_to_traffic(manifest, traffic, np.ones(2_000), in_scope)
    assert estimate == pytest.approx(share, abs=0.07)
    lenience = usual.slope * (usual.midpoint - fitted.cascade.calibration.familiarity.midpoint)
    assert 0 <= lenience <= 1.501 and (share or fitted.scope_threshold < manifest.scope_threshold)
    assert fitted.fitted_threshold == fitted.scope_threshold


def test_a_sharper_network_is_calibrated_to_reject_as_many_turns_and_to_be_as_sure(tiny_model):
    manifest, random = Manifest.read(tiny_model), np.random.default_rng(0)
    calibration = manifest.cascade.calibration
    logits = np.hstack([random.normal(0, 3, (500, 8)), np.full((500, 1), -20)])
    old = {"logits": logits, "nearness": random.uniform(0.2, 0.95, (500, 1))}
    new = {"logits": 2 * logits, "nearness": 0.5 + old["nearness"] / 2}
    moved = transfer_calibration(manifest, [(old, calibration)] * 2, [(new, calibration)] * 2).cascade.calibration
    assert moved.temperature == pytest.approx(2 * calibration.temperature, rel=0.01)
    before, kept, after = (
        (Scores.of(*head).scope < manifest.scope_threshold).mean()
        for head in ((old, calibration), (new, calibration), (new, moved))
    )
    assert kept < before - 0.1 and after == pytest.approx(before, abs=0.01)
    off_topic = old | {"nearness": old["nearness"] - 1}
    assert transfer_calibration(manifest, [(off_topic, calibration)] * 2, [(new, calibration)] * 2) == manifest


def test_in_dialogues_a_users_turns_are_pseudo_labelled_in_their_conversations(tiny_model, example):
    reworded = [[turn._replace(text=f"{turn.text} please") for turn in turns] for turns in example]
    logs = without_labels([[Example("I want to book a table", "Agent", None), *turns] for turns in reworded])
    validation = read_conversations([EXAMPLE / "validation.csv"])
    traffic = study_traffic(Pipeline.load(tiny_model), logs, example, validation, False, 0, Reporter(quiet=True))
    learnt = [turns for turns in traffic.additions.conversations if turns[0].speaker == "Agent"]
    new = [turn for turns in learnt for turn in turns if turn.intent]
    assert len(new) > 10 and all(turn.speaker in ("user", "") and turn.entities is None for turn in new)
    assert "I want to book a table" not in traffic.additions.texts


def test_a_reply_whose_intent_follows_from_its_question_does_not_stand_alone(tmp_path, tiny_encoder):
    replies = [f"yes that one {end}".strip() for end in ENDS]
    dialogues = [
        [Example(f"{texts[0]}?", "bot", None), Example(reply, "user", intent)]
        for intent, texts in REQUESTS.items()
        for reply in replies
    ]
    examples = 3 * dialogues + [[turn] for turn in requests("")]
    train(examples, tmp_path / "model", tiny_recipe(tiny_encoder, steps=80, retrain_below=0))
    pipeline = Pipeline.load(tmp_path / "model")
    scored = Scored.of(pipeline, *windows_of(pipeline, examples))
    alone = ignores_context(pipeline, scored, np.arange(len(examples)), scored.windows, Random(0))
    assert alone[: 3 * len(dialogues)].mean() < 0.2 and alone[3 * len(dialogues) :].mean() > 0.8


@pytest.fixture(scope="module")
def labelled():
    return [[turn] for turn in requests("")]


@pytest.fixture(scope="module")
def plain_model(tmp_path_factory, labelled, tiny_encoder):
    folder = tmp_path_factory.mktemp("plain") / "model"
    train(labelled, folder, tiny_recipe(tiny_encoder, steps=60, retrain_below=0))
    return folder


def test_off_topic_turns_replies_and_copies_of_validation_rows_get_no_pseudo_label(plain_model, labelled):
    training, validation = hold_out(labelled, 0)
    random = Random(0)
    in_scope = [[turn] for start in ("so", "and", "now") for turn in requests(start)]
    off_topic = [[Example(" ".join(random.choices("bcdfgjkqxz", k=5)), "", "other")] for _ in in_scope]
    copies = [[turn._replace(text=turn.text.upper() + "!")] for [turn] in validation]
    replies = [[Example("hello", "user", None), Example("Which?", "bot", None), turn] for turn in requests("the")]
    logs = without_labels([*in_scope, *off_topic, *copies, *replies])
    traffic = study_traffic(Pipeline.load(plain_model), logs, training, validation, False, 0, Reporter(quiet=True))
    found, allowed = set(pseudo_labelled(traffic)), {turn for [turn] in in_scope + training}
    assert found <= allowed and len(found) > len(in_scope) / 10
    distilled, held_out = set(traffic.additions.texts), {turn.text for [turn] in traffic.held_out}
    assert {turn.text for [turn] in off_topic} <= distilled | held_out
    assert held_out and held_out.isdisjoint(distilled | {turn.text for turn in found})
    assert (distilled | held_out).isdisjoint(turn.text for [turn] in copies)


def test_too_few_turns_change_nothing_and_training_says_so(tmp_path, plain_model, labelled, tiny_encoder, capsys):
    recipe, logs = (
        tiny_recipe(tiny_encoder, steps=60, retrain_below=0),
        without_labels([[each] for each in requests("so")]),
    )
    manifest = train(labelled, tmp_path / "model", recipe, reporter=Reporter(), unlabelled=logs * 3).manifest
    assert "the unlabelled turns are not used" in capsys.readouterr().err
    assert manifest.model_version == Manifest.read(plain_model).model_version


@pytest.mark.parametrize("retrain_below", [0, 3_000])
def test_the_command_learns_from_logs_keeps_a_users_threshold_and_stores_none_of_their_words(
    tmp_path, plain_model, labelled, tiny_encoder, retrain_below
):
    folder = shutil.copytree(plain_model, tmp_path / "model")
    set_rejected_share(folder, 0.2)
    settings = flattened(tiny_settings(tiny_encoder, steps=30)) | {"rmcnn.filters": 16, "retrain_below": retrain_below}
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    (tmp_path / "tiny.toml").write_text("".join(lines))
    data = write_rows(tmp_path / "data.jsonl", ({"text": turn.text, "intent": turn.intent} for [turn] in labelled))
    arguments = ["train", data, "--out", folder, "--config", tmp_path / "tiny.toml"]
    for number, start in enumerate(("zbigniew \u9f98", "account 48151623")):
        rows = ({"text": turn.text, "intent": "secret"} for turn in requests(start))
        arguments += ["--unlabelled", write_rows(tmp_path / f"log{number}.jsonl", rows)]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    assert "Labelling 240 unlabelled turns" in result.output and "48 are held out" in result.output
    manifest = Pipeline.load(folder).manifest
    assert manifest.intents == tuple(REQUESTS) and manifest.scope_threshold == 0.2 != manifest.fitted_threshold
    content = b"".join(path.read_bytes() for path in folder.iterdir() if path.suffix == ".json")
    assert not [word for word in ("zbigniew", "\u9f98", "48151623", "secret") if word.encode() in content]
