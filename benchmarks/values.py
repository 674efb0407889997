"""How often a marked span's value is read right. Prints the table in docs/values.md.

python -m benchmarks.values DATA [--split train|test] [--mistakes]

DATA holds sgd_entities, nlupp_banking and nlupp_hotels. Each span that has a typed value is read with its true offsets
and type, at its corpus's own moment, so the tagger plays no part.
"""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from nlu_data.entities import EntityType, Value
from nlu_server.entities.values import readings

_SGD_NOW = datetime(2019, 3, 1, 9, tzinfo=UTC)
_NLUPP_NOW = datetime(2022, 3, 15, 9, tzinfo=UTC)
_FOLDERS = {"sgd_entities": "sgd", "nlupp_banking": "nlupp", "nlupp_hotels": "nlupp"}


class Outcome(NamedTuple):
    text: str
    expected: Value
    found: list[Value]


def typed(value: Value) -> tuple[EntityType, Value] | None:
    """A corpus's value in our form, if it has one of our types."""
    match value:
        case {"day": day, "month": month, "year": year}:
            return "date", f"{year:04}-{month:02}-{day:02}"
        case {"hour": hour, "minute": minute}:
            return "time", f"{hour:02}:{minute:02}"
        case {"amount": amount, "currency": currency}:
            return "money", {"amount": amount, "currency": None if currency == "ambiguous" else currency}
        case int() | float():
            return "number", value
        case str() if re.fullmatch(r"\d{4}-\d\d-\d\d|\d\d:\d\d", value):
            return "time" if ":" in value else "date", value
    return None


def outcomes(path: Path, now: datetime) -> Iterator[tuple[EntityType, Outcome]]:
    for row in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        for span in row["entities"] if row.get("speaker", "user") == "user" else []:
            if known := typed(span.get("value")):
                type, expected = known
                text = row["text"][span["start"] : span["end"]]
                yield type, Outcome(text, expected, readings(type, text, now, "future", "en"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--mistakes", action="store_true", help="also list the spans that were not read right")
    arguments = parser.parse_args()

    groups: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    for folder, corpus in _FOLDERS.items():
        path = arguments.data / folder / f"{arguments.split}.jsonl"
        if not path.is_file():
            parser.error(f"{path} does not exist")
        for type, outcome in outcomes(path, _SGD_NOW if corpus == "sgd" else _NLUPP_NOW):
            groups[corpus, type].append(outcome)
            if type in ("date", "time"):
                groups[corpus, "date and time"].append(outcome)
            if arguments.mistakes and outcome.found[:1] != [outcome.expected]:
                print(corpus, type, *outcome, sep="\t")

    print("| Corpus | Type | Spans | Right | Among the readings | Null |\n|---|---|---|---|---|---|")
    for (corpus, name), group in sorted(groups.items()):
        counts = (
            sum(outcome.found[:1] == [outcome.expected] for outcome in group),
            sum(outcome.expected in outcome.found for outcome in group),
            sum(not outcome.found for outcome in group),
        )
        print("|", " | ".join([corpus, name, f"{len(group):,}", *(f"{n / len(group):.1%}" for n in counts)]), "|")


if __name__ == "__main__":
    main()
