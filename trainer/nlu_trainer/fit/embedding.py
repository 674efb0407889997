"""Runs an encoder over texts of mixed lengths, in the form and the batches that are fastest on its device."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from nlu_server.model.graphs import Grouping, group_by_length, pad
from nlu_server.model.tokenizer import Ids
from nlu_trainer.device import reduced_precision, take, to_device
from nlu_trainer.network.bert import BertEncoder, PackedBert
from nlu_trainer.network.model import Encoder
from nlu_trainer.network.rmcnn import PackedRmcnn, Rmcnn
from nlu_trainer.progress import Reporter

_LARGE_BATCHES = Grouping(32_768, 32_768)

_Form = Callable[..., Tensor]


def encode(encoder: Encoder, rows: Sequence[Ids]) -> Tensor:
    """Return the sentence embeddings of a training batch."""
    form, grouping = _fastest_form(encoder)
    return _encode_groups(encoder, form, rows, group_by_length(rows, grouping))


def token_states(bert: BertEncoder, ids: Tensor, lengths: Tensor) -> Tensor:
    """Return the token states of a padded training batch."""
    with reduced_precision(ids.device):
        form = PackedBert(bert) if ids.is_cpu and PackedBert.supports(bert) else bert
        return form.token_states(ids, lengths).states.float()


@torch.no_grad()
def encode_all(encoder: Encoder, rows: Sequence[Ids], reporter: Reporter, name: str, what: str = "the data") -> Tensor:
    """Encode many texts without gradients, each distinct one once. `name` and `what` are for the progress bar."""
    distinct: dict[tuple[int, ...], int] = {}
    indices = [distinct.setdefault(tuple(ids), len(distinct)) for ids in rows]
    rows = [list(ids) for ids in distinct]
    form, grouping = _fastest_form(encoder)
    groups = reporter.track(list(group_by_length(rows, grouping)), f"Encoding {what} with {name.upper()}")
    return _encode_groups(encoder, form, rows, groups)[indices]


def _fastest_form(encoder: Encoder) -> tuple[_Form, Grouping]:
    """The encoder or its packed form, and how much one call to it may hold."""
    if not encoder.table.is_cpu:
        # On a GPU, the number of calls matters and padding does not.
        return encoder, _LARGE_BATCHES
    if isinstance(encoder, BertEncoder) and PackedBert.supports(encoder):
        return PackedBert(encoder), Grouping(1_024, 3_072)
    if isinstance(encoder, Rmcnn) and PackedRmcnn.supports(encoder):
        return PackedRmcnn(encoder), _LARGE_BATCHES
    # torch's overhead for each call is higher than ONNX Runtime's, so it pays to pad more than in serving.
    return encoder, Grouping(384, 2_048)


def _encode_groups(encoder: Encoder, form: _Form, rows: Sequence[Ids], groups: Iterable[list[int]]) -> Tensor:
    device = encoder.table.device
    order: list[int] = []
    vectors = []
    with reduced_precision(device, isinstance(encoder, BertEncoder)):
        for group in groups:
            inputs = pad([rows[index] for index in group])
            vectors.append(form(**{name: to_device(array, device) for name, array in inputs.items()}))
            order += group
    return take(torch.cat(vectors), np.argsort(order))
