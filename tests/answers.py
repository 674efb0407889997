"""The one-answer rule, as an assertion."""

import pytest


def assert_same_answers(got, wanted):
    """The same intent, and a confidence within 0.001."""
    assert [answer.intent or None for answer in got] == [answer.intent or None for answer in wanted]
    assert [answer.confidence for answer in got] == pytest.approx([answer.confidence for answer in wanted], abs=1e-3)
