"""A network that is still in memory, behind the pipeline that will serve it."""

from collections.abc import Mapping, Sequence

import torch

from nlu_server.backends import Array
from nlu_server.manifest import Calibration, Cascade, EncoderSpec, Manifest
from nlu_trainer.network.model import Network
from nlu_trainer.vocabulary import Vocabulary

TOKENIZER_FILE = "tokenizer.json"


class EagerBackend:
    def __init__(self, network: Network) -> None:
        self._network = network

    @torch.no_grad()
    def run(self, graph: str, inputs: Mapping[str, Array]) -> Sequence[Array]:
        tensors = {name: torch.tensor(array, device=self._network.device) for name, array in inputs.items()}
        outputs = self._network.graphs[graph](**tensors)
        return [output.cpu().numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]

    def check(self) -> None:
        """Modules in this process are always available."""

    def close(self) -> None:
        """The network belongs to the caller."""


def describe(network: Network, vocabulary: Vocabulary) -> Manifest:
    """The network's manifest before calibration: it has no version, and every turn fails its gate."""
    sizes = network.architecture.sizes
    rmcnn, bert = (
        EncoderSpec(name=name, tokenizer=TOKENIZER_FILE, max_tokens=sizes.max_tokens, size=network.bert.size)
        for name in ("rmcnn", "bert")
    )
    cascade = Cascade(encoder=bert, calibration=Calibration(), min_confidence=2.0, min_scope_score=0.0)
    return Manifest(
        model_version="unsaved",
        intents=vocabulary.intents,
        roles=vocabulary.roles,
        context_only_roles=vocabulary.context_only_roles,
        window=sizes.window,
        encoders=(rmcnn,) if sizes.cascade else (rmcnn, bert),
        calibration=Calibration(),
        cascade=cascade if sizes.cascade else None,
        scope_threshold=None,
    )
