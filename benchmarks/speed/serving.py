"""A fresh server with a Redis of its own, warmed up, and what the two spend."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.speed.driver import CONVERSATIONS, in_step
from benchmarks.speed.usage import cpu_seconds
from benchmarks.speed.workload import Row, dealt
from benchmarks.trials.trial import Figures
from harness.servers import Redis, Server


class Service(NamedTuple):
    server: Any
    ready_seconds: float
    # By part. The load driver is none of them.
    processes: dict[str, int]

    @property
    def address(self) -> str:
        return str(self.server.address)

    @contextmanager
    def metered(self, turns: int) -> Iterator[Figures]:
        """The figures are there once the block, which sends so many turns, has ended."""
        figures: Figures = {}
        before, started = self._spent(), time.perf_counter()
        yield figures
        figures["per_second"] = turns / (time.perf_counter() - started)
        costs = {f"{part}_cpu_ms": 1000 * (spent - before[part]) / turns for part, spent in self._spent().items()}
        figures |= costs | {"rate": 1000 / sum(costs.values())}

    def _spent(self) -> dict[str, float]:
        return {part: cpu_seconds([pid]) for part, pid in self.processes.items()}


@contextmanager
def serving(model: Path, warm_up: Sequence[Row], triton: Any = None) -> Iterator[Service]:
    with Redis() as redis:
        started = time.perf_counter()
        with Server(model, redis=redis.url, http_port=0, triton=triton and triton.address) as server:
            ready = time.perf_counter() - started
            in_step(server.address, dealt(warm_up, CONVERSATIONS, "warm-up"), CONVERSATIONS)
            processes = {"server": server.process.pid, "redis": redis.process.pid}
            yield Service(server, ready, processes | ({"triton": triton._process.pid} if triton else {}))
