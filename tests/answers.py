"""The one-answer rule, as assertions, and a turn whose answer depends on the clock."""

from datetime import datetime

import pytest

BOOKING = "book a table for four tomorrow"
# Late enough that UTC is already a day ahead.
NOW = datetime.fromisoformat("2027-03-09T18:30:00-08:00")
NEXT_MONTH = NOW.replace(month=4)


def assert_same_answers(got, wanted):
    """The same intent, and a confidence within 0.001."""
    assert [answer.intent or None for answer in got] == [answer.intent or None for answer in wanted]
    assert [answer.confidence for answer in got] == pytest.approx([answer.confidence for answer in wanted], abs=1e-3)


def assert_same_entities(got, wanted):
    """The same spans and values, and confidences within 0.001."""

    def exact_part(entity):
        return repr(tuple(entity._replace(alternatives=list(entity.alternatives), confidence=None)))

    assert list(map(exact_part, got)) == list(map(exact_part, wanted))
    assert [entity.confidence for entity in got] == pytest.approx([entity.confidence for entity in wanted], abs=1e-3)


def values_of(answer):
    return {entity.entity: entity.value for entity in answer.entities}
