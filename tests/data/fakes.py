"""A labeller whose answers show what it was given."""

from contextlib import nullcontext
from types import MappingProxyType

from click.testing import CliRunner

from nlu_cli.main import main
from nlu_cli.options import ModelSource
from nlu_data.turns import Label, Refusal


class Echo:
    """Answers with the window that it read, as `earlier|later`. Refuses `refuse`, and takes `bot` as context only."""

    roles = ("bot", "user")
    call_turns = 128
    entity_types = MappingProxyType({})

    def __init__(self, window=3):
        self.window = window
        self.reencoded = []

    def problem(self, turn):
        return "refused" if turn.text == "refuse" else None

    def label_runs(self, runs, ranking_size):
        return [list(self._answer(run, ranking_size)) for run in runs]

    def _answer(self, run, ranking_size):
        assert len(run.history) < self.window
        self.reencoded += [turn.text for turn in run.history if turn.vector is None]
        seen = list(run.history)
        for turn in run.turns:
            if problem := self.problem(turn):
                yield Refusal(problem)
                continue
            turn.vector = bytes(8)
            seen.append(turn)
            intent = "|".join(each.text for each in seen[-self.window :])
            ranking = [(intent, 0.75), ("other", 0.25)][:ranking_size]
            unknown = turn.speaker not in ("", "user")
            yield Label(None) if turn.speaker == "bot" else Label(intent, 0.75, ranking, 0.5, unknown_speaker=unknown)


def run_cli(monkeypatch, labeller, *arguments, **options):
    for method in ("labeller", "pipeline"):
        monkeypatch.setattr(ModelSource, method, lambda _: nullcontext(labeller))
    return CliRunner().invoke(main, [*map(str, arguments), "--model", "unused"], catch_exceptions=False, **options)
