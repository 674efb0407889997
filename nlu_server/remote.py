"""A model behind a server, used as if it were in this process."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Self

import nlu_client
from nlu_client import Client, ClientError, Prediction, Tls
from nlu_data.entities import Entity
from nlu_data.errors import UserError
from nlu_data.turns import Label, Refusal, Run, Turn
from nlu_server.limits import Limits, unknown_intent_problem

# A wrong address should be reported soon. Once the server has answered, it gets the SDK's full patience.
CONNECT_TIMEOUT = 5.0


class RemoteLabeller:
    """A `Labeller` over the batch call, which stores nothing on the server."""

    def __init__(self, client: Client) -> None:
        self._client = client
        with _as_user_error():
            self._info = client.model_info(timeout=CONNECT_TIMEOUT)
        self._limits = Limits(**asdict(self._info.limits))

    @classmethod
    @contextmanager
    def connect(cls, address: str, token: str | None = None, tls: Tls | None = None) -> Iterator[Self]:
        with _as_user_error():
            client = Client(address, token=token, tls=tls)
        with client:
            yield cls(client)

    @property
    def window(self) -> int:
        return self._info.window

    @property
    def roles(self) -> tuple[str, ...]:
        return self._info.roles

    @property
    def entity_types(self) -> Mapping[str, str]:
        return self._info.entities

    @property
    def call_turns(self) -> int:
        return 128

    def problem(self, turn: Turn) -> str | None:
        return self._limits.turn_problem(turn) or unknown_intent_problem(turn, self._info.intents)

    def label_runs(self, runs: Sequence[Run], ranking_size: int) -> list[list[Label | Refusal]]:
        with _as_user_error():
            answers = self._client.label_runs([self._flatten(run) for run in runs], ranking_size=ranking_size)
        return [
            list(map(self._answer, run.turns, results[len(results) - len(run.turns) :]))
            for run, results in zip(runs, answers, strict=True)
        ]

    def _flatten(self, run: Run) -> list[nlu_client.Turn]:
        history = run.history[max(len(run.history) - (self.window - 1), 0) :]
        return [
            *(nlu_client.Turn(turn.speaker, turn.text, context_only=True) for turn in history),
            *(
                nlu_client.Turn(turn.speaker, turn.text, turn.context_only, turn.allowed_intents, turn.now)
                for turn in run.turns
            ),
        ]

    def _answer(self, turn: Turn, result: Prediction | ClientError) -> Label | Refusal:
        if isinstance(result, Prediction):
            return _label(result)
        # A turn that no message can carry is refused by the SDK, in other words than the pipeline's.
        return Refusal(self.problem(turn) or str(result))


def _label(result: Prediction) -> Label:
    if result.intent is None:
        return Label(None, truncated=result.truncated)
    return Label(
        result.intent,
        result.confidence,
        list(result.ranking),
        result.scope_score,
        result.used_bert,
        result.truncated,
        result.unknown_speaker,
        tuple(Entity(*entity) for entity in result.entities),
    )


@contextmanager
def _as_user_error() -> Iterator[None]:
    try:
        yield
    except nlu_client.AuthenticationError as error:
        raise UserError(f"the server needs the right token, by NLU_TOKEN or --token: {error}") from error
    except ClientError as error:
        raise UserError(str(error)) from error
