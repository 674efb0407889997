from nlu_data.turns import Example
from nlu_trainer.data.names import with_other_names

NAMES = ["Anna", "Pedro", "Fatima", "Olga", "Henrik", "Giulia", "Ahmet", "Kenji", "Priya"]


def replies(question, texts, intent):
    return [[Example(question, "bot", None), Example(text, "user", intent)] for text in texts]


def test_only_replies_that_give_a_name_are_copied_with_the_lexicons_names():
    data = replies("Who is it?", [*NAMES, "It is Anna"], "name") + replies("Hello", ["Hi", "Hi Anna", "Ciao"], "greet")
    data += [[Example(f"ring {name}", "", "call")] for name in NAMES]
    copies = set(map(tuple, with_other_names(data, ["thank", "Thanh"], seed=0)))
    assert copies == set(map(tuple, replies("Who is it?", ["Thanh", "It is Thanh"], "name")))
    assert not with_other_names(data, [], seed=0)
