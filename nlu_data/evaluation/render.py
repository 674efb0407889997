"""An evaluation as JSON for programs, and as tables for a terminal."""

from collections.abc import Callable
from dataclasses import asdict

import orjson
from rich.console import Console
from rich.table import Table

from nlu_data.entities import describe_entity
from nlu_data.evaluation.comparison import KIND_NAMES, Change, Changes, Comparison, Kind, p_value
from nlu_data.excerpts import excerpt
from nlu_data.results import TURNS_SHOWN, Result
from nlu_data.scoring import FIGURE_NAMES, EntityEvaluation, Evaluation
from nlu_data.terminal import open_console, percent, points, printable, say, table

_CHANGES_SHOWN = 30
_LINE_LENGTH = 300


def evaluation_json(evaluation: Evaluation, comparison: Comparison | None) -> bytes:
    document = _figures(evaluation)
    if comparison:
        document["comparison"] = {
            "baseline": _figures(comparison.baseline),
            **_changes(comparison.changes),
            **({"entities": _changes(comparison.entity_changes)} if comparison.entity_changes else {}),
        }
    return orjson.dumps(document, option=orjson.OPT_INDENT_2)


def show_evaluation(evaluation: Evaluation, comparison: Comparison | None = None) -> None:
    """Print the scores on standard output, with the worst intents last, next to the totals."""
    console = open_console()
    intents = table("Intent", "Precision", "Recall", "F1", "Examples")
    for intent, score in sorted(evaluation.intents.items(), key=lambda item: -item[1].f1):
        shares = (score.precision if score.predicted else None, score.recall if score.examples else None, score.f1)
        intents.add_row(printable(intent, console), *map(percent, shares), f"{score.examples:,}")
    totals = table("Examples", f"{evaluation.examples:,}")
    for key, name in FIGURE_NAMES.items():
        if (share := evaluation.figure(key)) is not None:
            totals.add_row(name, percent(share))
    console.print(intents, "")
    if evaluation.entities:
        console.print(_entity_table(console, evaluation.entities), "")
    console.print(totals)
    if comparison:
        _show_comparison(console, evaluation, comparison)


def _figures(evaluation: Evaluation) -> dict[str, object]:
    """An evaluation that has nothing to do with entities does not mention them."""
    return {key: value for key, value in asdict(evaluation).items() if value or not key.startswith("entities")}


def _entity_table(console: Console, entities: EntityEvaluation) -> Table:
    rows = table("Entity", "Precision", "Recall", "F1", "Values", "Spans")
    for name, score in sorted(entities.by_entity.items(), key=lambda item: -item[1].f1):
        shares = (score.precision if score.predicted else None, score.recall if score.spans else None, score.f1)
        rows.add_row(printable(name, console), *map(percent, (*shares, score.value_accuracy)), f"{score.spans:,}")
    return rows


def _changes(changes: Changes) -> dict[str, object]:
    return {
        **{kind: len(found) for kind, found in changes.items()},
        "p_value": p_value(changes),
        "changes": [_change(kind, each) for kind, found in changes.items() for each in found],
    }


def _change(kind: Kind, change: Change) -> dict[str, object]:
    was, now = change
    entities = {"predicted_entities": now.label.entities, "baseline_entities": was.label.entities}
    return {
        "change": kind,
        "text": now.example.text,
        "speaker": now.example.speaker,
        "intent": now.truth,
        "predicted_intent": now.served,
        "confidence": now.label.confidence,
        "baseline_intent": was.served,
        "baseline_confidence": was.label.confidence,
        **{key: [each._asdict() for each in found] for key, found in entities.items() if any(entities.values())},
        "preceding_turns": [{"speaker": turn.speaker, "text": turn.text} for turn in now.before(TURNS_SHOWN)],
    }


def _show_comparison(console: Console, evaluation: Evaluation, comparison: Comparison) -> None:
    """Print the turns whose answer changed, then both models' figures."""
    _show_changes(console, comparison.changes, "", lambda result: result.served or "no answer")
    _show_changes(console, comparison.entity_changes, " entities", _entities)
    figures = table("", "Baseline", "Model", "Change")
    for name, before, after in comparison.figures(evaluation):
        figures.add_row(name, percent(before), percent(after), points(after - before))
    console.print("", figures, "")
    say(console, comparison.verdict)


def _entities(result: Result) -> str:
    return ", ".join(map(describe_entity, result.label.entities)) or "none"


def _show_changes(console: Console, by_kind: Changes, noun: str, describe: Callable[[Result], str]) -> None:
    for kind, changes in by_kind.items():
        if changes:
            say(console, f"\n{KIND_NAMES[kind]}{noun}: {len(changes):,}")
        for was, now in changes[:_CHANGES_SHOWN]:
            answers = f"{describe(was)} -> {describe(now)}"
            lines = [answers + (f" (should be {now.truth})" if kind == "still_wrong" else "")]
            for turn in (*now.before(1), now.example):
                lines.append(f"  {turn.speaker}: {turn.text}" if turn.speaker else f"  {turn.text}")
            for line in lines:
                say(console, f"  {printable(excerpt(line, _LINE_LENGTH), console)}")
        if len(changes) > _CHANGES_SHOWN:
            say(console, f"  ... and {len(changes) - _CHANGES_SHOWN:,} more: --json lists them all.")
