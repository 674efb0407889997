import json

import pytest

from nlu_data.errors import DataError

NLU = """\

version: "3.1"
nlu:
- intent: yes
  examples: |
    - 007
    # not an example
    - fly to [Oslo](city) or [NYC](city:New York) [sic]
    - from [Rome]{"entity": "city", "role": "from"} on [May 1][{"entity": "date"}, {"entity": "day"}]
    forgot its dash
- intent: faq/hours
  metadata: {owner: support}
  examples:
  - text: |
      when do you [open](verb) the caf\\u00e9?
    metadata: {mood: calm}
  - text: "no \\ud83d\\ude00"
- synonym: New York
  examples: |
    - NYC
- intent: out_of_scope/weather
  examples: &shared |
    is it raining
- <<: {examples: *shared}
  intent: out_of_scope_check
responses: {}
"""


def intent(name, text="hi"):
    return f"nlu:\n- intent: {name}\n  examples: |\n    - {text}\n"


def test_yaml_gives_the_words_of_each_example_and_says_what_it_skipped(save, read, caplog):
    assert read(save("nlu.yml", NLU), "line text intent") == [
        (6, "007", "yes"),
        (8, "fly to Oslo or NYC [sic]", "yes"),
        (9, "from Rome on May 1", "yes"),
        (14, "when do you open the café?", "faq/hours"),
        (17, "no 😀", "faq/hours"),
        (23, "is it raining", "out_of_scope"),
        (23, "is it raining", "out_of_scope_check"),
    ]
    assert "comment among examples, nlu.yml line 10, which has no '- ', responses" in caplog.text


LAUGHS = "a0: &a0 [ha]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (intent("a") + "\t- b", "line 5: not valid YAML"),
        (intent("a") + "  intent: b", "line 5: the key 'intent' appears twice"),
        (intent("a") + "- intnet: b", "line 5: an item of 'nlu' needs"),
        (intent("a").replace("|", ">") + "    - bye", "line 3: these examples would run together"),
        (intent("a").replace("- intent", "  intent"), "line 2: 'nlu' must be a list"),
        (intent(""), "line 2: the intent has no name"),
        (intent("a", "é\x1b"), r"line 4: .*U\+001B"),
        (intent("a", "café").encode("cp1252"), "line 4: not UTF-8"),
        pytest.param(LAUGHS, "line 7: aliases expand past the limit of 1,000,000", id="aliases"),
        ("nlu: &a\n- <<: *a", "line 2: aliases expand"),
        pytest.param("nlu: " + "[" * 200 + "]" * 200, "line 1: .*limit of 100 levels", id="deep"),
    ],
)
def test_yaml_that_would_be_misread_is_an_error_that_names_the_line(save, read, content, cause):
    with pytest.raises(DataError, match=rf"nlu\.yml, {cause}"):
        read(save("nlu.yml", content))


def test_a_project_gives_its_training_data_and_never_its_test_data(save_folder, read, caplog):
    examples = [{"text": "rain?", "intent": "out_of_scope/weather", "entities": []}]
    files = {
        "endpoints.yml": "nlu:\n  url: here\n",
        "domain.yml": "{{ a template",
        "data/nlu/a.yaml": intent("a"),
        "data/old.json": json.dumps({"rasa_nlu_data": {"common_examples": examples}}, indent=1),
        "tests/nlu.yml": intent("test"),
        "backup/nlu.yml": intent("old"),
    }
    assert read(save_folder("bot", files)) == [("rain?", "out_of_scope"), ("hi", "a")]
    assert "backup/, tests/, .yml file with no Rasa examples" in caplog.text


def test_examples_of_the_fallback_intent_are_out_of_scope(save_folder, read):
    examples = [{"text": "rain?", "intent": "nlu_fallback"}]
    files = {"a.yml": intent("nlu_fallback"), "b.json": json.dumps({"rasa_nlu_data": {"common_examples": examples}})}
    assert read(save_folder("bot", files), "intent") == ["out_of_scope"] * 2


def test_an_error_in_a_project_names_the_file(save_folder, read):
    with pytest.raises(DataError, match=r"data.b\.yml, line 2"):
        read(save_folder("bot", {"data/a.yml": intent("a"), "data/b.yml": intent("")}))


def test_a_folder_of_other_files_is_not_merged(save_folder, read):
    with pytest.raises(DataError, match=r"found 'test.csv', 'train.csv'.*name the files"):
        read(save_folder("data", {"train.csv": "text\na", "test.csv": "text\nb"}))


def said(text, name, **more):
    return {"event": "user", "text": text, "parse_data": {"intent": {"name": name}, **more}}


def test_a_tracker_is_a_dialogue_for_each_session(save, read):
    selector = {"default": {"response": {"intent_response_key": "faq/hours"}}}
    events = [
        {"event": "session_started"},
        said("hi", "greet", response_selector=selector),
        {"event": "action", "name": "utter_greet"},
        {"event": "bot", "text": "Hello"},
        {"event": "bot", "text": None},
        said("/affirm", "affirm"),
        said("blah", "nlu_fallback"),
        said("EXTERNAL: remind", "remind"),
        {"event": "session_started"},
        said("open?", "faq", response_selector=selector),
    ]
    path = save("a.json", json.dumps({"sender_id": "u", "events": events}, indent=1))
    assert read(path, "conversation_id speaker text intent") == [
        ("u", "user", "hi", "greet"),
        ("u", "bot", "Hello", None),
        ("u", "user", "/affirm", None),
        ("u", "user", "blah", None),
        ("u", "user", "EXTERNAL: remind", None),
        ("u (session 2)", "user", "open?", "faq/hours"),
    ]


def test_exported_events_are_dialogues_by_sender(save, read):
    events = [said("hi", "greet"), {"event": "slot"}, {"event": "bot", "text": "Hello", "data": {}}]
    path = save("a.jsonl", [event | {"sender_id": "u", "timestamp": 1.5} for event in events])
    assert read(path, "conversation_id speaker intent") == [("u", "user", "greet"), ("u", "bot", None)]


def test_a_trackers_intents_are_said_once_to_be_predictions(save, read, caplog):
    read(save("a.jsonl", [said("hi", "greet") | {"sender_id": sender, "timestamp": 1} for sender in "uv"]))
    assert caplog.text.count("Rasa's predictions") == 1


def test_another_programs_event_is_an_ordinary_row(save, read):
    row = {"event": "message", "sender_id": "u", "timestamp": 1, "text": "hi", "intent": "greet"}
    assert read(save("a.jsonl", [row, row | {"event": "user"}])) == [("hi", "greet")] * 2
