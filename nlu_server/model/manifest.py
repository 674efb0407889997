"""`model.json`: everything about a model but its weights and tokenizers."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nlu_server.errors import ModelError
from nlu_server.model import format_1
from nlu_server.model.graphs import BERT_TAGGER_GRAPH, CONTEXT_GRAPH, FUSION_GRAPH, TABLE_FILE, TAGGER_GRAPH, graph_file

FORMAT_VERSION = 2
MANIFEST_FILE = "model.json"
RULES_FILE = "entities.json"
WEIGHTS_FILE = "weights.safetensors"
TAUGHT_FILES = "taught-*.npz"
MAX_WINDOW = 64

# The fields that change no answer.
_BOOKKEEPING = {"format_version", "model_version", "fitted_threshold", "files", "earlier_versions", "taught_files"}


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


class Logistic(_Record):
    """A logistic regression. Whoever applies it names its features."""

    weights: tuple[float, ...]
    bias: float


class Familiarity(_Record):
    """The log-odds that a turn is in scope are `slope * (nearness - midpoint)`."""

    midpoint: float
    slope: float


class Calibration(_Record):
    """Turns a head's logits into confidences, and its nearness to the training examples into a scope score."""

    temperature: float = 1.0
    # Corners of a rising, piecewise linear map.
    nearness: tuple[float, ...] = (-1.0, 1.0)
    scope_scores: tuple[float, ...] = (0.0, 1.0)
    # None for a closed set, and for a model of format 1, whose confidence does not allow for scope.
    familiarity: Familiarity | None = None
    # Whether the logits end with the log-odds that the turn means none of the intents.
    none_class: bool = False


class Cascade(_Record):
    """A second encoder and the fusion head, for the turns that the gate does not let the first head answer."""

    encoder: EncoderSpec
    calibration: Calibration
    # A turn takes the second pass if any gives log-odds above 0. With no gate of either kind, every turn does.
    gate: tuple[Logistic, ...] = ()
    # The gate of a model of format 1: the first head answers if it reaches both.
    min_confidence: float | None = None
    min_scope_score: float = 0.0


class Tagging(_Record):
    """The taggers of a model whose data marks entities. They read the tokens of the model's last encoder."""

    # Each entity with each of its roles, in the order of the tags.
    classes: tuple[tuple[str, str], ...]
    # The entities that the data has twice in a row. Of any other, two spans side by side are parts of one.
    repeated: tuple[str, ...] = ()
    # By token id: how many characters the data leaves out of a span that begins with the token, or ends with it.
    start_trims: dict[int, int] = {}
    end_trims: dict[int, int] = {}
    # Whether a second tagger reads BERT's token states, for the turns on which BERT runs.
    reads_bert: bool
    # In a cascade, a turn takes the second pass if the first tagger gives any of its tags a lower probability.
    min_certainty: float = 0.0
    # The chance that a span is right, from the log-odds of its least sure tag.
    confidence: Logistic | None = None


class Teaching(_Record):
    """What `nlu-cli teach` has added to the network's answers."""

    # Its name follows from its content, so that replacing the manifest changes the model in one step.
    file: str = Field(pattern=r"^taught-[0-9a-f]+\.npz$")
    # How many of the model's last intents the network does not know.
    new_intents: int = Field(default=0, ge=0)


class TaughtFile(_Record):
    """A file that was taught, and that training into the folder reads again."""

    # The files of one command share a number. It is 0 once training has read them.
    lesson: int
    # The versions of one file share a number, and the last of them stands for all.
    number: int
    day: str
    # As typed, relative to the model's folder, and absolute.
    paths: tuple[str, ...]
    sha256: str
    # That of its rows, if they are all that it teaches. Saving a workbook again changes only its bytes.
    rows_sha256: str = ""
    # Four hexadecimal digits for each labelled turn, which show whether a later version still has it.
    checksums: str = ""
    # Whether it is a TOML file of entities.
    defines_entities: bool = False
    read_options: dict[str, Any] = {}
    # The names that were mapped are left out, since they may be people's.
    maps_speakers: bool = False


class Manifest(_Record):
    """A model's labels, roles, parts, thresholds and digests."""

    format_version: int = FORMAT_VERSION
    # The file's is only a record: reading works it out again, so that it follows any edit.
    model_version: str = Field(pattern=r"^\w+$")
    # Those that the network was trained on, and then any that were taught.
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
    # The chance that an unfinished turn's answer will still be right when it ends.
    interim: Logistic | None = None
    # Such as a yes, thanks or a name. A passage of a long turn cannot give it one of these.
    short_reply_intents: tuple[str, ...] = ()
    # The model learnt from turns of up to this many words, so it reads one whole and searches no passages.
    usual_words: int = 0
    # Each entity that the model finds, and its type, which is empty for plain text.
    entity_types: dict[str, str] = {}
    tagging: Tagging | None = None
    # Whether the context's state holds the logits and then the nearness of each position in the window.
    looks_ahead: bool = False
    # The words to which typos are corrected, the likeliest first.
    lexicon: tuple[str, ...] = ()
    # Of the folder's own ONNX graph. Triton's is chosen at export.
    bert_precision: Literal["fp32", "int8"] = "fp32"
    # What training chose. Where `scope_threshold` differs, the model's owner set that.
    fitted_threshold: float | None = None
    taught: Teaching | None = None
    taught_files: tuple[TaughtFile, ...] = ()
    # The SHA-256 of each other file.
    files: dict[str, str] = {}
    # For a network that began in format 1: its digest now, to the version by which Triton and the stores know it.
    earlier_versions: dict[str, str] = {}

    @property
    def network_version(self) -> str:
        """Stands for all that decides a turn's vector or an exported graph. A threshold and teaching do not."""
        return network_version(self.model_version)

    @property
    def trained_intents(self) -> tuple[str, ...]:
        return self.intents[: len(self.intents) - self.taught.new_intents] if self.taught else self.intents

    @property
    def uses_context(self) -> bool:
        return self.window > 1

    @property
    def all_encoders(self) -> tuple[EncoderSpec, ...]:
        return (*self.encoders, self.cascade.encoder) if self.cascade else self.encoders

    @property
    def graphs(self) -> tuple[str, ...]:
        heads = (CONTEXT_GRAPH, FUSION_GRAPH) if self.cascade else (CONTEXT_GRAPH,)
        taggers = (TAGGER_GRAPH, BERT_TAGGER_GRAPH)[: 1 + self.tagging.reads_bert] if self.tagging else ()
        return (*(encoder.name for encoder in self.all_encoders), *heads, *taggers)

    @property
    def graph_files(self) -> tuple[str, ...]:
        return self.files_of(self.graphs)

    def files_of(self, graphs: Sequence[str]) -> tuple[str, ...]:
        """What it takes to run these graphs in-process."""
        table = [TABLE_FILE] if TABLE_FILE in self.files else []
        return (*map(graph_file, graphs), *table)

    @property
    def serving_files(self) -> tuple[str, ...]:
        rules = [RULES_FILE] if self.entity_types else []
        return (*sorted({encoder.tokenizer for encoder in self.all_encoders}), *self.graph_files, *rules)

    @property
    def has_scope_scale(self) -> bool:
        """Whether scope scores are shares of validation turns. They are not if there were none."""
        return len(self.calibration.nearness) > 2

    def versioned(self) -> Self:
        """This manifest in the current format, with the version that its content gives it."""
        # Defaults are left out, so that a later field with one changes no existing model's version.
        content = self.model_dump(mode="json", exclude=_BOOKKEEPING, exclude_defaults=True)
        content["files"] = [self.files.get(name) for name in self.serving_files]
        answers = _digest(content)[:6]
        content |= {"calibration": None, "scope_threshold": None, "intents": self.trained_intents}
        content.pop("interim", None)
        content.pop("taught", None)
        content["cascade"] = self.cascade and content["cascade"]["encoder"]
        network = _digest(content)[:12]
        earlier = {network: self.network_version} if self.format_version == 1 else self.earlier_versions
        version = f"{earlier.get(network, network)}_{answers}"
        return self.model_copy(
            update={"format_version": FORMAT_VERSION, "model_version": version, "earlier_versions": earlier}
        )

    def to_json(self) -> bytes:
        return self.model_dump_json(indent=2).encode()

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        """Whoever then opens a file of the folder does so inside `digests.checked`."""
        manifest, content = cls.as_written(folder)
        return (
            format_1.with_digests(manifest, content, folder) if manifest.format_version == 1 else manifest.versioned()
        )

    @classmethod
    def as_written(cls, folder: Path) -> tuple[Self, bytes]:
        """What the file says, and its bytes, whatever state the rest of the folder is in."""
        path = folder / MANIFEST_FILE
        try:
            content = path.read_bytes()
            version = _Header.model_validate_json(content).format_version
            if version > FORMAT_VERSION:
                raise ModelError(
                    f"{folder} has model format {version}, and this dialog-nlu reads up to format {FORMAT_VERSION}: "
                    "upgrade dialog-nlu"
                )
            return cls.model_validate_json(content), content
        except OSError as error:
            raise ModelError(f"{folder} is not a model folder: cannot read {path} ({error.strerror})") from error
        except ValidationError as error:
            first = error.errors()[0]
            raise ModelError(f"{path} is damaged: {'.'.join(map(str, first['loc']))} {first['msg']}") from error


class _Header(BaseModel):
    format_version: int = Field(ge=1)


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
