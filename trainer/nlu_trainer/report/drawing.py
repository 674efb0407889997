"""The geometry of the page's charts and maps, for the templates."""

import unicodedata
from collections.abc import Sequence
from math import ceil

from nlu_data.excerpts import excerpt
from nlu_trainer.report.maps import Cluster

MAP_SIZE = 560
_MAP_MARGIN = 14
_NAME_LENGTH = 24
_NAME_HEIGHT = 15
_LETTER_WIDTH = 6.4

_AXIS_STEPS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)


def axis_ticks(highest: float) -> list[float]:
    """Round shares, from 0 to at least `highest`."""
    step = next(step for step in _AXIS_STEPS if highest <= 5 * step)
    return [number * step for number in range(max(1, ceil(highest / step)) + 1)]


def to_pixels(coordinate: float) -> int:
    return round(_MAP_MARGIN + coordinate * (MAP_SIZE - 2 * _MAP_MARGIN))


def place_names(clusters: Sequence[Cluster]) -> dict[str, tuple[str, int, int, bool]]:
    """Give each intent its name as shown, the middle of its baseline, and whether it is clear of earlier names."""
    taken: list[tuple[int, int, float]] = []
    placed = {}
    for cluster in sorted(clusters, key=lambda cluster: -len(cluster.points)):
        name = excerpt(cluster.intent, _NAME_LENGTH)
        reach = _width(name) / 2 + 4
        x = round(min(max(to_pixels(cluster.centre[0]), reach), MAP_SIZE - reach))
        y = max(to_pixels(cluster.centre[1]) - 8, _NAME_HEIGHT)
        clear = all(abs(x - at) > reach + other or abs(y - level) > _NAME_HEIGHT for at, level, other in taken)
        if clear:
            taken.append((x, y, reach))
        placed[cluster.intent] = name, x, y, clear
    return placed


def _width(name: str) -> float:
    """An estimate: Chinese characters are twice as wide, Thai vowel and tone marks take no room, capitals more."""
    letters = [letter for letter in name if unicodedata.category(letter) != "Mn"]
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in letters)
    return _LETTER_WIDTH * (len(letters) + wide + sum(map(str.isupper, letters)) / 4)
