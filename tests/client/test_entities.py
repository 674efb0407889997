"""Entities, and the clock that their dates count from."""

import asyncio
import time
from datetime import datetime, timedelta
from itertools import count
from zoneinfo import ZoneInfo

import pytest

from nlu_client import DeadlineError, InvalidError, Turn
from nlu_data import turns
from nlu_server.remote import RemoteLabeller
from tests.answers import BOOKING, NEXT_MONTH, NOW, assert_same_entities, values_of
from tests.client.dialogue import QUESTION, stored, until


def days(*predictions):
    return [values_of(prediction)["day"] for prediction in predictions]


def racing_clock():
    """It shows `NOW`, and a day later each time that it is read again."""
    readings = count()
    return lambda: NOW + timedelta(days=next(readings))


async def test_a_prediction_has_plain_values_and_offsets_that_slice_the_text(client):
    text, conversation = f"🎉 cafe\u0301 {BOOKING}", client.conversation()
    prediction = await conversation.say("user", text, now=NOW)
    assert [text[found.start : found.end] for found in prediction.entities][-2:] == ["four", "tomorrow"]
    assert repr([found.value for found in prediction.entities][-2:]) == "[4, '2027-03-10']"
    assert (await client.get_conversation(conversation.id)).turns[0].prediction == prediction


async def test_the_model_lists_its_entities_and_one_without_any_gives_none(client, connect, small_server, pipeline):
    assert (await client.model_info()).entities == pipeline.entity_types != {}
    plain = connect(small_server.address)
    assert (await plain.model_info()).entities == {}
    assert (await plain.conversation().say("user", BOOKING)).entities == ()


@pytest.mark.parametrize(
    ("options", "day"),
    [({}, "2027-03-10"), ({"now": NEXT_MONTH}, "2027-04-10"), ({"now": "2030-01-31T09:00:00Z"}, "2030-02-01")],
)
async def test_every_call_takes_its_own_now_or_else_the_clients_clock(connect, shared_server, options, day):
    client = connect(shared_server.address, clock=lambda: NOW)
    predictions = [
        await client.conversation().say("user", BOOKING, **options),
        await client.conversation().interim("user", BOOKING, **options),
        *await client.label_texts([BOOKING], **options),
        *(await client.label_runs([[Turn("user", BOOKING)]], **options))[0],
        *(await client.label_runs([[Turn("user", BOOKING, **options)]]))[0],
    ]
    assert days(*predictions) == [day] * 5


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
async def test_the_default_clock_is_this_machines_in_its_own_zone(client, zone):
    def tomorrow():
        return str(datetime.now(ZoneInfo(zone)).date() + timedelta(days=1))

    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            before = tomorrow()
            [day] = days(await client.conversation().say("user", BOOKING))
    finally:
        time.tzset()
    assert day in (before, tomorrow())


@pytest.mark.parametrize("now", [NOW.replace(tzinfo=None), NOW.date(), "2027-03-09T18:30:00"], ids=str)
async def test_a_now_without_a_zone_fails_its_turn_alone(client, now):
    conversation = client.conversation()
    with pytest.raises(InvalidError, match=r"^now "):
        await conversation.say("user", BOOKING, now=now)
    assert (await conversation.say("user", BOOKING)).turn_number == 1
    [[refused, labelled]] = await client.label_runs([[Turn("user", "hi", now=now), Turn("user", BOOKING, now=NOW)]])
    assert isinstance(refused, InvalidError)
    assert days(labelled) == ["2027-03-10"]


async def test_a_batch_that_is_split_has_one_moment(connect, start_server, tiny_model):
    client = connect(start_server(tiny_model, max_batch_turns=2).address, clock=racing_clock())
    assert days(*await client.label_texts([BOOKING] * 5)) == ["2027-03-10"] * 5


async def test_a_turn_that_is_resent_or_said_again_keeps_the_moment_when_it_was_first_said(
    connect, proxy, shared_server
):
    conversation = connect(proxy.address, clock=racing_clock()).conversation()
    proxy.go_down()
    with pytest.raises(DeadlineError):
        await conversation.say("user", BOOKING, timeout=0.1)
    attempts = proxy.accepted
    again = asyncio.ensure_future(conversation.say("user", BOOKING))
    await until(lambda: proxy.accepted > attempts)
    proxy.target = shared_server.port
    assert days(await again) == ["2027-03-10"]
    assert stored(shared_server, conversation.id) == [("user", BOOKING)]


async def test_a_turn_that_restores_its_conversation_keeps_its_moment(connect, fragile_server, fragile_redis):
    conversation = connect(fragile_server.address, clock=racing_clock()).conversation()
    await conversation.say(*QUESTION)
    fragile_redis.client.flushall()
    assert days(await conversation.say("user", BOOKING)) == ["2027-03-11"]
    assert stored(fragile_server, conversation.id) == [QUESTION, ("user", BOOKING)]


async def test_another_client_that_repeats_a_turn_later_gets_its_first_values(connect, shared_server, name):
    first, second = (connect(shared_server.address).conversation(name) for _ in range(2))
    answer = await first.say("user", BOOKING, now=NOW, turn_id="message-1")
    assert await second.say("user", BOOKING, now=NEXT_MONTH, turn_id="message-1") == answer
    assert days(answer) == ["2027-03-10"]


def test_a_remote_labeller_gives_the_pipelines_entities(shared_server, pipeline):
    runs = [turns.Run([turns.Turn(text=BOOKING, speaker="user", now=now)]) for now in (NOW, NEXT_MONTH)]
    with RemoteLabeller.connect(shared_server.address) as remote:
        assert remote.entity_types == pipeline.entity_types
        labels = [label for [label] in remote.label_runs(runs, 1)]
    assert days(*labels) == ["2027-03-10", "2027-04-10"]
    for label, [wanted] in zip(labels, pipeline.label_runs(runs), strict=True):
        assert_same_entities(label.entities, wanted.entities)
