"""What is measured of a model for docs/accuracy.md."""

from collections.abc import Iterable
from statistics import fmean

from benchmarks.trials.distortions import distorted, first_half, one_typo, stripped
from benchmarks.trials.trial import Figures, Material, without_gate
from nlu_data.results import Result, label_examples
from nlu_data.scoring import FIGURE_NAMES, calibration_error, confidence_bins, score
from nlu_data.turns import OUT_OF_SCOPE, Conversation, Labeller
from nlu_trainer.data.split import without_copies


def plain(material: Material) -> Figures:
    return _plain(material)[0]


def thorough(material: Material) -> Figures:
    """Also beside BERT on every turn, on spoilt text, and with context taken away."""
    figures, results = _plain(material)
    pipeline, test = material.pipeline, material.test
    careful = label_examples(without_gate(pipeline), test).examples
    passed = [own.served != OUT_OF_SCOPE for own, other in zip(results, careful, strict=True) if _rejects(other)]
    figures |= {"without_gate": _top_ranked(careful), "let_through": fmean(passed) if passed else None}
    figures["stripped"] = _accuracy(pipeline, distorted(test, stripped))
    if not pipeline.manifest.uses_context:
        partial = label_examples(pipeline, distorted(test, first_half)).examples
        figures["typo"] = _accuracy(pipeline, distorted(test, one_typo))
        figures |= {"partial": _top_ranked(partial), "partial_calibration": _calibration(partial)}
    elif pipeline.manifest.context_only_roles:
        changes = [each for each in results if _changes_intent(each)]
        figures["changes"] = _top_ranked(changes)
        figures["changes_alone"] = _accuracy(pipeline, [[each.example] for each in changes])
        figures["openings"] = _top_ranked(each for each in results if not each.position)
        figures["without_bot"] = _accuracy(pipeline, [[turn for turn in turns if turn.intent] for turns in test])
    return figures


def _plain(material: Material) -> tuple[Figures, list[Result]]:
    results = label_examples(material.pipeline, material.test)
    scores, examples = score(results), results.examples
    figures = {name: getattr(scores, name) for name in FIGURE_NAMES} | {"calibration": _calibration(examples)}
    fresh = set(map(id, without_copies(material.test, material.training)))
    if len(fresh) < 0.99 * len(material.test):
        figures["without_overlap"] = _top_ranked(each for each in examples if id(each.conversation) in fresh)
    return figures, examples


def _rejects(result: Result) -> bool:
    return result.served == OUT_OF_SCOPE


def _changes_intent(result: Result) -> bool:
    earlier = [turn.intent for turn in result.before() if turn.intent]
    return bool(earlier) and earlier[-1] != result.truth


def _accuracy(labeller: Labeller, conversations: list[Conversation]) -> float:
    return _top_ranked(label_examples(labeller, conversations).examples)


def _top_ranked(results: Iterable[Result]) -> float:
    return fmean(each.top_ranked == each.truth for each in results if each.in_scope)


def _calibration(results: Iterable[Result]) -> float | None:
    """Of the top-ranked intent, on turns that are in scope."""
    ranked = (
        each._replace(answer=each.label._replace(intent=each.top_ranked, confidence=each.label.ranking[0][1]))
        for each in results
        if each.in_scope and each.label.ranking
    )
    return calibration_error(confidence_bins(ranked))
