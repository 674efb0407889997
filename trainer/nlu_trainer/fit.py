"""Conversations to a trained, uncalibrated network."""

from collections.abc import Sequence
from dataclasses import replace

from nlu_data.turns import Conversation
from nlu_server.tokens import TokenReader
from nlu_trainer.alterations import Alterations
from nlu_trainer.encoding import encode_all
from nlu_trainer.fit_bert import fit_bert
from nlu_trainer.fit_context import fit_context
from nlu_trainer.fit_prototypes import fit_prototypes, quotas
from nlu_trainer.lessons import Lessons
from nlu_trainer.network.model import Architecture, Network
from nlu_trainer.optimiser import choose_device, make_repeatable
from nlu_trainer.pretrained import load_transformer
from nlu_trainer.progress import Reporter
from nlu_trainer.recipe import Recipe
from nlu_trainer.vocabulary import Vocabulary


def fit(
    conversations: Sequence[Conversation],
    vocabulary: Vocabulary,
    reader: TokenReader,
    recipe: Recipe,
    reporter: Reporter,
) -> Network:
    make_repeatable(recipe.seed)
    sizes = replace(
        recipe.sizes, window=recipe.sizes.window if vocabulary.has_context else 1, max_tokens=reader.max_tokens
    )
    lessons = Lessons(conversations, vocabulary, reader, sizes.window)
    architecture = Architecture(
        len(vocabulary.intents), len(vocabulary.roles), int(quotas(lessons.labels).sum()), sizes
    )
    network = Network(load_transformer(recipe.encoder), architecture).to(choose_device()).eval()
    alterations = Alterations(lessons.ids, reader, network.bert.table, recipe.seed)

    centres = fit_bert(network, lessons, alterations, recipe, reporter)
    bert = fit_context(network, lessons, alterations, centres, recipe, reporter)[lessons.turns]

    rows = [lessons.ids[turn] for turn in lessons.turns]
    rmcnn = encode_all(network.rmcnn, rows, network.device, reporter, "Reading with the RMCNN")
    fit_prototypes(network.context.prototypes, network.turn_vectors(rmcnn, bert), lessons.labels, recipe.seed)
    if network.fusion:
        fit_prototypes(network.fusion.prototypes, bert, lessons.labels, recipe.seed)
    return network
