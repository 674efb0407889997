import pytest

from nlu_server.model.passages import is_long, passage_groups


def passages(text):
    return [passage for group in passage_groups(text) for passage in group]


def test_a_long_turn_is_cut_into_sentences_of_two_words_or_more():
    text = "Hi. I paid 4.50 for it on Monday! Can you refund that? Thanks."
    assert passages(text) == ["I paid 4.50 for it on Monday!", "Can you refund that?"]


@pytest.mark.parametrize(
    ("talk", "wanted"),
    [("and then he said ", "please close my account now "), ("今天天气很好我们去了公园", "请取消我的订单")],
)
def test_text_without_punctuation_is_read_in_parts_of_which_one_holds_the_request(talk, wanted):
    text = 20 * talk + wanted + 20 * talk
    assert is_long(text) and any(wanted.strip() in part for part in passages(text))
    assert not any(map(is_long, passages(text)))


@pytest.mark.parametrize("shift", range(3))
def test_no_part_keeps_a_request_and_loses_its_negation(shift):
    text = (30 + shift) * "and " + "I do not under any circumstances want you to cancel it " + 20 * "and "
    parts = [part for part in passages(text) if "cancel" in part]
    assert parts and all("do not" in part for part in parts)


def test_punctuated_chinese_is_long_too():
    assert is_long(20 * "今天天气很好\uff0c我们去了公园。")


@pytest.mark.parametrize("ending", ["", "."])
def test_the_first_passages_of_the_groups_cover_a_text_about_once(ending):
    words = [f"w{number}{ending if number % 25 == 24 else ''}" for number in range(500)]
    covered = " ".join(group[0] for group in passage_groups(" ".join(words))).split()
    assert set(words[3:-3]) <= set(covered) and len(covered) < 1.15 * len(words)


def test_a_turn_no_longer_than_a_models_examples_is_not_long():
    text = "word " * 40
    assert is_long(text) and is_long(text, 39) and not is_long(text, 40)
