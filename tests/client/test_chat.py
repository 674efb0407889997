"""`nlu-cli chat`."""

import io
import os
import pty
import select
import signal
import subprocess
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from rich.console import Console

from harness.servers import CLI, PATIENCE
from nlu_cli.main import main
from nlu_data.entities import Entity
from nlu_data.errors import UserError
from nlu_data.labelling.chat import Chat
from nlu_data.turns import Label, Refusal, Run, Turn, unknown_answering_speakers
from nlu_server.pipeline import Pipeline
from nlu_server.remote import RemoteLabeller
from tests.data.finder import Finder

YES = Label("yes", 0.9, [("yes", 0.9), ("no", 0.06), ("maybe", 0.03)])


class Scripted:
    """Gives the answers in turn, the last one for ever, and notes what it was asked."""

    roles = ("bot", "user")

    def __init__(self, *answers, window=16):
        self.window = window
        self.asked = []
        self._answers = list(answers)

    def label_runs(self, runs, ranking_size):
        [run] = runs
        self.asked.append([(turn.speaker, turn.text) for turn in (*run.history, *run.turns)])
        answer = self._answers.pop(0) if len(self._answers) > 1 else self._answers[0]
        if isinstance(answer, Exception):
            raise answer
        return [[answer]]


def chat(labeller, *lines):
    answers, notes = io.StringIO(), io.StringIO()
    consoles = (Console(file=file, width=20, color_system=None) for file in (answers, notes))
    complete = Chat(labeller, "user", *consoles).run(lines)
    return answers.getvalue().splitlines(), notes.getvalue(), complete


def test_a_turn_shows_its_intent_confidence_and_runners_up():
    rejected = YES._replace(intent="out_of_scope", confidence=0.75)
    assert chat(Scripted(YES, rejected, Label(None)), "a", "", "b", "c") == (
        ["yes 0.90  (no 0.06, maybe 0.03)", "out_of_scope 0.75  (yes 0.90, no 0.06)", "(context only)"],
        "",
        True,
    )


def test_a_turn_shows_its_entities_with_their_values():
    [line], _, _ = chat(Finder(), "six or many to Oslo at seven")
    assert line.split("  | ")[1:] == [
        'party_size "six" = 6',
        'party_size "many" = null',
        'city (to) "Oslo"',
        'time "seven" = "19:00" or "07:00"',
    ]


def test_an_entity_is_never_markup_or_a_control_code():
    odd = "[red]\x1b[2J\x9b\u202e"
    [line], _, _ = chat(Scripted(YES._replace(entities=[Entity(odd, odd, 0, 1, odd, [odd])])), "a")
    assert line.isprintable() and line.count("[red]") == 4


def test_each_turn_has_the_clock_of_its_own_moment():
    moments = []

    def lines():
        for _ in range(2):
            moments.append(datetime.now(UTC))
            yield "today"

    answers = io.StringIO()
    Chat(Finder(), "user", Console(file=answers), Console(file=io.StringIO())).run(lines())
    first, second = (datetime.fromisoformat(line.split('"')[-2]) for line in answers.getvalue().splitlines())
    assert moments[0] <= first <= moments[1] <= second


@pytest.mark.parametrize(
    ("line", "turn"),
    [
        ("bot: Shall I book it?", ("bot", "Shall I book it?")),
        ("Zoë:   hello", ("Zoë", "hello")),
        ("user: note: no nuts", ("user", "note: no nuts")),
        ("at 7:30", ("user", "at 7:30")),
        ("7: fine", ("user", "7: fine")),
        ("https://example.com", ("user", "https://example.com")),
        ("/help me", ("user", "/help me")),
    ],
)
def test_a_name_and_a_colon_switch_the_speaker_for_one_line(line, turn):
    labeller = Scripted(YES)
    chat(labeller, line, "yes")
    assert labeller.asked[-1] == [turn, ("user", "yes")]


def test_new_starts_afresh_and_quit_leaves():
    labeller = Scripted(YES)
    chat(labeller, "a", "/new", "b", "/quit", "c")
    assert labeller.asked == [[("user", "a")], [("user", "b")]]


@pytest.mark.parametrize("failure", [Refusal("it failed"), UserError("it failed")])
def test_a_turn_that_fails_is_reported_and_is_never_context(failure):
    labeller = Scripted(YES, failure, YES)
    answers, _, complete = chat(labeller, "a", "b", "c")
    assert (answers[1], complete) == ("not labelled: it failed", False)
    assert labeller.asked[-1] == [("user", "a"), ("user", "c")]


def test_it_says_what_the_model_cannot_use():
    odd = YES._replace(unknown_speaker=True)
    notes = chat(Scripted(odd, odd._replace(truncated=True), window=1), "ann: a", "ann: b")[1]
    assert [notes.count(words) for words in ("ignores earlier turns", "speaker 'ann'", "too long")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("roles", "own", "context_only"),
    [((), "user", [1, 1, 0, 0]), (("user",), "user", [1, 1, 0, 0]), ((), "Bot", [0, 1, 0, 0]), (("bot",), "", [0] * 4)],
)
def test_the_bots_lines_get_no_intent_from_a_model_with_no_such_role(roles, own, context_only):
    class Obedient(Scripted):
        def label_runs(self, runs, ranking_size):
            return [[Label(None) if runs[0].turns[0].context_only else YES]]

    labeller, answers = Obedient(), io.StringIO()
    labeller.roles = roles
    Chat(labeller, own, Console(file=answers), Console(quiet=True)).run(["bot: a", "Agent: b", "customer: c", "d"])
    assert [line == "(context only)" for line in answers.getvalue().splitlines()] == context_only


def test_a_models_roles_are_known_from_its_folder_and_from_a_server(pipeline, shared_server):
    roleless = Pipeline(
        pipeline.manifest.model_copy(update={"roles": ()}), pipeline.encoders.tokenizers, pipeline.backend
    )
    assert ("bot" in unknown_answering_speakers(roleless), unknown_answering_speakers(pipeline)) == (True, set())
    with RemoteLabeller.connect(shared_server.address) as remote:
        assert remote.roles == tuple(pipeline.manifest.roles)


def test_names_from_users_never_act_as_markup_or_terminal_codes():
    label = Label("[/bold]:smile:", 1.0, [("[red]x\x1b[2J\n", 0.0)])
    answers = chat(Scripted(label, Refusal("[/]")), "[/x]", "b")[0]
    assert answers == ["[/bold]:smile: 1.00  ([red]x [2J  0.00)", "not labelled: [/]"]


def test_a_pipe_gets_a_line_for_each_turn_from_a_folder_or_a_server(tiny_model, shared_server, pipeline):
    typed = b"\xef\xbb\xbfbot: Shall I book it?\r\nyes please\nbot:\ncaf\xe9\n"
    local, served = (
        CliRunner().invoke(main, ["chat", *source], input=typed)
        for source in (["--model", str(tiny_model)], ["--server", shared_server.address])
    )
    [[_, label]] = pipeline.label_runs(
        [Run([Turn(text="Shall I book it?", speaker="bot"), Turn(text="yes please", speaker="user")])]
    )

    question, answer, blank, _ = local.stdout.splitlines()
    assert (question, blank, local.exit_code) == ("(context only)", "not labelled: text is blank", 1)
    assert answer.startswith(f"{label.intent} {label.confidence:.2f}  (")
    assert (served.stdout, served.exit_code) == (local.stdout, 1)


@pytest.mark.parametrize("key", ["Ctrl-D", "Ctrl-C"])
def test_a_terminal_gets_a_prompt_and_leaves_quietly(shared_server, key):
    keyboard, terminal = pty.openpty()
    command = [CLI, "chat", "--server", shared_server.address]
    # A test run that was started in the background ignores Ctrl-C, and its children would too.
    ignored = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, ignored)

    def read_to_prompt():
        screen = b""
        while not screen.endswith(b"user> "):
            assert select.select([keyboard], [], [], PATIENCE)[0], screen
            screen += os.read(keyboard, 4096)
        return screen

    try:
        read_to_prompt()
        os.write(keyboard, b"bot: Hello\n")
        assert b"(context only)" in read_to_prompt()
        if key == "Ctrl-D":
            os.write(keyboard, b"\x04")
        else:
            process.send_signal(signal.SIGINT)
            # Python may miss a signal that lands just before it starts to wait for a key.
            os.write(keyboard, b"\n")
        notes = process.communicate(timeout=PATIENCE)[1]
    finally:
        process.kill()
        os.close(keyboard)
        os.close(terminal)
    assert (process.returncode, len(notes.strip().splitlines())) == (0, 1)
