"""The seam between the pipeline and whatever runs a model's graphs.

A model has these graphs. B is the batch, T the tokens and W the window; both are padded with zeros on the right.

    each encoder  ids [B, T], lengths [B, 1]                      -> vector [B, size]
    context       vectors [B, W, size], speakers [B, W], roles [B, W]
                                                                  -> logits [B, intents], nearness [B, 1], state [B, n]
    fusion        state [B, n], vector [B, size]                  -> logits [B, intents], nearness [B, 1]
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

MAX_BATCH = 256


class Grouping(NamedTuple):
    """A batch ends where a longer row would make it hold more padding, or more places in all, than this."""

    padding: int = 96
    places: int = 2048


class Backend(Protocol):
    """Runs graphs. Safe to call from several threads."""

    def grouping(self, graph: str) -> Grouping:
        """The batches in which to run a graph. Their padding costs about as much as one more call would."""

    def run(self, graph: str, inputs: Mapping[str, Array]) -> Sequence[Array]:
        """Return a graph's outputs, in order, for at most `MAX_BATCH` rows. May raise `UnavailableError`."""

    def check(self) -> None:
        """Raise `UnavailableError` unless every graph can be run now: being loaded is not enough."""

    def close(self) -> None:
        """Let go of memory and connections."""


def join(batches: Sequence[Sequence[Array]]) -> list[Array]:
    """The outputs of several runs of a graph, as if of one."""
    return [np.concatenate(parts) for parts in zip(*batches, strict=True)]
