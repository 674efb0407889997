"""The examples in the docstrings of the public calls."""

import doctest
from importlib import import_module

import pytest

from harness.tiny_models import EXAMPLE


@pytest.mark.parametrize("name", ["corpus", "errors", "labelling.dialogue", "results", "scoring", "turns"])
def test_the_examples_run(name, tiny_model, tmp_path, monkeypatch):
    (tmp_path / "model").symlink_to(tiny_model)
    (tmp_path / "examples").symlink_to(EXAMPLE.parent)
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(f"nlu_data.{name}"), verbose=False)
    assert attempted and not failed
