"""Runs a network that is still in memory through the serving pipeline, so that calibration sees what serving will."""

from collections.abc import Mapping

import torch

from nlu_server.model.graphs import BERT_GRAPH, RMCNN_GRAPH, Array, Grouping, Tensors
from nlu_server.model.manifest import Calibration, Cascade, EncoderSpec, Manifest, Tagging
from nlu_server.model.tokenizer import TextTokenizer
from nlu_server.pipeline import Pipeline
from nlu_trainer.fit.setup import TrainingSetup
from nlu_trainer.network.model import Network

# By the kind of tokens, as `rmcnn.tokens` names them.
TOKENIZER_FILES = {"bert": "tokenizer.json", "words": "words.json"}


def in_memory_pipeline(network: Network, setup: TrainingSetup, manifest: Manifest | None = None) -> Pipeline:
    """Without `manifest`, the pipeline is uncalibrated: it has no version, and every turn takes the second pass."""
    manifest = manifest or _uncalibrated_manifest(network, setup)
    resolver = setup.entities.resolver if setup.entities else None
    return Pipeline(manifest, tokenizers_by_file(setup), TorchBackend(network), resolver=resolver)


def tokenizers_by_file(setup: TrainingSetup) -> dict[str, TextTokenizer]:
    return {_tokenizer_file(setup, name): tokenizer for name, tokenizer in setup.tokenizers.items()}


def _tokenizer_file(setup: TrainingSetup, encoder: str) -> str:
    return TOKENIZER_FILES[setup.recipe.rmcnn.tokens if encoder == RMCNN_GRAPH else "bert"]


def _uncalibrated_manifest(network: Network, setup: TrainingSetup) -> Manifest:
    head, label_space = setup.recipe.head, setup.label_space
    encoders = {
        name: EncoderSpec(
            name=name,
            tokenizer=_tokenizer_file(setup, name),
            max_tokens=setup.tokenizers[name].max_tokens,
            size=encoder.size,
        )
        for name, encoder in network.encoders.items()
    }
    cascade = None
    if network.fusion:
        bert = encoders[BERT_GRAPH]
        cascade = Cascade(encoder=bert, calibration=Calibration())
    tagging = None
    if network.tagger and setup.entities:
        tagging = Tagging(
            classes=label_space.entity_classes,
            repeated=label_space.repeated_entities,
            start_trims=setup.entities.edges.start_trims,
            end_trims=setup.entities.edges.end_trims,
            reads_bert=bool(network.bert_tagger),
        )
    return Manifest(
        model_version="unsaved",
        intents=label_space.intents,
        roles=label_space.roles,
        context_only_roles=label_space.context_only_roles,
        window=head.window,
        encoders=tuple(encoders[name] for name in network.on_every_turn),
        calibration=Calibration(),
        cascade=cascade,
        scope_threshold=None,
        looks_ahead=head.kind == "seq2seq" and head.window > 1,
        short_reply_intents=label_space.short_reply_intents,
        usual_words=label_space.usual_words,
        entity_types=setup.entities.rules.types if setup.entities else {},
        tagging=tagging,
        lexicon=tuple(setup.lexicon),
    )


class TorchBackend:
    """A `Backend` that runs the torch modules themselves."""

    remote_graphs = frozenset[str]()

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
