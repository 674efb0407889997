"""Runs an encoder over token sequences of mixed lengths, in training or frozen as it was pretrained."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nlu_data.errors import UserError
from nlu_server.model.graphs import Array, Grouping, group_by_length, pad
from nlu_server.model.tokenizer import Ids
from nlu_trainer.fit.loop import reduced_precision
from nlu_trainer.fit.pretrained import can_read, load_reader, load_transformer
from nlu_trainer.network import bert, rmcnn
from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.network.model import Encoder
from nlu_trainer.network.rmcnn import Rmcnn
from nlu_trainer.progress import Reporter
from nlu_trainer.recipe import BertSettings

_AT_ONCE = Grouping(32_768, 32_768)


class _Way(NamedTuple):
    """How an encoder is run, and what one call may hold."""

    run: Callable[..., Tensor]
    grouping: Grouping

    def groups(self, rows: Sequence[Ids]) -> list[list[int]]:
        return list(group_by_length(rows, self.grouping))


def beside(tensor: Tensor, array: Array) -> Tensor:
    """The array on the tensor's device, without waiting for the work that is queued there."""
    return torch.from_numpy(array).to(tensor.device, non_blocking=True)


def take(tensor: Tensor, rows: Array) -> Tensor:
    return tensor[beside(tensor, rows)]


def encode(encoder: Encoder, rows: Sequence[Ids]) -> Tensor:
    """Encode a training batch."""
    return _encode_groups(encoder, rows, _way(encoder).groups(rows))


@torch.no_grad()
def encode_all(encoder: Encoder, rows: Sequence[Ids], reporter: Reporter, name: str, what: str = "the data") -> Tensor:
    """Encode many texts, each distinct one once, without gradients."""
    distinct: dict[tuple[int, ...], int] = {}
    places = [distinct.setdefault(tuple(ids), len(distinct)) for ids in rows]
    rows = [list(ids) for ids in distinct]
    groups = reporter.track(_way(encoder).groups(rows), f"Reading {what} with {name.upper()}")
    return _encode_groups(encoder, rows, groups)[places]


def _way(encoder: Encoder) -> _Way:
    if not encoder.table.is_cpu:
        # On a GPU the calls are all that costs.
        return _Way(encoder, _AT_ONCE)
    if isinstance(encoder, BertEncoder) and bert.can_pack(encoder):
        return _Way(partial(bert.packed_bert, encoder), Grouping(1_024, 3_072))
    if isinstance(encoder, Rmcnn) and rmcnn.can_pack(encoder):
        return _Way(partial(rmcnn.packed_rmcnn, encoder), _AT_ONCE)
    # torch's cost for each call is higher than ONNX Runtime's, so it pays to pad more.
    return _Way(encoder, Grouping(384, 2_048))


def _encode_groups(encoder: Encoder, rows: Sequence[Ids], groups: Iterable[list[int]]) -> Tensor:
    run = _way(encoder).run
    order: list[int] = []
    vectors = []
    with reduced_precision(encoder.table.device, isinstance(encoder, BertEncoder)):
        for group in groups:
            inputs = pad([rows[position] for position in group])
            vectors.append(run(**{name: beside(encoder.table, array) for name, array in inputs.items()}))
            order += group
    return take(torch.cat(vectors), np.argsort(order))


class FrozenEncoder:
    def __init__(self, name: str, pooling: Literal["tokens", "sentence"] = "tokens", max_tokens: int = 128) -> None:
        self._name = name
        self._reader = load_reader(name, max_tokens)
        self._network = BertEncoder(load_transformer(name), BertSettings(name, pooling=pooling, tanh_layers=())).eval()

    def vectors(self, texts: Sequence[str]) -> Array:
        """As `encode`, but refuses texts in a script that the encoder cannot read."""
        if not can_read(self._reader, texts):
            raise UserError(f"the encoder {self._name!r} cannot read this language: name a multilingual one, or none")
        return self.encode(texts)

    def encode(self, texts: Sequence[str]) -> Array:
        with torch.no_grad():
            return encode(self._network, self._reader.ids(texts)).numpy()
