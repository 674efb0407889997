"""Starts the worker processes, passes signals on, sums their metrics, and ends them all when one ends or hangs.

It restarts none: whatever runs the server restarts it whole, as it would a lone process.
"""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from prometheus_client import REGISTRY, Metric

from nlu_data.errors import UserError

_log = logging.getLogger(__name__)

_PULSE_SECONDS = 2
# An event loop that is silent for this long has hung. A probe would seldom meet it twice running.
_HANG_SECONDS = 30

# Every other metric is a sum.
_COMBINERS: dict[str, Callable[[list[float]], float]] = {
    "nlu_dependency_up": min,
    "nlu_model_info": max,
    "process_start_time_seconds": min,
    "python_info": max,
}


class WorkerPipe:
    """A worker's end of its pipe to the supervisor.

    The worker says that it has loaded its model, is told its ports, and says that it listens. After that it answers
    each question with its metrics. In place of either of the first two it may send the `UserError` that ended it.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def wait_for_ports(self) -> dict[str, int]:
        """Block until every process has its model, or the first to listen would get all of the waiting clients."""
        with _or_die():
            self._connection.send(None)
            ports: dict[str, int] = self._connection.recv()
        return ports

    def report_listening(self) -> None:
        with _or_die():
            self._connection.send(None)
        # On the event loop, so that an answer also shows that the loop is alive.
        asyncio.get_running_loop().add_reader(self._connection.fileno(), self._answer)

    def _answer(self) -> None:
        with _or_die():
            self._connection.recv()
            self._connection.send(list(REGISTRY.collect()))


@contextmanager
def _or_die() -> Iterator[None]:
    """Killing the supervisor kills the server, as it would a lone process, and frees its ports."""
    try:
        yield
    except (EOFError, ConnectionError):
        os._exit(1)


class Supervisor:
    """Make it before any thread or connection: the processes are forked, so that they share what is imported."""

    def __init__(self, count: int, serve: Callable[[WorkerPipe], None]) -> None:
        self._processes: list[BaseProcess] = []
        self._connections: list[Connection] = []
        # The last of each process is kept, so that no total falls when one of them stops.
        self._reports: dict[BaseProcess, list[Metric]] = {}
        self._asking = threading.Lock()
        self._stopping = False
        context = multiprocessing.get_context("fork")
        # A collection would write to the shared objects, and so copy them.
        gc.freeze()
        for _ in range(count):
            ours, theirs = context.Pipe()
            self._connections.append(ours)
            process = context.Process(target=self._run, args=(serve, theirs), daemon=True)
            process.start()
            theirs.close()
            self._processes.append(process)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stop())
        signal.signal(signal.SIGHUP, lambda *_: self._signal(signal.SIGHUP))

    def wait_for_models(self) -> None:
        self._hear_from_all()

    def start_listening(self, ports: dict[str, int]) -> None:
        for connection in self._connections:
            with suppress(ConnectionError):
                connection.send(ports)
        self._hear_from_all()

    def collect(self) -> list[Metric]:
        """The metrics of them all. One that does not answer is killed."""
        with self._asking:
            for process, connection in zip(self._processes, self._connections, strict=True):
                with suppress(EOFError, ConnectionError):
                    connection.send(None)
                    if connection.poll(_HANG_SECONDS):
                        self._reports[process] = connection.recv()
                    else:
                        _log.error("a process hangs", extra={"pid": process.pid})
                        process.kill()
            return sum_metrics(self._reports.values())

    def watch(self, drain_seconds: float) -> None:
        """Return once all have stopped, or raise `UserError` if any did not stop cleanly."""
        while not wait([process.sentinel for process in self._processes], _PULSE_SECONDS):
            self.collect()
        self._stop()
        for process in self._processes:
            process.join(drain_seconds + _HANG_SECONDS)
        for process in self._processes:
            if process.exitcode != 0:
                raise UserError(f"process {process.pid} failed, with status {process.exitcode}")

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.join()

    def _run(self, serve: Callable[[WorkerPipe], None], connection: Connection) -> None:
        # While any process holds these, none can tell that the supervisor has gone.
        for inherited in self._connections:
            inherited.close()
        try:
            serve(WorkerPipe(connection))
        except UserError as error:
            with suppress(ConnectionError):
                connection.send(UserError(str(error)))
            sys.exit(1)

    def _hear_from_all(self) -> None:
        for process, connection in zip(self._processes, self._connections, strict=True):
            try:
                failure = connection.recv()
            except (EOFError, ConnectionError):
                failure = UserError(f"process {process.pid} ended while it was starting")
            if failure:
                raise failure

    def _stop(self) -> None:
        self._signal(signal.SIGTERM)
        self._stopping = True

    def _signal(self, number: int) -> None:
        # A process that has finished draining no longer handles signals, and another would fail it.
        if self._stopping:
            return
        for process in self._processes:
            if process.pid and process.exitcode is None:
                os.kill(process.pid, number)


def sum_metrics(reports: Iterable[Iterable[Metric]]) -> list[Metric]:
    families: dict[str, Metric] = {}
    values: dict[tuple[str, str, tuple[tuple[str, str], ...]], list[float]] = defaultdict(list)
    for report in reports:
        for family in report:
            families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
            for sample in family.samples:
                values[family.name, sample.name, tuple(sample.labels.items())].append(sample.value)
    for (name, sample_name, labels), found in values.items():
        families[name].add_sample(sample_name, dict(labels), _COMBINERS.get(name, sum)(found))
    return list(families.values())
