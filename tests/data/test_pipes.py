"""`nlu-cli label` as a real process, between real pipes and terminals."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

pytestmark = pytest.mark.timeout(60)

DIALOGUE = b"conversation_id,speaker,text\n1,user,a\n"

WITH_ECHO = """
import signal
from contextlib import nullcontext
from tests.data.fakes import Echo, ModelSource, main
# A shell starts its background jobs with SIGINT ignored, and their children inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
ModelSource.labeller = lambda _: nullcontext(Echo())
main()
"""


@contextmanager
def running(*arguments, unbuffered="", **streams):
    command = [sys.executable, "-c", WITH_ECHO, "label", "--model", "unused", *arguments]
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
    environment = {**os.environ, "TERM": "xterm", "PYTHONUNBUFFERED": unbuffered}
    options = {"bufsize": 0, **streams}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], env=environment, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def ask(process, line):
    process.stdin.write(line)
    return json.loads(process.stdout.readline())["predicted_intent"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (b'{"conversation_id": 1, "text": "a"}\n', b'{"conversation_id": 1, "text": "b"}\n'),
        (b"conversation_id,text\r\n1,a\r\n", b"1,b\r\n"),
    ],
)
def test_each_row_is_answered_before_the_next_is_sent(first, second):
    with running() as process:
        assert ask(process, first) == "a"
        assert ask(process, second) == "a|b"
        process.stdin.close()
        assert process.wait() == 0


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_it_exits_quietly_when_its_reader_leaves_though_its_input_is_still_open(unbuffered):
    with running(unbuffered=unbuffered) as process:
        ask(process, DIALOGUE)
        process.stdout.close()
        process.stdin.write(b"1,user,b\n")
        assert (process.wait(), process.stderr.read()) == (0, b"")


def test_an_interrupt_ends_a_wait_for_input_without_a_traceback():
    with running() as process:
        ask(process, DIALOGUE)
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read().strip()) == (1, b"Aborted!")


def test_output_is_never_appended_to_the_input(save):
    path = save("a.jsonl", [{"text": "hi"}])
    with path.open("rb") as read, path.open("ab") as append, running(stdin=read, stdout=append) as process:
        assert process.wait() == 2
    assert path.read_text() == '{"text": "hi"}\n'


def test_a_terminal_shows_progress_and_the_rows_still_go_to_standard_output(save):
    screen, terminal = pty.openpty()
    shown = b""
    with running(save("a.jsonl", [{"text": "hi"}] * 3), stderr=terminal) as process:
        os.close(terminal)
        # Linux reports the end of a terminal as an error.
        with suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
        os.close(screen)
        assert len(process.stdout.readlines()) == 3
    assert b"3/3" in shown
