"""The training settings. The defaults are the `fast` preset."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import ClassVar, Literal

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.toml"))}
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_NEEDS_WORDS = 'word_vectors needs tokens = "words", as in the presets ren-xue and seq2seq'


@dataclass(frozen=True)
class _Table:
    """A table of a settings file. Its numbers are above zero, or are named in `_MAY_BE_ZERO`."""

    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}
    _MAY_BE_ZERO: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for name, value in ((field.name, getattr(self, field.name)) for field in fields(self)):
            numbers = [item for item in (value if isinstance(value, tuple) else [value]) if type(item) in (int, float)]
            if name in self._MAY_BE_ZERO:
                _require(all(number >= 0 for number in numbers), f"{name} cannot be negative")
            else:
                _require(all(number > 0 for number in numbers), f"{name} must be above 0")


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)


@dataclass(frozen=True)
class Effort(_Table):
    """A stage's training budget and optimiser settings. `passes` are epochs. `least` and `most` count examples seen."""

    _MAY_BE_ZERO: ClassVar = ("least", "weight_decay")

    passes: int
    # Small data gets more epochs, up to `most_passes`, to see this many examples.
    least: int
    most_passes: int
    # Large data gets fewer epochs, so that it still trains on a laptop.
    most: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.01

    def steps(self, examples: int) -> int:
        seen = min(max(self.passes * examples, min(self.least, self.most_passes * examples)), self.most)
        return -(-seen // min(self.batch_size, examples))


@dataclass(frozen=True)
class Triplets(_Table):
    """How the encoders learn.

    mined: from each batch's semi-hard triplets, beside a classification loss; the RMCNN together with the head.
    random, sequential: each alone, from drawn triplets, and is then frozen.
    none: together with the head, from its loss alone.
    """

    sampling: Literal["mined", "random", "sequential", "none"] = "mined"
    # On squared distance between unit vectors, which is at most 4.
    margin: float = 0.4


@dataclass(frozen=True)
class Noise(_Table):
    """The rates of augmentation: speech-like text, typos, and histories with turns missing."""

    _MAY_BE_ZERO: ClassVar = ("speech", "typos", "lost_turns")

    speech: float = 0.3
    typos: float = 0.4
    lost_turns: float = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(max(self.speech, self.typos, self.lost_turns) <= 1, "a share is at most 1")


@dataclass(frozen=True)
class BertSettings(_Table):
    _MAY_BE_ZERO: ClassVar = ("adversarial", "anchoring")

    name: str = "sentence-transformers/all-MiniLM-L6-v2"
    # Takes the place of an encoder that cannot read the data's language or script, unless it is empty.
    multilingual: str = MULTILINGUAL_ENCODER
    # Mean pooling, or the first token's state.
    pooling: Literal["tokens", "sentence"] = "tokens"
    tanh_layers: tuple[int, ...] = ()
    # With frozen token embeddings, tokens that training never saw stay aligned with those that it did.
    tune_table: bool = False
    # The size of the adversarial perturbation. It doubles a step's cost, so it needs room for that in `effort.most`.
    adversarial: float = 0.5
    # The weight of the cosine distance to the pretrained embeddings, in a model that can reject.
    anchoring: float = 4.0
    # For a cascade that runs in-process. int8 is kept only if it agrees with FP32 on new text.
    precision: Literal["int8", "fp32"] = "int8"
    effort: Effort = Effort(passes=5, least=5_000, most_passes=12, most=48_000, batch_size=32, learning_rate=1.5e-4)


@dataclass(frozen=True)
class RmcnnSettings(_Table):
    """Without a GRU it is a CNN. Without filters it is a word GRU, whose final states are the embedding."""

    _MAY_BE_ZERO: ClassVar = ("gru_size", "filters", "dropout", "imitations_per_turn", "most_imitations")

    # BERT's tokenizer and token embeddings, or whole words with embeddings of their own.
    tokens: Literal["bert", "words"] = "bert"
    word_vectors: str = ""
    tune_word_vectors: bool = True
    token_size: int = 128
    gru_size: int = 64
    filters: int = 96
    tanh_layers: tuple[int, ...] = ()
    dropout: float = 0.15
    # How many synthetic texts are used to distil BERT into the RMCNN: for each training turn, and at most.
    imitations_per_turn: int = 16
    most_imitations: int = 40_000
    # With mined triplets this is distillation's, and the RMCNN goes on training in the head's stage.
    effort: Effort = Effort(passes=5, least=24_000, most_passes=60, most=200_000, batch_size=64, learning_rate=2e-3)

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(bool(self.gru_size or self.filters), "gru_size and filters cannot both be 0")
        _require(self.dropout < 1, "dropout must be below 1")
        _require(self.tokens == "words" or not self.word_vectors, _NEEDS_WORDS)


@dataclass(frozen=True)
class HeadSettings(_Table):
    """The head, which classifies the encoders' embeddings.

    context: a GRU over the window. dense: a tanh layer on the turn alone. seq2seq: an encoder and a decoder.
    """

    kind: Literal["context", "dense", "seq2seq"] = "context"
    window: int = 16
    context_size: int = 128
    size: int = 256
    # For dense.
    speaker: bool = True
    # For seq2seq.
    persona: bool = False
    attention: Literal["vanilla", "soft", "hard"] = "hard"
    effort: Effort = Effort(passes=12, least=24_000, most_passes=120, most=320_000, batch_size=64, learning_rate=3e-3)

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(self.window <= 64, "window is at most 64, which is all that a store keeps")

    @property
    def reads_history(self) -> bool:
        return self.kind != "dense" and self.window > 1


@dataclass(frozen=True)
class TaggerSettings(_Table):
    """The taggers, which are trained if the data marks entities."""

    effort: Effort = Effort(passes=10, least=30_000, most_passes=300, most=160_000, batch_size=64, learning_rate=4e-3)
    # BERT learns to tag at its own learning rate. This one is its tagger's.
    bert_effort: Effort = Effort(passes=6, least=8_000, most_passes=60, most=48_000, batch_size=32, learning_rate=2e-3)


@dataclass(frozen=True)
class Recipe(_Table):
    """How to train."""

    _MAY_BE_ZERO: ClassVar = ("seed", "retrain_below", "name_examples_below")

    encoders: tuple[Literal["rmcnn", "bert"], ...] = ("rmcnn", "bert")
    # Without the cascade, BERT and the fusion head run on every turn.
    cascade: bool = True
    max_tokens: int = 128
    closed_set: bool = False
    # Made-up turns that mean none of the intents, such as hesitations and negated requests.
    counter_examples: bool = True
    # Dialogues made from a bot's own prompts, where the data defines a bot.
    bot_dialogues: bool = True
    mend_typos: bool = True
    # With fewer examples than this, the model is retrained with the held-out rows after calibration.
    retrain_below: int = 3_000
    name_examples_below: int = 20
    seed: int = 0
    noise: Noise = Noise()
    triplets: Triplets = Triplets()
    bert: BertSettings = BertSettings()
    rmcnn: RmcnnSettings = RmcnnSettings()
    head: HeadSettings = HeadSettings()
    tagger: TaggerSettings = TaggerSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(0 < len(self.encoders) == len(set(self.encoders)), "encoders must name rmcnn, bert or both, once each")
        _require(self.max_tokens >= 8, "max_tokens must be at least 8")
        _require(self.seed < 2**32, "seed must be below 2**32")
        _require(not (self.bert.tune_table and self.shares_table), 'bert.tune_table needs rmcnn.tokens = "words"')

    def effort(self, encoder: str) -> Effort:
        return self.bert.effort if encoder == "bert" else self.rmcnn.effort

    @property
    def shares_table(self) -> bool:
        return len(self.encoders) == 2 and self.rmcnn.tokens == "bert"

    @property
    def needs_pretrained(self) -> bool:
        return "bert" in self.encoders or self.rmcnn.tokens == "bert"

    @property
    def has_none_class(self) -> bool:
        """The papers' heads have none, and judge scope by distance alone."""
        return not self.closed_set and self.head.kind == "context"

    @property
    def bert_tags(self) -> bool:
        """Whether BERT learns to tag. The tagger that embeds its questions needs token embeddings that stay fixed."""
        return "bert" in self.encoders and self.triplets.sampling == "mined" and not self.bert.tune_table

    @property
    def has_fusion(self) -> bool:
        """Whether BERT is read by a second head. Otherwise every encoder reads every turn, and one head reads all."""
        return len(self.encoders) == 2 and self.head.kind == "context"
