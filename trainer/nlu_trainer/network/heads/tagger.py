"""The taggers, which give each token a tag from its text, the question before it and the turn's intent."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, logsigmoid, nll_loss

from nlu_trainer.network.layers import BidirectionalGru, masked_mean, token_mask
from nlu_trainer.network.losses import NO_LABEL

# The sizes of a token's state, of each direction of the GRU, and of the question's embedding.
_SIZE, _GRU_SIZE, _QUESTION_SIZE = 128, 96, 128
_DROPOUT = 0.25


class TaggerHead(nn.Module):
    """A bidirectional GRU over tokens' states. It returns the log-probabilities that `decoding` reads.

    Where a span begins is predicted once for all classes, so a rare class learns it from the others.
    """

    def __init__(self, token_size: int, features: int, intents: int, classes: int) -> None:
        super().__init__()
        self.tokens = nn.Linear(token_size, _SIZE)
        self.features = nn.Linear(features, _SIZE, bias=False)
        self.context = nn.Linear(_QUESTION_SIZE + intents, _SIZE, bias=False)
        self.dropout = nn.Dropout(_DROPOUT)
        self.gru = BidirectionalGru(_SIZE, _GRU_SIZE)
        self.output = nn.Linear(token_size + 2 * _GRU_SIZE, classes + 2)
        # How far each intent speaks for each class. Training starts it from the classes that the intent has had.
        self.prior = nn.Linear(intents, classes + 2, bias=False)
        # A feature that training never shows then changes nothing.
        nn.init.zeros_(self.features.weight)
        self.feature_scale = 4.0

    def forward(self, tokens: Tensor, lengths: Tensor, features: Tensor, intents: Tensor, question: Tensor) -> Tensor:
        context = self.context(torch.cat([question, self.feature_scale * intents], dim=1)).unsqueeze(1)
        tokens = self.dropout(tokens)
        inputs = self.tokens(tokens) + self.features(self.feature_scale * features) + context
        states = self.dropout(self.gru(inputs, token_mask(features[:, :, 0].long(), lengths)))
        logits = self.output(torch.cat([tokens, states], dim=2)) + self.prior(intents).unsqueeze(1)
        classes, begins = logits[:, :, :-1].log_softmax(2), logits[:, :, -1:]
        inside = classes[:, :, 1:]
        return torch.cat([classes[:, :, :1], inside + logsigmoid(begins), inside + logsigmoid(-begins)], dim=2)


class TokenEmbeddings(nn.Module):
    """An encoder's token embeddings, normalised and projected. They are not trained here."""

    def __init__(self, table: nn.Parameter) -> None:
        super().__init__()
        self.table = table
        self.norm = nn.LayerNorm(table.shape[1])
        self.project = nn.Linear(table.shape[1], _SIZE)

    def forward(self, ids: Tensor) -> Tensor:
        projected: Tensor = self.project(self.norm(embedding(ids, self.table.detach())))
        return projected


class Tagger(nn.Module):
    """The first pass's tagger, over token embeddings. It also embeds the question, for BERT's tagger."""

    def __init__(self, table: nn.Parameter, features: int, intents: int, classes: int) -> None:
        super().__init__()
        self.embed: nn.Module = TokenEmbeddings(table)
        self.question = nn.Linear(_SIZE, _QUESTION_SIZE // 2)
        self.head = TaggerHead(_SIZE, features, intents, classes)

    def forward(
        self,
        ids: Tensor,
        lengths: Tensor,
        features: Tensor,
        intents: Tensor,
        question_ids: Tensor,
        question_lengths: Tensor,
    ) -> tuple[Tensor, Tensor]:
        question = self.embed_question(question_ids, question_lengths)
        return self.head(self.embed(ids), lengths, features, intents, question), question

    def embed_question(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """Zero where there is none."""
        mask = token_mask(ids, lengths)
        words = self.question(self.embed(ids)).relu() * mask.unsqueeze(2)
        return torch.cat([words.amax(1), masked_mean(words, mask)], dim=1) * (lengths > 0)


def tagging_loss(log_probabilities: Tensor, tags: Tensor) -> Tensor:
    """The negative log-likelihood of the tags, summed over a text and averaged over the texts."""
    losses = nll_loss(log_probabilities.flatten(0, 1), tags.flatten(), ignore_index=NO_LABEL, reduction="none")
    return losses.sum() / len(tags)
