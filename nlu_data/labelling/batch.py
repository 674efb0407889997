"""Labelling any number of rows, each in the context of its own conversation, with any labeller."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Protocol, runtime_checkable

from nlu_data.cores import usable_cores
from nlu_data.labelling.context import MEMORY_BYTES, Futures, Histories
from nlu_data.readers.rows import Row
from nlu_data.turns import Label, Labeller, Refusal, Run, Turn

ALL_INTENTS = 2**31 - 1

# Fixed rather than fitted to the cores, so that batches, and with them the last digits, are the same on any number.
_CALL_TURNS = 128

Answer = Label | Refusal
Answered = list[tuple[Row, Answer]]


@runtime_checkable
class _Bulk(Protocol):
    """A labeller that is best called with another number of turns."""

    @property
    def call_turns(self) -> int: ...


@dataclass(slots=True)
class _Stretch:
    """The turns that one chunk holds of one conversation."""

    history: list[Turn]
    turns: list[Turn]
    # Where each turn is in the chunk.
    positions: list[int]
    # The first turns in later chunks, or None if the labeller is not to look ahead.
    future: list[Turn] | None = None

    def run(self, start: int, end: int, reach: int) -> Run:
        following = () if self.future is None else (self.turns[end : end + reach] + self.future)[:reach]
        return Run(self.turns[start:end], self.history, following)


def label_chunks(
    labeller: Labeller,
    chunks: Iterable[Sequence[Row]],
    ranking_size: int = 0,
    memory_bytes: int = MEMORY_BYTES,
    look_ahead: bool = False,
) -> Generator[Answered, None, None]:
    """Yield each chunk's rows, in order, with their answers. The labeller is called from several threads at once.

    With `look_ahead`, each run comes with the turns that follow it, and so all the chunks are read first.
    """
    histories = Histories(memory_bytes)
    futures = Futures() if look_ahead else None
    size = labeller.call_turns if isinstance(labeller, _Bulk) else _CALL_TURNS
    pool = ThreadPoolExecutor(usable_cores(), thread_name_prefix="label")
    try:
        for rows in futures.replay(chunks) if futures else chunks:
            stretches = _by_conversation(rows, histories, labeller.window > 1)
            for key, stretch in stretches.items():
                if futures and isinstance(key, str):
                    stretch.future = futures.after(key, labeller.window - 1)
            answers: dict[int, Answer] = {}
            for found in pool.map(partial(_label, labeller, ranking_size, size), _share_out(stretches.values(), size)):
                answers |= found
            for key, stretch in stretches.items():
                if isinstance(key, str):
                    histories.put(key, stretch.history)
            # Let go of the turns' vectors before the next chunk is read.
            stretches.clear()
            yield [(row, Refusal(row.problem) if row.problem else answers[at]) for at, row in enumerate(rows)]
    finally:
        pool.shutdown(cancel_futures=True)
        histories.close()
        if futures:
            futures.close()


def _by_conversation(rows: Sequence[Row], histories: Histories, uses_context: bool) -> dict[str | int, _Stretch]:
    """Group the good rows under their conversation's id, or under their position if they stand alone."""
    stretches: dict[str | int, _Stretch] = {}
    for position, row in enumerate(rows):
        if row.problem:
            continue
        key = row.conversation_id if uses_context and row.conversation_id else position
        turn = Turn(text=row.text, speaker=row.speaker)
        if stretch := stretches.get(key):
            stretch.turns.append(turn)
            stretch.positions.append(position)
        else:
            stretches[key] = _Stretch(histories.take(key) if isinstance(key, str) else [], [turn], [position])
    return stretches


def _share_out(stretches: Iterable[_Stretch], size: int) -> Iterator[list[_Stretch]]:
    """Deal whole stretches into shares of about one call each. No two shares have a conversation in common.

    Lone texts of like length go together, since they batch well. The longest go first, so that threads end together.
    """
    share: list[_Stretch] = []
    turns = 0
    for stretch in sorted(stretches, key=lambda stretch: (-len(stretch.turns), -len(stretch.turns[0].text))):
        if share and turns + len(stretch.turns) > size:
            yield share
            share, turns = [], 0
        share.append(stretch)
        turns += len(stretch.turns)
    if share:
        yield share


def _label(labeller: Labeller, ranking_size: int, size: int, share: list[_Stretch]) -> dict[int, Answer]:
    """Answer by position, and move each history on. Only a stretch that is a share by itself takes several calls."""
    found: dict[int, Answer] = {}
    reach = labeller.window - 1
    for start in range(0, max(len(stretch.turns) for stretch in share), size):
        runs = [stretch.run(start, start + size, reach) for stretch in share]
        for stretch, run, answers in zip(share, runs, labeller.label_runs(runs, ranking_size), strict=True):
            for at, answer in enumerate(answers, start):
                found[stretch.positions[at]] = answer
            if reach:
                accepted = [turn for turn, answer in zip(run.turns, answers, strict=True) if isinstance(answer, Label)]
                stretch.history = (stretch.history + accepted)[-reach:]
    return found
