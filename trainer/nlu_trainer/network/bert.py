"""The BERT encoder."""

from typing import Any

from torch import Tensor, nn
from torch.nn.functional import normalize

from nlu_trainer.network.pooling import masked_mean, token_mask


class BertEncoder(nn.Module):
    """Any BERT-family model, as the unit mean of its token vectors."""

    def __init__(self, transformer: Any) -> None:
        super().__init__()
        self.transformer = transformer
        self.size: int = transformer.config.hidden_size
        # Tokens that training never saw then stay where they were relative to those that it did.
        self.table.requires_grad_(False)

    @property
    def table(self) -> nn.Parameter:
        table: nn.Parameter = self.transformer.get_input_embeddings().weight
        return table

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        mask = token_mask(ids, lengths)
        tokens = self.transformer(input_ids=ids, attention_mask=mask.long()).last_hidden_state
        return normalize(masked_mean(tokens.float(), mask), dim=1)
