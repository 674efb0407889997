"""The commands of docs/guide.md, on the files that it shows, with a tiny encoder and free ports."""

import calendar
import json
import re
import shlex
import shutil
import subprocess
from datetime import date
from pathlib import Path

import openpyxl
import pytest
from click.testing import CliRunner

from harness.servers import LOOPBACK, PATIENCE, Server
from nlu_cli.main import main
from nlu_server.model.manifest import Manifest

GUIDE = (Path(__file__).parents[1] / "docs" / "guide.md").read_text()
SECTIONS = dict(re.findall(r"^## ([^\n]+)\n(.*?)(?=^## |\Z)", GUIDE, re.DOTALL | re.MULTILINE))

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")


def blocks(section, language):
    return re.findall(rf"```{language}\n(.*?)```", SECTIONS[section], re.DOTALL)


@pytest.fixture
def run(tmp_path, monkeypatch, tiny_encoder):
    monkeypatch.chdir(tmp_path)

    def run(block):
        for program, command, *arguments in map(shlex.split, block.splitlines()):
            assert program == "nlu-cli"
            encoder = ["--encoder", str(tiny_encoder)] if command == "train" else []
            result = CliRunner().invoke(main, [command, *arguments, *encoder], catch_exceptions=False)
            assert result.exit_code == 0, result.output
        return result.stdout

    return run


def define_check_and_serve(run, source):
    Path("entities.toml").write_text(*blocks("Turn words into values", "toml"))
    [train] = blocks("Turn words into values", "sh")
    run(train.replace("intents.xlsx", source))

    Path("test.csv").write_text(*blocks("Check it", "csv"))
    assert "ask_hours" in run(*blocks("Check it", "sh"))

    serve, curl = blocks("Serve it", "sh")
    program, command, *words = shlex.split(serve)
    assert (program, command) == ("nlu-cli", "serve")
    options = {flag[2:].replace("-", "_"): value for flag, value in zip(words[::2], words[1::2], strict=True)}
    with Server(**options | {"http_port": 0}) as server:
        script = curl.replace(f"localhost:{options['http_port']}", f"{LOOPBACK}:{server.http_port}")
        path = str(Path(shutil.which("curl")).parent)
        answer = subprocess.check_output(["/bin/sh", "-ec", script], timeout=PATIENCE, env={"PATH": path})
    prediction = json.loads(answer)["prediction"]
    [day] = prediction["entities"]
    assert (prediction["intent"], day["entity"], day["text"]) == ("book_table", "day", "Friday")
    assert date.fromisoformat(day["value"]).weekday() == calendar.FRIDAY


def test_a_rasa_bot_becomes_a_served_model(run):
    Path("my-bot/data").mkdir(parents=True)
    Path("my-bot/data/nlu.yml").write_text(*blocks("From a Rasa bot", "yaml"))
    run(*blocks("From a Rasa bot", "sh"))
    define_check_and_serve(run, "my-bot")


def test_a_spreadsheet_becomes_a_served_model_that_a_sampled_sheet_adds_to(run):
    book = openpyxl.Workbook()
    for line in re.findall(r"^\|(?!---)(.*)\|$", SECTIONS["From a spreadsheet"], re.MULTILINE):
        book.active.append([cell.strip().replace("`", "") or None for cell in line.split("|")])
    book.save("intents.xlsx")
    run(*blocks("From a spreadsheet", "sh"))
    define_check_and_serve(run, "intents.xlsx")

    Path("calls.csv").write_text(*blocks("Label more", "csv"))
    sample, train_and_label = blocks("Label more", "sh")
    run(sample)
    book = openpyxl.load_workbook("sheet.xlsx")
    names = [cell.value for cell in book.active[1]]
    for cells in book.active:
        row = dict(zip(names, cells, strict=True))
        if row["to_label"].value == "yes":
            row["intent"].value = "keep_table" if row["text"].value == "go ahead" else "ask_hours"
    book.save("sheet.xlsx")
    run(train_and_label)
    assert set(Manifest.read(Path("model-2")).intents) == {"book_table", "ask_hours", "keep_table"}
    header, *rows = openpyxl.load_workbook("labelled.xlsx").active.values
    assert [row[header.index("predicted_intent")] for row in rows] == [None, "keep_table", "ask_hours"]
