"""The BERT encoder, and its packed form, which computes the same without padding, for training on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from nlu_trainer.network.layers import TokenStates, masked_mean, tanh_layers, token_mask
from nlu_trainer.network.token_table import round_table
from nlu_trainer.recipe import BertSettings

# These have the same layers. Other families differ in their attention, and are not packed.
_PACKABLE_FAMILIES = ("bert", "roberta", "xlm-roberta")
# oneDNN compiles and caches a kernel for each new shape, so the row count is rounded up to a multiple of this.
_ROW_MULTIPLE = 16


class BertEncoder(nn.Module):
    """Any BERT-family model, pooled to a sentence embedding of unit length."""

    def __init__(self, transformer: Any, settings: BertSettings) -> None:
        super().__init__()
        self.transformer = transformer
        self.pools_tokens = settings.pooling == "tokens"
        self.output = tanh_layers(transformer.config.hidden_size, settings.tanh_layers)
        self.size: int = (transformer.config.hidden_size, *settings.tanh_layers)[-1]
        self.table.requires_grad_(settings.tune_table)
        if not settings.tune_table:
            round_table(self.table)

    @property
    def table(self) -> nn.Parameter:
        """The token embedding matrix, which the RMCNN may share."""
        table: nn.Parameter = self.transformer.get_input_embeddings().weight
        return table

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        return self.pool(*self.token_states(ids, lengths))

    def token_states(self, ids: Tensor, lengths: Tensor) -> TokenStates:
        mask = token_mask(ids, lengths)
        return TokenStates(self.transformer(input_ids=ids, attention_mask=mask.long()).last_hidden_state, mask)

    def pool(self, tokens: Tensor, mask: Tensor) -> Tensor:
        tokens = tokens.float()
        return normalize(self.output(masked_mean(tokens, mask) if self.pools_tokens else tokens[:, 0]).float(), dim=1)


class WithTokens(nn.Module):
    """Any form of BERT, which returns its token states too, for a tagger."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        tokens, mask = self.encoder.token_states(ids, lengths)
        return self.encoder.pool(tokens, mask), tokens.float()


class PackedBert:
    """Runs a `BertEncoder` on a matrix with one row for each real token. Only attention sees the padding."""

    def __init__(self, encoder: BertEncoder) -> None:
        self._encoder = encoder

    @staticmethod
    def supports(encoder: BertEncoder) -> bool:
        config = encoder.transformer.config
        return config.model_type in _PACKABLE_FAMILIES and not config.is_decoder

    def __call__(self, ids: Tensor, lengths: Tensor) -> Tensor:
        return self._encoder.pool(*self.token_states(ids, lengths))

    def token_states(self, ids: Tensor, lengths: Tensor) -> TokenStates:
        transformer, mask = self._encoder.transformer, token_mask(ids, lengths)
        real = mask.flatten().nonzero()[:, 0]
        # Indexing by `positions` packs, and by `rows` unpacks. Padding repeats a token, and filler rows are never read.
        positions = torch.cat([real, real.new_zeros(-len(real) % _ROW_MULTIPLE)])
        rows = mask.flatten().cumsum(0) - 1
        bias = torch.where(mask, 0.0, -torch.inf)[:, None, None]
        tokens = transformer.embeddings(input_ids=ids).flatten(0, 1).index_select(0, positions)
        for layer in transformer.encoder.layer:
            attended = _attend(layer.attention.self, tokens, rows, bias).index_select(0, positions)
            tokens = layer.attention.output(attended, tokens)
            tokens = layer.output(layer.intermediate(tokens), tokens)
        return TokenStates(tokens.index_select(0, rows).view(*ids.shape, -1), mask)


def _attend(attention: Any, tokens: Tensor, rows: Tensor, bias: Tensor) -> Tensor:
    """Self-attention, written out because torch's own has no fast CPU kernel with dropout."""
    shape = len(bias), -1, attention.num_attention_heads, attention.attention_head_size
    query, key, value = (
        project(tokens).index_select(0, rows).view(shape).transpose(1, 2)
        for project in (attention.query, attention.key, attention.value)
    )
    scores = torch.add(bias.to(key.dtype), query @ key.mT, alpha=attention.attention_head_size**-0.5)
    attended: Tensor = attention.dropout(scores.softmax(3)) @ value
    return attended.transpose(1, 2).reshape(len(rows), -1)
