"""Selects the turns to label: by diversity, and with a model by diversity among the most uncertain."""

import hashlib
import heapq
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from nlu_data.active_learning.coverage import BLOCK_SIZE, pick_representatives
from nlu_data.active_learning.ngrams import Vectors, normalize
from nlu_data.labelling.batch import Answer
from nlu_data.labelling.context import HistoryCache
from nlu_data.readers.records import Row
from nlu_data.turns import OUT_OF_SCOPE, Label, Turn, plain_wording

Encode = Callable[[Sequence[str]], Vectors]

# Uncertain turns cluster around a few confusions, so the picks are spread over a pool this many times their number.
_CANDIDATES_PER_PICK = 8
# The pool is also limited to this share of the shortlist, or in a small file it would include confident turns.
_UNCERTAIN_SHARE = 0.25
_PREVIOUS_TURN_WEIGHT = 0.5


class TextPair(NamedTuple):
    """A turn's text and the text before it, which together identify a duplicate: "yes" depends on the question."""

    text: str
    previous: str = ""

    @property
    def key(self) -> bytes:
        plain = "\n".join(map(plain_wording, self))
        return hashlib.blake2b(plain.encode(), digest_size=12).digest()


class Candidate(NamedTuple):
    row: Row
    position: int
    context: Sequence[Turn]
    label: Label

    @property
    def pair(self) -> TextPair:
        return TextPair(self.row.text, self.context[-1].text if self.context else "")


def with_context(answered: Iterable[tuple[Row, Answer]], turns: int) -> Iterator[Candidate]:
    """Yield each accepted row as a candidate, with the last `turns` accepted turns of its conversation."""
    with closing(HistoryCache()) as histories:
        for position, (row, answer) in enumerate(answered, start=1):
            if not isinstance(answer, Label):
                continue
            context: list[Turn] = []
            if row.conversation_id and turns:
                context = histories.take(row.conversation_id)
                histories.put(row.conversation_id, [*context, Turn(text=row.text, speaker=row.speaker)][-turns:])
            yield Candidate(row, position, context, answer)


def select_candidates(
    candidates: Iterable[Candidate],
    count: int,
    encode: Encode,
    labelled: Sequence[TextPair],
    by_uncertainty: bool,
    seed: int,
) -> list[Candidate]:
    """Pick at most `count` candidates, best first, with no duplicates of each other or of `labelled`."""
    size = _CANDIDATES_PER_PICK * count
    shortlist = Shortlist(int(size / _UNCERTAIN_SHARE) if by_uncertainty else max(size, BLOCK_SIZE))
    known = {pair.key for pair in labelled}
    for candidate in candidates:
        if (key := candidate.pair.key) not in known:
            shortlist.offer(key, margin(candidate.label) if by_uncertainty else _random_rank(key, seed), candidate)
    pool = shortlist.best_first()
    if by_uncertainty:
        pool = pool[: max(count, int(_UNCERTAIN_SHARE * len(pool)))]
    if not pool:
        return []
    # With a model, labelled turns need not count as covered, because it is already confident about similar ones.
    covered = [] if by_uncertainty else random.Random(seed).sample(labelled, min(len(labelled), BLOCK_SIZE))
    vectors = _vectors([*(candidate.pair for candidate in pool), *covered], encode)
    # A good model is uncertain about only a few turns even in this pool, and the weights keep the rest from outvoting
    # them.
    weights = np.array([1 - margin(candidate.label) if by_uncertainty else 1 for candidate in pool], np.float32)
    return [pool[row] for row in pick_representatives(vectors[: len(pool)], weights, count, vectors[len(pool) :])]


def margin(label: Label) -> float:
    """Return how far the answer is ahead of the next best, from 0 to 1, as in margin sampling."""
    first, second, *_ = *(share for _, share in label.ranking), 0.0, 0.0
    # The alternative to a rejection is acceptance, so a narrow rejection is uncertain whatever the ranking.
    return min(first - second, 2 * label.confidence - 1) if label.intent == OUT_OF_SCOPE else first - second


def _random_rank(key: bytes, seed: int) -> int:
    """Return a seeded rank that duplicates share, so that a frequent text is no likelier to be kept than a rare one."""
    return int.from_bytes(hashlib.blake2b(key, digest_size=8, key=str(seed).encode()).digest())


class Shortlist:
    """Keeps the `size` candidates of lowest rank, with at most one for each key."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._worst_first: list[tuple[float, bytes]] = []
        self._kept: dict[bytes, Candidate] = {}

    def offer(self, key: bytes, rank: float, candidate: Candidate) -> None:
        full = len(self._kept) == self._size
        if key in self._kept or (full and -rank <= self._worst_first[0][0]):
            return
        if full:
            del self._kept[heapq.heappop(self._worst_first)[1]]
        heapq.heappush(self._worst_first, (-rank, key))
        # A row's other fields may be large, and the sheet has no place for them.
        self._kept[key] = candidate._replace(row=candidate.row._replace(fields={}))

    def best_first(self) -> list[Candidate]:
        return [self._kept[key] for _, key in sorted(self._worst_first, reverse=True)]


def _vectors(pairs: Sequence[TextPair], encode: Encode) -> Vectors:
    """Encode each pair as its text's vector, followed by a down-weighted vector of the previous text."""
    texts = list(dict.fromkeys(text for pair in pairs for text in pair if text))
    rows = {text: row for row, text in enumerate(texts)}
    encoded = encode(texts)
    own = encoded[[rows[pair.text] for pair in pairs]]
    if not any(pair.previous for pair in pairs):
        return own
    previous = encoded[[rows.get(pair.previous, 0) for pair in pairs]]
    previous *= np.array([[_PREVIOUS_TURN_WEIGHT * bool(pair.previous)] for pair in pairs], np.float32)
    return normalize(np.concatenate([own, previous], axis=1))
