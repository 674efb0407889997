"""`model.json`: everything about a model but its weights and tokenizers."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nlu_server.errors import ModelError

FORMAT_VERSION = 1
MANIFEST_FILE = "model.json"
MAX_WINDOW = 64

BERT_GRAPH = "bert"
CONTEXT_GRAPH = "context"
FUSION_GRAPH = "fusion"


def network_version(model_version: str) -> str:
    """A model's version is `NETWORK_ANSWERS`, or in format 1 the first part alone."""
    return model_version.partition("_")[0]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", protected_namespaces=())


class EncoderSpec(_Record):
    """A graph from tokens to one unit vector."""

    name: str = Field(pattern=r"^\w+$")
    tokenizer: str = Field(pattern=r"^\w+\.json$")
    max_tokens: int
    size: int


class Calibration(_Record):
    """Turns a head's logits into confidences, and its nearness to the training examples into a scope score."""

    temperature: float = 1.0
    # Corners of a rising, piecewise linear map.
    nearness: tuple[float, ...] = (-1.0, 1.0)
    scope_scores: tuple[float, ...] = (0.0, 1.0)


class Cascade(_Record):
    """A second encoder and the fusion head, for the turns on which the first head falls below either minimum."""

    encoder: EncoderSpec
    calibration: Calibration
    min_confidence: float
    min_scope_score: float


class Manifest(_Record):
    """A model's labels, roles, parts and thresholds."""

    format_version: int = FORMAT_VERSION
    model_version: str = Field(pattern=r"^\w+$")
    intents: tuple[str, ...]
    roles: tuple[str, ...]
    context_only_roles: tuple[str, ...]
    window: int = Field(ge=1, le=MAX_WINDOW)
    # These read every turn. Their vectors, joined, are what the context reads and the store keeps.
    encoders: tuple[EncoderSpec, ...]
    calibration: Calibration
    cascade: Cascade | None
    # A turn with a lower scope score is out of scope. None for a closed set of labels.
    scope_threshold: float | None
    # Whether the context's state holds the logits and then the nearness of each place in the window.
    looks_ahead: bool = False
    # The words to which typos are mended, the likeliest first.
    lexicon: tuple[str, ...] = ()
    # Of the folder's own ONNX graph. Triton's is chosen at export.
    bert_precision: Literal["fp32", "int8"] = "fp32"

    @property
    def network_version(self) -> str:
        """Stands for all that decides a turn's vector or an exported graph. A new threshold leaves it as it is."""
        return network_version(self.model_version)

    @property
    def uses_context(self) -> bool:
        return self.window > 1

    @property
    def all_encoders(self) -> tuple[EncoderSpec, ...]:
        return (*self.encoders, self.cascade.encoder) if self.cascade else self.encoders

    @property
    def graphs(self) -> tuple[str, ...]:
        heads = (CONTEXT_GRAPH, FUSION_GRAPH) if self.cascade else (CONTEXT_GRAPH,)
        return (*(encoder.name for encoder in self.all_encoders), *heads)

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST_FILE
        try:
            content = path.read_bytes()
            version = _Header.model_validate_json(content).format_version
            if version != FORMAT_VERSION:
                raise ModelError(
                    f"{folder} has model format {version}, and this dialog-nlu reads format {FORMAT_VERSION}: "
                    "upgrade dialog-nlu"
                )
            return cls.model_validate_json(content)
        except OSError as error:
            raise ModelError(f"{folder} is not a model folder: cannot read {path} ({error.strerror})") from error
        except ValidationError as error:
            first = error.errors()[0]
            raise ModelError(f"{path} is damaged: {'.'.join(map(str, first['loc']))} {first['msg']}") from error


class _Header(BaseModel):
    format_version: int
