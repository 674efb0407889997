"""The t-SNE map of the examples' embeddings, and the geometry of the page's pictures."""

import random
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from math import ceil
from typing import NamedTuple

import numpy as np

from nlu_data.errors import UserError
from nlu_data.excerpts import excerpt
from nlu_data.results import Result
from nlu_server.model.graphs import Array

MOST_POINTS = 1500
MOST_INTENTS = 200
_LEAST_POINTS = 5
_ISLAND_RADIUS = 0.02

MAP_SIZE = 560
_MAP_MARGIN = 14
_NAME_LENGTH = 24
_NAME_HEIGHT = 15
_LETTER_WIDTH = 6.4

_AXIS_STEPS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)


class Island(NamedTuple):
    """One intent's examples, at places from 0 to 1."""

    intent: str
    points: list[tuple[float, float, Result]]
    # Where they lie thickest: their mean could be on another intent's island.
    centre: tuple[float, float]


@dataclass(frozen=True)
class Map:
    islands: list[Island]
    # The share of in-scope points whose nearest neighbour has their intent, among the vectors and not on the map.
    agreement: float | None


def map_sample(results: Sequence[Result]) -> list[Result]:
    """Distinct texts, as evenly as can be from each of the most frequent intents."""
    shuffled = random.Random(0).sample(results, len(results))
    by_intent: defaultdict[str, list[Result]] = defaultdict(list)
    for each in {each.example.text: each for each in shuffled if each.served}.values():
        by_intent[each.truth].append(each)
    laps = zip_longest(*sorted(by_intent.values(), key=len, reverse=True)[:MOST_INTENTS])
    return list(islice((each for lap in laps for each in lap if each), MOST_POINTS))


def check_mappable(sample: Sequence[Result]) -> None:
    if len(sample) < _LEAST_POINTS:
        raise UserError(f"a map needs {_LEAST_POINTS} different texts, and the data has {len(sample)}")


def draw_map(sample: Sequence[Result], vectors: Array) -> Map:
    places = _project(vectors)
    truths = np.array([each.truth for each in sample], object)
    islands = []
    for intent in sorted(set(truths)):
        rows = np.flatnonzero(truths == intent).tolist()
        own = places[rows]
        company = np.exp(-np.linalg.norm(own[:, None] - own, axis=2) / _ISLAND_RADIUS).sum(axis=1)
        x, y = own[company.argmax()].tolist()
        islands.append(Island(intent, [(places[row, 0], places[row, 1], sample[row]) for row in rows], (x, y)))
    similarities = vectors @ vectors.T
    np.fill_diagonal(similarities, -np.inf)
    agrees = (truths[similarities.argmax(axis=1)] == truths)[[each.in_scope for each in sample]]
    return Map(islands, float(agrees.mean()) if len(agrees) else None)


def _project(vectors: Array) -> Array:
    from sklearn.manifold import TSNE

    # An encoder that lacks the script gives many texts one vector, and t-SNE divides by their spread.
    vectors = vectors + np.random.default_rng(0).normal(0, 1e-5, vectors.shape)
    tsne = TSNE(perplexity=min(30, (len(vectors) - 1) / 3), max_iter=500, angle=0.8, random_state=0)
    places = tsne.fit_transform(vectors)
    scaled: Array = (places - places.min(axis=0)) / np.ptp(places, axis=0).clip(1e-9)
    return scaled


def axis_ticks(highest: float) -> list[float]:
    """Round shares, from 0 to at least `highest`."""
    step = next(step for step in _AXIS_STEPS if highest <= 5 * step)
    return [number * step for number in range(max(1, ceil(highest / step)) + 1)]


def on_map(place: float) -> int:
    return round(_MAP_MARGIN + place * (MAP_SIZE - 2 * _MAP_MARGIN))


def place_names(islands: Sequence[Island]) -> dict[str, tuple[str, int, int, bool]]:
    """Give each intent its name as shown, the middle of its baseline, and whether it is clear of earlier names."""
    taken: list[tuple[int, int, float]] = []
    placed = {}
    for island in sorted(islands, key=lambda island: -len(island.points)):
        name = excerpt(island.intent, _NAME_LENGTH)
        reach = _width(name) / 2 + 4
        x = round(min(max(on_map(island.centre[0]), reach), MAP_SIZE - reach))
        y = max(on_map(island.centre[1]) - 8, _NAME_HEIGHT)
        clear = all(abs(x - at) > reach + other or abs(y - level) > _NAME_HEIGHT for at, level, other in taken)
        if clear:
            taken.append((x, y, reach))
        placed[island.intent] = name, x, y, clear
    return placed


def _width(name: str) -> float:
    """An estimate: Chinese characters are twice as wide, Thai vowel and tone marks take no room, capitals more."""
    letters = [letter for letter in name if unicodedata.category(letter) != "Mn"]
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in letters)
    return _LETTER_WIDTH * (len(letters) + wide + sum(map(str.isupper, letters)) / 4)
