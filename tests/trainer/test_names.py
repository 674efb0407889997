from nlu_data.turns import Example
from nlu_trainer.data.names import with_other_names

NAMES = ["Anna", "Pedro", "Fatima", "Olga", "Henrik", "Giulia", "Ahmet", "Kenji", "Priya"]


def replies(question, texts, intent):
    return [[Example(question, "bot", None), Example(text, "user", intent)] for text in texts]


def test_only_replies_that_give_a_name_are_copied_with_other_names():
    data = replies("Who is it?", [*NAMES, "It is Anna"], "name") + replies("Hello", ["Hi", "Hi Anna", "Ciao"], "greet")
    data += [[Example(f"ring {name}", "", "call")] for name in NAMES]
    copies = with_other_names(data, ["thank", "Thanh"], seed=0)
    assert {(question.text, reply.intent) for question, reply in copies} == {("Who is it?", "name")}
    names = {reply.text.removeprefix("It is ") for _, reply in copies}
    assert "Thanh" in names and len(names) > 100 and all(map(str.istitle, names))
