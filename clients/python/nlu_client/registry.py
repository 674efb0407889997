"""Which conversations a client remembers."""

import threading
from collections import OrderedDict
from weakref import WeakValueDictionary

from nlu_client.conversation import AsyncConversation
from nlu_client.link import Link
from nlu_client.timing import Deadline

# The server's default. Remembering for longer would restore conversations that were meant to expire.
IDLE_SECONDS = 30 * 60


class Registry:
    """Gives each id one conversation: those that callers hold, and a bounded number that they asked for lately."""

    def __init__(self, link: Link, capacity: int) -> None:
        self._link = link
        self._capacity = capacity
        self._guard = threading.Lock()
        self._alive: WeakValueDictionary[str, AsyncConversation] = WeakValueDictionary()
        self._recent: OrderedDict[str, tuple[AsyncConversation, Deadline]] = OrderedDict()

    def find(self, conversation_id: str | None) -> AsyncConversation:
        with self._guard:
            while self._recent and not next(iter(self._recent.values()))[1].remaining:
                self._recent.popitem(last=False)
            conversation = None if conversation_id is None else self._alive.get(conversation_id)
            if conversation is None:
                conversation = AsyncConversation(self._link, conversation_id)
                self._alive[conversation.id] = conversation
            self._recent[conversation.id] = conversation, Deadline(IDLE_SECONDS)
            self._recent.move_to_end(conversation.id)
            if len(self._recent) > self._capacity:
                self._recent.popitem(last=False)
            return conversation
