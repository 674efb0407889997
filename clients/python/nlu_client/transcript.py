"""A client's copy of a conversation's last turns, from which it restores a store that lost them."""

import time
from typing import NamedTuple

from nlu_client.errors import ContextLostError, DeletedError
from nlu_client.records import MAX_PAYLOAD_BYTES
from nlu_client.v1 import nlu_pb2 as pb

# As many as the store keeps, and as any model reads.
KEPT_TURNS = 64
# A server remembers a deletion for longer than this, so turns that it might have erased are never restored.
RESTORE_SECONDS = 24 * 3600


class _Kept(NamedTuple):
    turn_number: int
    turn_id: str
    speaker: str
    text: str


class Transcript:
    """The last turns that are known to have been stored."""

    __slots__ = ("_deletion_id", "_seen_stored_at", "_turns", "is_current", "store_is_behind")

    def __init__(self, is_current: bool = False) -> None:
        # False until the store has been read, and whenever it is known to have turns that are not here.
        self.is_current = is_current
        self.store_is_behind = False
        self._turns: list[_Kept] = []
        # Of the last deletion before these turns. None until the store has been read.
        self._deletion_id = "" if is_current else None
        # By the wall clock, since the monotonic one stands still while a machine sleeps.
        self._seen_stored_at = time.time()

    @property
    def first_number(self) -> int:
        return self._turns[0].turn_number if self._turns else 1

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
        if number >= self.next_number:
            self.is_current = number == self.next_number
            self.store_is_behind = False
            self._seen_stored_at = time.time()
            self._turns.append(_Kept(number, turn.turn_id, turn.speaker, turn.text))
            del self._turns[:-KEPT_TURNS]

    def assume_no_deletion(self) -> None:
        """For a turn that is kept though the store was never read: any deletion may then be a later one."""
        self._deletion_id = self._deletion_id or ""

    def compare(self, stored: pb.GetConversationResponse, may_restore: bool = True) -> None:
        """Take the turns that others have added, or note that the store needs restoring."""
        if stored.deletion_id and self._deletion_id not in (None, stored.deletion_id):
            raise DeletedError("the conversation was deleted")
        theirs = [_Kept(turn.turn_number, turn.turn_id, turn.speaker, turn.text) for turn in stored.turns]
        ours = {turn.turn_number: turn for turn in self._turns}
        is_behind = stored.next_turn_number < self.next_number
        problem = None
        if any(ours.get(turn.turn_number, turn) != turn for turn in theirs):
            problem = "another writer has since used their numbers"
        elif is_behind and len(ours) < self.next_number - self.first_number:
            problem = "this client never saw some of them"
        elif is_behind and time.time() - self._seen_stored_at > RESTORE_SECONDS:
            problem = "they were last seen there over a day ago, so they may have been deleted"
        elif is_behind and not may_restore:
            problem = "other clients may have added more: if this one is the only writer, pass shared=False"
        self.is_current = True
        self.store_is_behind = is_behind and not problem
        if not self.store_is_behind:
            self._turns, self._deletion_id, self._seen_stored_at = theirs, stored.deletion_id, time.time()
        if problem:
            raise ContextLostError(f"the store lost turns, and {problem}")

    def request(self, turn: pb.Turn, take_next: bool = False) -> pb.Turn:
        """Return a numbered turn as it should be sent: with those before it, if the store lacks them.

        With `take_next` the server chooses the number. The last turn then goes along as history, or a store that lost
        the conversation would take this turn for its first, and label it without context.
        """
        if not (take_next or self.store_is_behind):
            return turn
        request = pb.Turn()
        request.CopyFrom(turn)
        request.known_deletion_id = self._deletion_id or ""
        if take_next:
            request.turn_number = 0
        earlier = [kept for kept in self._turns if take_next or kept.turn_number < turn.turn_number]
        for kept in earlier if self.store_is_behind else earlier[-1:]:
            request.history.add(**kept._asdict())
        if request.ByteSize() > MAX_PAYLOAD_BYTES:
            self.forget()
            raise ContextLostError("the turn and the history that it needs do not fit in one message")
        return request

    def forget(self) -> None:
        self._turns, self._deletion_id = [], None
        self.is_current = self.store_is_behind = False
