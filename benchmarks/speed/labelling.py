"""`nlu-cli label` on the test turns, and the accuracy that its cascade is judged against."""

import json
from contextlib import closing
from itertools import chain
from statistics import fmean

from benchmarks.speed.bench import FEW_SHOT, Bench, Measured
from benchmarks.speed.costs import median_cost, run
from benchmarks.speed.workload import conversations_of, write_rows
from benchmarks.trials.trial import Figures, without_gate
from harness.servers import CLI
from nlu_data.turns import Label, Run, Turn
from nlu_server.pipeline import Pipeline


def section(bench: Bench) -> Measured:
    for corpus in bench.corpora:
        figures, careful = _measure(bench, corpus), _without_gate(bench, corpus)
        yield (
            f"label/{corpus}",
            figures | {"without_gate": careful, "points_lost": 100 * (careful - figures["accuracy"])},
        )


def few_shot(bench: Bench) -> Measured:
    yield f"label/{FEW_SHOT}", _measure(bench, FEW_SHOT)


def _measure(bench: Bench, task: str) -> Figures:
    workload = bench.workload(task)
    label = [CLI, "label", "--model", bench.model(task)]
    out = ["--out", bench.scratch / "labelled.jsonl"]
    source = write_rows(workload.rows, bench.scratch / "test.jsonl")
    # Timed runs write what a user's would. This one also brings the model's files into memory.
    details = workload.of_counted(map(json.loads, run([*label, source, "--details"])[1].splitlines()))
    whole = median_cost([*label, source, *out], bench.repeats)
    start = median_cost([*label, write_rows(workload.warm_up[:1], bench.scratch / "one.jsonl"), *out], bench.repeats)
    turns = len(details)
    return {
        "rows": len(workload.rows),
        "turns": turns,
        "rate": turns / (whole.cpu_seconds - start.cpu_seconds),
        "rate_with_start": turns / whole.cpu_seconds,
        "start_cpu_seconds": start.cpu_seconds,
        "accuracy": workload.accuracy(row["ranking"][0]["intent"] for row in details),
        "bert_share": fmean(row["used_bert"] for row in details),
    }


def _without_gate(bench: Bench, corpus: str) -> float:
    workload = bench.workload(corpus)
    runs = [Run([Turn(text=row.text, speaker=row.speaker) for row in rows]) for rows in conversations_of(workload.rows)]
    pipeline = Pipeline.load(bench.model(corpus))
    with closing(pipeline.backend):
        labels = workload.of_counted(chain.from_iterable(without_gate(pipeline).label_runs(runs, 1)))
    return workload.accuracy(label.ranking[0][0] if isinstance(label, Label) else None for label in labels)
