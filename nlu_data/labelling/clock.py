"""The one moment from which a batch job's relative dates count, in the rows that have no time of their own."""

from datetime import datetime

from nlu_data.turns import Labeller

# "In an hour" is a time, so that type reads the clock too.
_RELATIVE_TYPES = frozenset(("date", "period", "time", "datetime"))


def job_moment(labeller: Labeller, given: datetime | None) -> datetime | None:
    """Return the given moment, or else the present. Return None for a model whose answers never depend on it."""
    if _RELATIVE_TYPES.isdisjoint(labeller.entity_types.values()):
        return None
    return given or datetime.now().astimezone().replace(microsecond=0)


def describe_moment(moment: datetime) -> str:
    return f"Relative dates count from {moment.isoformat()}. To choose the moment, give --now or --now-column."
