"""The BERT encoder, and the same computation on packed tokens, which spares a CPU the padding in training."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from nlu_trainer.network.layers import masked_mean, tanh_layers, token_mask
from nlu_trainer.recipe import BertSettings

# Their layers are alike. Other families differ in their attention, and run as they are.
_FAMILIES = ("bert", "roberta", "xlm-roberta")
# oneDNN compiles and keeps a kernel for each new shape, so the rows are filled up to a multiple of this.
_ROWS = 16


class BertEncoder(nn.Module):
    """Any BERT-family model, as one unit vector."""

    def __init__(self, transformer: Any, settings: BertSettings) -> None:
        super().__init__()
        self.transformer = transformer
        self.pools_tokens = settings.pooling == "tokens"
        self.output = tanh_layers(transformer.config.hidden_size, settings.tanh_layers)
        self.size: int = (transformer.config.hidden_size, *settings.tanh_layers)[-1]
        self.table.requires_grad_(settings.tune_table)

    @property
    def table(self) -> nn.Parameter:
        table: nn.Parameter = self.transformer.get_input_embeddings().weight
        return table

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        mask = token_mask(ids, lengths)
        return self.pool(self.transformer(input_ids=ids, attention_mask=mask.long()).last_hidden_state, mask)

    def pool(self, tokens: Tensor, mask: Tensor) -> Tensor:
        tokens = tokens.float()
        return normalize(self.output(masked_mean(tokens, mask) if self.pools_tokens else tokens[:, 0]).float(), dim=1)


def can_pack(encoder: BertEncoder) -> bool:
    config = encoder.transformer.config
    return config.model_type in _FAMILIES and not config.is_decoder


def packed_bert(encoder: BertEncoder, ids: Tensor, lengths: Tensor) -> Tensor:
    mask = token_mask(ids, lengths)
    real = mask.flatten().nonzero()[:, 0]
    # The place of each row, and the row of each place. Padding repeats a token, and nothing reads the filler rows.
    places = torch.cat([real, real.new_zeros(-len(real) % _ROWS)])
    rows = mask.flatten().cumsum(0) - 1
    bias = torch.where(mask, 0.0, -torch.inf)[:, None, None]
    tokens = encoder.transformer.embeddings(input_ids=ids).flatten(0, 1).index_select(0, places)
    for layer in encoder.transformer.encoder.layer:
        attended = _attend(layer.attention.self, tokens, rows, bias).index_select(0, places)
        tokens = layer.attention.output(attended, tokens)
        tokens = layer.output(layer.intermediate(tokens), tokens)
    return encoder.pool(tokens.index_select(0, rows).view(*ids.shape, -1), mask)


def _attend(attention: Any, tokens: Tensor, rows: Tensor, bias: Tensor) -> Tensor:
    """Written out, since torch's own attention has no fast CPU kernel with dropout."""
    shape = len(bias), -1, attention.num_attention_heads, attention.attention_head_size
    query, key, value = (
        project(tokens).index_select(0, rows).view(shape).transpose(1, 2)
        for project in (attention.query, attention.key, attention.value)
    )
    scores = torch.add(bias.to(key.dtype), query @ key.mT, alpha=attention.attention_head_size**-0.5)
    attended: Tensor = attention.dropout(scores.softmax(3)) @ value
    return attended.transpose(1, 2).reshape(len(rows), -1)
