"""What the commands say when a model does not get the context that it needs."""

import json
from itertools import count, islice
from pathlib import Path

import pytest
from click.testing import CliRunner

from nlu_cli.main import main
from nlu_data.readers.missing_context import with_context_warning
from nlu_data.readers.options import DEFAULTS
from nlu_data.readers.records import Row
from nlu_data.readers.source import Source
from tests.data.fakes import Echo, run_cli

IDS, SPEAKERS = "--conversation-column", "--speaker-column"
LACKING = {
    "a.jsonl": ([{"ticket": 7, "speaker": "user", "text": "hi", "intent": "hi"}], [IDS]),
    "a.json": (json.dumps([{"text": "hi", "intent": "hi"}]), [IDS, SPEAKERS]),
    "a.yml": ("nlu: [{intent: hi, examples: '- hi'}]", [IDS, SPEAKERS]),
    "lone.csv": ("text,intent\nhi,hi\n", [IDS, SPEAKERS]),
    "blank.csv": ("session,speaker,text,intent\n,user,hi,hi\n", [IDS]),
    "names.csv": ("session,from,text,intent\n1,Ann,Sure?,\n1,Bo,yes,yes\n", [SPEAKERS]),
}


def advice(result):
    assert result.exit_code == 0, result.output
    return [option for option in (IDS, SPEAKERS) for _ in range(result.stderr.count(option))]


@pytest.mark.parametrize("command", ["label", "evaluate"])
@pytest.mark.parametrize("name", LACKING)
def test_what_is_missing_is_said_once_and_only_if_the_model_uses_it(monkeypatch, save, command, name):
    content, options = LACKING[name]
    path = save(name, content)
    assert advice(run_cli(monkeypatch, Echo(), command, path)) == options
    # `evaluate` reads its data as `train` does, before it has a model.
    of_transcript = options if (command, options) == ("evaluate", [IDS]) else []
    assert advice(run_cli(monkeypatch, Echo(window=1), command, path)) == of_transcript


def test_plain_text_from_a_pipe_is_reported(monkeypatch):
    assert advice(run_cli(monkeypatch, Echo(), "label", input="Sure?\nyes\n")) == [IDS, SPEAKERS]


def test_nothing_is_said_of_lone_rows_among_dialogues(monkeypatch, save):
    lone, dialogues = save("a.csv", "text,intent\nhi,hi\n"), "session,from,text,intent\n,,hi,hi\n1,bot,a,\n1,user,b,b\n"
    assert advice(run_cli(monkeypatch, Echo(), "label", save("b.csv", dialogues))) == []
    assert advice(run_cli(monkeypatch, Echo(), "evaluate", lone, save("b.csv", dialogues))) == []


def test_a_baseline_does_not_repeat_the_warning(monkeypatch, save):
    path = save("a.csv", "text,intent\nhi,hi\n")
    assert advice(run_cli(monkeypatch, Echo(), "evaluate", path, "--compare", "other")) == [IDS, SPEAKERS]


def test_a_pipe_that_never_ends_is_told_that_it_has_no_speakers(caplog):
    rows = (Row(line, {}, "hi", "", "c") for line in count())
    list(islice(with_context_warning(Source.at(Path("pipe"), DEFAULTS), rows, Echo()), 50))
    assert caplog.text.count(SPEAKERS) == 1


def test_a_real_model_warns_in_sample_and_behind_a_server(save, tiny_model, shared_server):
    path = str(save("a.txt", "a table for two\nyes please\n"))
    for arguments in (["sample", "--model", str(tiny_model)], ["label", "--server", shared_server.address]):
        assert advice(CliRunner().invoke(main, [*arguments, path])) == [IDS, SPEAKERS]


@pytest.mark.parametrize(("roles", "notes"), [((), 1), (("user",), 1), (("bot", "user"), 0)])
def test_a_model_that_takes_the_bot_for_a_user_says_so(monkeypatch, save, roles, notes):
    labeller = Echo(window=1)
    labeller.roles = roles
    path = save("a.csv", "session,speaker,text\n1,Agent,Sure?\n1,user,yes\n1,Agent,Done\n")
    assert run_cli(monkeypatch, labeller, "label", path).stderr.count("has no role 'Agent'") == notes
