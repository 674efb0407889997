"""A client's copy of a conversation's last turns, from which it restores a store that lost them."""

from typing import NamedTuple

from nlu_client.errors import ContextLostError
from nlu_client.records import MAX_PAYLOAD_BYTES
from nlu_client.v1 import nlu_pb2 as pb

# As many as the store keeps, and as any model reads.
KEPT_TURNS = 64


class _Kept(NamedTuple):
    turn_number: int
    turn_id: str
    speaker: str
    text: str

    @classmethod
    def of(cls, turn: pb.Turn | pb.StoredTurn) -> "_Kept":
        return cls(turn.turn_number, turn.turn_id, turn.speaker, turn.text)


class Transcript:
    """The turns that are known to have been stored, with consecutive numbers."""

    __slots__ = ("_store_is_behind", "_turns", "is_current")

    def __init__(self, is_current: bool = False) -> None:
        # False until the store has been read, and whenever it shows that it differs.
        self.is_current = is_current
        self._turns: list[_Kept] = []
        self._store_is_behind = False

    @property
    def next_number(self) -> int:
        return self._turns[-1].turn_number + 1 if self._turns else 1

    def number_of(self, turn_id: str) -> int | None:
        for turn in self._turns:
            if turn.turn_id == turn_id:
                return turn.turn_number
        return None

    def acknowledge(self, turn: pb.Turn, number: int) -> None:
        """Note that the server has the turn under that number."""
        if number == turn.turn_number == self.next_number:
            self._turns.append(_Kept.of(turn))
            del self._turns[:-KEPT_TURNS]
            self._store_is_behind = False
        else:
            self.is_current = False

    def compare(self, stored: pb.GetConversationResponse) -> None:
        """Take the turns that others have added, or note that the store needs restoring."""
        theirs = [_Kept.of(turn) for turn in stored.turns]
        ours = {turn.turn_number: turn for turn in self._turns}
        rewritten = [turn.turn_number for turn in theirs if ours.get(turn.turn_number, turn) != turn]
        self.is_current = True
        self._store_is_behind = stored.next_turn_number < self.next_number and not rewritten
        if not self._store_is_behind:
            self._turns = theirs
        if rewritten:
            raise ContextLostError(f"the store lost turn {rewritten[0]}, and another writer has taken its number")

    def with_history(self, turn: pb.Turn) -> pb.Turn:
        """Return the turn as it should be sent: with those before it, if the store lacks them."""
        if not self._store_is_behind:
            return turn
        restoring = pb.Turn(
            history=[pb.Turn(**kept._asdict()) for kept in self._turns if kept.turn_number < turn.turn_number]
        )
        restoring.MergeFrom(turn)
        if restoring.ByteSize() > MAX_PAYLOAD_BYTES:
            self.forget()
            raise ContextLostError("the store lost the conversation, and its turns do not fit in one message")
        return restoring

    def forget(self) -> None:
        self._turns = []
        self.is_current = self._store_is_behind = False
