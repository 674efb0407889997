"""BERT in ten operators a layer, which can be scripted, with attention that exports as one ONNX operator."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, gelu, normalize, scaled_dot_product_attention

from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.network.layers import masked_mean, token_mask


def is_plain_bert(config: Any) -> bool:
    """MiniLM is. Other families differ in their positions or their layers, and are exported as they are."""
    return config.model_type == "bert" and config.hidden_act == "gelu" and not config.is_decoder


class Attention(nn.Module):
    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads

    def forward(self, projections: Tensor, bias: Tensor) -> Tensor:
        """Takes each token's query, key and value side by side, and what to add to the scores, as [B, 1, T, T]."""
        split = projections.view(bias.shape[0], bias.shape[2], 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        query, key, value = split.unbind(0)
        return scaled_dot_product_attention(query, key, value, bias).transpose(1, 2).reshape(projections.shape[0], -1)


class Layer(nn.Module):
    """Reads a matrix with one row for each token of the batch."""

    def __init__(self, layer: Any, heads: int) -> None:
        super().__init__()
        parts = [layer.attention.self.query, layer.attention.self.key, layer.attention.self.value]
        self.project = nn.Linear(parts[0].in_features, 3 * parts[0].out_features)
        self.project.weight = nn.Parameter(torch.cat([part.weight for part in parts]))
        self.project.bias = nn.Parameter(torch.cat([part.bias for part in parts]))
        self.attention = Attention(heads)
        self.merge, self.first_norm = layer.attention.output.dense, layer.attention.output.LayerNorm
        self.widen, self.narrow, self.second_norm = layer.intermediate.dense, layer.output.dense, layer.output.LayerNorm

    def forward(self, tokens: Tensor, bias: Tensor) -> Tensor:
        tokens = self.first_norm(tokens + self.merge(self.attention(self.project(tokens), bias)))
        output: Tensor = self.second_norm(tokens + self.narrow(gelu(self.widen(tokens))))
        return output


class LeanBert(nn.Module):
    def __init__(self, encoder: BertEncoder) -> None:
        super().__init__()
        embeddings, heads = encoder.transformer.embeddings, encoder.transformer.config.num_attention_heads
        self.table = encoder.table
        self.places = nn.Parameter(embeddings.position_embeddings.weight + embeddings.token_type_embeddings.weight[0])
        self.norm = embeddings.LayerNorm
        self.layers = nn.ModuleList(Layer(layer, heads) for layer in encoder.transformer.encoder.layer)
        self.pools_tokens = encoder.pools_tokens
        self.output = encoder.output
        # Low enough to take no weight, and still a number in half precision.
        self.never = -1e4

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        batch, length = ids.shape
        mask = token_mask(ids, lengths)
        tokens = self.norm(embedding(ids, self.table).to(self.places.dtype) + self.places[:length]).flatten(0, 1)
        bias = ((~mask).to(tokens.dtype) * self.never).view(batch, 1, 1, length).expand(batch, 1, length, length)
        for layer in self.layers:
            tokens = layer(tokens, bias)
        tokens = tokens.view(batch, length, -1)
        return normalize(self.output(masked_mean(tokens, mask) if self.pools_tokens else tokens[:, 0]).float(), dim=1)


class FusedAttention(Attention):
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
