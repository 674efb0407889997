"""The cost of the same turns early and late in a conversation, and among few and many conversations.

Each size gets a fresh server. Every live conversation has a full window stored, and they speak in rotation, which is
the worst order for the server's cache.
"""

from collections.abc import Sequence
from itertools import cycle, islice

from benchmarks.speed.bench import Bench, Measured, shuffled_dialogues
from benchmarks.speed.costs import resident_megabytes
from benchmarks.speed.driver import CONVERSATIONS, closed_loop
from benchmarks.speed.serving import serving
from benchmarks.speed.workload import Row, round_robin
from benchmarks.trials.results import Figures
from nlu_server.model.manifest import Manifest

_SIZES = {"small": 100, "large": 10_000}
_LENGTH_TURNS, _CONCURRENT_TURNS = 1000, 10_000
_FILLING_AT_ONCE = 512


def section(bench: Bench) -> Measured:
    rows = shuffled_dialogues(bench)
    window = Manifest.read(bench.model(bench.dialogues)).window
    length, concurrent = {}, {}
    for size, count in _SIZES.items():
        count = bench.scaled(count)
        length[size] = _measure(bench, rows, 1, count, bench.scaled(_LENGTH_TURNS), ["rate"]) | {"count": count}
        # These have been idle since they were filled, so only the second round finds them live.
        rounds = ["resuming_rate", "rate"]
        concurrent[size] = _measure(bench, rows, count, window, bench.scaled(_CONCURRENT_TURNS), rounds) | {
            "count": count
        }
    yield "scaling/length", length
    yield "scaling/conversations", concurrent


def _measure(
    bench: Bench, rows: Sequence[Row], conversations: int, earlier_turns: int, turns: int, rounds: Sequence[str]
) -> Figures:
    """Each round spreads so many new turns evenly over conversations that each began with so many turns stored."""
    filling = [row._replace(context_only=True) for row in rows[len(rounds) * turns :]]
    earlier = list(islice(cycle(filling), conversations * earlier_turns))
    rates = {}
    with serving(bench.model(bench.dialogues), bench.workload(bench.dialogues).warm_up) as service:
        closed_loop(service.address, round_robin(earlier, conversations, "live"), _FILLING_AT_ONCE)
        for number, name in enumerate(rounds):
            timed = round_robin(rows[number * turns : (number + 1) * turns], conversations, "live")
            with service.metered(turns) as figures:
                closed_loop(service.address, timed, CONVERSATIONS)
            rates[name] = figures["rate"]
        return rates | {"megabytes": resident_megabytes([service.processes["server"]])}
