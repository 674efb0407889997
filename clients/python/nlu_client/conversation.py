"""The rules that store each turn once and in order, whatever fails on the way."""

from collections.abc import Sequence

from nlu_client.connection import Connection
from nlu_client.errors import (
    ClientError,
    ConflictError,
    ContextLostError,
    DeadlineError,
    DeletedError,
    GapError,
    InvalidError,
    SupersededError,
    TooOldError,
)
from nlu_client.outbox import Entry, Outbox, new_id
from nlu_client.records import Clock, Moment, Prediction, Turn, check_id
from nlu_client.timing import Deadline, pause_after
from nlu_client.transcript import Transcript
from nlu_client.v1 import nlu_pb2 as pb


async def read_stored(connection: Connection, conversation_id: str, deadline: Deadline) -> pb.GetConversationResponse:
    request = pb.GetConversationRequest(conversation_id=check_id("conversation_id", conversation_id))
    stored: pb.GetConversationResponse = await connection.call("GetConversation", request, deadline)
    return stored


class AsyncConversation:
    """One conversation, from `AsyncClient.conversation`. Any number of tasks may use it at once.

    Attributes:
        id: The id that you gave, or the one that the SDK made.

    Example:
        ```python
        conversation = client.conversation()
        await conversation.say("bot", "Shall I book the table?")
        print((await conversation.say("user", "yes please")).intent)
        ```
    """

    def __init__(self, connection: Connection, clock: Clock, conversation_id: str | None) -> None:
        self.id = new_id() if conversation_id is None else check_id("conversation_id", conversation_id)
        self.shared = False
        # Whether the caller has said who writes to it. An id that the SDK made has one writer.
        self._writers_are_known = conversation_id is None
        self._lookups = 0
        self._connection = connection
        self._clock = clock
        self._transcript = Transcript(is_current=conversation_id is None)
        self._outbox = Outbox()
        self._loss_was_reported = False
        # Held while a committed turn is in flight, and for any use of the transcript.
        self._lock = connection.runtime.lock()
        # The id of the last turn said, which overtakes any interim one before it.
        self._latest = ""

    def note_lookup(self, shared: bool | None) -> None:
        """Internal: record that `AsyncClient.conversation` handed this out, with that argument."""
        self._lookups += 1
        self._writers_are_known |= shared is not None
        self.shared |= bool(shared)

    async def say(
        self,
        speaker: str,
        text: str,
        *,
        context_only: bool = False,
        allowed_intents: Sequence[str] = (),
        now: Moment | None = None,
        turn_id: str | None = None,
        timeout: float | None = None,
    ) -> Prediction:
        """Store a turn, and label it in the context of the turns before it. Turns are stored in the order of the calls.

        `context_only` gives the turn no intent, `allowed_intents` narrows the choice, relative dates count from `now`,
        and a `turn_id` of your own makes the turn safe to repeat from any process. After a `DeadlineError` or a
        cancellation the turn is still stored, once, ahead of the next one. See `Conversation.say` for the arguments and
        errors in full.

        Example:
            ```python
            answer = await conversation.say("user", "when do you open?", timeout=10)
            print(answer.intent, answer.confidence)
            ```
        """
        deadline = self._connection.deadline(timeout)
        said = Turn(speaker, text, context_only, allowed_intents, now or self._clock())
        entry = self._outbox.add(said, self.id, turn_id)
        self._latest = entry.message.turn_id
        try:
            await self._acquire(deadline)
            try:
                while entry.outcome is None and (first := self._outbox.first()):
                    self._outbox.settle(first, await self._commit(first, deadline))
            finally:
                self._lock.release()
        except BaseException as error:
            if isinstance(error, ClientError) and not isinstance(error, DeadlineError):
                self._outbox.settle(entry, error)
            else:
                self._outbox.abandon(entry)
                self._transcript.assume_no_deletion()
            raise
        assert entry.outcome is not None
        if isinstance(entry.outcome, ClientError):
            raise entry.outcome
        return Prediction.decode(entry.outcome)

    async def interim(
        self,
        speaker: str,
        text: str,
        *,
        allowed_intents: Sequence[str] = (),
        now: Moment | None = None,
        timeout: float | None = None,
    ) -> Prediction | None:
        """Label a partial transcript in context, and store nothing. Return None if a later turn overtook it.

        See `Conversation.interim` for the arguments and errors.

        Example:
            ```python
            if guess := await conversation.interim("user", "no wait I"):
                print(guess.intent)
            ```
        """
        deadline = self._connection.deadline(timeout)
        turn = Turn(speaker, text, allowed_intents=allowed_intents, now=now or self._clock()).encode(self.id, new_id())
        turn.interim = True
        self._latest = turn.turn_id
        refusals = 0
        while self._latest == turn.turn_id:
            await self._acquire(deadline)
            try:
                while self._latest == turn.turn_id and (first := self._outbox.first()):
                    self._outbox.settle(first, await self._commit(first, deadline))
                if self._latest != turn.turn_id:
                    break
                await self._catch_up(refusals, deadline)
                turn.turn_number = self._transcript.next_number
                request = self._transcript.request(turn)
            finally:
                self._lock.release()
            # Sent without the lock, so that it never holds up a committed turn.
            try:
                return Prediction.decode(await self._send_interim(request, deadline))
            except (SupersededError, ConflictError, GapError):
                # Unless a turn of this client overtook it, the store differs from the transcript.
                refusals += 1
            except DeletedError:
                await self._acquire(deadline)
                self._forget()
                self._lock.release()
                raise
        return None

    async def delete(self, *, timeout: float | None = None) -> None:
        """Erase the conversation, on the server and in this client. Its id raises `DeletedError` until it expires.

        Example:
            ```python
            await conversation.delete()
            ```
        """
        deadline = self._connection.deadline(timeout)
        await self._acquire(deadline)
        try:
            self._forget()
            await self._connection.call(
                "DeleteConversation", pb.DeleteConversationRequest(conversation_id=self.id), deadline
            )
        finally:
            self._lock.release()

    async def _commit(self, entry: Entry, deadline: Deadline) -> pb.Prediction | ClientError:
        """Return the oldest turn's outcome. What is not that turn's own fault is raised, and it stays first in line."""
        turn = entry.message
        refusals = 0
        while True:
            try:
                # A turn that may already be stored keeps its number until the server refuses that.
                if refusals or not turn.turn_number:
                    await self._catch_up(refusals, deadline)
                    self._number(turn)
                    entry.sends = 0
                elif not self.shared:
                    # Its caller gave up on it, perhaps so long ago that a deletion's refusal has come and gone.
                    await self._read_store(deadline)
                prediction = await self._connection.retry(lambda: self._send(entry, deadline), deadline)
            except GapError:
                refusals += 1
            except (ConflictError, TooOldError) as error:
                # Under another number, a turn that is or may be stored would be stored twice.
                if self._is_stored(turn) or (isinstance(error, TooOldError) and entry.sends > 1):
                    return error
                self.shared = True
                refusals += 1
            except InvalidError as error:
                return error
            except DeletedError:
                self._forget()
                raise
            else:
                self._transcript.acknowledge(turn, prediction.turn_number)
                self._loss_was_reported = False
                return prediction

    async def _send(self, entry: Entry, deadline: Deadline) -> pb.Prediction:
        turn = entry.message
        entry.sends += 1
        if self.shared and entry.sends > 1:
            # The server knows a repeated id only among the turns that it keeps.
            await self._read_store(deadline)
            if turn.turn_number < self._transcript.first_number and not self._is_stored(turn):
                raise TooOldError("other writers have added too many turns to tell whether this one was stored")
            self._number(turn)
        take_next = self.shared and not self._is_stored(turn)
        prediction = await self._connection.exchange(self._transcript.request(turn, take_next), deadline)
        if prediction.other_turn_id:
            raise ConflictError("another writer said the same under this number")
        return prediction

    def _number(self, turn: pb.Turn) -> None:
        turn.turn_number = self._transcript.number_of(turn.turn_id) or self._transcript.next_number

    def _is_stored(self, turn: pb.Turn) -> bool:
        return self._transcript.number_of(turn.turn_id) is not None

    async def _send_interim(self, turn: pb.Turn, deadline: Deadline) -> pb.Prediction:
        async def attempt() -> pb.Prediction:
            if self._latest != turn.turn_id:
                raise SupersededError
            return await self._connection.exchange(turn, deadline)

        return await self._connection.retry(attempt, deadline)

    async def _catch_up(self, refusals: int, deadline: Deadline) -> None:
        """Read the store, if it may hold something other than the transcript."""
        if refusals > 1:
            await self._connection.runtime.sleep(min(pause_after(refusals - 2), deadline.remaining))
        if refusals or self.shared or self._transcript.store_is_behind or not self._transcript.is_current:
            await self._read_store(deadline)

    async def _read_store(self, deadline: Deadline) -> None:
        stored = await read_stored(self._connection, self.id, deadline)
        try:
            # Code that looks its conversation up for each message usually runs in several workers, of which each has
            # seen only some turns. Restoring those would put a reply after the wrong question.
            self._transcript.compare(stored, may_restore=self._writers_are_known or self._lookups <= 1)
        except DeletedError:
            self._forget()
            raise
        except ContextLostError:
            # A turn that timed out belongs with the lost ones, and would now follow other writers' later turns.
            self._outbox.forget()
            raise
        if not self._transcript.store_is_behind:
            self._loss_was_reported = False
        elif self.shared and not self._loss_was_reported:
            self._loss_was_reported = True
            raise ContextLostError("the store lost turns, and other writers may have added some that only they have")

    async def _acquire(self, deadline: Deadline) -> None:
        if not await self._lock.acquire(deadline.remaining):
            raise self._connection.overdue(deadline, ": an earlier turn is still in flight")

    def _forget(self) -> None:
        """Keep nothing that could bring a deleted conversation back once the store has forgotten the deletion."""
        self._transcript.forget()
        self._outbox.forget()
