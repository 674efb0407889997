"""A command that is stopped while it writes, as a real process."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

pytestmark = pytest.mark.timeout(120)

# It stops with its rows written, at the last step before the file would take its name, until its input ends.
PAUSING = """
import os, signal, sys, xlsxwriter
from contextlib import nullcontext
from tests.data.fakes import Echo, ModelSource, main

def pausing(step):
    def paused(*arguments):
        print("paused", flush=True)
        sys.stdin.read()
        return step(*arguments)
    return paused

for number in (signal.SIGHUP, signal.SIGQUIT):
    signal.signal(number, signal.SIG_DFL)
os.fsync, xlsxwriter.Workbook.close = pausing(os.fsync), pausing(xlsxwriter.Workbook.close)
ModelSource.labeller = lambda _: nullcontext(Echo())
{setup}
main()
"""


@pytest.fixture
def paused(tmp_path, save):
    @contextmanager
    def paused(command, name, setup=""):
        folder = tmp_path / "out"
        folder.mkdir()
        arguments = [command, save("a.csv", "text\nprivate\n"), "--out", folder / name]
        arguments += ["--model", "unused"] * (command == "label")
        with subprocess.Popen(
            [sys.executable, "-c", PAUSING.format(setup=setup), *arguments],
            cwd=Path(__file__).parents[2],
            env={**os.environ, "TMPDIR": str(folder)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as process:
            try:
                assert process.stdout.readline() == b"paused\n"
                yield process, folder
            finally:
                process.kill()

    return paused


@pytest.mark.parametrize(
    ("command", "name", "number"),
    [
        ("label", "a.jsonl", signal.SIGHUP),
        ("label", "a.xlsx", signal.SIGHUP),
        ("label", "a.csv", signal.SIGTERM),
        ("label", "a.parquet", signal.SIGQUIT),
        ("sample", "a.xlsx", signal.SIGTERM),
        ("sample", "a.csv", signal.SIGUSR1),
    ],
)
def test_a_command_that_is_told_to_stop_leaves_no_file(paused, command, name, number):
    with paused(command, name) as (process, folder):
        assert list(folder.iterdir())
        process.send_signal(number)
        assert process.wait() == 1
        assert not list(folder.iterdir())


@pytest.mark.parametrize("name", ["a.jsonl", "a.xlsx"])
def test_a_command_that_is_killed_while_it_labels_leaves_no_file(paused, name):
    with paused("label", name, "Echo.label_runs = pausing(Echo.label_runs)") as (process, folder):
        process.kill()
        process.wait()
        assert not list(folder.iterdir())


def test_under_nohup_a_command_outlives_its_terminal(paused):
    with paused("label", "a.jsonl", "signal.signal(signal.SIGHUP, signal.SIG_IGN)") as (process, folder):
        process.send_signal(signal.SIGHUP)
        process.stdin.close()
        assert process.wait() == 0
    assert [b"private" in path.read_bytes() for path in folder.iterdir()] == [True]
