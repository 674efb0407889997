"""`train`: from conversations to a model folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nlu_data.excerpts import name_some
from nlu_data.scoring import Evaluation, evaluate
from nlu_data.turns import OUT_OF_SCOPE, Conversation, count_intents
from nlu_server.model.manifest import Manifest
from nlu_trainer.calibration.calibrate import calibrate, copy_dials
from nlu_trainer.calibration.torch_backend import in_memory
from nlu_trainer.data.labels import Vocabulary
from nlu_trainer.data.split import hold_out, without_copies
from nlu_trainer.fit.loop import choose_device
from nlu_trainer.fit.setup import Start
from nlu_trainer.fit.stages import fit
from nlu_trainer.folder.save import check_destination, save
from nlu_trainer.folder.threshold import with_owners_threshold
from nlu_trainer.folder.training_data import TrainingData
from nlu_trainer.progress import Reporter
from nlu_trainer.recipe import Recipe
from nlu_trainer.summary import describe_data


class Trained(NamedTuple):
    manifest: Manifest
    # None when there was nothing to validate on.
    validation: Evaluation | None


def train(
    conversations: Sequence[Conversation],
    folder: Path,
    recipe: Recipe,
    validation: Sequence[Conversation] | None = None,
    reporter: Reporter | None = None,
    data: TrainingData | None = None,
) -> Trained:
    """Train, calibrate and save a model. Without `validation`, part of the conversations is held out for it.

    `data` says where the conversations were read from, so that the report can find them again.
    """
    reporter, data = reporter or Reporter(quiet=True), data or TrainingData()
    vocabulary = Vocabulary.of(conversations, recipe.closed_set)
    check_destination(folder, data)
    describe_data(conversations, validation, vocabulary, reporter)
    start = Start(recipe, [turn.text for turns in conversations for turn in turns], vocabulary, reporter)
    encoders = " and ".join(start.recipe.bert.name if name == "bert" else "an RMCNN" for name in recipe.encoders)
    reporter.say(f"Training {encoders} on the {'GPU' if choose_device().type == 'cuda' else 'CPU'}.")

    if validation is not None:
        validation = _usable(validation, conversations, vocabulary, reporter)
    if validation is None:
        training, validation = hold_out(conversations, recipe.seed)
        retrain = bool(validation) and count_intents(conversations).total() < recipe.retrain_below
        reporter.say(f"Holding out {count_intents(validation).total():,} examples for validation.")
    else:
        training, retrain = list(conversations), False

    network = fit(training, start, reporter)
    reporter.say("Calibrating.")
    manifest = calibrate(in_memory(network, start), network, validation)
    # The scores are those of the threshold that will serve. Saving says which that is.
    as_served = with_owners_threshold(manifest, folder, Reporter(quiet=True))
    scores = evaluate(in_memory(network, start, as_served), validation) if count_intents(validation) else None
    if retrain:
        reporter.say("Training again with the held-out examples too. The thresholds are kept.")
        calibrated, network = network, fit(conversations, start, reporter)
        copy_dials(calibrated, network)
    unseen = [] if retrain else validation
    return Trained(save(network, manifest, start, data, folder, unseen, reporter), scores)


def _usable(
    validation: Sequence[Conversation], training: Sequence[Conversation], vocabulary: Vocabulary, reporter: Reporter
) -> list[Conversation] | None:
    """The validation data that can calibrate a model of this training data, if any."""
    fresh = without_copies(validation, training)
    counts = count_intents(fresh)
    if copies := count_intents(validation).total() - counts.total():
        reporter.say(f"Leaving {copies:,} examples out of validation, since they are copies of training rows.")
    if unknown := sorted(counts.keys() - {*vocabulary.intents, OUT_OF_SCOPE}):
        reporter.warn(f"the training data lacks these intents of the validation data: {name_some(unknown)}.")
    if counts.keys().isdisjoint(vocabulary.intents):
        reporter.warn("the validation data has no new example of a trained intent, so it is not used.")
        return None
    return fresh
