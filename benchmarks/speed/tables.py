"""The tables of docs/performance.md."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from math import ceil
from typing import NamedTuple

from benchmarks.speed.bench import CORPORA, FEW_SHOT, INTENT_TASKS, TASKS
from benchmarks.speed.peers.roster import BASELINE, PEERS
from benchmarks.speed.serving import HALF
from benchmarks.trials.results import NOT_RUN, Figures, Results, table

PRODUCT = "dialog-nlu"
_SIZED_TURNS_PER_SECOND = 100_000

# Each row's trial and figure.
_SUMMARY = {
    "`label`, turns per CPU second": ("label", "rate"),
    "`label`, including start-up": ("label", "rate_with_start"),
    "Server and Redis, turns per CPU second": ("sdk", "rate"),
    "The same through Triton": ("triton", "rate"),
    "The same for plain `StreamTurns`": ("stream", "rate"),
    "Peak load, turns per second": ("sdk", "per_second"),
    "One client, median ms": ("sdk, one client", "median_ms"),
    "Half of peak load, median ms": ("sdk, half load", "median_ms"),
    "Half of peak load, p99 ms": ("sdk, half load", "p99_ms"),
    "Server start-up, seconds": ("sdk", "ready_seconds"),
    "Server memory, MB": ("sdk", "megabytes"),
    "`export`, seconds": ("export", "seconds"),
}
_BASELINE_RATE, _BASELINE_WAIT = (BASELINE.name, "rate"), (BASELINE.name, "median_ms")
# Each row's trial and figure, and those that it is divided by.
_RATIOS = {
    "Throughput of `label` / baseline's": (("label", "rate"), _BASELINE_RATE),
    "Throughput through the SDK / baseline's": (("sdk", "rate"), _BASELINE_RATE),
    "Throughput of plain `StreamTurns` / baseline's": (("stream", "rate"), _BASELINE_RATE),
    "Throughput through the SDK / Rasa's server's": (("sdk", "rate"), ("rasa", "rate")),
    "Throughput with Triton / without": (("triton", "rate"), ("sdk", "rate")),
    "Peak load with `--processes 2` / with 1": (("two processes", "per_second"), ("one process", "per_second")),
    "One client's median, SDK / baseline's median": (("sdk, one client", "median_ms"), _BASELINE_WAIT),
    "The same, plain `StreamTurns`": (("stream, one client", "median_ms"), _BASELINE_WAIT),
    "p99 at half of peak load, SDK / baseline's median": (("sdk, half load", "p99_ms"), _BASELINE_WAIT),
    "The same p99, plain `StreamTurns`": (("stream, half load", "p99_ms"), _BASELINE_WAIT),
    "Training's CPU time / Rasa's": (("train", "cpu_seconds"), ("rasa", "training_cpu_seconds")),
}
# Each row's trials, as patterns. A row of several trials shows their range.
_COMMANDS = {
    "`label`, any format": ["`label`, .*", "`label --details`"],
    "`label`, off-topic texts": ["`label`, off-topic texts"],
    "`label`, longest texts": ["`label`, longest texts"],
    "`label --server`, client only": ["`label --server`, the client"],
    "`evaluate`": ["`evaluate`"],
    "`evaluate --report`": ["`evaluate --report`"],
    "`sample`": ["`sample`"],
    "`sample --model`": ["`sample --model`"],
    "`chat`": ["`chat`, from a pipe"],
    "`teach`": ["`teach`"],
    "`discover`, a turn log": ["`discover`, a turn log"],
    "`discover`, off-topic texts": ["`discover`, off-topic texts"],
}
_CALLS = {
    "One turn": ["`StreamTurns`", "*`LabelTurn`", "*`say`"],
    "One longest text": ["*, longest texts"],
    "Batch of one": ["*, small"],
    "Batch of 1,000": ["*, large"],
    "Get or delete": ["`Get*", "`Delete*"],
    "One turn, with `--turn-log`": ["turn log: one turn"],
    "One longest text, with `--turn-log`": ["turn log: one longest text"],
    "`label_table`, 10 rows": ["label_table*: small"],
    "`label_table`, 5,000 rows": ["label_table*: large"],
}


class System(NamedTuple):
    title: str
    trial: str
    rate: float
    # Its accuracy minus that of the product's model for the same task, in points. Both are from this benchmark's
    # models, which are not those of docs/accuracy.md.
    gap: float


def tables(results: Results) -> dict[str, str]:
    summary = (
        [title, *(_number(results, f"{trial}/{corpus}", figure) or NOT_RUN for corpus in CORPORA)]
        for title, (trial, figure) in _SUMMARY.items()
    )
    return {
        "summary": table(["", *CORPORA], summary),
        "ratios": _ratios(results),
        "sizing": _sizing(results),
        "peers": _peers(results),
        "rasa": _rasa(results),
        "commands": _commands(results),
        "calls": _calls(results),
        "scaling": _scaling(results),
        "hardware": _hardware(results),
    }


def systems(results: Results, task: str) -> Iterator[System]:
    """The product, and the peers that were trained on the same data."""
    if not (product := results.get(f"label/{task}")):
        return
    titles = {"label": f"{PRODUCT} label", "rasa": "Rasa server"}
    for name, title in (titles | {peer.name: peer.title for peer in (BASELINE, *PEERS)}).items():
        figures = results.get(f"{name}/{task}", {})
        if "accuracy" in figures:
            yield System(title, f"{name}/{task}", figures["rate"], 100 * (figures["accuracy"] - product["accuracy"]))


def _ratios(results: Results) -> str:
    def cell(task: str, parts: Iterable[tuple[str, str]]) -> str:
        ours, theirs = (results.get(f"{trial}/{task}", {}).get(figure) for trial, figure in parts)
        return f"{ours / theirs:.2f}" if ours and theirs else ""

    rows = ([title, *(cell(task, parts) for task in TASKS)] for title, parts in _RATIOS.items())
    return table(["Ratio", *TASKS], rows)


def _peers(results: Results) -> str:
    def row(task: str, system: System) -> list[str]:
        if system.title.startswith(PRODUCT):
            gap, training = "", _number(results, f"train/{task}", "cpu_seconds")
        else:
            gap, training = f"{system.gap:+.1f}", _number(results, system.trial, "training_cpu_seconds")
        return [task, system.title, gap, _rounded(system.rate), _number(results, system.trial, "median_ms"), training]

    header = ["Trained on", "System", "Accuracy gap", "Turns per CPU second", "Median ms", "Training, CPU seconds"]
    return table(header, (row(task, system) for task in INTENT_TASKS for system in systems(results, task)))


def _rasa(results: Results) -> str:
    seconds, megabytes = (_number(results, f"rasa/{FEW_SHOT}", figure) for figure in ("ready_seconds", "megabytes"))
    return f"Rasa's server started in {seconds} seconds and used {megabytes} MB."


def _sizing(results: Results) -> str:
    titles = "Server CPU ms per turn", "Redis CPU ms per turn", "Server cores", "Server memory, GB", "Redis primaries"

    def column(stream: Figures | None) -> list[str]:
        if not stream:
            return [NOT_RUN] * len(titles)
        costs = stream["server_cpu_ms"], stream["redis_cpu_ms"]
        servers, primaries = (ceil(_SIZED_TURNS_PER_SECOND * cost / 1000 / HALF) for cost in costs)
        return [*map(_rounded, costs), *map(str, (servers, ceil(servers * stream["megabytes"] / 1024), primaries))]

    columns = (column(results.get(f"sdk/{corpus}")) for corpus in CORPORA)
    return table([f"{_SIZED_TURNS_PER_SECOND:,} turns per second", *CORPORA], zip(titles, *columns, strict=True))


def _commands(results: Results) -> str:
    def row(title: str, trials: list[Figures]) -> list[str]:
        return [
            title,
            _span(each["small"]["seconds"] for each in trials),
            _span(_marginal_cpu_ms(each["small"], each["large"]) for each in trials),
            _span(each["large"]["megabytes"] for each in trials),
        ]

    rows = (row(title, _matching(results, "command", patterns)) for title, patterns in _COMMANDS.items())
    return table(["Command", "Start-up, seconds", "CPU ms per row", "Peak MB"], rows)


def _calls(results: Results) -> str:
    def row(title: str, calls: list[Figures]) -> list[str]:
        waits = (1000 * call["each"] / call["per_second"] for call in calls)
        return [title, _span(waits), _span(1000 / call["rate"] for call in calls)]

    rows = (row(title, _matching(results, "call", patterns)) for title, patterns in _CALLS.items())
    return table(["Call", "Mean ms", "CPU ms per row"], rows)


def _scaling(results: Results) -> str:
    def row(title: str, trial: str, rate: str = "rate") -> list[str]:
        if not (figures := results.get(f"scaling/{trial}")):
            return [title, NOT_RUN, "", ""]
        pair = figures["small"], figures["large"]
        if trial == "rows":
            sizes, costs = [each["rows"] for each in pair], [_marginal_cpu_ms(figures["start"], each) for each in pair]
        else:
            sizes, costs = [each["count"] for each in pair], [1000 / each[rate] for each in pair]
        cells = map("{:,}".format, sizes), map(_rounded, costs), (_rounded(each["megabytes"]) for each in pair)
        return [title, *map(" to ".join, cells)]

    rows = [
        row("Turns in a conversation", "length"),
        row("Live conversations", "conversations"),
        row("The same, resumed", "conversations", "resuming_rate"),
        row("Rows for `label`", "rows"),
    ]
    return table(["What grows", "Size", "CPU ms per row", "MB"], rows)


def _hardware(results: Results) -> str:
    if not (machine := results.get("machine")):
        return NOT_RUN
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return (
        f"The machine had {machine['cores']} {machine['processor']} cores ({', '.join(machine['flags'])}) and "
        f"{machine['gigabytes']:.0f} GB, and was {machine['busy']:.0%} busy beforehand.\nIt ran {versions}."
    )


def _matching(results: Results, section: str, patterns: list[str]) -> list[Figures]:
    return [each for name, each in results.items() if any(fnmatchcase(name, f"{section}/{p}") for p in patterns)]


def _marginal_cpu_ms(small: Figures, large: Figures) -> float:
    return float(1000 * (large["cpu_seconds"] - small["cpu_seconds"]) / (large["rows"] - small["rows"]))


def _number(results: Results, trial: str, figure: str) -> str:
    """Empty for a figure that the trial does not have."""
    if trial not in results:
        return NOT_RUN
    value = results[trial].get(figure)
    return "" if value is None else _rounded(value)


def _span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return "\N{EN DASH}".join(dict.fromkeys(map(_rounded, ordered[:1] + ordered[-1:]))) or NOT_RUN


def _rounded(value: float) -> str:
    """To three significant digits, which is more than a timing repeats to."""
    return f"{float(f'{value:.3g}'):,g}"
