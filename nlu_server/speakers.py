"""Speakers' names to the numbers that the context reads."""

from collections.abc import Sequence

import numpy as np

from nlu_server.backends import Array

UNKNOWN_ROLE = 0


def speaker_key(name: str) -> str:
    return name.strip().casefold()


class Speakers:
    """Numbers each turn of a window twice: by its role, and by who spoke it relative to the current speaker."""

    def __init__(self, roles: Sequence[str]) -> None:
        self._roles = {role: number for number, role in enumerate(roles, start=UNKNOWN_ROLE + 1)}

    def is_unknown(self, name: str) -> bool:
        key = speaker_key(name)
        return bool(self._roles and key) and key not in self._roles

    def inputs(self, windows: Sequence[Sequence[str]]) -> dict[str, Array]:
        """Make the context's `speakers` (1 is the current one, 2 the last other one, 0 padding) and `roles`."""
        width = max(map(len, windows))
        speakers, roles = [], []
        for names in windows:
            keys = [speaker_key(name) for name in names]
            recency = {key: rank for rank, key in enumerate(dict.fromkeys(reversed(keys)), start=1)}
            padding = [0] * (width - len(keys))
            speakers.append([recency[key] for key in keys] + padding)
            roles.append([self._roles.get(key, UNKNOWN_ROLE) for key in keys] + padding)
        return {"speakers": np.array(speakers, np.int64), "roles": np.array(roles, np.int64)}
