"""The cost of the same turns early and late in a conversation, and among few and many. Each gets a fresh server."""

from collections.abc import Sequence
from itertools import cycle, islice

from benchmarks.speed.bench import Bench, Measured
from benchmarks.speed.driver import CONVERSATIONS, in_step
from benchmarks.speed.serving import serving
from benchmarks.speed.usage import resident_megabytes
from benchmarks.speed.width.inputs import mixed
from benchmarks.speed.workload import Row, dealt
from benchmarks.trials.trial import Figures
from nlu_server.model.manifest import Manifest

_SIZES = {"small": 100, "large": 10_000}
_LONE_TURNS, _CROWD_TURNS = 1000, 10_000
_FILLING_AT_ONCE = 512


def section(bench: Bench) -> Measured:
    rows = mixed(bench)
    window = Manifest.read(bench.model(bench.dialogues)).window
    length, crowd = {}, {}
    for size, count in _SIZES.items():
        count = bench.scaled(count)
        length[size] = _measure(bench, rows, 1, count, bench.scaled(_LONE_TURNS), ["rate"]) | {"count": count}
        # These have been idle since they were filled, so only the second round finds them live.
        rounds = ["resuming_rate", "rate"]
        crowd[size] = _measure(bench, rows, count, window, bench.scaled(_CROWD_TURNS), rounds) | {"count": count}
    yield "flat/length", length
    yield "flat/conversations", crowd


def _measure(
    bench: Bench, rows: Sequence[Row], conversations: int, earlier_turns: int, turns: int, rounds: Sequence[str]
) -> Figures:
    """Each round spreads so many new turns evenly over conversations that each began with so many turns stored."""
    filling = [row._replace(context_only=True) for row in rows[len(rounds) * turns :]]
    earlier = list(islice(cycle(filling), conversations * earlier_turns))
    rates = {}
    with serving(bench.model(bench.dialogues), bench.workload(bench.dialogues).warm_up) as service:
        in_step(service.address, dealt(earlier, conversations, "live"), _FILLING_AT_ONCE)
        for number, name in enumerate(rounds):
            timed = dealt(rows[number * turns : (number + 1) * turns], conversations, "live")
            with service.metered(turns) as figures:
                in_step(service.address, timed, CONVERSATIONS)
            rates[name] = figures["rate"]
        return rates | {"megabytes": resident_megabytes([service.processes["server"]])}
