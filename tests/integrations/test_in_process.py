"""`LocalModel`."""

import re
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from nlu_data.errors import DataError
from nlu_data.turns import Refusal, count_intents
from nlu_server.local import LocalModel
from tests.answers import BOOKING, NOW, values_of
from tests.integrations.manual import blocks
from tests.server.calls import agrees, all_agree, new_id, stream, turn, turns_of


@pytest.fixture(scope="module")
def model(tiny_model):
    return LocalModel(tiny_model)


def test_the_manuals_lines_label_a_lone_text_and_an_answer(example_model, capsys):
    exec("".join(blocks("python")).replace("models/restaurant", str(example_model)), {})
    assert capsys.readouterr().out.split() == ["ask_hours", "confirm_booking", "party_size", "4"]


@pytest.mark.parametrize("documented", [LocalModel, LocalModel.label, LocalModel.label_texts, LocalModel.conversation])
def test_a_docstrings_example_prints_an_intent(model, tiny_model, example, capsys, documented):
    code = textwrap.dedent(re.search(r"```python\n(.*?)```", documented.__doc__, re.DOTALL)[1])
    exec(code.replace("models/restaurant", str(tiny_model)), {"model": model})
    assert capsys.readouterr().out.split()[0] in (*count_intents(example), "out_of_scope")


def test_conversations_longer_than_the_window_get_a_servers_answers_on_any_thread(model, shared_server, example):
    talk = [said for dialogue in example for said in dialogue][:40]

    def converse(_):
        conversation = model.conversation()
        return [conversation.say(said.speaker, said.text) for said in talk]

    served = stream(shared_server, turns_of(new_id(), talk))
    with ThreadPoolExecutor(3) as threads:
        assert all(all_agree(served, labels) for labels in threads.map(converse, range(3)))


def test_neither_an_interim_turn_nor_an_invalid_one_becomes_context(model):
    plain, disturbed = model.conversation(), model.conversation()
    for conversation in (plain, disturbed):
        conversation.say("bot", "Shall I book it?")
    with pytest.raises(DataError, match="blank"):
        disturbed.say("user", " ")
    with pytest.raises(DataError, match="allowed_intents"):
        disturbed.say("user", "no thanks", allowed_intents=["no_such_intent"])
    guess = disturbed.interim("user", "yes please")
    assert guess == disturbed.say("user", "yes please") == plain.say("user", "yes please")
    assert guess != model.conversation().say("user", "yes please")


def test_a_turn_can_be_narrowed_to_some_intents_or_kept_as_context_only(model):
    conversation = model.conversation()
    assert conversation.interim("user", "hello", allowed_intents=["thanks"]).intent == "thanks"
    assert conversation.say("user", "hello", allowed_intents=["thanks"]).intent == "thanks"
    assert conversation.say("user", "hello", context_only=True).intent is None


def test_lone_texts_get_a_servers_answers_and_a_bad_one_fails_alone(model, shared_server):
    hello, blank, bye = model.label_texts(["hello", "", "bye now"])
    served = [stream(shared_server, [turn(new_id(), text, speaker="")])[0] for text in ("hello", "bye now")]
    assert all_agree(served, [hello, bye])
    assert agrees(served[0], model.label("hello"))
    assert blank == Refusal("text is blank")
    with pytest.raises(DataError, match="list of strings"):
        model.label_texts("hello")


@pytest.mark.parametrize("now", [NOW, NOW.isoformat()], ids=["datetime", "text"])
def test_every_call_counts_dates_from_its_now(model, now):
    labels = [
        model.label(BOOKING, now=now),
        *model.label_texts([BOOKING], now=now),
        model.conversation().say("user", BOOKING, now=now),
        model.conversation().interim("user", BOOKING, now=now),
    ]
    assert list(map(values_of, labels)) == [{"party_size": 4, "day": "2027-03-10"}] * 4
