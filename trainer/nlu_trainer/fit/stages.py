"""Conversations to a trained, uncalibrated network."""

from collections.abc import Sequence

from nlu_data.turns import Conversation
from nlu_trainer.data.augment import Alterations, names_as_examples
from nlu_trainer.data.dataset import Lessons
from nlu_trainer.fit.distillation import Teacher
from nlu_trainer.fit.encoders import fit_bert, fit_siamese
from nlu_trainer.fit.encoding import encode_all
from nlu_trainer.fit.heads import fit_head
from nlu_trainer.fit.prototypes import fit_prototypes, prototypes_each
from nlu_trainer.fit.setup import Start
from nlu_trainer.network.model import Network
from nlu_trainer.progress import Reporter


def fit(conversations: Sequence[Conversation], start: Start, reporter: Reporter) -> Network:
    recipe = start.recipe
    conversations = [*conversations, *names_as_examples(conversations, recipe.name_examples_below)]
    lessons = Lessons(conversations, start.vocabulary, start.readers, recipe)
    network = start.network(prototypes_each(lessons.labels))

    # The encoders that have a stage of their own, and are fixed after it.
    fixed, teacher = [], None
    if recipe.triplets.sampling in ("random", "sequential"):
        fixed = list(network.encoders)
        for name in fixed:
            fit_siamese(network, name, lessons, reporter)
    elif recipe.triplets.sampling == "mined" and network.bert:
        fixed = ["bert"]
        alterations = Alterations(
            lessons.ids["bert"], start.readers["bert"], network.bert.table, recipe.seed, lessons.window > 1
        )
        centres = fit_bert(network, network.bert, lessons, alterations, reporter)
        if network.rmcnn and recipe.shares_table and network.rmcnn.size == network.bert.size:
            teacher = Teacher(network.bert, centres, lessons, alterations, recipe, reporter)
    vectors = {name: encode_all(network.encoders[name], lessons.ids[name], reporter, name) for name in fixed}
    fit_head(network, lessons, vectors, teacher, reporter)

    examples = {name: turns[lessons.turns] for name, turns in vectors.items()}
    for name in network.encoders.keys() - examples.keys():
        rows = [lessons.ids[name][turn] for turn in lessons.turns]
        examples[name] = encode_all(network.encoders[name], rows, reporter, name)
    fit_prototypes(network.context.prototypes, network.turn_vectors(examples), lessons.labels, recipe.seed)
    if network.fusion:
        fit_prototypes(network.fusion.prototypes, examples["bert"], lessons.labels, recipe.seed)
    return network
