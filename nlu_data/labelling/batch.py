"""Labels a stream of rows in parallel batches, each row in the context of its own conversation."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from nlu_data.cores import usable_cores
from nlu_data.labelling.context import FollowingTurns, HistoryCache
from nlu_data.readers.records import Row
from nlu_data.turns import Label, Labeller, Refusal, Run, Turn

ALL_INTENTS = 2**31 - 1

Answer = Label | Refusal
Answered = list[tuple[Row, Answer]]


def label_chunks(
    labeller: Labeller,
    chunks: Iterable[Sequence[Row]],
    ranking_size: int = 0,
    look_ahead: bool = False,
    threads: int | None = None,
) -> Generator[Answered, None, None]:
    """Yield each chunk's rows, in order, with their answers. The labeller is called from several threads at once.

    With `look_ahead`, each run comes with the turns that follow it, and so all the chunks are read first.
    """
    histories = HistoryCache()
    following_turns = FollowingTurns() if look_ahead else None
    size = labeller.call_turns
    label_batch = partial(_label_batch, labeller, ranking_size, size)
    pool = ThreadPoolExecutor(threads or usable_cores(), thread_name_prefix="label")
    try:
        for rows in following_turns.replay(chunks) if following_turns else chunks:
            segments = _by_conversation(rows, histories, labeller.window > 1)
            for key, segment in segments.items():
                if following_turns and isinstance(key, str):
                    segment.future = following_turns.after(key, labeller.window - 1)
            answers: dict[int, Answer] = {}
            for found in pool.map(label_batch, _pack_batches(segments.values(), size)):
                answers |= found
            for key, segment in segments.items():
                if isinstance(key, str):
                    histories.put(key, segment.history)
            # Free the turns' embeddings before the next chunk is read.
            segments.clear()
            yield [(row, Refusal(row.problem) if row.problem else answers[at]) for at, row in enumerate(rows)]
    finally:
        pool.shutdown(cancel_futures=True)
        histories.close()
        if following_turns:
            following_turns.close()


@dataclass(slots=True)
class _Segment:
    """The part of one conversation that is in the current chunk."""

    history: list[Turn]
    turns: list[Turn]
    # Each turn's index in the chunk.
    positions: list[int]
    # The conversation's first turns in later chunks, or None without look-ahead.
    future: list[Turn] | None = None

    def run(self, start: int, end: int, context_size: int) -> Run:
        following = () if self.future is None else (self.turns[end : end + context_size] + self.future)[:context_size]
        return Run(self.turns[start:end], self.history, following)


def _by_conversation(rows: Sequence[Row], histories: HistoryCache, uses_context: bool) -> dict[str | int, _Segment]:
    """Group the valid rows by their conversation's id, or by their position if they have no context."""
    segments: dict[str | int, _Segment] = {}
    for position, row in enumerate(rows):
        if row.problem:
            continue
        key = row.conversation_id if uses_context and row.conversation_id else position
        turn = Turn(text=row.text, speaker=row.speaker, context_only=row.context_only, now=row.now)
        if segment := segments.get(key):
            segment.turns.append(turn)
            segment.positions.append(position)
        else:
            segments[key] = _Segment(histories.take(key) if isinstance(key, str) else [], [turn], [position])
    return segments


def _pack_batches(segments: Iterable[_Segment], size: int) -> Iterator[list[_Segment]]:
    """Pack whole segments into batches of about `size` turns, so that no two threads share a conversation.

    Sorting puts texts of similar length together, which reduces padding. The longest go first, so that the threads
    finish at about the same time.
    """
    batch: list[_Segment] = []
    turns = 0
    for segment in sorted(segments, key=lambda segment: (-len(segment.turns), -len(segment.turns[0].text))):
        if batch and turns + len(segment.turns) > size:
            yield batch
            batch, turns = [], 0
        batch.append(segment)
        turns += len(segment.turns)
    if batch:
        yield batch


def _label_batch(labeller: Labeller, ranking_size: int, size: int, batch: list[_Segment]) -> dict[int, Answer]:
    """Return the batch's answers by position in the chunk, and add the accepted turns to each segment's history.

    A batch takes one call to the labeller, unless it is a single segment of more than `size` turns.
    """
    found: dict[int, Answer] = {}
    context_size = labeller.window - 1
    for start in range(0, max(len(segment.turns) for segment in batch), size):
        runs = [segment.run(start, start + size, context_size) for segment in batch]
        for segment, run, answers in zip(batch, runs, labeller.label_runs(runs, ranking_size), strict=True):
            for at, answer in enumerate(answers, start):
                found[segment.positions[at]] = answer
            if context_size:
                accepted = [turn for turn, answer in zip(run.turns, answers, strict=True) if isinstance(answer, Label)]
                segment.history = (segment.history + accepted)[-context_size:]
    return found
