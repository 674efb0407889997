import numpy as np
import pytest

from nlu_data.errors import DataError
from nlu_data.turns import Example, count_intents
from nlu_trainer.data.augment import names_as_examples
from nlu_trainer.data.dataset import TrainingSet
from nlu_trainer.data.labels import LabelSpace
from nlu_trainer.data.split import hold_out
from nlu_trainer.fit.pretrained import can_read, load_tokenizer
from nlu_trainer.recipe import Recipe


def lone(text, intent, speaker=""):
    return [Example(text, speaker, intent)]


def dialogue(number, user="user", bot="bot"):
    return [Example(f"question {number}", bot, None), Example(f"answer {number}", user, f"intent {number % 2}")]


def test_roles_recur_in_any_letter_case_and_one_never_labelled_is_context_only():
    conversations = [dialogue(1, "User", "BOT"), dialogue(2, "user ", "Bot"), dialogue(3, "guest")]
    label_space = LabelSpace.of(conversations, closed_set=False)
    assert (label_space.roles, label_space.context_only_roles, label_space.has_context) == (
        ("bot", "user"),
        ("bot",),
        True,
    )


def test_many_lone_rows_do_not_hide_the_bot():
    conversations = [dialogue(1), dialogue(2), *(lone(f"text {n}", "intent 0", "user") for n in range(500))]
    assert LabelSpace.of(conversations, closed_set=False).context_only_roles == ("bot",)


def test_names_that_seldom_recur_are_not_roles():
    conversations = [dialogue(number, user=f"caller {number // 2}") for number in range(60)]
    assert LabelSpace.of(conversations, closed_set=False).roles == ("bot",)


@pytest.mark.parametrize(
    ("intents", "closed_set", "message"),
    [
        ([], False, "no row has an intent"),
        (["greet", "out_of_scope"], False, "the only intent is 'greet'"),
        (["greet", "leave", "out_of_scope"], True, "--closed-set"),
    ],
)
def test_data_that_cannot_be_learnt_is_refused_with_the_cause(intents, closed_set, message):
    with pytest.raises(DataError, match=message):
        LabelSpace.of([lone("text", intent) for intent in intents], closed_set)


def test_conversations_are_held_out_whole(example):
    training, validation = hold_out(example, seed=0)
    assert sorted(map(id, training + validation)) == sorted(map(id, example))
    assert count_intents(validation).total() == pytest.approx(0.2 * count_intents(example).total(), abs=10)


@pytest.mark.parametrize("seed", range(5))
def test_rare_intents_and_copies_of_training_text_are_never_held_out(seed):
    rows = [lone("the only one", "rare")]
    rows += [lone(text, "common") for number in range(30) for text in (f"text {number}", f"Text  {number}")]
    training, validation = hold_out(rows, seed)
    assert count_intents(validation).keys() == {"common"}
    assert not {turns[0].text.split()[-1] for turns in training} & {turns[0].text.split()[-1] for turns in validation}


@pytest.mark.parametrize(
    ("text", "readable"),
    [
        ("I would like to book a table for 12 at 7:30", True),
        ("मुझे कल के लिए एक मेज़ चाहिए", False),
        ("จองโต๊ะสำหรับพรุ่งนี้", False),
        ("我想订一张明天的桌子", False),
    ],
)
def test_an_encoder_that_cannot_read_the_script_is_noticed(tiny_encoder, text, readable):
    assert can_read(load_tokenizer(str(tiny_encoder), 48), [text]) == readable


def test_one_long_conversation_is_held_out_in_segments():
    turns = [turn for number in range(2_000) for turn in dialogue(number)]
    training, validation = hold_out([turns], seed=0)
    assert count_intents(validation).total() == pytest.approx(400, abs=16)
    assert sorted(turn.text for part in training + validation for turn in part) == sorted(turn.text for turn in turns)


def test_conversations_with_no_label_make_no_role_context_only():
    unlabelled = [[turn._replace(intent=None) for turn in dialogue(number)] for number in range(5)]
    label_space = LabelSpace.of([lone("hello", "greet"), lone("bye", "leave"), *unlabelled], closed_set=False)
    assert label_space.context_only_roles == ()


def test_a_rare_intents_name_is_an_example_unless_it_says_nothing():
    intents = ["faq/lostCard", "ORDER_STATUS", "topic_1", "topic_2", "7", "out_of_scope", "common", "common"]
    named = names_as_examples([[Example("text", "", intent)] for intent in intents], below=2)
    assert named == [[Example("order status", "", "ORDER_STATUS")], [Example("faq lost card", "", "faq/lostCard")]]


def test_windows_lose_earlier_turns_or_their_punctuation_but_never_gain_a_later_turn(tiny_encoder):
    turns = [Example(f"Table {n}?", ("user", "bot")[n % 2], (f"intent {n % 4}", None)[n % 2]) for n in range(7)]
    tokenizer = load_tokenizer(tiny_encoder, 48)
    dataset = TrainingSet([turns], LabelSpace.of([turns], closed_set=True), {"bert": tokenizer}, Recipe())
    random, shown = np.random.default_rng(0), set()
    for _ in range(2_000):
        windows = dataset.windows(np.array([2]), random)
        shown.add(" ".join(tokenizer.backend.decode(dataset.ids["bert"][turn]) for turn in windows.turns[0]))
    histories = ["01234", "1234", "234", "34", "4", "024"]
    assert shown == {" ".join(f"table {n}{mark}" for n in history) for history in histories for mark in ("", "?")}


def test_the_usual_length_is_one_that_several_examples_reach():
    def usual(*lengths):
        rows = [[Example("word " * words, "", f"intent {at % 2}")] for at, words in enumerate([5] * 100 + [*lengths])]
        return LabelSpace.of(rows, closed_set=False).usual_words

    assert (usual(200, 300), usual(40, 41, 42, 43, 300), usual(*[300] * 5)) == (5, 40, 55)
