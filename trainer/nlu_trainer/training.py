"""The trainer's entry point: `train` takes conversations and writes a model folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nlu_data.bots import Bot
from nlu_data.entities import Definitions
from nlu_data.excerpts import name_some
from nlu_data.scoring import Evaluation, evaluate
from nlu_data.turns import OUT_OF_SCOPE, Conversation, count_intents
from nlu_server.model.graphs import BERT_GRAPH
from nlu_server.model.manifest import Manifest
from nlu_server.pipeline import Pipeline
from nlu_trainer.calibration.calibrate import calibrate, copy_blend_weights
from nlu_trainer.calibration.torch_backend import in_memory_pipeline
from nlu_trainer.data.augment import variants
from nlu_trainer.data.bot.dialogues import BotDialogues
from nlu_trainer.data.labels import LabelSpace
from nlu_trainer.data.split import hold_out, without_copies
from nlu_trainer.device import choose_device
from nlu_trainer.fit.setup import TrainingSetup
from nlu_trainer.fit.stages import fit
from nlu_trainer.folder.save import check_destination, save
from nlu_trainer.folder.taught_files import with_taught
from nlu_trainer.folder.threshold import with_user_threshold
from nlu_trainer.folder.training_data import TrainingData
from nlu_trainer.progress import Reporter
from nlu_trainer.recipe import Recipe
from nlu_trainer.summary import describe_data
from nlu_trainer.unlabelled.recalibration import recalibrate
from nlu_trainer.unlabelled.traffic import study_traffic

# int8 is checked on at least so many. Variants of the examples make up for too few held-out ones.
_INT8_EXAMPLES = 1_000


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
    definitions: Definitions | None = None,
    bot: Bot | None = None,
    unlabelled: Sequence[Conversation] = (),
) -> Trained:
    """Train, calibrate and save a model.

    Args:
        conversations: The training data. A single utterance is a conversation of one turn.
        folder: Where to write the model. A model that is already there is replaced atomically, and what it was taught
            is learnt too.
        recipe: The settings, usually from `config.load_recipe`.
        validation: Data to calibrate on. Without it, part of `conversations` is held out.
        reporter: Where to show progress. By default nothing is shown.
        data: Where the conversations were read from, so that the report can find them again.
        definitions: The entities' types, lists and patterns.
        bot: What the bot says and expects, of which dialogues are made.
        unlabelled: Turns from real traffic, as `unlabelled.sample.read_unlabelled` returns them.

    Example:
        manifest, scores = train(read_conversations([Path("train.csv")]), Path("model"), load_recipe("fast"))
    """
    reporter, data = reporter or Reporter(quiet=True), data or TrainingData()
    conversations, definitions, lessons = with_taught(conversations, definitions or {}, data, folder, reporter)
    dialogues = None
    if bot and bot.prompts and recipe.bot_dialogues and recipe.head.reads_history:
        dialogues = BotDialogues(bot, conversations, definitions, recipe)
        conversations, validation = dialogues.in_context(conversations), validation and dialogues.in_context(validation)
    elif bot and bot.prompts and recipe.bot_dialogues:
        reporter.say("No dialogues are made of the bot's prompts, since this model reads no earlier turns.")
    made_up = dialogues.make(conversations) if dialogues else []
    label_space = LabelSpace.of(conversations, recipe.closed_set, bool(definitions), made_up)
    check_destination(folder, data)
    describe_data(conversations, validation, label_space, reporter)
    for line in dialogues.describe(conversations, made_up) if dialogues else ():
        reporter.say(line)
    setup = TrainingSetup(recipe, conversations, label_space, reporter, definitions, dialogues)
    encoders = " and ".join(setup.recipe.bert.name if name == BERT_GRAPH else "an RMCNN" for name in recipe.encoders)
    reporter.say(f"Training {encoders} on the {'GPU' if choose_device().type == 'cuda' else 'CPU'}.")

    if validation is not None:
        validation = _usable_validation(validation, conversations, label_space, reporter)
    if validation is None:
        training, validation = hold_out(conversations, recipe.seed)
        retrain = bool(validation) and count_intents(conversations).total() < recipe.retrain_below
        reporter.say(f"Holding out {count_intents(validation).total():,} examples for validation.")
    else:
        training, retrain = list(conversations), False

    if setup.entities:
        validation = setup.entities.scorable(validation, label_space)

    network = fit(training, setup, reporter)
    reporter.say("Calibrating.")
    manifest = calibrate(in_memory_pipeline(network, setup), network, validation)
    first, traffic = in_memory_pipeline(network, setup, manifest), None
    if unlabelled:
        traffic = study_traffic(first, unlabelled, training, validation, retrain, recipe.seed, reporter)
    scores = _scores(traffic.first if traffic else first, validation, folder)
    if retrain or traffic:
        added = ["the held-out examples"] * retrain + ["the unlabelled turns"] * bool(traffic)
        reporter.say(f"Training again with {' and '.join(added)} too." + " The thresholds are kept." * (not traffic))
        additions = traffic.additions if traffic else None
        calibrated, network = network, fit(conversations if retrain else training, setup, reporter, additions)
        copy_blend_weights(calibrated, network)
    unseen = [] if retrain else validation
    if traffic:
        manifest = recalibrate(network, setup, traffic, validation, retrain, reporter)
        unseen = [*unseen, *traffic.held_out]
        if not retrain:
            scores = _scores(in_memory_pipeline(network, setup, manifest), validation, folder)
    unseen = [*unseen, *variants(conversations, _INT8_EXAMPLES - count_intents(unseen).total(), recipe.seed)]
    return Trained(save(network, manifest, setup, data, folder, unseen, reporter, lessons), scores)


def _scores(pipeline: Pipeline, validation: Sequence[Conversation], folder: Path) -> Evaluation | None:
    """Score with the threshold that will be served, which may be one that the user set. `save` reports that."""
    as_served = with_user_threshold(pipeline.manifest, folder, Reporter(quiet=True))
    return evaluate(pipeline.replaced(as_served), validation) if count_intents(validation) else None


def _usable_validation(
    validation: Sequence[Conversation], training: Sequence[Conversation], label_space: LabelSpace, reporter: Reporter
) -> list[Conversation] | None:
    """Return the validation data without copies of training rows, or None if it has no trained intent left."""
    fresh = without_copies(validation, training)
    counts = count_intents(fresh)
    if copies := count_intents(validation).total() - counts.total():
        reporter.say(f"Leaving {copies:,} examples out of validation, since they are copies of training rows.")
    if unknown := sorted(counts.keys() - {*label_space.intents, OUT_OF_SCOPE}):
        reporter.warn(f"the training data lacks these intents of the validation data: {name_some(unknown)}.")
    if counts.keys().isdisjoint(label_space.intents):
        reporter.warn("the validation data has no new example of a trained intent, so it is not used.")
        return None
    return fresh
