"""What a run works on: corpora, the product's models, and how much of everything to do."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.speed.cache import Trained, cached
from benchmarks.speed.costs import Cost, run
from benchmarks.speed.workload import Workload
from benchmarks.trials.trial import Figures
from harness.servers import CLI

CORPORA = ("banking77", "sgd")
FEW_SHOT = "banking77-10shot"
TASKS = (*CORPORA, FEW_SHOT)

_POOLS = ("OMP", "OPENBLAS", "MKL", "RAYON")
ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in _POOLS} | {"TOKENIZERS_PARALLELISM": "false"}

# What a section yields: each result under its name, as soon as it is known.
Measured = Iterator[tuple[str, Figures]]


@dataclass(frozen=True)
class Bench:
    data: Path
    cache: Path
    scratch: Path
    # By task: models to use instead of training them.
    models: Mapping[str, Path] = field(default_factory=dict)
    corpora: tuple[str, ...] = CORPORA
    repeats: int = 5
    # The sizes of the width sections are multiplied by it.
    scale: float = 1

    @property
    def dialogues(self) -> str:
        """The corpus of the width sections."""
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
            env = os.environ | ONE_THREAD if task == FEW_SHOT else None
            return run([CLI, "train", self.file(task, "train"), "--out", model, *options], env)[0]

        if task in self.models:
            return Trained(self.models[task], None)
        return cached(self.cache / f"product-{task}", train)
