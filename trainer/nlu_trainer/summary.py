"""The summaries that training prints: of the data before it starts, and of the model when it ends."""

from collections.abc import Sequence
from pathlib import Path

from nlu_data.corpus_checks import find_problems
from nlu_data.scoring import Evaluation
from nlu_data.turns import OUT_OF_SCOPE, Conversation, count_intents
from nlu_server.model.manifest import Manifest
from nlu_trainer.data.labels import LabelSpace
from nlu_trainer.progress import Reporter


def describe_data(
    conversations: Sequence[Conversation],
    validation: Sequence[Conversation] | None,
    label_space: LabelSpace,
    reporter: Reporter,
) -> None:
    counts = count_intents(conversations)
    dialogues = sum(len(conversation) > 1 for conversation in conversations)
    reporter.say(
        f"In all, {counts.total():,} examples of {len(label_space.intents):,} intents "
        f"({counts[OUT_OF_SCOPE]:,} out of scope), with {dialogues:,} dialogues."
    )
    if label_space.roles:
        roles = [
            f"{role} (context only)" if role in label_space.context_only_roles else role for role in label_space.roles
        ]
        reporter.say(f"Roles: {', '.join(roles)}.")
    for problem in find_problems(conversations, validation):
        reporter.warn(problem)


def describe_model(folder: Path, manifest: Manifest, scores: Evaluation | None) -> str:
    lines = [f"Saved model {manifest.model_version} to {folder}."]
    if manifest.uses_context:
        lines.append(f"It reads the last {manifest.window} turns of a conversation.")
    else:
        lines.append("It ignores earlier turns: it was trained without dialogues, or with a head that reads one turn.")
    if scores is None:
        gate = ", and BERT reads every turn" if manifest.cascade else ""
        lines.append(f"There was nothing to validate on: confidence is not calibrated{gate}.")
    else:
        figures = {
            "accuracy": scores.accuracy,
            "macro-F1": scores.macro_f1,
            "answered out of scope": scores.out_of_scope_share,
            "through BERT": scores.bert_share,
        }
        if scores.entities:
            figures["span F1"] = scores.entities.f1
        lines.append(f"On {scores.examples:,} validation examples:")
        lines += [f"  {name:<22}{figure:7.1%}" for name, figure in figures.items()]
    return "\n".join(lines)
