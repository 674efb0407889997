"""The `train` extra works with the newest dependencies, and with the oldest that it declares."""

import json

import pytest

from tests.deploy.programs import ROOT, run
from tests.packaging.installation import Installation, lowest_versions
from tests.servers import CLI
from tests.tiny import EXAMPLE

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=[[], lowest_versions("train")], ids=["newest", "lowest"])
def installed(request, tmp_path_factory, wheel):
    arguments = f"{wheel}[train]", *request.param, "pytest", "pytest-asyncio", "pytest-timeout"
    with Installation(tmp_path_factory.mktemp("installed"), *arguments) as installation:
        yield installation


def test_it_trains_with_the_default_encoder_reports_and_exports(installed, tmp_path):
    model, test = tmp_path / "model", EXAMPLE / "test.csv"
    installed.cli("train", EXAMPLE / "train.csv", "--validation", EXAMPLE / "validation.csv", "--out", model)
    run(CLI, "evaluate", test, "--model", model, "--fail-under", "85%")
    installed.cli("evaluate", test, "--model", model, "--fail-under", "85%", "--report", tmp_path / "report.html")
    installed.cli("export", model, "--triton-repo", tmp_path / "repository")
    assert list((tmp_path / "repository").glob("*_bert/1/model.pt"))


def test_it_samples_with_an_encoder(installed, tiny_encoder):
    picked = installed.cli("sample", EXAMPLE / "test.csv", "--count", 5, "--context", 0, "--encoder", tiny_encoder)
    assert len([json.loads(line) for line in picked.stdout.splitlines()]) == 5


def test_its_graphs_equal_the_network_in_each_precision(installed):
    run(installed.venv / "bin" / "pytest", "-p", "no:cacheprovider", "tests/trainer/test_precision.py", cwd=ROOT)
