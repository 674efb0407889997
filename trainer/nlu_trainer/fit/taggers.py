"""Trains the first pass's tagger, and gives the loss with which BERT learns to tag while it learns the intents."""

from collections.abc import Iterator

import torch
from torch import Tensor

from nlu_server.model.graphs import TAGGER_GRAPH
from nlu_trainer.data.tagging_set import TaggingSet
from nlu_trainer.device import to_device
from nlu_trainer.fit.embedding import token_states
from nlu_trainer.fit.loop import minimise
from nlu_trainer.network.heads.tagger import TaggerHead, tagging_loss
from nlu_trainer.network.model import Network
from nlu_trainer.progress import Reporter

# The logit with which a class starts under an intent that never has it.
_UNSEEN = -4.0
# The weight of the tags' loss beside that of the intents.
_BERT_WEIGHT = 0.5


def fit_tagger(network: Network, dataset: TaggingSet, reporter: Reporter) -> None:
    tagger, effort = network.tagger, network.recipe.tagger.effort
    assert tagger
    _start_prior(tagger.head, dataset)
    batches = _batches(network, dataset, effort.batch_size)

    def loss() -> Tensor:
        batch = next(batches)
        return tagging_loss(network.run(TAGGER_GRAPH, batch)["tags"], batch["tags"])

    steps = effort.steps(len(dataset))
    minimise(loss, {tagger: effort}, steps, reporter.track(range(steps), "Training the tagger"))


class BertTagging:
    """The batches and the loss of BERT's tagger. The first tagger, which embeds the questions, is already trained."""

    def __init__(self, network: Network, dataset: TaggingSet) -> None:
        assert network.bert and network.tagger and network.bert_tagger
        self._bert, self._first, self.head = network.bert, network.tagger, network.bert_tagger
        _start_prior(self.head, dataset)
        effort = network.recipe.tagger.bert_effort
        self.steps = effort.steps(len(dataset))
        self.batches = _batches(network, dataset, effort.batch_size)

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        with torch.no_grad():
            question = self._first.embed_question(batch["question_ids"], batch["question_lengths"])
        tokens = token_states(self._bert, batch["ids"], batch["lengths"])
        tags = self.head(tokens, batch["lengths"], batch["features"], batch["intents"], question)
        return _BERT_WEIGHT * tagging_loss(tags, batch["tags"])


def _start_prior(head: TaggerHead, dataset: TaggingSet) -> None:
    prior = head.prior.weight.data.zero_()
    prior[1:-1] = _UNSEEN * to_device(~dataset.classes_of_intents(), prior.device)


def _batches(network: Network, dataset: TaggingSet, size: int) -> Iterator[dict[str, Tensor]]:
    for batch in dataset.batches(min(size, len(dataset))):
        yield {name: to_device(array, network.device) for name, array in batch.items()}
