"""The heads, which label a turn from the sentence embeddings of its window. Each `head.kind` is one module here.

To add a kind, write a module like `dense.py`. Then add its class to `Head` and `_HEADS` in `network/model.py`, its name
to `HeadSettings.kind` in `recipe.py`, and the settings that it ignores to `_unused_settings` in `config.py`. Training,
calibration and export need no change, provided that the class has these members:

- `__init__(vector_size, intents, roles, prototypes, settings)`.
- `forward(vectors, speakers, roles)`, which returns `(logits, nearness, state)` and can be scripted by TorchScript.
- `loss(batch)`, which takes a `HeadBatch` and returns the loss and the head's features.
- `prototypes`, a `Prototypes` module, which training fills.

Only the `context` kind has a fusion head, and so a cascade (`Recipe.has_fusion`). `fit/setup.py` says which kinds read
earlier turns, and `calibration/torch_backend.py` which can look ahead.

A head with other outputs, such as `tagger.py`, goes here too. It also needs a signature
in `nlu_server/model/graphs.py`, an attribute of that name in `Network`, example inputs in `export/prepare.py`, and a
stage in `fit/stages.py`. Its outputs reach users through `pipeline.py`, `Label`, `messages.py`, the proto and the SDK's
`records.py`.
"""

from typing import NamedTuple

from torch import Tensor


class HeadBatch(NamedTuple):
    """A training batch of windows, as a head sees it. Labels are only targets: no head takes one as an input."""

    # [batch, turns, size]
    vectors: Tensor
    # [batch, turns] each.
    speakers: Tensor
    roles: Tensor
    labels: Tensor
    # [batch]: the label of each window's last turn, whether it is of the class for none of the intents, and whether
    # the turns before it are its own and not borrowed.
    last_labels: Tensor
    means_none: Tensor
    has_own_history: Tensor
