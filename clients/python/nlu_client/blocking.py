"""The blocking client: the asyncio one's calls, run to their end on the caller's thread."""

from collections.abc import Sequence
from typing import Self

from nlu_client.batch import Result
from nlu_client.client import RANKING_SIZE, REMEMBERED_CONVERSATIONS, STALL_TIMEOUT, TIMEOUT, AsyncClient
from nlu_client.conversation import AsyncConversation
from nlu_client.endpoint import Tls
from nlu_client.records import ModelInfo, Prediction, StoredConversation, Turn
from nlu_client.runtime_threads import ThreadRuntime, finish


class _ThreadedClient(AsyncClient):
    _runtime = ThreadRuntime()


class Conversation:
    """One conversation, from `Client.conversation`. Any number of threads may use it at once."""

    def __init__(self, conversation: AsyncConversation) -> None:
        self.id = conversation.id
        self._conversation = conversation

    def say(
        self,
        speaker: str,
        text: str,
        *,
        context_only: bool = False,
        allowed_intents: Sequence[str] = (),
        turn_id: str | None = None,
        timeout: float | None = None,
    ) -> Prediction:
        """Store a turn and return its label. See `AsyncConversation.say`."""
        return finish(
            self._conversation.say(
                speaker,
                text,
                context_only=context_only,
                allowed_intents=allowed_intents,
                turn_id=turn_id,
                timeout=timeout,
            )
        )

    def interim(
        self, speaker: str, text: str, *, allowed_intents: Sequence[str] = (), timeout: float | None = None
    ) -> Prediction | None:
        """Label a partial transcript in context, and store nothing. Return None if a later turn overtook it."""
        return finish(self._conversation.interim(speaker, text, allowed_intents=allowed_intents, timeout=timeout))

    def delete(self, *, timeout: float | None = None) -> None:
        """Erase the conversation, here and on the server."""
        finish(self._conversation.delete(timeout=timeout))


class Client:
    """A client that any number of threads may share. Its arguments and calls are those of `AsyncClient`."""

    def __init__(
        self,
        address: str,
        *,
        token: str | None = None,
        tls: Tls | None = None,
        timeout: float = TIMEOUT,
        stall_timeout: float = STALL_TIMEOUT,
        remembered_conversations: int = REMEMBERED_CONVERSATIONS,
    ) -> None:
        self._client = _ThreadedClient(
            address,
            token=token,
            tls=tls,
            timeout=timeout,
            stall_timeout=stall_timeout,
            remembered_conversations=remembered_conversations,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the connections. Calls in progress raise `ClosedError`."""
        finish(self._client.close())

    def conversation(self, conversation_id: str | None = None, *, shared: bool | None = None) -> Conversation:
        """Start a conversation or go on with one. See `AsyncClient.conversation`."""
        return Conversation(self._client.conversation(conversation_id, shared=shared))

    def get_conversation(self, conversation_id: str, *, timeout: float | None = None) -> StoredConversation:
        """Read what the server has stored. A conversation that is unknown or has expired has no turns."""
        return finish(self._client.get_conversation(conversation_id, timeout=timeout))

    def delete_conversation(self, conversation_id: str, *, timeout: float | None = None) -> None:
        """Erase a conversation, here and on the server."""
        finish(self._client.delete_conversation(conversation_id, timeout=timeout))

    def model_info(self, *, timeout: float | None = None) -> ModelInfo:
        """Describe the model and the server's limits."""
        return finish(self._client.model_info(timeout=timeout))

    def label_texts(
        self, texts: Sequence[str], *, ranking_size: int = RANKING_SIZE, timeout: float | None = None
    ) -> list[Result]:
        """Label utterances that stand alone. One that is refused has its error in place of a prediction."""
        return finish(self._client.label_texts(texts, ranking_size=ranking_size, timeout=timeout))

    def label_runs(
        self, runs: Sequence[Sequence[Turn]], *, ranking_size: int = RANKING_SIZE, timeout: float | None = None
    ) -> list[list[Result]]:
        """Label each turn in the context of those before it in its run. See `AsyncClient.label_runs`."""
        return finish(self._client.label_runs(runs, ranking_size=ranking_size, timeout=timeout))
