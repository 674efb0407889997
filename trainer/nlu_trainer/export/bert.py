"""BERT rearranged for inference: ten operators a layer, scriptable, and with attention as one ONNX operator."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, scaled_dot_product_attention

from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.network.layers import TokenStates, masked_mean, token_mask
from nlu_trainer.network.token_table import StoredTable


def is_plain_bert(config: Any) -> bool:
    """Whether `InferenceBert` fits the model, as it does MiniLM. Other families are exported unchanged."""
    return config.model_type == "bert" and config.hidden_act == "gelu" and not config.is_decoder


class InferenceBert(nn.Module):
    """Computes the same as the `BertEncoder` whose weights it is given."""

    def __init__(self, encoder: BertEncoder) -> None:
        super().__init__()
        embeddings, heads = encoder.transformer.embeddings, encoder.transformer.config.num_attention_heads
        self.table = StoredTable(encoder.table)
        self.places = nn.Parameter(embeddings.position_embeddings.weight + embeddings.token_type_embeddings.weight[0])
        self.norm = embeddings.LayerNorm
        self.layers = nn.ModuleList(Layer(layer, heads) for layer in encoder.transformer.encoder.layer)
        self.pools_tokens = encoder.pools_tokens
        self.output = encoder.output
        # Low enough to get no attention, and still finite in half precision.
        self.masked_score = -1e4

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        tokens, mask = self.token_states(ids, lengths)
        return self.pool(tokens, mask)

    def pool(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return normalize(self.output(masked_mean(tokens, mask) if self.pools_tokens else tokens[:, 0]).float(), dim=1)

    def token_states(self, ids: Tensor, lengths: Tensor) -> TokenStates:
        batch, length = ids.shape
        mask = token_mask(ids, lengths)
        tokens = self.norm(self.table(ids) + self.places[:length]).flatten(0, 1)
        bias = ((~mask).to(tokens.dtype) * self.masked_score).view(batch, 1, 1, length).expand(batch, 1, length, length)
        for layer in self.layers:
            tokens = layer(tokens, bias)
        return TokenStates(tokens.view(batch, length, -1), mask)


class Layer(nn.Module):
    """A transformer layer with a fused query, key and value projection. Its input has one row for each token."""

    def __init__(self, layer: Any, heads: int) -> None:
        super().__init__()
        parts = [layer.attention.self.query, layer.attention.self.key, layer.attention.self.value]
        self.project = nn.Linear(parts[0].in_features, 3 * parts[0].out_features)
        self.project.weight = nn.Parameter(torch.cat([part.weight for part in parts]))
        self.project.bias = nn.Parameter(torch.cat([part.bias for part in parts]))
        self.attention = Attention(heads)
        self.merge, self.first_norm = layer.attention.output.dense, layer.attention.output.LayerNorm
        self.widen, self.narrow, self.second_norm = layer.intermediate.dense, layer.output.dense, layer.output.LayerNorm
        self.gelu = nn.GELU()

    def forward(self, tokens: Tensor, bias: Tensor) -> Tensor:
        tokens = self.first_norm(tokens + self.merge(self.attention(self.project(tokens), bias)))
        output: Tensor = self.second_norm(tokens + self.narrow(self.gelu(self.widen(tokens))))
        return output


class Attention(nn.Module):
    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads

    def forward(self, projections: Tensor, bias: Tensor) -> Tensor:
        """`projections` has each token's query, key and value concatenated. `bias` is [batch, 1, tokens, tokens]."""
        split = projections.view(bias.shape[0], bias.shape[2], 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        query, key, value = split.unbind(0)
        return scaled_dot_product_attention(query, key, value, bias).transpose(1, 2).reshape(projections.shape[0], -1)


class FusedAttention(Attention):
    """Exports as ONNX's `Attention` operator."""

    def forward(self, projections: Tensor, bias: Tensor) -> Tensor:
        texts = projections.view(bias.shape[0], bias.shape[2], -1)
        attended: Tensor = _Attend.apply(texts, bias, self.heads)  # type: ignore[no-untyped-call]
        return attended.view(projections.shape[0], -1)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, projections: Tensor, bias: Tensor, heads: int) -> Tensor:
        return Attention(heads).forward(projections.flatten(0, 1), bias).view(*projections.shape[:2], -1)

    @staticmethod
    def symbolic(graph: Any, projections: Any, bias: Any, heads: int) -> Any:
        query, key, value = graph.op("Split", projections, axis_i=2, num_outputs_i=3, outputs=3)
        attended = graph.op("Attention", query, key, value, bias, q_num_heads_i=heads, kv_num_heads_i=heads)
        return attended.setType(projections.type().with_sizes([None] * 3))
