"""A labeller that answers as it is told."""

from nlu_data.results import label_examples
from nlu_data.turns import Example, Label, Refusal


class Scripted:
    """Answers as each text says: `SERVED TOP_RANKED CONFIDENCE [bert] [scope=SCORE] [other words]`."""

    window = 1
    call_turns = 128

    def __init__(self, intents="abc"):
        self.intents = intents
        self.entity_types = {}

    def label_runs(self, runs, ranking_size):
        return [[self._answer(turn, ranking_size) for turn in run.turns] for run in runs]

    def _answer(self, turn, ranking_size):
        if turn.text == "refuse":
            return Refusal("too long")
        if turn.speaker == "bot":
            return Label(None)
        served, top, confidence, *rest = turn.text.split(" ")
        ranking = [(intent, 0.0) for intent in sorted(self.intents, key=lambda intent: intent != top)]
        scope = next((float(word.removeprefix("scope=")) for word in rest if word.startswith("scope=")), 0.0)
        return Label(served, float(confidence), ranking[:ranking_size], scope, used_bert="bert" in rest)


def answers(*pairs, intents="abc"):
    """The results for lone turns, each given as its true intent and its script."""
    return label_examples(Scripted(intents), [[Example(text, "", intent)] for intent, text in pairs])
