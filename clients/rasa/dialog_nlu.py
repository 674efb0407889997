"""A Rasa 3.6 component that gets each message's intent and entities from `nlu-cli serve --http-port`.

Copy this file beside the bot's config.yml, and name `dialog_nlu.DialogNluClassifier` in its pipeline.
"""

import logging
import os
import re
from collections import defaultdict
from datetime import date, datetime, time, timedelta
from typing import Any

import pytz
import requests
from rasa.engine.graph import ExecutionContext, GraphComponent
from rasa.engine.recipes.default_recipe import DefaultV1Recipe
from rasa.engine.storage.resource import Resource
from rasa.engine.storage.storage import ModelStorage
from rasa.nlu.classifiers.classifier import IntentClassifier
from rasa.nlu.extractors.extractor import EntityExtractorMixin
from rasa.shared.constants import DEFAULT_NLU_FALLBACK_INTENT_NAME, INTENT_MESSAGE_PREFIX
from rasa.shared.core.constants import IS_EXTERNAL
from rasa.shared.core.events import BotUttered, Restarted, SessionStarted, UserUtteranceReverted, UserUttered
from rasa.shared.core.trackers import DialogueStateTracker
from rasa.shared.exceptions import InvalidConfigException
from rasa.shared.nlu.constants import (
    ENTITIES,
    EXTRACTOR,
    INTENT,
    INTENT_RANKING_KEY,
    RESPONSE_IDENTIFIER_DELIMITER,
    TEXT,
)
from rasa.shared.nlu.training_data.message import Message
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

_log = logging.getLogger(__name__)

_OUT_OF_SCOPE = "out_of_scope"
_RANKING_SIZE = 10
_NAME = "DialogNluClassifier"
# The calls store nothing, so they are safe to repeat, as when a server that is stopping closes a kept connection.
_RETRY = Retry(total=1, allowed_methods=["POST"], status_forcelist=[429, 502, 503], raise_on_status=False)
# Duckling's dimensions, and the type that `nlu-cli train` gives each.
_DUCKLING = {"time": "datetime", "amount-of-money": "money", "number": "number", "duration": "duration"}
_ISO_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)?T?(\d\d:\d\d)?")
_CURRENCY_SIGNS = {"USD": "$", "GBP": "£", None: "unknown"}

Json = dict[str, Any]
Ranking = list[tuple[str, float]]


class ServerError(Exception):
    """The server did not answer, or refused."""


@DefaultV1Recipe.register(
    [DefaultV1Recipe.ComponentType.INTENT_CLASSIFIER, DefaultV1Recipe.ComponentType.ENTITY_EXTRACTOR],
    is_trainable=False,
)
class DialogNluClassifier(GraphComponent, IntentClassifier, EntityExtractorMixin):
    """Sets `intent` and `intent_ranking`, and adds to `entities`.

    Where one of its spans overlaps another extractor's, the extractor that comes first in the pipeline keeps its own.
    """

    @staticmethod
    def get_default_config() -> Json:
        return {
            "url": "http://localhost:8080",
            "timeout": 2,
            "user_speaker": "user",
            "bot_speaker": "bot",
            "out_of_scope_intent": DEFAULT_NLU_FALLBACK_INTENT_NAME,
            "timezone": None,
            "tls_ca": None,
            "tls_cert": None,
            "tls_key": None,
        }

    @classmethod
    def create(
        cls, config: Json, model_storage: ModelStorage, resource: Resource, execution_context: ExecutionContext
    ) -> "DialogNluClassifier":
        return cls(config)

    def __init__(self, config: Json) -> None:
        if unknown := sorted(set(config) - set(self.get_default_config())):
            raise InvalidConfigException(f"DialogNluClassifier has no option {', '.join(unknown)}.")
        if config["timezone"] not in (None, *pytz.all_timezones):
            raise InvalidConfigException(f"{config['timezone']!r} is not an IANA time zone, such as Europe/Oslo.")
        self._config = config
        self._timezone = config["timezone"] and pytz.timezone(config["timezone"])
        self._server = _Server(config)

    def process(self, messages: list[Message], tracker: DialogueStateTracker) -> list[Message]:
        """Rasa passes the tracker because of that argument's name. It does not yet hold the message."""
        history = [
            {"speaker": self._config[f"{side}_speaker"], "text": text, "context_only": True}
            for side, text in _said_so_far(tracker)
        ]
        return [self._process(message, history) for message in messages]

    def _process(self, message: Message, history: list[Json]) -> Message:
        ranking, entities = self._predict(message.get(TEXT) or "", history)
        entries = [{"name": name, "confidence": confidence} for name, confidence in ranking[:_RANKING_SIZE]]
        # A copy, since Rasa adds to it the response that a selector chose.
        message.set(INTENT, dict(entries[0]), add_to_output=True)
        message.set(INTENT_RANKING_KEY, entries, add_to_output=True)
        earlier = message.get(ENTITIES, [])
        if added := [entity for entity in entities if not _overlaps(entity, earlier)]:
            message.set(ENTITIES, earlier + added, add_to_output=True)
            return _GuardedMessage.of(message)
        return message

    def _predict(self, text: str, history: list[Json]) -> tuple[Ranking, list[Json]]:
        no_answer = [(DEFAULT_NLU_FALLBACK_INTENT_NAME, 1.0)], []
        # Rasa reads a payload itself after the pipeline. This answer stands only if the payload names no intent.
        if not text.strip() or _is_payload(text):
            return no_answer
        now = datetime.now(pytz.utc).astimezone(self._timezone)
        try:
            prediction = self._server.label({"speaker": self._config["user_speaker"], "text": text}, history, now)
        except ServerError as error:
            # An exception would leave the user with no reply at all.
            _log.error("dialog-nlu gave no intent, so the message falls back: %s", error)
            return no_answer
        entities = []
        for entity in map(_entity_of, prediction["entities"]):
            if self._server.entity_types.get(entity["entity"]) != _DUCKLING.get(entity["entity"], False):
                entities.append(entity)
            elif entity["value"] is not None:
                entities.append(entity | _as_duckling(entity, now, self._timezone))
        return _ranking_of(prediction, self._config["out_of_scope_intent"]), entities


class _GuardedMessage(Message):
    """Keeps later extractors off this component's spans. Rasa's own add theirs through `set`, and check nothing."""

    @classmethod
    def of(cls, message: Message) -> "_GuardedMessage":
        guarded = cls()
        vars(guarded).update(vars(message))
        return guarded

    def set(self, prop: str, info: Any, add_to_output: bool = False) -> None:
        if prop == ENTITIES and info:
            ours = [entity for entity in info if entity.get(EXTRACTOR) == _NAME]
            info = [entity for entity in info if entity.get(EXTRACTOR) == _NAME or not _overlaps(entity, ours)]
        super().set(prop, info, add_to_output)


class _Server:
    def __init__(self, config: Json) -> None:
        # Rasa packs the configuration into the trained model, so the secret and the address can come from outside it.
        self._url = (os.environ.get("NLU_URL") or config["url"]).rstrip("/")
        self._timeout = config["timeout"]
        self._model: Json = {}
        self._session = requests.Session()
        # Otherwise ~/.netrc would replace the token, and REQUESTS_CA_BUNDLE the authority.
        self._session.trust_env = False
        self._session.mount(self._url, HTTPAdapter(max_retries=_RETRY))
        self._session.verify = config["tls_ca"] or True
        if config["tls_cert"]:
            self._session.cert = (config["tls_cert"], config["tls_key"])
        if token := os.environ.get("NLU_TOKEN", "").strip():
            self._session.headers["Authorization"] = f"Bearer {token}"

    @property
    def entity_types(self) -> dict[str, str]:
        return dict(self._model["entities"])

    def label(self, turn: Json, history: list[Json], now: datetime) -> Json:
        """Rank every intent for a turn, sending only as much of the history as the model reads."""
        self._model = self._model or self._call("GetModelInfo", {})
        prediction = self._label(turn, history, now)
        if prediction["model_version"] != self._model["model_version"]:
            # The new model may read further back.
            self._model = self._call("GetModelInfo", {})
            prediction = self._label(turn, history, now)
        if not prediction["intent"]:
            raise ServerError(f"the model never labels the speaker {turn['speaker']!r}: set user_speaker")
        return prediction

    def _label(self, turn: Json, history: list[Json], now: datetime) -> Json:
        turns = [*history, turn][-self._model["window"] :]
        # Half an emoji, which a channel can leave when it cuts a text, would have the whole request refused.
        run = {"turns": [{**said, "text": said["text"].encode(errors="replace").decode()} for said in turns]}
        request = {"runs": [run], "ranking_size": len(self._model["intents"]), "now": now.isoformat()}
        response = self._call("LabelBatch", request)
        result = response["runs"][0]["turns"][-1]
        if "error" in result:
            raise ServerError(result["error"]["message"])
        prediction: Json = result["prediction"]
        return prediction

    def _call(self, name: str, request: Json) -> Json:
        try:
            reply = self._session.post(f"{self._url}/nlu.v1.IntentService/{name}", json=request, timeout=self._timeout)
            if not reply.ok:
                raise ServerError(f"status {reply.status_code}: {reply.text[:500]}")
            response: Json = reply.json()
        except OSError as error:
            raise ServerError(str(error)) from error
        return response


def _said_so_far(tracker: DialogueStateTracker) -> list[tuple[str, str]]:
    """The session's turns, each as "user" or "bot" and its words."""
    turns = []
    titles: dict[str, str] = {}
    for event in _utterances(tracker):
        text = event.text or ""
        if isinstance(event, BotUttered):
            titles |= {button.get("payload"): button.get("title") for button in event.data.get("buttons") or ()}
            turns.append(("bot", text))
        elif not event.metadata.get(IS_EXTERNAL):
            # The model has never seen a payload. What the user meant by it is on the button.
            turns.append(("user", str(titles.get(text) or "") if _is_payload(text) else text))
    return [(side, text) for side, text in turns if text.strip()]


def _utterances(tracker: DialogueStateTracker) -> list[UserUttered | BotUttered]:
    """Leave out what Rasa has rewound, as its policies do. `applied_events` would also drop the answers to a form."""
    kept: list[UserUttered | BotUttered] = []
    for event in tracker.events:
        if isinstance(event, Restarted | SessionStarted):
            kept.clear()
        elif isinstance(event, UserUtteranceReverted):
            while kept and not isinstance(kept.pop(), UserUttered):
                pass
        elif isinstance(event, UserUttered | BotUttered):
            kept.append(event)
    return kept


def _is_payload(text: str) -> bool:
    return text.strip().startswith(INTENT_MESSAGE_PREFIX)


def _entity_of(found: Json) -> Json:
    entity = {name: found[name] for name in ("entity", "start", "end", "text", "value", "alternatives")}
    # Rasa takes an empty role for a role, and would then fill no slot whose mapping names none.
    role = {"role": found["role"]} if found["role"] else {}
    return entity | role | {"confidence_entity": found["confidence"], EXTRACTOR: _NAME}


def _as_duckling(entity: Json, now: datetime, zone: Any) -> Json:
    """The `value` and `additional_info` that Duckling would give, which a bot's actions already read."""
    name, value = entity["entity"], entity["value"]
    # The bot's examples and buttons may give the same entity values of their own, such as "the full balance" or 50.
    is_moment = name == "time" and isinstance(value, str) and _ISO_MOMENT.fullmatch(value)
    if not (is_moment or isinstance(value, dict if name in ("time", "amount-of-money") else int | float)):
        return {}
    details = {"type": "value", "value": value}
    if name == "time":
        readings = [_duckling_time(each, now, zone) for each in (value, *entity["alternatives"])]
        details = readings[0] | {"values": readings}
    elif name == "amount-of-money":
        details |= {"value": value["amount"], "unit": _CURRENCY_SIGNS.get(value["currency"], value["currency"])}
    elif name == "duration":
        details |= {"unit": "second", "second": value, "normalized": {"value": value, "unit": "second"}}
    ends = {end: details[end]["value"] for end in ("from", "to") if end in details}
    return {"value": ends or details["value"], "additional_info": details}


def _duckling_time(value: str | Json, now: datetime, zone: Any) -> Json:
    def at(moment: datetime, grain: str) -> Json:
        local = zone.localize(moment) if zone else moment.astimezone()
        return {"value": local.isoformat(timespec="milliseconds"), "grain": grain}

    if isinstance(value, dict):
        # Duckling's intervals leave their end out, and a whole week, month or year is one value.
        start, end = datetime.fromisoformat(value["from"]), datetime.fromisoformat(value["to"]) + timedelta(days=1)
        months = 12 * (end.year - start.year) + end.month - start.month if start.day == end.day == 1 else 0
        grains = {
            "week": start.weekday() == 0 and (end - start).days == 7,
            "month": months == 1,
            "year": months == 12 and start.month == 1,
        }
        if grain := next(filter(grains.get, grains), None):
            return {"type": "value", **at(start, grain)}
        return {"type": "interval", "from": at(start, "day"), "to": at(end, "day")}
    day, _, clock = value.rpartition("T") if ":" in value else (value, "", "")
    hour = time.fromisoformat(clock or "00:00")
    next_such_day = now.date() + timedelta(days=hour < now.time().replace(second=0, microsecond=0))
    moment = datetime.combine(date.fromisoformat(day) if day else next_such_day, hour)
    return {"type": "value", **at(moment, "minute" if hour.minute else "hour" if clock else "day")}


def _overlaps(entity: Json, others: list[Json]) -> bool:
    """A custom extractor may give an entity no place in the text, and it then overlaps nothing."""
    start, end = entity.get("start") or 0, entity.get("end") or 0
    return any(start < (other.get("end") or 0) and (other.get("start") or 0) < end for other in others)


def _ranking_of(prediction: Json, out_of_scope_intent: str) -> Ranking:
    """To Rasa, `faq/hours` and `faq/location` are the one intent `faq`, which a response selector refines."""
    totals: dict[str, float] = defaultdict(float)
    for ranked in prediction["ranking"]:
        totals[ranked["intent"].partition(RESPONSE_IDENTIFIER_DELIMITER)[0]] += ranked["confidence"]
    ranking = sorted(((name, min(total, 1.0)) for name, total in totals.items()), key=lambda entry: -entry[1])
    if prediction["intent"] != _OUT_OF_SCOPE:
        # The server's ranking supposes that the turn is in scope, and Rasa's thresholds must allow for that doubt too.
        in_scope = prediction["confidence"] / prediction["ranking"][0]["confidence"]
        return [(name, confidence * in_scope) for name, confidence in ranking]
    # Sure and well ahead, so that a FallbackClassifier further on does not put a second rejection in front of it.
    doubt = 1 - prediction["confidence"]
    others = [(name, confidence * doubt) for name, confidence in ranking if name != out_of_scope_intent]
    return [(out_of_scope_intent, 1.0), *others]
