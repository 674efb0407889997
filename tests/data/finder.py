"""A labeller that finds entities by simple rules."""

import re

from nlu_data.entities import Entity
from nlu_data.turns import Label, Refusal

_WORDS = {
    "six": ("party_size", "", 6),
    "2.5": ("party_size", "", 2.5),
    "many": ("party_size", "", None),
    "Oslo": ("city", "to", "Oslo"),
    "York": ("city", "", "York"),
    "£20": ("price", "", {"amount": 20, "currency": "GBP"}),
    "seven": ("time", "", "19:00"),
    "today": ("day", "", None),
}


class Finder:
    """Answers `book`, and finds a few words. The value of "today" is the turn's clock, and `<tag>` is a `tag`."""

    window = 2
    roles = ("bot", "user")
    call_turns = 128

    def __init__(self, *without):
        types = {"party_size": "number", "city": "", "tag": "", "price": "money", "time": "time", "day": "date"}
        self.entity_types = {name: kind for name, kind in types.items() if name not in without}

    def problem(self, turn):
        return "refused" if turn.text.startswith("refuse") else None

    def label_runs(self, runs, ranking_size):
        return [[self._answer(turn, ranking_size) for turn in run.turns] for run in runs]

    def _answer(self, turn, ranking_size):
        if problem := self.problem(turn):
            return Refusal(problem)
        if turn.speaker == "bot":
            return Label(None)
        entities = []
        for found in re.finditer("|".join([*map(re.escape, _WORDS), "<[^>]*>"]), turn.text):
            name, role, value = _WORDS.get(found[0], ("tag", "", found[0]))
            if name == "day":
                value = turn.now and turn.now.isoformat()
            if name in self.entity_types:
                others = ["07:00"] if name == "time" else []
                entities.append(Entity(name, role, *found.span(), found[0], value, others, 0.9))
        served = "out_of_scope" if "maybe" in turn.text else "book"
        return Label(served, 0.75, [("book", 0.75), ("cancel", 0.25)][:ranking_size], entities=entities)
