"""The rules of order, on both stores."""

import asyncio

import pytest

from nlu_server.conversations.entries import Entry
from nlu_server.errors import UnavailableError
from nlu_server.inference.scheduler import ServedModel
from nlu_server.pipeline import Pipeline
from tests.server.calls import agrees, all_agree, new_id, offline, reason, turn, turns_of
from tests.server.parts import Valve, answer, log_on, redis_store


@pytest.fixture
def send(store, model):
    log = log_on(store)
    return lambda request: answer(log, request, model)


async def texts_in(store, name="c"):
    return [kept.text for kept in (await log_on(store).read(name)).turns]


@pytest.mark.parametrize("identity", [{"number": 1}, {"turn_id": "t"}])
async def test_a_turn_sent_again_gets_its_first_answer_and_is_stored_once(send, store, identity):
    first = await send(turn("c", "one", **identity))
    await send(turn("c", "two"))
    assert await send(turn("c", "one", **identity)) == first
    assert await texts_in(store) == ["one", "two"]


@pytest.mark.parametrize(
    "change", [{"text": "no"}, {"speaker": "bot"}, {"context_only": True}, {"allowed_intents": ["out_of_scope"]}]
)
async def test_the_same_number_with_other_content_is_a_conflict(send, change):
    await send(turn("c", number=1))
    error = await send(turn("c", number=1, **change))
    assert (reason(error), error.expected_turn_number) == ("conflict", 2)


async def test_a_gap_gives_the_expected_number_and_takes_none(send):
    await send(turn("c", number=1))
    error = await send(turn("c", number=3))
    assert (reason(error), error.expected_turn_number) == ("gap", 2)
    assert (await send(turn("c"))).turn_number == 2


async def test_history_restores_a_lost_conversation_if_it_holds_all_that_the_model_reads(send, tiny, long_talk):
    *before, last = turns_of("c", long_talk[:91])
    last.history.extend(before[-14:])
    assert reason(await send(last)) == "gap"
    last.history.insert(0, before[-15])
    assert agrees(await send(last), offline(tiny, [*before, last])[-1])
    assert (await send(turn("c"))).turn_number == 92


async def test_a_deleted_conversation_stays_deleted_when_a_late_retry_arrives(send, store):
    await send(turn("c", number=1))
    await log_on(store).delete("c")
    for late in [turn("c"), turn("c", number=1), turn("c", number=2, history=[turn("c", number=1)])]:
        assert reason(await send(late)) == "deleted"
    assert await texts_in(store) == []


async def test_an_interim_turn_is_labelled_in_context_and_stores_nothing(send, store, tiny, long_talk):
    *before, last = turns_of("c", long_talk[:4])
    for request in before:
        await send(request)
    last.interim = True
    prediction = await send(last)
    assert (prediction.interim, prediction.turn_number) == (True, 4)
    assert agrees(prediction, offline(tiny, [*before, last])[-1])
    assert len(await texts_in(store)) == 3


async def test_racing_writers_are_all_stored_each_labelled_against_what_it_really_follows(store, model, long_talk):
    async def write(examples):
        log = log_on(store)
        return [await answer(log, turn("c", said.text, speaker=said.speaker), model) for said in examples]

    shares = await asyncio.gather(*(write(long_talk[start:60:3]) for start in range(3)))
    predictions = sorted((answer for share in shares for answer in share), key=lambda answer: answer.turn_number)
    kept = (await log_on(store).read("c")).turns
    assert sorted(said.text for said in kept) == sorted(said.text for said in long_talk[:60])
    assert [said.prediction for said in kept] == predictions
    assert all_agree(predictions, offline(model.pipeline, kept))


async def test_of_two_servers_that_take_the_same_number_one_wins_and_the_other_sees_it(store, model):
    answers = await asyncio.gather(*(answer(log_on(store), turn("c", text, 1), model) for text in ("yes", "no")))
    assert {reason(result) for result in answers} == {None, "conflict"}


async def test_an_append_that_is_repeated_because_its_reply_was_lost_stores_the_turn_once(send, store):
    append = store.append

    async def append_twice(*arguments):
        await append(*arguments)
        return await append(*arguments)

    store.append = append_twice
    assert [(await send(turn("c", text))).turn_number for text in ("one", "two")] == [1, 2]
    assert await texts_in(store) == ["one", "two"]


@pytest.mark.parametrize("surviving", [0, 1])
@pytest.mark.parametrize("interim", [False, True])
async def test_a_log_rebuilt_to_the_same_length_is_not_taken_for_the_cached_one(
    shared_redis, model, surviving, interim
):
    prefix = new_id()
    store = redis_store(shared_redis.url, prefix)
    ours, theirs = log_on(store), log_on(store)
    for text in ("Hello", "Shall I cancel your booking?", "Well?"):
        await answer(ours, turn("c", text, speaker="bot"), model)
    # Redis comes back empty, or as a replica that was behind. Even the last turn is then the same as before.
    shared_redis.client.rpop(*shared_redis.client.keys(f"{prefix}:*"), 3 - surviving)
    for text in ("Hello", "What name is it under?", "Well?")[surviving:]:
        await answer(theirs, turn("c", text, speaker="bot"), model)
    before = (await theirs.read("c")).turns

    request = turn("c", number=4, interim=interim)
    assert agrees(await answer(ours, request, model), offline(model.pipeline, [*before, request])[-1])
    await store.close()


async def test_a_turn_sent_again_is_answered_even_if_the_new_model_lacks_its_allowed_intents(store, model, pools):
    manifest = model.pipeline.manifest
    request = turn("c", number=1, allowed_intents=manifest.intents[:1])
    first = await answer(log_on(store), request, model)
    renamed = manifest.model_copy(update={"model_version": "new", "intents": ("renamed", *manifest.intents[1:])})
    newer = ServedModel(model.pipeline.replaced(renamed), pools)

    assert await answer(log_on(store), request, newer) == first
    request.turn_number = 2
    assert reason(await answer(log_on(store), request, newer)) == "invalid"


@pytest.mark.parametrize("cache_bytes", [0, 2**20])
async def test_each_turn_is_encoded_once_with_or_without_the_cache(store, tiny_model, pools, long_talk, cache_bytes):
    model, log = ServedModel(Pipeline.load(tiny_model), pools), log_on(store, cache_bytes)
    valve = Valve(model.pipeline.backend)
    for request in turns_of("c", long_talk[:20]):
        await answer(log, request, model)
    assert sum(rows for graph, rows in valve.calls if graph == model.pipeline.manifest.encoders[0].name) == 20


@pytest.mark.parametrize("with_last_turn", [False, True])
async def test_a_turn_needs_no_read_however_long_the_conversation(store, model, long_talk, with_last_turn):
    log, talk = log_on(store), turns_of("c", long_talk)
    await answer(log, talk[0], model)
    store.read = None
    for last, request in zip(turns_of("c", long_talk), talk[1:], strict=False):
        request.turn_id = new_id()
        request.history.extend([last] if with_last_turn else [])
        assert reason(await answer(log, request, model)) is None


@pytest.mark.parametrize("restored", [False, True])
async def test_a_server_that_reads_only_the_window_still_knows_every_id_that_is_kept(store, model, long_talk, restored):
    talk = turns_of("c", long_talk[:65])
    for request in talk:
        request.turn_id = f"id {request.turn_number}"
    if restored:
        talk[-1].history.extend(talk[:-1])
    for request in talk[-1:] if restored else talk:
        await answer(log_on(store), request, model)
    assert reason(await answer(log_on(store), turn("c", "other words", turn_id="id 2"), model)) == "conflict"

    store.read = None
    request = turn("c", turn_id="new")
    assert agrees(await answer(log_on(store), request, model), offline(model.pipeline, [*talk, request])[-1])


async def test_the_cache_grows_for_live_conversations_and_not_for_finished_ones(store, model, monkeypatch):
    monkeypatch.setattr("nlu_server.conversations.cache._FIRST_BUDGET", 5000)
    log, reads, read_last = log_on(store), [], store.read_last
    store.read_last = lambda *arguments: reads.append(arguments) or read_last(*arguments)

    async def reads_in_round(number):
        reads.clear()
        for name in range(20):
            assert reason(await answer(log, turn(str(name), number=number), model)) is None
        return len(reads)

    assert [await reads_in_round(1), await reads_in_round(2) > 15] == [0, True]
    assert [await reads_in_round(number) for number in range(3, 24)][-1] == 0


async def test_a_conversation_in_an_unknown_format_is_refused_not_misread(send, store):
    await store.append("c", b"", [bytes(16) + b"\x01" + bytes(100)])
    with pytest.raises(UnavailableError, match="format 2"):
        await send(turn("c"))


@pytest.mark.parametrize("window", [1, 2])
async def test_a_turns_embedding_is_stored_only_if_the_model_reads_context(store, tiny, pools, window):
    model = ServedModel(tiny.replaced(tiny.manifest.model_copy(update={"window": window})), pools)
    await answer(log_on(store), turn("c"), model)
    [stored] = (await store.read("c")).entries
    assert bool(Entry.unpack(stored).vector) == (window > 1)
