"""Splits a file's rows between several machines, keeping each conversation on one."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nlu_data.readers.records import Row


class Shard(NamedTuple):
    """One part of a file. Shards are numbered from 0, like the pods of an indexed Kubernetes Job."""

    number: int = 0
    total: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
        if not found or int(found[1]) >= int(found[2]):
            raise ValueError(f"{text!r} is not I/N with I from 0 to N-1: the shards of four are 0/4, 1/4, 2/4 and 3/4.")
        return cls(int(found[1]), int(found[2]))

    def expected_rows(self, rows: int | None) -> int | None:
        """Estimate how many of a file's rows are in this shard."""
        return rows and -(-rows // self.total)

    def select(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Yield this shard's rows: conversations by a hash of their id, and other rows round-robin."""
        if self.total == 1:
            yield from rows
            return
        lone_rows = 0
        for row in rows:
            if row.conversation_id:
                bucket = stable_hash(row.conversation_id)
            else:
                bucket, lone_rows = lone_rows, lone_rows + 1
            if bucket % self.total == self.number:
                yield row


ALL_ROWS = Shard()


def stable_hash(text: str) -> int:
    # The built-in `hash` differs between processes, and every shard must agree.
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())
