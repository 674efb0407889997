"""Everything that training can be told, and the presets."""

from dataclasses import dataclass, field

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@dataclass(frozen=True)
class Sizes:
    """The shape of the network."""

    window: int = 16
    max_tokens: int = 128
    token_size: int = 160
    gru_size: int = 96
    filters: int = 128
    context_size: int = 128
    head_size: int = 256
    # Without the cascade both encoders read every turn, and the context reads both.
    cascade: bool = True


@dataclass(frozen=True)
class Effort:
    """How long a stage trains, counted in examples seen."""

    passes: int
    # Small data gets more passes, up to `most_passes`, to reach this many.
    least: int
    most_passes: int
    # Large data gets fewer, so that it still trains on a laptop.
    most: int
    batch_size: int
    learning_rate: float

    def steps(self, examples: int) -> int:
        seen = min(max(self.passes * examples, min(self.least, self.most_passes * examples)), self.most)
        return -(-seen // min(self.batch_size, examples))


@dataclass(frozen=True)
class Recipe:
    """How to train."""

    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    # Otherwise a multilingual encoder takes the place of one that cannot read the data.
    keep_encoder: bool = False
    sizes: Sizes = field(default_factory=Sizes)
    bert: Effort = Effort(passes=5, least=5_000, most_passes=12, most=48_000, batch_size=32, learning_rate=1.5e-4)
    context: Effort = Effort(passes=12, least=24_000, most_passes=120, most=320_000, batch_size=64, learning_rate=3e-3)
    # On squared distance between unit vectors, which is at most 4.
    triplet_margin: float = 0.4
    # How many altered copies of the training text BERT encodes for the RMCNN to imitate: per turn, and in all.
    imitations_per_turn: int = 8
    most_imitations: int = 60_000
    closed_set: bool = False
    seed: int = 0


PRESETS = {
    "fast": Recipe(),
    "accurate": Recipe(
        encoder="sentence-transformers/all-mpnet-base-v2",
        sizes=Sizes(cascade=False),
        bert=Effort(passes=5, least=5_000, most_passes=12, most=48_000, batch_size=32, learning_rate=5e-5),
        imitations_per_turn=2,
        most_imitations=15_000,
    ),
}
