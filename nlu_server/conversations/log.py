"""Labels a turn against its conversation and stores it, unless another writer got there first: then it starts over."""

from collections.abc import Sequence

from nlu_client.v1 import nlu_pb2 as pb
from nlu_data.turns import Turn
from nlu_server import metrics
from nlu_server.conversations import order
from nlu_server.conversations.cache import CachedWindow, WindowCache
from nlu_server.conversations.entries import Entry
from nlu_server.conversations.turn_log import TurnLog, turn_row
from nlu_server.errors import UnavailableError
from nlu_server.inference.scheduler import ServedModel
from nlu_server.messages import RefusedError, prediction_of, refuse_if_invalid
from nlu_server.stores import START, Store, Tail

# Each attempt that fails is another writer's success, so this many means a conversation is being flooded.
_MAX_ATTEMPTS = 100


class ConversationLog:
    """The conversations in a store. Any number of servers may share it."""

    def __init__(self, store: Store, ttl: float, cache_bytes: int, turn_log: TurnLog | None = None) -> None:
        self._store = store
        self._cache = WindowCache(ttl, cache_bytes)
        self._turn_log = turn_log

    async def answer(self, request: pb.Turn, turn: Turn, model: ServedModel) -> pb.Prediction:
        """Label an admitted turn and, unless it is interim or was stored before, store it."""
        conversation_id = request.conversation_id
        # Not yet a reason to refuse: the turn may have been answered by a model that had its intents.
        problem = model.pipeline.unknown_intent_problem(turn)
        cached = await self._current_window(request, model)
        for _ in range(_MAX_ATTEMPTS):
            restored: list[Entry] = []
            if problem or not cached.is_followed_by(request):
                log = order.unbroken(_entries(await self._store.read(conversation_id)))
                if first_answer := order.first_answer(log, request):
                    metrics.REPLAYS.inc()
                    if self._turn_log:
                        self._turn_log.add_held(log)
                    return first_answer
                refuse_if_invalid(problem)
                restored = order.missing_history(log, request, cached.window)
                if restored and not await self._store.may_restore(conversation_id, request.known_deletion_id):
                    raise RefusedError(pb.ERROR_REASON_DELETED, "the history may be from before a deletion")
                cached = CachedWindow.empty(model.pipeline.manifest).extended(log)

            before = cached.extended(restored)
            label = await model.label((*before.context, turn), request.interim)
            prediction = prediction_of(label, request, before.next_number, model.version)
            if request.interim:
                metrics.count_label(label, "interim")
                self._cache.put(conversation_id, cached)
                return prediction

            # It is most of an entry, and only a later turn's context would read it.
            vector = turn.vector if cached.window > 1 else None
            entry = Entry.new(request, before.next_number, before.recent_ids, prediction, vector, before.stamp)
            # Made before the append, so that its time precedes that of any deletion which erases the turn.
            resumed = bool(restored) and cached.stamp == START
            row = turn_row(request, turn, label, entry, model, resumed) if self._turn_log else b""
            packed = [each.pack() for each in (*restored, entry)]
            try:
                tail = await model.deliveries.track(self._store.append(conversation_id, cached.stamp, packed))
            except UnavailableError:
                if self._turn_log:
                    self._turn_log.hold(entry, row)
                raise
            # An append whose reply was lost is sent again, and then finds its own entry in the way.
            if tail is None or any(other.startswith(entry.stamp) for other in tail.entries):
                if restored:
                    metrics.RESTORED.inc(len(restored))
                metrics.count_label(label, "committed")
                if self._turn_log:
                    self._turn_log.add(row)
                self._cache.put(conversation_id, before.followed_by(entry, turn))
                return prediction
            cached = _caught_up(cached, tail)
        raise RefusedError(pb.ERROR_REASON_OVERLOADED, "other writers to this conversation kept getting there first")

    async def read(self, conversation_id: str) -> pb.GetConversationResponse:
        # Read first, so that no client takes turns from before a deletion for turns from after it.
        deletion_id = await self._store.deletion_id(conversation_id)
        log = order.unbroken([Entry.unpack(data) for data in (await self._store.read(conversation_id)).entries])
        turns = [entry.turn() for entry in log]
        return pb.GetConversationResponse(turns=turns, next_turn_number=order.next_number(log), deletion_id=deletion_id)

    async def delete(self, conversation_id: str) -> None:
        # Logged first, or a caller who left halfway would erase the conversation and leave it in the turn log.
        logged = self._turn_log.add_deletion(conversation_id) if self._turn_log else None
        await self._store.delete(conversation_id)
        self._cache.drop(conversation_id)
        if self._turn_log and logged:
            await self._turn_log.confirm(logged)

    async def _current_window(self, request: pb.Turn, model: ServedModel) -> CachedWindow:
        cached = self._cache.get(request.conversation_id)
        if cached and cached.network_version == model.pipeline.manifest.network_version:
            # An interim turn is never appended, so only a read can show that what is remembered is current.
            if request.interim or cached.shared or request.turn_number > cached.next_number:
                return _caught_up(cached, await self._store.read(request.conversation_id, cached.stamp))
            return cached

        empty = CachedWindow.empty(model.pipeline.manifest)
        # A first turn nearly always is one. If not, the append fails and says what the store holds.
        if request.turn_number == 1 and not request.interim:
            return empty
        tail = await self._store.read_last(request.conversation_id, max(1, empty.window - 1))
        found = _caught_up(empty, tail)
        if tail.entries and cached is None:
            self._cache.make_room_for(found)
        return found


def _entries(tail: Tail) -> Sequence[Entry]:
    if tail.deleted:
        raise RefusedError(pb.ERROR_REASON_DELETED, "the conversation was deleted")
    return [Entry.unpack(data) for data in tail.entries]


def _caught_up(cached: CachedWindow, tail: Tail) -> CachedWindow:
    known = cached if tail.follows else CachedWindow(cached.network_version, cached.window)
    return known.extended(_entries(tail))._replace(shared=bool(tail.entries) and cached.stamp != START)
