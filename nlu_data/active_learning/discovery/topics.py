"""Groups doubted turns into topics: a sample is clustered, and then every wording joins the nearest cluster."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nlu_data.active_learning.discovery.clustering import NO_TOPIC, assign, cluster_centres
from nlu_data.active_learning.discovery.doubted import DoubtedTurns, Wording
from nlu_data.active_learning.discovery.keywords import topic_keywords
from nlu_data.active_learning.select import Encode

MAX_TOPICS = 50

# Clustering compares every pair, in a matrix of 64 MB.
SAMPLE_SIZE = 4000
# A topic's words and its nearest intent come from this many of its most typical wordings.
_DESCRIBING = 100
# Ten times as many conversations make a wording more typical, by as much as this in cosine similarity.
_POPULARITY = 0.05


class Topic(NamedTuple):
    conversations: int
    words: list[str]
    nearest_intent: str
    # Its most typical wordings, the most typical first.
    turns: list[Wording]


def find_topics(
    doubted: DoubtedTurns, encode: Encode, answered: Iterable[str], advance: Callable[[int], None]
) -> tuple[list[Topic], int]:
    """Return the largest topics, largest first, and the number of smaller ones.

    `answered` are texts that the model was sure of, whose words make poor keywords. `advance` counts wordings.
    """
    sample = doubted.sample(SAMPLE_SIZE)
    if not sample:
        return [], 0
    doubted.set_topics(_assignments(doubted, sample, encode, advance))
    sizes = doubted.topic_sizes()
    largest = list(sizes)[:MAX_TOPICS]
    members = [doubted.most_typical(topic, _DESCRIBING) for topic in largest]
    described = {each.id for wordings in members for each in wordings}
    others = [*answered, *(each.text for each in sample if each.id not in described)]
    words = topic_keywords([[each.text for each in wordings] for wordings in members], others)
    topics = [
        Topic(sizes[topic], own, _nearest_intent(wordings), wordings)
        for topic, own, wordings in zip(largest, words, members, strict=True)
    ]
    return topics, len(sizes) - len(topics)


def _assignments(
    doubted: DoubtedTurns, sample: Sequence[Wording], encode: Encode, advance: Callable[[int], None]
) -> Iterator[tuple[int, int, float]]:
    """Yield each wording that is near a topic, with that topic and its typicality. Each is encoded once."""
    vectors = encode([each.text for each in sample])
    # With their full counts, frequent wordings would hold their paraphrases apart.
    counts = np.array([each.conversations for each in sample], np.float32)
    centres = cluster_centres(vectors, 1 + np.log(counts / np.median(counts)).clip(0))
    known = dict(zip((each.id for each in sample), vectors, strict=True))
    for batch in doubted.batches():
        texts = [each.text for each in batch if each.id not in known]
        fresh = iter(encode(texts) if texts else ())
        vectors = np.stack([known[each.id] if each.id in known else next(fresh) for each in batch])
        for wording, topic, similarity in zip(batch, *assign(vectors, centres), strict=True):
            if topic != NO_TOPIC:
                yield wording.id, int(topic), float(similarity) + _POPULARITY * math.log10(wording.conversations)
        advance(len(batch))


def _nearest_intent(wordings: Iterable[Wording]) -> str:
    votes: Counter[str] = Counter()
    for each in wordings:
        votes[each.nearest_intent] += each.conversations
    return votes.most_common(1)[0][0]
