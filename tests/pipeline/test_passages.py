import pytest

from nlu_server.model.passages import is_long, passages


def test_a_long_turn_is_cut_into_sentences_without_its_greetings():
    text = "Hi there. I paid 4.50 for it on Monday! Can you refund that? Thanks."
    assert passages(text) == ["I paid 4.50 for it on Monday!", "Can you refund that?"]


@pytest.mark.parametrize(
    ("talk", "wanted"),
    [("and then he said ", "please close my account now "), ("今天天气很好我们去了公园", "请取消我的订单")],
)
def test_text_without_punctuation_is_read_in_parts_of_which_one_holds_the_request(talk, wanted):
    text = 20 * talk + wanted + 20 * talk
    assert is_long(text) and any(wanted.strip() in part for part in passages(text))
    assert not any(map(is_long, passages(text)))
