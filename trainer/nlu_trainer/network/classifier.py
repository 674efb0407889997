"""Intent logits from a turn's vector and its context."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize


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
