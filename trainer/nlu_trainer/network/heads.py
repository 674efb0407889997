"""The context head, the fusion head that refines it with BERT, and Ren and Xue's dense head."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from nlu_trainer.network.layers import last_place
from nlu_trainer.network.losses import NO_LABEL, Lesson, surprise
from nlu_trainer.network.prototypes import Prototypes
from nlu_trainer.recipe import HeadSettings

# Padding, the current speaker, the last other one, the one before, and everyone else.
_RELATIVE_SPEAKERS = 5

_EXPECTATION_WEIGHT = 0.3


class Classifier(nn.Module):
    """Cosines to one centre for each intent, plus a correction that reads the context and starts at zero."""

    def __init__(self, vector_size: int, feature_size: int, context_size: int, size: int, intents: int) -> None:
        super().__init__()
        self.scale = 16.0
        self.centres = nn.Parameter(torch.randn(intents, vector_size))
        self.words = nn.Linear(feature_size, size)
        self.context = nn.Linear(context_size, size)
        self.dropout = nn.Dropout(0.15)
        self.correction = nn.Linear(2 * size, intents)
        nn.init.normal_(self.words.weight, std=0.5)
        nn.init.zeros_(self.correction.weight)
        nn.init.zeros_(self.correction.bias)

    def cosines(self, vector: Tensor) -> Tensor:
        return normalize(vector, dim=1) @ normalize(self.centres, dim=1).t()

    def forward(self, vector: Tensor, features: Tensor, state: Tensor) -> Tensor:
        words, context = self.words(features), self.context(state)
        # The product lets "yes" mean one thing after one question and another thing after another.
        joint = torch.cat([(words + context).relu(), words * context.tanh()], dim=1)
        logits: Tensor = self.scale * self.cosines(vector) + self.correction(self.dropout(joint))
        return logits


class Context(nn.Module):
    """A one-way GRU over the window, so that the padding after it changes nothing."""

    def __init__(self, vector_size: int, roles: int, size: int) -> None:
        super().__init__()
        self.project = nn.Linear(vector_size, size)
        self.speakers = nn.Embedding(_RELATIVE_SPEAKERS, size)
        self.roles = nn.Embedding(roles + 1, size)
        self.dropout = nn.Dropout(0.15)
        self.gru = nn.GRU(size, size, batch_first=True)
        # Unit vectors have tiny components; this brings the projections to the scale that a GRU expects.
        nn.init.normal_(self.project.weight, std=0.5)
        nn.init.normal_(self.speakers.weight, std=0.1)
        nn.init.normal_(self.roles.weight, std=0.1)

    def forward(self, vectors: Tensor, speakers: Tensor, roles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the last turn's vector, the state after it, and the state before it (zero if it is the first)."""
        relative = self.speakers(speakers.clamp(max=self.speakers.num_embeddings - 1))
        states = self.gru(self.dropout(self.project(vectors) + relative + self.roles(roles)))[0]
        length = (speakers > 0).long().sum(1, keepdim=True)
        places = torch.ones_like(speakers).cumsum(1)
        last, before = (places == length).unsqueeze(2), (places == length - 1).unsqueeze(2)
        return (vectors * last).sum(1), (states * last).sum(1), (states * before).sum(1)


class ContextHead(nn.Module):
    """Labels the last turn of a window of vectors."""

    def __init__(self, vector_size: int, intents: int, roles: int, prototypes: int, settings: HeadSettings) -> None:
        super().__init__()
        self.context = Context(vector_size, roles, settings.context_size)
        self.classifier = Classifier(vector_size, vector_size, settings.context_size, settings.size, intents)
        self.expectation = nn.Linear(settings.context_size, intents)
        self.prototypes = Prototypes(intents, prototypes, vector_size)

    def forward(self, vectors: Tensor, speakers: Tensor, roles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        vector, state, before = self.context(vectors, speakers, roles)
        cosines = self.prototypes.cosines(vector)
        logits = self.classifier(vector, vector, state) + self.prototypes.votes(cosines)
        has_history = (speakers > 0).long().sum(1, keepdim=True) > 1
        # A question has a few natural answers, such as yes, no and a correction, and each is fully expected.
        expected = (4 * self.expectation(before).softmax(1)).clamp(max=1) * has_history
        return (
            logits,
            self.prototypes(cosines, expected * logits.softmax(1)),
            torch.cat([vector, state, logits, expected], dim=1),
        )

    def loss(self, lesson: Lesson) -> tuple[Tensor, Tensor]:
        """Also returns the context's state, which the fusion head learns from."""
        vector, state, before = self.context(lesson.vectors, lesson.speakers, lesson.roles)
        expected = surprise(self.expectation(before), lesson.last_labels.masked_fill(~lesson.in_place, NO_LABEL))
        own = surprise(self.classifier(vector, vector, state), lesson.last_labels)
        return own + _EXPECTATION_WEIGHT * expected, state


class FusionHead(nn.Module):
    """Reads both encoders' vectors and the context, speakers included, and blends its logits with the first head's."""

    share: Tensor

    def __init__(
        self, rmcnn_size: int, vector_size: int, intents: int, prototypes: int, settings: HeadSettings
    ) -> None:
        super().__init__()
        self.parts = [rmcnn_size, settings.context_size, intents, intents]
        self.classifier = Classifier(
            vector_size, vector_size + rmcnn_size, settings.context_size, settings.size, intents
        )
        self.prototypes = Prototypes(intents, prototypes, vector_size)
        # The two paths start as equals. Only held-out rows can tell how far to trust each, so calibration sets this.
        self.register_buffer("share", torch.tensor(0.5))

    def classify(self, bert: Tensor, rmcnn: Tensor, context: Tensor) -> Tensor:
        logits: Tensor = self.classifier(bert, torch.cat([bert, rmcnn], dim=1), context)
        return logits

    def forward(self, state: Tensor, vector: Tensor) -> tuple[Tensor, Tensor]:
        rmcnn, context, first_logits, expected = state.split(self.parts, dim=1)
        logits = self.share * self.classify(vector, rmcnn, context) + (1 - self.share) * first_logits
        cosines = self.prototypes.cosines(vector)
        logits = logits + self.prototypes.votes(cosines)
        return logits, self.prototypes(cosines, expected * logits.softmax(1))


class DenseHead(nn.Module):
    def __init__(self, vector_size: int, intents: int, roles: int, prototypes: int, settings: HeadSettings) -> None:
        super().__init__()
        self.hidden = nn.Linear(vector_size, settings.size)
        # A row of this table is the layer's weights for a one-hot role.
        self.roles = nn.Embedding(roles + 1, settings.size)
        self.reads_speaker = int(settings.speaker)
        self.output = nn.Linear(settings.size, intents)
        self.prototypes = Prototypes(intents, prototypes, vector_size)
        # Unit vectors have tiny components; this brings them to where tanh bends.
        nn.init.normal_(self.hidden.weight)
        nn.init.zeros_(self.roles.weight)

    def classify(self, vectors: Tensor, speakers: Tensor, roles: Tensor) -> tuple[Tensor, Tensor]:
        last = last_place(speakers > 0)
        vector, role = (vectors * last).sum(1), (roles * last[:, :, 0]).sum(1) * self.reads_speaker
        return self.output((self.hidden(vector) + self.roles(role)).tanh()), vector

    def forward(self, vectors: Tensor, speakers: Tensor, roles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, vector = self.classify(vectors, speakers, roles)
        return logits, self.prototypes(self.prototypes.cosines(vector), torch.zeros_like(logits)), vector

    def loss(self, lesson: Lesson) -> tuple[Tensor, Tensor]:
        logits, vector = self.classify(lesson.vectors, lesson.speakers, lesson.roles)
        return surprise(logits, lesson.last_labels), vector
