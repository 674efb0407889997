"""The first pass's tagger rearranged for inference: its token embeddings precomputed, and stored in int8."""

import copy

from torch import Tensor, nn
from torch.nn.functional import embedding

from nlu_trainer.network.heads.tagger import Tagger, TokenEmbeddings
from nlu_trainer.network.token_table import round_table, split_table


def inference_tagger(tagger: Tagger) -> Tagger:
    assert isinstance(tagger.embed, TokenEmbeddings)
    # The encoder's table is large, and the copy does not keep it.
    return copy.deepcopy(tagger, {id(tagger.embed): _Precomputed(tagger.embed)})


class _Precomputed(nn.Module):
    def __init__(self, embeddings: TokenEmbeddings) -> None:
        super().__init__()
        table = embeddings.project(embeddings.norm(embeddings.table))
        round_table(table)
        self.rows, self.scales = map(nn.Buffer, split_table(table))

    def forward(self, ids: Tensor) -> Tensor:
        return embedding(ids, self.rows).float() * embedding(ids, self.scales)
