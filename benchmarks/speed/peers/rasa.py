"""Rasa with its default pipeline, behind its own HTTP server. It is timed on banking77 10-shot."""

import asyncio
import json
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import aiohttp

from benchmarks.speed.bench import FEW_SHOT, Bench, Measured, Trained, cached
from benchmarks.speed.costs import Cost, cpu_seconds, resident_megabytes, run
from benchmarks.speed.driver import CONVERSATIONS
from benchmarks.speed.peers.roster import install
from benchmarks.speed.workload import Row, even_sample, read_rows
from harness.rasa_bot import STARTING_SECONDS, rasa_environment
from harness.servers import LOOPBACK, Process, free_port, wait_until

_ONE_THREAD = {"TF_INTRA_OP_PARALLELISM_THREADS": "1", "TF_INTER_OP_PARALLELISM_THREADS": "1"}
_SINGLES = 100


class RasaServer(Process):  # type: ignore[misc]
    def __init__(self, model: Path) -> None:
        self.port = free_port()
        self._model = model

    def start(self) -> None:
        command = [install("rasa") / "rasa", "run", "--enable-api", "--model", self._model]
        command += ["--interface", LOOPBACK, "--port", self.port]
        self._spawn(["env", "-C", self.folder, *command], rasa_environment(self.folder, **_ONE_THREAD))
        wait_until(lambda: self.process.poll() is not None or self._is_up(), "Rasa", STARTING_SECONDS)
        if not self._is_up():
            raise RuntimeError(f"Rasa ended:\n{self.output}")

    def _is_up(self) -> bool:
        return "Rasa server is up and running" in self.output


def train_rasa(examples: Sequence[object], model: Path) -> Cost:
    """The examples are in Rasa's JSON form. The model's parent folder becomes the project."""
    folder = model.parent
    (folder / "nlu.json").write_text(json.dumps({"rasa_nlu_data": {"common_examples": examples}}))
    (folder / "config.yml").write_text("recipe: default.v1\nlanguage: en\npipeline: null\n")
    command = [install("rasa") / "rasa", "train", "nlu", "--nlu", "nlu.json", "--out", model]
    return run(command, rasa_environment(folder, **_ONE_THREAD), folder)[0]


def trained(bench: Bench) -> Trained:
    def train(model: Path) -> Cost:
        rows = read_rows(bench.file(FEW_SHOT, "train"))
        return train_rasa([{"text": row.text, "intent": row.intent} for row in rows], model)

    return cached(bench.cache / f"rasa-{FEW_SHOT}", train)


def section(bench: Bench) -> Measured:
    model, cost = trained(bench)
    workload = bench.workload(FEW_SHOT)
    started = time.perf_counter()
    with RasaServer(model) as server:
        ready, processes = time.perf_counter() - started, [server.process.pid]
        asyncio.run(_parse(server.address, workload.warm_up[:32], 1))
        spent = cpu_seconds(processes)
        answers = asyncio.run(_parse(server.address, workload.counted, CONVERSATIONS))
        rate = len(answers) / (cpu_seconds(processes) - spent)
        singles = asyncio.run(_parse(server.address, even_sample(workload.counted, _SINGLES), 1))
        figures = {
            "rate": rate,
            "accuracy": workload.accuracy(intent for intent, _ in answers),
            "median_ms": 1000 * median(wait for _, wait in singles),
            "ready_seconds": ready,
            "megabytes": resident_megabytes(processes),
            "training_cpu_seconds": cost and cost.cpu_seconds,
        }
    yield f"rasa/{FEW_SHOT}", figures


async def _parse(address: str, rows: list[Row], connections: int) -> list[tuple[str, float]]:
    """Each row's top-ranked intent and its wait, over connections that are kept alive."""
    answers: dict[int, tuple[str, float]] = {}

    async def call(session: aiohttp.ClientSession, waiting: Iterator[tuple[int, Row]]) -> None:
        for place, row in waiting:
            started = time.perf_counter()
            async with session.post("/model/parse", json={"text": row.text}) as response:
                ranking = (await response.json())["intent_ranking"]
            best = next(each["name"] for each in ranking if each["name"] != "nlu_fallback")
            answers[place] = best, time.perf_counter() - started

    waiting = enumerate(rows)
    async with aiohttp.ClientSession(f"http://{address}", raise_for_status=True) as session:
        await asyncio.gather(*(call(session, waiting) for _ in range(connections)))
    return [answers[place] for place in range(len(rows))]
