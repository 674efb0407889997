"""What training starts from: each encoder's tokenizer, and the network with its pretrained parts in place."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from nlu_server.model.tokenizer import TextTokenizer
from nlu_trainer.data.labels import Vocabulary
from nlu_trainer.data.vocabulary import make_lexicon, make_words, unknown_share
from nlu_trainer.fit.loop import choose_device, make_repeatable
from nlu_trainer.fit.pretrained import can_read, load_reader, load_transformer
from nlu_trainer.network.model import Architecture, Network
from nlu_trainer.progress import Reporter
from nlu_trainer.recipe import MULTILINGUAL_ENCODER, Recipe

_MOST_UNKNOWN = 0.5


class Start:
    """Fits a recipe to the data. Everything that can be refused is refused here, before any time is spent."""

    def __init__(self, recipe: Recipe, texts: Sequence[str], vocabulary: Vocabulary, reporter: Reporter) -> None:
        self.vocabulary = vocabulary
        self.readers: dict[str, TextTokenizer] = {}
        self._words: Tensor | None = None
        if recipe.needs_pretrained:
            recipe, reader = _choose_encoder(recipe, texts, reporter)
            self.readers = dict.fromkeys(recipe.encoders, reader)
        if "rmcnn" in recipe.encoders and recipe.rmcnn.tokens == "words":
            make_repeatable(recipe.seed)
            tokenizer, self._words = make_words(texts, recipe.rmcnn)
            self.readers["rmcnn"] = TextTokenizer(tokenizer, recipe.max_tokens)
            if (share := unknown_share(tokenizer, texts)) > _MOST_UNKNOWN:
                reporter.warn(
                    f"{share:.0%} of the words occur once and have no vector, so the RMCNN cannot read them. "
                    'For little data, or a script without spaces, set rmcnn.tokens = "bert".'
                )
        best = self.readers["bert" if "bert" in recipe.encoders else "rmcnn"]
        self.lexicon = make_lexicon(texts, best.backend) if recipe.mend_typos else []
        mending = {old: TextTokenizer(old.backend, old.max_tokens, self.lexicon) for old in self.readers.values()}
        self.readers = {name: mending[reader] for name, reader in self.readers.items()}
        reads_history = vocabulary.has_context and recipe.head.kind != "dense"
        if reads_history and not recipe.closed_set:
            # Both teach an encoder to look past junk. Where a name can be a whole turn, junk then passes for a reply.
            recipe = replace(recipe, noise=replace(recipe.noise, typos=0), bert=replace(recipe.bert, adversarial=0))
        self.recipe = recipe if reads_history else replace(recipe, head=replace(recipe.head, window=1))

    def network(self, prototypes: int) -> Network:
        """An untrained network, the same one each time."""
        recipe, vocabulary, table = self.recipe, self.vocabulary, self._words
        make_repeatable(recipe.seed)
        transformer = load_transformer(recipe.bert.name) if recipe.needs_pretrained else None
        if table is None and "bert" not in recipe.encoders and transformer:
            table = transformer.get_input_embeddings().weight.data
        shape = None if table is None else (table.shape[0], table.shape[1])
        architecture = Architecture(len(vocabulary.intents), len(vocabulary.roles), prototypes, recipe, shape)
        network = Network(transformer, architecture)
        if network.rmcnn and table is not None:
            settings = recipe.rmcnn
            network.rmcnn.table.data.copy_(table)
            # Fresh word vectors mean nothing until they are trained.
            tuned = settings.tokens == "words" and (settings.tune_word_vectors or not settings.word_vectors)
            network.rmcnn.table.requires_grad_(tuned)
        return network.to(choose_device()).eval()


def _choose_encoder(recipe: Recipe, texts: Sequence[str], reporter: Reporter) -> tuple[Recipe, TextTokenizer]:
    bert = recipe.bert
    reader = load_reader(bert.name, recipe.max_tokens)
    if can_read(reader, texts):
        return recipe, reader
    problem = f"{bert.name} cannot read the script of this data"
    if not bert.multilingual:
        reporter.warn(f"{problem}. --encoder {MULTILINGUAL_ENCODER} reads about fifty languages.")
        return recipe, reader
    reporter.warn(f"{problem}, so {bert.multilingual} takes its place.")
    recipe = replace(recipe, bert=replace(bert, name=bert.multilingual))
    return recipe, load_reader(recipe.bert.name, recipe.max_tokens)
