"""Each command, and `label` in each file format, from start to exit."""

from collections.abc import Sequence

from benchmarks.speed.bench import Bench, Measured
from benchmarks.speed.costs import run
from benchmarks.speed.serving import serving
from benchmarks.speed.width.inputs import foreign, longest, mixed
from benchmarks.speed.workload import Row, write_rows
from benchmarks.trials.trial import Figures
from harness.servers import CLI

_SMALL, _LARGE = 10, 5000
_FORMATS = (".jsonl", ".jsonl.gz", ".json", ".csv", ".tsv", ".xlsx", ".parquet")


def section(bench: Bench) -> Measured:
    model = ["--model", bench.model(bench.dialogues)]
    rows, out = mixed(bench), bench.scratch / "out.jsonl"
    sizes = {"small": rows[:_SMALL], "large": rows[: bench.scaled(_LARGE)]}

    def on_both(*words: object, file: str = ".jsonl") -> Figures:
        return {size: _cost(bench, part, words, file) for size, part in sizes.items()}

    for ending in _FORMATS:
        yield f"command/`label`, {ending}", on_both("label", *model, "--out", out.with_suffix(ending), file=ending)
    yield "command/`label --details`", on_both("label", *model, "--details", "--out", out)
    # Both sizes meet one server, so the small one's texts are the only ones that it sees twice.
    with serving(bench.model(bench.dialogues), rows[-_SMALL:]) as service:
        yield "command/`label --server`, the client", on_both("label", "--server", service.address, "--out", out)
    yield "command/`evaluate`", on_both("evaluate", *model)
    yield "command/`evaluate --report`", on_both("evaluate", *model, "--report", out.with_suffix(".html"))
    yield "command/`sample`", on_both("sample")
    yield "command/`sample --model`", on_both("sample", *model)
    yield "command/`chat`, from a pipe", {size: _chat(model, part[:500]) for size, part in sizes.items()}
    for name, part in {"off-topic": foreign(bench)[:1000], "longest": longest(rows, bench.scaled(100))}.items():
        words = ["label", *model, "--out", out]
        yield (
            f"command/`label`, {name} texts",
            {"small": _cost(bench, part[:1], words), "large": _cost(bench, part, words)},
        )


def tenfold(bench: Bench) -> Measured:
    words = ["label", "--model", bench.model(bench.dialogues), "--out", bench.scratch / "out.jsonl"]
    rows = mixed(bench)
    tenth = bench.scaled(len(rows) // 10)
    sizes = {"start": 1, "small": tenth, "large": 10 * tenth}
    yield "tenfold", {size: _cost(bench, rows[:count], words) for size, count in sizes.items()}


def _cost(bench: Bench, rows: Sequence[Row], words: Sequence[object], ending: str = ".jsonl") -> Figures:
    source = write_rows(rows, bench.scratch / f"in{ending}")
    return run([CLI, *words, source])[0]._asdict() | {"rows": len(rows)}


def _chat(model: Sequence[object], rows: Sequence[Row]) -> Figures:
    lines = "".join(f"{row.speaker}: {row.text}\n" for row in rows)
    return run([CLI, "chat", *model], stdin=lines)[0]._asdict() | {"rows": len(rows)}
