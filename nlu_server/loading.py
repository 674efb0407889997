"""Reads a model folder into the parts of a pipeline, and checks each file against its digest."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nlu_server.backends.placement import open_backend
from nlu_server.model.digests import checked, reading
from nlu_server.model.graphs import Backend
from nlu_server.model.manifest import RULES_FILE, Manifest
from nlu_server.model.tokenizer import TextTokenizer

# The code of entities and of teaching takes time to import, which only a model that has them should pay.
if TYPE_CHECKING:
    from nlu_server.entities.resolver import Resolver
    from nlu_server.model.taught import Taught


class ModelParts(NamedTuple):
    manifest: Manifest
    # By their files' names.
    tokenizers: dict[str, TextTokenizer]
    backend: Backend
    resolver: "Resolver | None"
    taught: "Taught | None"


def load_parts(folder: Path, triton: str | None, triton_all: bool) -> ModelParts:
    manifest, taught = Manifest.read(folder), None
    if manifest.taught:
        from nlu_server.model.taught import read_latest

        manifest, taught = read_latest(folder, manifest)
    files = {encoder.tokenizer: encoder.max_tokens for encoder in manifest.all_encoders}
    with checked(folder, files, manifest.files):
        tokenizers = {file: TextTokenizer.load(folder / file, most, manifest.lexicon) for file, most in files.items()}
    resolver = _load_resolver(folder, manifest) if manifest.entity_types else None
    return ModelParts(manifest, tokenizers, open_backend(folder, manifest, triton, triton_all), resolver, taught)


def _load_resolver(folder: Path, manifest: Manifest) -> "Resolver":
    from nlu_server.entities.resolver import Resolver
    from nlu_server.entities.rules import EntityRules

    with checked(folder, [RULES_FILE], manifest.files), reading(folder / RULES_FILE):
        return Resolver(EntityRules.from_json((folder / RULES_FILE).read_bytes()))
