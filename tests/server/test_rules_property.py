"""Both stores, under three servers with caches and two models, against a plain statement of the rules."""

import asyncio
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from nlu_server.inference.scheduler import ServedModel
from tests.server.calls import agrees, new_id, offline, reason, turn
from tests.server.parts import answer, log_on, memory_store, redis_store

TEXTS = ["yes please", "book a table for two", "Shall I cancel it?"]
CONTENT = st.tuples(st.sampled_from(["user", "user", "bot"]), st.sampled_from(TEXTS))
SERVERS = st.integers(0, 2)


class Said(NamedTuple):
    speaker: str
    text: str
    turn_id: str = ""
    prediction: object = None


class Rules:
    """One conversation, as a dictionary from number to turn."""

    def __init__(self, was_deleted=False):
        self.turns = {}
        self.deleted = False
        self.was_deleted = was_deleted

    @property
    def next(self):
        return max(self.turns, default=0) + 1

    def judge(self, request, window):
        """Return a reason, a stored prediction, or the turns that this one follows."""
        if self.deleted:
            return "deleted"
        same_id = [n for n, said in self.turns.items() if request.turn_id and said.turn_id == request.turn_id]
        number = same_id[0] if same_id else request.turn_number
        if 0 < number < self.next:
            said = self.turns.get(number)
            if request.interim:
                return "superseded"
            if request.turn_number not in (0, number) or (said and said[:2] != (request.speaker, request.text)):
                return "conflict"
            return (said and said.prediction) or "too_old"

        history = {earlier.turn_number: Said(earlier.speaker, earlier.text) for earlier in request.history}
        if any(self.turns.get(n, said)[:2] != said[:2] for n, said in history.items()):
            return "conflict"
        known = self.turns | {n: said for n, said in history.items() if n >= self.next}
        number = number or max(known, default=0) + 1
        if any(n not in known for n in range(max(self.next, number - window + 1), number)):
            return "gap"
        if self.was_deleted and len(known) > len(self.turns):
            return "deleted"
        last_hole = max(n for n in range(number) if n not in known)
        return {n: known[n] for n in range(last_hole + 1, number)}


class Machine(RuleBasedStateMachine):
    def __init__(self, run, store, lose, models):
        super().__init__()
        self.run, self.lose, self.models = run, lose, models
        self.logs = [log_on(store) for _ in models]
        self.name, self.rules = new_id(), Rules()
        # Everything that a client was ever told is stored, from which it makes its history.
        self.kept = {}

    @rule(
        server=SERVERS,
        content=CONTENT,
        offset=st.sampled_from([None, None, 0, 0, 0, -1, -2, -66, 1, 2, 20, 70]),
        turn_id=st.sampled_from(["", "", "a", "b", "c"]),
        interim=st.sampled_from([False, False, False, True]),
        history=st.sampled_from([0, 0, 0, 1, 3, 15, 64]),
    )
    def send(self, server, content, offset, turn_id, interim, history):
        end = max(1, self.rules.next + (offset or 0)) if offset is not None else max(self.kept, default=0) + 1
        request = turn(self.name, content[1], 0 if offset is None else end, content[0], turn_id=turn_id)
        request.interim = interim
        request.history.extend(self.history(end, history))
        self.check(server, request)

    @rule(turns=st.lists(st.tuples(SERVERS, CONTENT, st.booleans()), min_size=2, max_size=6))
    def talk(self, turns):
        for server, (speaker, text), interim in turns:
            self.check(server, turn(self.name, text, 0, speaker, interim=interim))

    @rule(server=SERVERS, ahead=st.sampled_from([5, 20, 70]), history=st.sampled_from([3, 15, 64]))
    def run_ahead_of_the_store(self, server, ahead, history):
        number = self.rules.next + ahead
        self.check(server, turn(self.name, number=number, history=self.history(number, history)))

    @rule(server=SERVERS, history=st.integers(1, 5))
    def misremember(self, server, history):
        self.check(server, turn(self.name))
        request = turn(self.name, history=self.history(self.rules.next, history))
        for earlier in request.history[:1]:
            earlier.text = "never said"
        self.check(server, request)

    @rule(server=SERVERS, back=st.integers(1, 3), by_id=st.booleans())
    def send_again(self, server, back, by_id):
        number = self.rules.next - back
        if said := self.rules.turns.get(number):
            sent_number = 0 if by_id and said.turn_id else number
            self.check(server, turn(self.name, said.text, sent_number, said.speaker, turn_id=said.turn_id))

    @rule()
    def let_everything_expire(self):
        self.lose()
        self.rules = Rules(self.rules.was_deleted or self.rules.deleted)

    @rule(server=SERVERS, dice=st.integers(0, 3))
    def sometimes_delete(self, server, dice):
        if dice == 3:
            self.run(self.logs[server].delete(self.name))
            self.rules.turns, self.rules.deleted = {}, True

    @invariant()
    def the_store_holds_what_the_rules_say(self):
        stored = self.run(self.logs[0].read(self.name))
        assert stored.next_turn_number == self.rules.next
        assert {t.turn_number: (t.speaker, t.text, t.turn_id) for t in stored.turns} == {
            number: said[:3] for number, said in self.rules.turns.items()
        }

    def history(self, end, length):
        numbers = range(max(1, end - length), end)
        kept = {number: self.kept.get(number, Said("user", TEXTS[number % 3])) for number in numbers}
        return [turn("", said.text, number, said.speaker) for number, said in kept.items()]

    def check(self, server, request):
        model = self.models[server]
        wanted = self.rules.judge(request, model.pipeline.window)
        got = self.run(answer(self.logs[server], request, model))
        if isinstance(wanted, str):
            assert reason(got) == wanted
            assert got.expected_turn_number == (self.rules.next if wanted in ("conflict", "gap", "too_old") else 0)
        elif isinstance(wanted, dict):
            number = max(wanted, default=0) + 1
            assert (reason(got), got.turn_number) == (None, number)
            assert agrees(got, offline(model.pipeline, [*list(wanted.values())[-16:], request])[-1])
            if not request.interim:
                wanted[number] = Said(request.speaker, request.text, request.turn_id, got)
                self.rules.turns = {n: said for n, said in wanted.items() if n > number - 64}
                self.kept |= wanted
        else:
            assert got.other_turn_id == (request.turn_id != wanted.turn_id)
            got.turn_id, got.other_turn_id = wanted.turn_id, False
            assert got == wanted


@pytest.mark.parametrize("kind", ["memory", "redis"])
def test_any_sequence_of_turns_losses_and_deletions_follows_the_rules(kind, tiny, other, pools, shared_redis):
    now, prefix = [0], new_id()
    store = memory_store(clock=lambda: now[0]) if kind == "memory" else redis_store(shared_redis.url, prefix)

    def lose():
        now[0] += 1000
        for key in shared_redis.client.keys(f"{prefix}:*"):
            if not key.endswith(b":deletion"):
                shared_redis.client.delete(key)

    models = [ServedModel(pipeline, pools) for pipeline in (tiny, tiny, other)]
    effort = settings(
        max_examples=60,
        stateful_step_count=30,
        deadline=None,
        derandomize=True,
        suppress_health_check=list(HealthCheck),
    )
    with asyncio.Runner() as runner:
        run_state_machine_as_test(lambda: Machine(runner.run, store, lose, models), settings=effort)
        runner.run(store.close())
