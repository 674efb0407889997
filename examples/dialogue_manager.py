"""A telephone booking assistant on the SDK, and a simulated call: `python examples/dialogue_manager.py HOST:PORT`.

`Booking` decides what to say. `Call` has the three methods that a voice framework would call, and is all that talks to
the server. `simulate` stands in for that framework.
"""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

from nlu_client import OUT_OF_SCOPE, Client, ClientError, Conversation, Entity, Prediction


class Question(NamedTuple):
    text: str
    answers: tuple[str, ...]


# These intents give details of a booking, whether or not they were asked for.
GIVING = ("book_table", "change_booking", "give_party_size", "give_time", "give_name")

OPEN = Question("How can I help?", ("book_table", "cancel_booking"))
CONFIRM = Question(
    "Shall I book a table for {party_size} on {day:%A %d %B} at {time}, in the name of {name}?",
    ("confirm_booking", "decline_booking", *GIVING),
)
REMIND = Question("Would you like a text reminder?", ("accept_reminder", "decline_reminder"))
CANCEL = Question("Do you really want to cancel your booking?", ("confirm_cancellation", "keep_booking"))

# The entities that a booking needs, and the question for each.
DETAILS = {"party_size": "How many people?", "day": "Which day?", "time": "What time?", "name": "Under what name?"}
OPENS, CLOSES = "12:00", "23:00"

# An intent's reply, and the question that follows it. None is the next detail, or else the confirmation.
MOVES = {
    "change_booking": ("Let's go through it again.", None),
    "confirm_booking": ("Booked.", REMIND),
    "decline_booking": ("I won't book it.", OPEN),
    "accept_reminder": ("I'll text you on the day.", OPEN),
    "decline_reminder": ("No reminder, then.", OPEN),
    "cancel_booking": ("I can do that.", CANCEL),
    "confirm_cancellation": ("It's cancelled.", OPEN),
    "keep_booking": ("Your booking stands.", OPEN),
}
# These are understood at any point. After an aside the question is asked again, and an ending ends the call.
ASIDES = {
    "greet": "Hello.",
    "thanks": "You're welcome.",
    "ask_hours": f"We open from {OPENS} until {CLOSES}.",
    "ask_menu": "We serve pasta, grills and salads.",
    "ask_location": "We're beside the station.",
}
ENDINGS = {"goodbye": "Goodbye.", "talk_to_human": "I'll put you through to a colleague."}

INTERRUPTIONS = ("change_booking", "talk_to_human")
SURE_ENOUGH_TO_ACT = 0.5
# An interim confidence allows for the words still to come, so a bar of 0.9 would be met only as the caller finishes.
SURE_ENOUGH_TO_STOP_TALKING = 0.6
MISSES_BEFORE_HANDOVER = 2


class Booking:
    def __init__(self) -> None:
        self.over = False
        self._question = OPEN
        self._details: dict[str, Any] = {}
        self._misses = 0

    @property
    def allowed_intents(self) -> list[str]:
        return [*self._question.answers, *ASIDES, *ENDINGS]

    def reply(self, intent: str | None, entities: Sequence[Entity] = ()) -> str:
        """`intent` is None for a turn that was not understood."""
        self._misses = 0 if intent else self._misses + 1
        if self._misses >= MISSES_BEFORE_HANDOVER:
            intent = "talk_to_human"
        if intent is None:
            return self._ask("Sorry, I didn't follow.", self._question)
        if intent in ENDINGS:
            self.over = True
            return ENDINGS[intent]
        if intent in ASIDES:
            return self._ask(ASIDES[intent], self._question)
        said = _details(entities)
        if intent in GIVING and (said or intent not in MOVES):
            self._details |= said
            return self._ask("Sorry, I can't book that." if None in said.values() else "Certainly.", None)
        self._details.clear()
        return self._ask(*MOVES[intent])

    def _ask(self, reply: str, question: Question | None) -> str:
        missing = (Question(text, GIVING) for name, text in DETAILS.items() if self._details.get(name) is None)
        self._question = question or next(missing, CONFIRM)
        return f"{reply} {self._question.text.format_map(self._details)}"


def _details(entities: Sequence[Entity]) -> dict[str, Any]:
    """A detail is None, and so is asked for again, if it was given twice or has no value that we can use."""
    said: dict[str, Any] = {}
    for entity in entities:
        if entity.entity in DETAILS and entity.confidence >= SURE_ENOUGH_TO_ACT:
            said[entity.entity] = None if entity.entity in said else _usable_value(entity)
    return said


def _usable_value(entity: Entity) -> Any:
    if entity.value is None:
        return None
    if entity.entity == "time":
        # "At seven" may be 07:00 or 19:00.
        return next((time for time in (entity.value, *entity.alternatives) if OPENS <= time < CLOSES), None)
    return date.fromisoformat(entity.value) if entity.entity == "day" else entity.value


class Call:
    """A failure of the server costs the caller a repeat, and then a handover. It never drops the call."""

    def __init__(self, conversation: Conversation) -> None:
        self.booking = Booking()
        self._conversation = conversation

    def on_playback_ended(self, spoken: str) -> None:
        """Only the words that were played are context: the caller cannot be answering the rest."""
        # After a timeout the SDK keeps the turn, and stores it ahead of the next.
        with suppress(ClientError):
            self._conversation.say("bot", spoken)

    def on_transcript(self, text_so_far: str) -> bool:
        """Say whether to stop the playback. A murmur of agreement should not, and a correction should."""
        with suppress(ClientError):
            guess = self._conversation.interim("user", text_so_far, allowed_intents=self.booking.allowed_intents)
            return guess is not None and _understood(guess, SURE_ENOUGH_TO_STOP_TALKING) in INTERRUPTIONS
        return False

    def on_turn_ended(self, text: str) -> str:
        """Commit the caller's whole turn, once, and return what to say."""
        try:
            prediction = self._conversation.say("user", text, allowed_intents=self.booking.allowed_intents)
        except ClientError as error:
            print(f"not labelled: {error}", file=sys.stderr)
            return self.booking.reply(None)
        return self.booking.reply(_understood(prediction, SURE_ENOUGH_TO_ACT), prediction.entities)


def _understood(prediction: Prediction, least_confidence: float) -> str | None:
    """A turn that means something not allowed comes back as an allowed intent with a low confidence."""
    sure = prediction.intent != OUT_OF_SCOPE and prediction.confidence >= least_confidence
    return prediction.intent if sure else None


class Line(NamedTuple):
    """What the caller says, and after how many of the bot's words they begin, if they do not wait for the end."""

    text: str
    after_words: int = sys.maxsize


SCRIPT = [
    Line("table for four on friday at seven under okafor"),
    Line("how do volcanoes form"),
    Line("yes, but for five"),
    Line("actually make it half past eight", after_words=6),
    Line("yes please", after_words=12),
    Line("yes please"),
    Line("goodbye"),
]


def simulate(call: Call, script: Iterable[Line]) -> None:
    reply = OPEN.text
    for line in script:
        words, heard = reply.split(), line.text.split()
        played = len(words)
        # For as long as both speak, each word of the bot's brings a transcript that is one word longer.
        for count, position in enumerate(range(line.after_words, len(words))[: len(heard)], start=1):
            if call.on_transcript(" ".join(heard[:count])):
                played = position
                break
        spoken = " ".join(words[:played])
        call.on_playback_ended(spoken)
        print(f" bot: {spoken}{' [interrupted]' if played < len(words) else ''}\nuser: {line.text}")
        reply = call.on_turn_ended(line.text)
        if call.booking.over:
            break
    call.on_playback_ended(reply)
    print(f" bot: {reply}")


if __name__ == "__main__":
    with Client(sys.argv[1], token=os.environ.get("NLU_TOKEN"), timeout=5) as client:
        simulate(Call(client.conversation()), SCRIPT)
