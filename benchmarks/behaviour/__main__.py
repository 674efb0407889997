"""Runs the behavioural suite: python -m benchmarks.behaviour [--model FOLDER] [--cases development|test]"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.accuracy import tables
from benchmarks.behaviour.cases import FOLDER, TRIAL, behaviour_table, label_cases, read_cases, shares_passed
from benchmarks.trials.results import filled_page, page_file, results_file
from nlu_data.corpus import read_conversations
from nlu_server.pipeline import Pipeline
from nlu_trainer.config import load_recipe


def _trained(folder: Path) -> Path:
    from nlu_trainer.training import train

    train(read_conversations([FOLDER / "train.csv"]), folder, load_recipe())
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, metavar="FOLDER", help="a model of train.csv; without it, one is trained")
    parser.add_argument(
        "--cases", choices=["development", "test"], default="development", help="`test` also fills docs/accuracy.md"
    )
    options = parser.parse_args()
    cases = read_cases(options.cases)
    with tempfile.TemporaryDirectory() as scratch:
        labelled = label_cases(Pipeline.load(options.model or _trained(Path(scratch, "model"))), cases)

    for case, label in labelled:
        if not case.passes(label):
            turns = " ".join(repr(turn.text) for turn in case.conversation())
            wanted = f", not {case.intent}" if case.intent else ""
            print(f"{case.kind}: {turns} got {label.intent} ({label.confidence:.2f}){wanted}")
    shares = shares_passed(labelled)
    print(behaviour_table({TRIAL: shares}))

    if options.cases == "test":
        with results_file("accuracy").open("a", encoding="utf-8") as file:
            print(json.dumps({"trial": TRIAL} | shares), file=file)
        page_file("accuracy").write_text(filled_page("accuracy", tables), encoding="utf-8")


if __name__ == "__main__":
    main()
