"""Selects the turns to label: a diverse set, of all turns at first, and of the most uncertain once there is a model."""

import hashlib
import heapq
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from nlu_data.active_learning.ngrams import Vectors, unit
from nlu_data.labelling.batch import Answer
from nlu_data.labelling.context import Histories
from nlu_data.readers.rows import Row
from nlu_data.turns import OUT_OF_SCOPE, Label, Turn, plain_wording

# Every pair in a block is compared, which takes 256 MB at this size.
BLOCK = 8192

Encode = Callable[[Sequence[str]], Vectors]

# The least sure turns crowd around a few confusions, so the picks are spread over this many times their number.
_CANDIDATES_PER_PICK = 8
# In a small file that would take in turns that the model is sure of.
_UNSURE_SHARE = 0.25
_WEIGHT_OF_TURN_BEFORE = 0.5


class Wording(NamedTuple):
    """A turn and the one before it. "Yes" after two questions is two things to label, and after one only one."""

    text: str
    before: str = ""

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
    def wording(self) -> Wording:
        return Wording(self.row.text, self.context[-1].text if self.context else "")


def with_context(answered: Iterable[tuple[Row, Answer]], turns: int) -> Iterator[Candidate]:
    """Give each accepted row the last accepted `turns` of its conversation."""
    with closing(Histories()) as histories:
        for position, (row, answer) in enumerate(answered, start=1):
            if not isinstance(answer, Label):
                continue
            context: list[Turn] = []
            if row.conversation_id and turns:
                context = histories.take(row.conversation_id)
                histories.put(row.conversation_id, [*context, Turn(text=row.text, speaker=row.speaker)][-turns:])
            yield Candidate(row, position, context, answer)


def sureness(label: Label) -> float:
    """How far the answer is ahead of the next best, from 0 to 1."""
    first, second, *_ = *(share for _, share in label.ranking), 0.0, 0.0
    # A rejection's rival is to accept, so one that was a close call is unsure whatever the ranking.
    return min(first - second, 2 * label.confidence - 1) if label.intent == OUT_OF_SCOPE else first - second


class Shortlist:
    """The `size` candidates of lowest rank, no two with the same key."""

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


def cover(vectors: Vectors, weights: Vectors, count: int, covered: Vectors) -> list[int]:
    """Pick rows, best first, so that every row is like a picked or `covered` one, the heavier rows most of all.

    This favours the middle of a crowd that has no pick yet. Picking what is furthest from the rest would favour noise.
    """
    blocks = -(-len(vectors) // BLOCK)
    picked: list[int] = []
    for block in range(blocks):
        rows = np.arange(block, len(vectors), blocks)
        wanted = (min(count, len(vectors)) + blocks - 1 - block) // blocks
        known = np.concatenate([covered, vectors[picked]])
        picked += rows[_cover_block(vectors[rows], weights[rows], wanted, known)].tolist()
    return picked


def _cover_block(vectors: Vectors, weights: Vectors, count: int, covered: Vectors) -> list[int]:
    nearest = (vectors @ covered.T).max(axis=1, initial=0)
    likeness = vectors @ vectors.T
    # A row's gain only falls as others are picked, so an old gain is a bound, and few need to be worked out again.
    queue = [(-np.inf, row) for row in range(len(vectors))]
    picked: list[int] = []
    while len(picked) < count:
        _, row = heapq.heappop(queue)
        gain = float(np.maximum(likeness[row] - nearest, 0) @ weights)
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, row))
        else:
            picked.append(row)
            nearest = np.maximum(nearest, likeness[row])
    return picked


def choose(
    candidates: Iterable[Candidate], count: int, encode: Encode, labelled: Sequence[Wording], ranked: bool, seed: int
) -> list[Candidate]:
    """Pick at most `count`, best first, none worded as another or as one in `labelled`."""
    size = _CANDIDATES_PER_PICK * count
    shortlist = Shortlist(int(size / _UNSURE_SHARE) if ranked else max(size, BLOCK))
    known = {wording.key for wording in labelled}
    for candidate in candidates:
        if (key := candidate.wording.key) not in known:
            shortlist.offer(key, sureness(candidate.label) if ranked else _lot(key, seed), candidate)
    pool = shortlist.best_first()
    if ranked:
        pool = pool[: max(count, int(_UNSURE_SHARE * len(pool)))]
    if not pool:
        return []
    # A model already knows what was labelled, and says so by being sure.
    covered = [] if ranked else random.Random(seed).sample(labelled, min(len(labelled), BLOCK))
    vectors = _vectors([*(candidate.wording for candidate in pool), *covered], encode)
    # A good model doubts only a few of even its least sure turns, and those must not be outvoted by the rest.
    weights = np.array([1 - sureness(candidate.label) if ranked else 1 for candidate in pool], np.float32)
    return [pool[row] for row in cover(vectors[: len(pool)], weights, count, vectors[len(pool) :])]


def _lot(key: bytes, seed: int) -> int:
    """The same for every copy of a wording, so that a million greetings have the chance of one."""
    return int.from_bytes(hashlib.blake2b(key, digest_size=8, key=str(seed).encode()).digest())


def _vectors(wordings: Sequence[Wording], encode: Encode) -> Vectors:
    texts = list(dict.fromkeys(text for wording in wordings for text in wording if text))
    rows = {text: row for row, text in enumerate(texts)}
    encoded = encode(texts)
    own = encoded[[rows[wording.text] for wording in wordings]]
    if not any(wording.before for wording in wordings):
        return own
    before = encoded[[rows.get(wording.before, 0) for wording in wordings]]
    before *= np.array([[_WEIGHT_OF_TURN_BEFORE * bool(wording.before)] for wording in wordings], np.float32)
    return unit(np.concatenate([own, before], axis=1))
