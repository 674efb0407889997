"""Runs the training stages in order, from conversations to a trained network that is not yet calibrated."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from torch import Tensor

from nlu_data.turns import Conversation, count_intents
from nlu_server.model.graphs import BERT_GRAPH, Array
from nlu_trainer.data.augment import names_as_examples
from nlu_trainer.data.dataset import TrainingSet
from nlu_trainer.data.made_up import MadeUp, shipped_texts
from nlu_trainer.data.made_up.kinds import make_up_examples
from nlu_trainer.data.tagging_set import TaggingSet
from nlu_trainer.data.token_augment import TokenAugmenter
from nlu_trainer.fit.distillation import Teacher, distil, transfer_set
from nlu_trainer.fit.embedding import encode_all
from nlu_trainer.fit.encoders import fit_bert, fit_siamese
from nlu_trainer.fit.heads import fit_head
from nlu_trainer.fit.prototypes import fit_prototypes, prototypes_per_label
from nlu_trainer.fit.setup import TrainingSetup
from nlu_trainer.fit.taggers import BertTagging, fit_tagger
from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.network.model import Network
from nlu_trainer.progress import Reporter

_MAX_UNRELATED_COSINE = 0.3


class Additions(NamedTuple):
    """What unlabelled turns add to training. Neither part says anything of entities, or is used to make examples up."""

    conversations: Sequence[Conversation] = ()
    # These have no intent, and serve only for distillation.
    texts: Sequence[str] = ()


def fit(
    conversations: Sequence[Conversation], setup: TrainingSetup, reporter: Reporter, additions: Additions | None = None
) -> Network:
    """Train the encoders, then the heads, and then fit the prototypes."""
    own = [*conversations, *names_as_examples(conversations, setup.recipe.name_examples_below)]
    dialogues = setup.bot_dialogues(conversations)
    conversations = [*own, *dialogues]
    added, texts = additions or Additions()
    learnt = [*own, *added, *dialogues]
    network = setup.build_network(prototypes_per_label(list(count_intents(learnt).values())))
    made_up = _make_up_examples(network, own, dialogues, setup, reporter)
    dataset = TrainingSet(learnt, setup.label_space, setup.tokenizers, setup.recipe, made_up, len(dialogues))
    tagged = setup.entities.tagging_set(conversations, setup.label_space, setup.recipe) if setup.entities else None
    if tagged and network.bert_tagger:
        fit_tagger(network, tagged, reporter)
    trained, teacher = _fit_encoders(network, dataset, tagged, texts, setup, reporter)
    frozen = {name: encode_all(network.encoders[name], dataset.ids[name], reporter, name) for name in trained}
    if teacher:
        distil(network, teacher, dataset, frozen[BERT_GRAPH], reporter)
    fit_head(network, dataset, frozen, teacher, reporter)
    _fit_all_prototypes(network, dataset, frozen, reporter)
    if tagged and not network.bert_tagger:
        # The token embeddings that it reads may have changed until now.
        fit_tagger(network, tagged, reporter)
    return network


def _make_up_examples(
    network: Network,
    conversations: Sequence[Conversation],
    dialogues: Sequence[Conversation],
    setup: TrainingSetup,
    reporter: Reporter,
) -> list[list[MadeUp]]:
    """It takes a pretrained encoder to tell which of them would contradict the data."""
    bert = network.bert
    if not (bert and network.architecture.none_class and setup.recipe.counter_examples):
        return []
    embed = partial(_embed, bert, setup)
    made = make_up_examples(conversations, embed, setup.lexicon, setup.is_english, setup.recipe.seed, dialogues)
    count = len({(each.turn.text, each.turn.intent) for kind in made for each in kind})
    reporter.say(f"Adding {count:,} made-up examples, such as hesitations and talk about other things.")
    return made


def _embed(bert: BertEncoder, setup: TrainingSetup, texts: Sequence[str]) -> Array:
    return encode_all(bert, setup.tokenizers[BERT_GRAPH].ids(texts), Reporter(quiet=True), BERT_GRAPH).cpu().numpy()


def _is_worth_anchoring(bert: BertEncoder, setup: TrainingSetup) -> bool:
    """Only a sentence encoder is, in a model that can reject. Others put even unrelated texts close together."""
    recipe = setup.recipe
    if not (recipe.has_none_class and recipe.bert.anchoring) or recipe.bert.tanh_layers:
        return False
    vectors = _embed(bert, setup, shipped_texts("chatter")[::16])
    return bool((vectors @ vectors.T).mean() < _MAX_UNRELATED_COSINE)


def _fit_encoders(
    network: Network,
    dataset: TrainingSet,
    tagged: TaggingSet | None,
    unlabelled: Sequence[str],
    setup: TrainingSetup,
    reporter: Reporter,
) -> tuple[list[str], Teacher | None]:
    """Train the encoders that have a stage of their own. Return their names, and the RMCNN's teacher if it has one."""
    recipe, bert = network.recipe, network.bert
    if recipe.triplets.sampling in ("random", "sequential"):
        for name in network.encoders:
            fit_siamese(network, name, dataset, reporter)
        return list(network.encoders), None
    if recipe.triplets.sampling == "none" or bert is None:
        return [], None
    tokenizer = setup.tokenizers[BERT_GRAPH]
    real = tokenizer.ids(unlabelled)
    augment = partial(TokenAugmenter, tokenizer=tokenizer, table=bert.table, seed=recipe.seed)
    own, every = dataset.own_ids(BERT_GRAPH), dataset.ids[BERT_GRAPH]
    augmenter = augment(own + real, dialogues=dataset.window > 1)
    tagging = BertTagging(network, tagged) if tagged and network.bert_tagger else None
    centres = fit_bert(network, bert, dataset, augmenter, _is_worth_anchoring(bert, setup), tagging, reporter)
    if not (network.rmcnn and recipe.shares_table and network.rmcnn.size == bert.size):
        return [BERT_GRAPH], None
    # With nothing made up, a second augmenter would have the same texts and seed, and repeat the first.
    general = augment(every, dialogues=False) if len(every) > len(own) else augmenter
    rows = transfer_set(augmenter, general, real, dataset.own_turn_count, recipe)
    return [BERT_GRAPH], Teacher(bert, centres, rows, reporter)


def _fit_all_prototypes(network: Network, dataset: TrainingSet, frozen: dict[str, Tensor], reporter: Reporter) -> None:
    """Each head gets prototypes in the embedding space that it reads."""
    examples = {name: embeddings[dataset.typical_turns] for name, embeddings in frozen.items()}
    for name in network.encoders.keys() - examples.keys():
        rows = [dataset.ids[name][turn] for turn in dataset.typical_turns]
        examples[name] = encode_all(network.encoders[name], rows, reporter, name)
    seed = network.recipe.seed
    fit_prototypes(network.context.prototypes, network.turn_vectors(examples), dataset.typical_labels, seed)
    if network.fusion:
        fit_prototypes(network.fusion.prototypes, examples[BERT_GRAPH], dataset.typical_labels, seed)
