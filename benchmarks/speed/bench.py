"""What a run works on: the corpora, a cache of trained models, and the inputs that are drawn from the corpora."""

import json
import os
import random
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.costs import Cost, run
from benchmarks.speed.workload import Row, Workload, conversations_of, read_rows
from benchmarks.trials.results import Figures
from harness.servers import CLI
from nlu_server.limits import Limits

CORPORA = ("banking77", "sgd")
FEW_SHOT = "banking77-10shot"
ENTITIES = "snips_entities"
# The peers find no entities, so only the speed baseline is run on that task.
INTENT_TASKS = (*CORPORA, FEW_SHOT)
TASKS = (*INTENT_TASKS, ENTITIES)

_POOLS = ("OMP", "OPENBLAS", "MKL", "RAYON")
ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in _POOLS} | {"TOKENIZERS_PARALLELISM": "false"}

# What a section yields: each result under its name, as soon as it is known.
Measured = Iterator[tuple[str, Figures]]


class Trained(NamedTuple):
    model: Path
    # None for a model that was trained elsewhere.
    cost: Cost | None


def cached(folder: Path, train: Callable[[Path], Cost]) -> Trained:
    """`train` writes the model at the path that it is given. The cost is saved last, so it marks a whole model."""
    model, record = folder / "model", folder / "cost.json"
    if not record.exists():
        print(f"Training {folder.name}", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        record.write_text(json.dumps(train(model)._asdict()))
    return Trained(model, Cost(**json.loads(record.read_text())))


@dataclass(frozen=True)
class Bench:
    data: Path
    cache: Path
    scratch: Path
    # By task: models to use instead of training them.
    models: Mapping[str, Path] = field(default_factory=dict)
    corpora: tuple[str, ...] = CORPORA
    # `label`, peak load and half of peak load are the median of so many runs. The rest are single runs.
    repeats: int = 5
    # The input sizes of the commands, calls and scaling sections are multiplied by it.
    scale: float = 1

    @property
    def dialogues(self) -> str:
        """The corpus of the commands, calls and scaling sections."""
        return self.corpora[-1]

    def file(self, task: str, split: str) -> Path:
        corpus, _, shots = task.partition("-")
        return self.data / corpus / (f"train_{shots}.jsonl" if shots and split == "train" else f"{split}.jsonl")

    def workload(self, task: str) -> Workload:
        return Workload.read(self.file(task, "test"), self.file(task, "train"))

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    def model(self, task: str) -> Path:
        return self.trained(task).model

    def trained(self, task: str) -> Trained:
        def train(model: Path) -> Cost:
            validation = self.file(task, "validation")
            options = ["--validation", validation] if task != FEW_SHOT and validation.exists() else []
            # Like the peers, whose CPU time it is compared with.
            env = os.environ | ONE_THREAD
            return run([CLI, "train", self.file(task, "train"), "--out", model, *options], env)[0]

        if task in self.models:
            return Trained(self.models[task], None)
        return cached(self.cache / f"product-{task}", train)


def shuffled_dialogues(bench: Bench) -> list[Row]:
    """All of the dialogue corpus, shuffled by conversation, so that any part of it is as hard as any other."""
    files = [bench.file(bench.dialogues, split) for split in ("train", "validation", "test")]
    conversations = conversations_of(read_rows(*files))
    random.Random(0).shuffle(conversations)
    distinct: dict[str, Row] = {}
    for turns in conversations:
        for row in turns:
            distinct.setdefault(row.text.casefold(), row)
    return list(distinct.values())


def off_topic(bench: Bench) -> list[Row]:
    """Sentences of another corpus, most of which need BERT."""
    return [row._replace(speaker="user") for row in bench.workload(bench.corpora[0]).counted]


def longest(rows: list[Row], count: int) -> list[Row]:
    """Texts as long as a server takes."""
    chance, limit = random.Random(0), Limits.max_text_characters
    texts = (" ".join(row.text for row in chance.choices(rows, k=limit // 10))[:limit] for _ in range(count))
    return [Row("", "user", text, None, True) for text in texts]
