"""One trial: train a model on a corpus, save it, and score the saved folder through the served pipeline."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from nlu_data.corpus import read_conversations
from nlu_data.turns import Conversation
from nlu_server.pipeline import Pipeline
from nlu_trainer.config import Settings, load_recipe

Figures = dict[str, Any]


def without_gate(pipeline: Pipeline) -> Pipeline:
    """The same model with BERT on every turn, against which the cascade is judged."""
    cascade = pipeline.manifest.cascade
    manifest = pipeline.manifest.model_copy(
        update={"cascade": cascade and cascade.model_copy(update={"min_confidence": None})}
    )
    return Pipeline(manifest, pipeline.encoders.tokenizers, pipeline.backend, pipeline.limits)


class Material(NamedTuple):
    """What a trial is scored from."""

    pipeline: Pipeline
    training: list[Conversation]
    test: list[Conversation]


@dataclass(frozen=True)
class Trial:
    name: str
    corpus: str
    measure: Callable[[Material], Figures]
    preset: str = "fast"
    settings: tuple[Settings, ...] = ()
    train_file: str = "train"
    # Whether the corpus's validation file, if it has one, is given to training.
    validated: bool = True
    # Is trained in place of the product.
    peer: str = ""
    # A file of the data folder.
    word_vectors: str = ""
    # Applied to the training and validation data, and to the test data.
    prepare: Callable[[list[Conversation]], list[Conversation]] = list
    prepare_test: Callable[[list[Conversation]], list[Conversation]] = list


def run_trial(trial: Trial, data: Path, split: str) -> Figures:
    import torch

    from benchmarks.speed.peers.accuracy import peer_accuracy
    from nlu_trainer.training import train

    def read(name: str) -> list[Conversation]:
        return read_conversations([data / trial.corpus / f"{name}.jsonl"])

    vectors = {"rmcnn": {"word_vectors": str(data / trial.word_vectors)}} if trial.word_vectors else {}
    recipe = load_recipe(trial.preset, None, *trial.settings, vectors)
    training = trial.prepare(read(trial.train_file))
    if trial.peer:
        return {"top_ranked_accuracy": peer_accuracy(training, read(split), [trial.peer])[trial.peer]}
    validated = trial.validated and (data / trial.corpus / "validation.jsonl").exists()
    validation = trial.prepare(read("validation")) if validated else None
    with tempfile.TemporaryDirectory() as scratch:
        started, spent = time.monotonic(), time.process_time()
        train(training, Path(scratch, "model"), recipe, validation)
        cost = {
            "device": torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU",
            "seconds": round(time.monotonic() - started),
            "cpu_seconds": round(time.process_time() - spent),
        }
        torch.cuda.empty_cache()
        pipeline = Pipeline.load(Path(scratch, "model"))
        return trial.measure(Material(pipeline, training, trial.prepare_test(read(split)))) | cost
