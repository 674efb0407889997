"""A network that is still in memory, behind the pipeline that will serve it."""

from collections.abc import Mapping

import torch

from nlu_server.model.graphs import Array, Grouping, Tensors
from nlu_server.model.manifest import Calibration, Cascade, EncoderSpec, Manifest
from nlu_server.model.tokenizer import TextTokenizer
from nlu_server.pipeline import Pipeline
from nlu_trainer.fit.setup import Start
from nlu_trainer.network.model import Network

TOKENIZER_FILES = {"bert": "tokenizer.json", "words": "words.json"}


class EagerBackend:
    def __init__(self, network: Network) -> None:
        self._network = network

    def grouping(self, graph: str) -> Grouping:
        return Grouping()

    @torch.no_grad()
    def run(self, graph: str, inputs: Mapping[str, Array]) -> Tensors:
        tensors = {name: torch.tensor(array, device=self._network.device) for name, array in inputs.items()}
        return {name: output.cpu().numpy() for name, output in self._network.run(graph, tensors).items()}

    def check(self) -> None:
        """Modules in this process are always available."""

    def close(self) -> None:
        """The network belongs to the caller."""


def in_memory(network: Network, start: Start, manifest: Manifest | None = None) -> Pipeline:
    """Without a manifest it is not yet calibrated: it has no version, and every turn fails its gate."""
    return Pipeline(manifest or _describe(network, start), readers_by_file(start), EagerBackend(network))


def readers_by_file(start: Start) -> dict[str, TextTokenizer]:
    return {_tokenizer_file(start, name): reader for name, reader in start.readers.items()}


def _tokenizer_file(start: Start, encoder: str) -> str:
    return TOKENIZER_FILES[start.recipe.rmcnn.tokens if encoder == "rmcnn" else "bert"]


def _describe(network: Network, start: Start) -> Manifest:
    head, vocabulary = start.recipe.head, start.vocabulary
    encoders = {
        name: EncoderSpec(
            name=name,
            tokenizer=_tokenizer_file(start, name),
            max_tokens=start.readers[name].max_tokens,
            size=encoder.size,
        )
        for name, encoder in network.encoders.items()
    }
    cascade = None
    if network.fusion:
        cascade = Cascade(encoder=encoders["bert"], calibration=Calibration(), min_confidence=None, min_scope_score=0.0)
    return Manifest(
        model_version="unsaved",
        intents=vocabulary.intents,
        roles=vocabulary.roles,
        context_only_roles=vocabulary.context_only_roles,
        window=head.window,
        encoders=tuple(encoders[name] for name in network.on_every_turn),
        calibration=Calibration(),
        cascade=cascade,
        scope_threshold=None,
        looks_ahead=head.kind == "seq2seq" and head.window > 1,
        lexicon=tuple(start.lexicon),
    )
