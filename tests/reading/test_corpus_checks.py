from nlu_data.corpus_checks import find_problems
from nlu_data.turns import Example


def lone(intent, *texts):
    return [[Example(text, "", intent)] for text in texts or [f"{intent} {number}" for number in range(5)]]


def reply(question, intent):
    return [[Example(question, "bot", None), Example("yes", "user", intent)]]


SOUND = lone("book") + lone("cancel") + reply("Book?", "book") + reply("Cancel?", "cancel") + lone("out_of_scope", "x")


def test_the_same_reply_in_different_dialogues_is_no_problem():
    assert find_problems(SOUND, reply("Shall I book?", "book")) == []


def test_a_lone_text_under_two_intents_is_named():
    [problem] = find_problems(SOUND + lone("book", "Do it") + lone("cancel", "do  it"))
    assert "'Do it' ('book', 'cancel')" in problem


def test_intents_with_few_examples_are_named_fewest_first():
    [problem] = find_problems(SOUND + lone("pay", "a") + lone("ask", "b", "c", "d", "e"))
    assert "'pay' (1); 'ask' (4)." in problem


def test_labels_that_are_nearly_the_same_are_named():
    [problem] = find_problems(lone("book table") + lone("Out of scope"), lone("Book_Table", "a"))
    assert "'out_of_scope' and 'Out of scope'; 'book table' and 'Book_Table'" in problem


def test_examples_shared_with_validation_are_named():
    [problem] = find_problems(SOUND, lone("book", "BOOK 1", "new") + reply("Book?", "book"))
    assert "training data: 'BOOK 1'; 'yes'." in problem


def test_warnings_stay_short_however_much_is_wrong():
    data = [row for n in range(500) for case in "aA" for row in lone(f"{n}{case * 500}", "same", f"{n}" * 500)]
    problems = find_problems(data, data)
    assert len(problems) == 4
    assert " and 990 more. Add examples" in problems[1]
    assert max(map(len, problems)) < 3000


def test_another_products_fallback_label_in_a_table_is_pointed_out():
    examples = [[Example(f"{intent} {n}", "", intent)] for intent in ("greet", "NLU fallback") for n in range(5)]
    [problem] = find_problems(examples)
    assert "'NLU fallback'. Rename them out_of_scope" in problem
