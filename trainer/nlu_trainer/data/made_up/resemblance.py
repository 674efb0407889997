"""Tells which made-up texts resemble the user's examples, and so might contradict them."""

from collections.abc import Callable, Sequence

import numpy as np

from nlu_data.turns import Example, plain_wording
from nlu_server.model.graphs import Array
from nlu_trainer.data.made_up import shipped_texts
from nlu_trainer.data.made_up.rewriting import REFUSAL, STOP

Embed = Callable[[Sequence[str]], Array]

# To the encoder, "uh" is much like "uh huh", so a non-answer counts only if it nearly repeats an example. But where
# many of an intent's examples are like non-answers, as for "please repeat", a loose likeness to them is enough.
_REPEAT_COSINE, _LIKE_COSINE, _LOOSE_COSINE, _MANY = 0.88, 0.6, 0.45, 0.25
_REFUSAL_COSINE, _STOP_COSINE = 0.8, 0.72


class KnownExamples:
    """In-scope examples as the pretrained encoder sees them. Each method says of each text whether it is like them."""

    def __init__(self, examples: Sequence[Example], embed: Embed) -> None:
        self._embed = embed
        # Some encoders put all texts close together. Centring gives their cosines a like scale.
        self._centre = embed(shipped_texts("chatter")[::4]).mean(axis=0)
        texts, intents = zip(*dict.fromkeys((plain_wording(each.text), each.intent) for each in examples), strict=True)
        self._vectors = self._centred(texts)
        self._is_refusal = np.array([bool(REFUSAL.search(text)) for text in texts])
        self._is_stop = np.array([bool(STOP.search(text)) for text in texts])
        self._intents = np.unique(intents, return_inverse=True)[1]
        # For each example, the cosine that most examples of its intent have to the nearest other one.
        self._usual = np.empty(len(texts))
        for intent in np.unique(self._intents):
            own = self._vectors[self._intents == intent]
            self._usual[self._intents == intent] = np.quantile((own @ own.T - 2 * np.eye(len(own))).max(axis=1), 0.2)

    def loosely(self, texts: Sequence[str]) -> Array:
        """For unrelated text, of which there is plenty to spare."""
        return self._reach(texts, self._usual.clip(0.35, 0.45))

    def closely(self, texts: Sequence[str]) -> Array:
        """For text that shares words with an example, or is short."""
        return self._reach(texts, self._usual.clip(0.55, 0.65))

    def as_refusals(self, texts: Sequence[str]) -> Array:
        """A negated request is always like the request, so only examples that refuse or stop something count."""
        cosines = self._centred(texts) @ self._vectors.T
        may_mean_stop = np.array([not STOP.search(text) for text in texts])
        refuses = _any(cosines[:, self._is_refusal] >= _REFUSAL_COSINE)
        return np.asarray(refuses | may_mean_stop & _any(cosines[:, self._is_stop] >= _STOP_COSINE))

    def as_non_answers(self, texts: Sequence[str]) -> Array:
        cosines = self._centred(texts) @ self._vectors.T
        shares = np.bincount(self._intents, cosines.max(axis=0) >= _LIKE_COSINE) / np.bincount(self._intents)
        return _any(cosines >= np.where(shares[self._intents] >= _MANY, _LOOSE_COSINE, _REPEAT_COSINE))

    def _reach(self, texts: Sequence[str], cosines: Array) -> Array:
        return _any(self._centred(texts) @ self._vectors.T >= cosines)

    def _centred(self, texts: Sequence[str]) -> Array:
        vectors = self._embed(texts) - self._centre
        unit: Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)
        return unit


def _any(rows: Array) -> Array:
    return np.asarray(rows.any(axis=1))
