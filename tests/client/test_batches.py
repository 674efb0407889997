"""The batch call, and the labeller that is built on it."""

import random

import pytest

from nlu_client import InvalidError, Prediction, Turn, batch
from nlu_data import turns as data
from nlu_data.errors import UserError
from nlu_server import remote
from nlu_server.limits import Limits
from nlu_server.pipeline import Pipeline
from nlu_server.remote import RemoteLabeller
from tests.answers import assert_same_answers, assert_same_entities
from tests.client.dialogue import ANSWER, QUESTION, script


@pytest.fixture(scope="module")
def small_pipeline(other_model):
    return Pipeline.load(other_model, limits=Limits(max_text_characters=200))


def label_in_process(pipeline, said):
    return pipeline.label_runs([data.Run([data.Turn(text=text, speaker=speaker) for speaker, text in said])])[0]


def mixed_runs(example, intents):
    """Runs of many lengths, with and without history, holding every kind of turn that a file can."""
    chance = random.Random(0)
    odd = [
        data.Turn(text=" ", speaker="bot"),
        data.Turn(text="cancel " * 2000, speaker="bot"),
        data.Turn(text="half \ud83d", speaker="user"),
        data.Turn(text="yes", speaker="user", allowed_intents=["no_such"]),
        data.Turn(text="yes", speaker="user", allowed_intents=intents[:2]),
        data.Turn(text="no thanks", speaker="user", context_only=True),
        data.Turn(text="a b " * 45, speaker="Zoë"),
    ]
    runs = []
    for start, (length, earlier) in enumerate([(1, 0), (0, 2), (60, 0), (7, 0), (8, 3), (2, 30), (25, 1), (1, 1)]):
        turns = [
            data.Turn(text=text, speaker=speaker) for speaker, text in script(example, earlier + length, 40 * start)
        ]
        later = [chance.choice(odd) if chance.random() < 0.3 else turn for turn in turns[earlier:]]
        runs.append(data.Run(later, turns[:earlier]))
    # More refusals together than one request holds, between a question and its answer.
    question, answer = (data.Turn(text=text, speaker=speaker) for speaker, text in (QUESTION, ANSWER))
    return [*runs, data.Run([question, *odd[:4] * 5, data.Turn(text="a" * 5_000_000), answer]), data.Run(odd[2:3])]


def assert_same_labels(got, wanted):
    assert list(map(len, got)) == list(map(len, wanted))
    for label, expected in zip(*([label for run in runs for label in run] for runs in (got, wanted)), strict=True):
        if isinstance(expected, data.Refusal) or expected.intent is None:
            assert label == expected
        else:
            assert dict(label.ranking) == pytest.approx(dict(expected.ranking), abs=1e-3)
            assert_same_entities(label.entities, expected.entities)
            flat = {"ranking": None, "entities": None}
            assert label._replace(**flat) == pytest.approx(expected._replace(**flat), abs=1e-3)


@pytest.mark.parametrize("ranking_size", [0, 100])
def test_the_remote_labeller_gives_the_pipelines_labels(shared_server, pipeline, example, ranking_size):
    runs = mixed_runs(example, pipeline.manifest.intents)
    with RemoteLabeller.connect(shared_server.address) as labeller:
        assert labeller.window == pipeline.window
        assert_same_labels(labeller.label_runs(runs, ranking_size), pipeline.label_runs(runs, ranking_size))


def test_runs_that_are_cut_to_the_batch_limit_keep_their_context(small_server, small_pipeline, example):
    runs = mixed_runs(example, small_pipeline.manifest.intents)
    with RemoteLabeller.connect(small_server.address) as labeller:
        assert_same_labels(labeller.label_runs(runs, 100), small_pipeline.label_runs(runs, 100))


def test_a_server_that_is_down_is_a_user_error_that_names_it(proxy, monkeypatch):
    monkeypatch.setattr(remote, "CONNECT_TIMEOUT", 0.2)
    proxy.go_down()
    with pytest.raises(UserError, match=proxy.address), RemoteLabeller.connect(proxy.address):
        pass


async def test_lone_texts_come_back_in_order_with_errors_in_place(connect, small_server, small_pipeline, example):
    texts = [text for _, text in script(example, 30)]
    results = await connect(small_server.address).label_texts([*texts[:9], "", *texts[9:]], ranking_size=2)

    assert isinstance(results.pop(9), InvalidError)
    assert_same_answers(results, [label_in_process(small_pipeline, [("", text)])[0] for text in texts])
    assert {len(result.ranking) for result in results} == {2}


async def test_nothing_to_label_gives_nothing(client):
    assert await client.label_texts([]) == []
    assert await client.label_runs([[], []]) == [[], []]
    with pytest.raises(InvalidError, match="not one string"):
        await client.label_texts("yes please")


async def test_more_bytes_than_a_message_holds_are_split(connect, small_server):
    # This server takes messages of little over 4 MiB, and refuses each of these turns by itself.
    results = await connect(small_server.address).label_texts(["a" * 1_500_000] * 6 + ["yes"])
    assert [type(result) for result in results] == [InvalidError] * 6 + [Prediction]


async def test_a_turn_that_cannot_travel_with_its_context_fails_alone(client, monkeypatch):
    monkeypatch.setattr(batch, "MAX_PAYLOAD_BYTES", 300)
    [results] = await client.label_runs([[Turn("user", text) for text in ("a" * 150, "b" * 150, "yes")]])
    assert [type(result) for result in results] == [Prediction, InvalidError, Prediction]


async def test_batches_follow_a_server_whose_limit_has_fallen(connect, proxy, small_server, small_pipeline, example):
    client = connect(proxy.address)
    await client.model_info()
    proxy.target = small_server.port
    proxy.cut()
    said = script(example, 40)
    [results] = await client.label_runs([[Turn(*turn) for turn in said]])
    assert_same_answers(results, label_in_process(small_pipeline, said))


async def test_a_model_that_takes_over_in_mid_run_gets_all_the_context_that_it_reads(
    connect, proxy, shared_server, small_server, pipeline, example, monkeypatch
):
    record = batch.Piece.record

    def record_and_change_server(piece, response):
        record(piece, response)
        proxy.target = shared_server.port
        proxy.cut()

    monkeypatch.setattr(batch.Piece, "record", record_and_change_server)
    proxy.target = small_server.port
    said = script(example, 40)
    [results] = await connect(proxy.address).label_runs([[Turn(*turn) for turn in said]])
    assert_same_answers(results[7:], label_in_process(pipeline, said)[7:])
