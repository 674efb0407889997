"""The default model's two heads: the context head, and the fusion head that refines its answer with BERT."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize, pad

from nlu_trainer.network.heads import HeadBatch
from nlu_trainer.network.losses import NO_LABEL, masked_cross_entropy
from nlu_trainer.network.prototypes import Prototypes
from nlu_trainer.recipe import HeadSettings

# Padding, the current speaker, the last other one, the one before, and everyone else.
_RELATIVE_SPEAKERS = 5
# The weight of the auxiliary loss, which predicts a turn's intent from the turns before it.
_EXPECTATION_WEIGHT = 0.3
# The weight of the loss of the class for none of the intents, which has no centre to start from.
_NONE_WEIGHT = 4.0


class ContextHead(nn.Module):
    """Labels the last turn of a window of sentence embeddings.

    Its state holds what the fusion head needs: the turn's embedding, the GRU's state, the logits, and how far each
    intent was expected from the earlier turns alone.
    """

    def __init__(
        self, vector_size: int, intents: int, roles: int, prototypes: int, settings: HeadSettings, none: bool = False
    ) -> None:
        """With `none`, the logits end with the log-odds that the turn means none of the intents."""
        super().__init__()
        self.intents = intents
        self.context = ContextGru(vector_size, roles, settings.context_size)
        self.classifier = Classifier(vector_size, vector_size, settings.context_size, settings.size, intents, none)
        self.expectation = nn.Linear(settings.context_size, intents)
        self.prototypes = Prototypes(intents, prototypes, vector_size)

    def forward(self, vectors: Tensor, speakers: Tensor, roles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        vector, state, before = self.context(vectors, speakers, roles)
        cosines = self.prototypes.cosines(vector)
        logits = self.prototypes.with_votes(self.classifier(vector, vector, state), cosines)
        has_history = (speakers > 0).long().sum(1, keepdim=True) > 1
        # A question has a few likely answers, such as yes, no and a correction, so a probability of 1/4 counts in full.
        expected = (4 * self.expectation(before).softmax(1)).clamp(max=1) * has_history
        return (
            logits,
            self.prototypes(cosines, expected * logits[:, : self.intents].softmax(1)),
            torch.cat([vector, state, logits, expected], dim=1),
        )

    def loss(self, batch: HeadBatch) -> tuple[Tensor, Tensor]:
        """Return the loss, and the GRU's state, on which the fusion head is trained."""
        vector, state, before = self.context(batch.vectors, batch.speakers, batch.roles)
        next_intents = batch.last_labels.masked_fill(~batch.has_own_history, NO_LABEL)
        auxiliary = masked_cross_entropy(self.expectation(before), next_intents)
        main = self.classifier.loss(self.classifier(vector, vector, state), batch)
        return main + _EXPECTATION_WEIGHT * auxiliary, state


class FusionHead(nn.Module):
    """Classifies from both encoders' embeddings and the context, and blends its logits with the context head's."""

    share: Tensor

    def __init__(
        self, rmcnn_size: int, vector_size: int, intents: int, prototypes: int, settings: HeadSettings, none: bool
    ) -> None:
        super().__init__()
        self.intents = intents
        self.parts = [rmcnn_size, settings.context_size, intents + none, intents]
        self.classifier = Classifier(
            vector_size, vector_size + rmcnn_size, settings.context_size, settings.size, intents, none
        )
        self.prototypes = Prototypes(intents, prototypes, vector_size)
        # This head's weight in the blend. Calibration fits it, because only held-out data shows which head to trust.
        self.register_buffer("share", torch.tensor(0.5))

    def classify(self, bert: Tensor, rmcnn: Tensor, context: Tensor) -> Tensor:
        logits: Tensor = self.classifier(bert, torch.cat([bert, rmcnn], dim=1), context)
        return logits

    def forward(self, state: Tensor, vector: Tensor) -> tuple[Tensor, Tensor]:
        rmcnn, context, first_logits, expected = state.split(self.parts, dim=1)
        logits = self.share * self.classify(vector, rmcnn, context) + (1 - self.share) * first_logits
        cosines = self.prototypes.cosines(vector)
        logits = self.prototypes.with_votes(logits, cosines)
        return logits, self.prototypes(cosines, expected * logits[:, : self.intents].softmax(1))


class ContextGru(nn.Module):
    """A unidirectional GRU over the window's turns, so that padding on the right changes nothing."""

    def __init__(self, vector_size: int, roles: int, size: int) -> None:
        super().__init__()
        self.project = nn.Linear(vector_size, size)
        self.speakers = nn.Embedding(_RELATIVE_SPEAKERS, size)
        self.roles = nn.Embedding(roles + 1, size)
        self.dropout = nn.Dropout(0.15)
        self.gru = nn.GRU(size, size, batch_first=True)
        # Unit vectors have small components, so larger weights are needed to reach the scale that a GRU expects.
        nn.init.normal_(self.project.weight, std=0.5)
        nn.init.normal_(self.speakers.weight, std=0.1)
        nn.init.normal_(self.roles.weight, std=0.1)

    def forward(self, vectors: Tensor, speakers: Tensor, roles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the last turn's embedding, and the states after it and before it (zero for a first turn)."""
        relative = self.speakers(speakers.clamp(max=self.speakers.num_embeddings - 1))
        states = self.gru(self.dropout(self.project(vectors) + relative + self.roles(roles)))[0]
        length = (speakers > 0).long().sum(1, keepdim=True)
        positions = torch.ones_like(speakers).cumsum(1)
        last, before = (positions == length).unsqueeze(2), (positions == length - 1).unsqueeze(2)
        return (vectors * last).sum(1), (states * last).sum(1), (states * before).sum(1)


class Classifier(nn.Module):
    """A cosine classifier with one centre for each intent, plus a residual from the context that starts at zero.

    The class for none of the intents has no centre, since its turns have nothing in common. Its logit is the log-odds
    against all intents together, so learning it does not change their order.
    """

    def __init__(
        self, vector_size: int, feature_size: int, context_size: int, size: int, intents: int, none: bool
    ) -> None:
        super().__init__()
        self.none = int(none)
        self.scale = 16.0
        self.centres = nn.Parameter(torch.randn(intents, vector_size))
        self.words = nn.Linear(feature_size, size)
        self.context = nn.Linear(context_size, size)
        self.dropout = nn.Dropout(0.15)
        self.correction = nn.Linear(2 * size, intents + none)
        nn.init.normal_(self.words.weight, std=0.5)
        nn.init.zeros_(self.correction.weight)
        nn.init.zeros_(self.correction.bias)

    def cosines(self, vector: Tensor) -> Tensor:
        return normalize(vector, dim=1) @ normalize(self.centres, dim=1).t()

    def loss(self, logits: Tensor, batch: HeadBatch) -> Tensor:
        loss = masked_cross_entropy(logits[:, : len(self.centres)], batch.last_labels)
        if self.none:
            loss = loss + _NONE_WEIGHT * binary_cross_entropy_with_logits(logits[:, -1], batch.means_none.float())
        return loss

    def forward(self, vector: Tensor, features: Tensor, state: Tensor) -> Tensor:
        words, context = self.words(features), self.context(state)
        # The product lets "yes" mean one thing after one question and another thing after another.
        joint = torch.cat([(words + context).relu(), words * context.tanh()], dim=1)
        logits: Tensor = pad(self.scale * self.cosines(vector), [0, self.none]) + self.correction(self.dropout(joint))
        return logits
