"""Makes a recipe from a preset, a settings file and the command's options, and rejects settings that have no effect."""

import difflib
import json
import os
import tomllib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from nlu_data.errors import UserError
from nlu_trainer.recipe import PRESETS, Recipe

Settings = dict[str, Any]

_OPTIONS = {"bert.name": "--encoder (bert.name)", "rmcnn.word_vectors": "--word-vectors (rmcnn.word_vectors)"}


def load_recipe(preset: str = "fast", config: Path | None = None, *options: Settings) -> Recipe:
    """Merge the defaults, a preset, a TOML file and any further settings. Each overrides those before it.

    For example, `load_recipe("fast", None, {"head": {"window": 8}})`. Raises `UserError` for an invalid setting.
    """
    settings = asdict(Recipe())
    for layer in (_read(PRESETS[preset]), _read(config) if config else {}, *options):
        bert = layer.get("bert")
        # An encoder that the user named gets no multilingual fallback.
        if isinstance(bert, dict) and "name" in bert:
            layer = layer | {"bert": {"multilingual": ""} | bert}
        settings = _merged(settings, layer)
    try:
        # As JSON, strict types still take a list for a tuple and a table for a dataclass.
        return TypeAdapter(Recipe).validate_json(json.dumps(settings, default=str), strict=True)
    except ValidationError as error:
        problems = "; ".join(
            _describe_problem(problem["loc"], problem["type"], problem["msg"]) for problem in error.errors()
        )
        raise UserError(f"{config or 'settings'}: {problems}") from error


def from_options(encoder: str | None, word_vectors: Path | None, seed: int | None, closed_set: bool) -> Settings:
    """The settings of those options of `nlu-cli train` that were given."""
    return (
        ({"bert": {"name": encoder}} if encoder else {})
        | ({"rmcnn": {"word_vectors": str(word_vectors)}} if word_vectors else {})
        | ({"seed": seed} if seed is not None else {})
        | ({"closed_set": True} if closed_set else {})
    )


def reject_unused_settings(recipe: Recipe, preset: Recipe) -> None:
    """Raise `UserError` for a setting that would have no effect.

    Only settings that differ from the preset count, so that dropping one of its encoders takes one line.
    """
    before = flattened(asdict(preset))
    # A value of 0 turns a feature off, so it is never unused.
    asked = {key: value for key, value in flattened(asdict(recipe)).items() if value != 0 or value is False}
    changed = [key for key, value in asked.items() if value != before[key]]
    for keys, needed in _unused_settings(recipe):
        if key := next((key for key in changed if key.startswith(keys)), None):
            raise UserError(f"{_OPTIONS.get(key, key)} would have no effect: it needs {needed}")


def _unused_settings(recipe: Recipe) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield the prefixes of keys that this recipe ignores, each with what it would take to use them."""
    head, sampling = recipe.head.kind, recipe.triplets.sampling
    if not recipe.needs_pretrained:
        yield ("bert.",), '"bert" among the encoders'
    if "bert" not in recipe.encoders:
        # The RMCNN may still read the named model's tokens.
        own = ("pooling", "tanh_layers", "tune_table", "adversarial", "precision", "effort")
        yield tuple(f"bert.{key}" for key in own), '"bert" among the encoders'
    if "rmcnn" not in recipe.encoders:
        yield ("rmcnn.",), '"rmcnn" among the encoders'
    if recipe.rmcnn.tokens == "bert":
        yield ("rmcnn.tune_word_vectors",), 'rmcnn.tokens = "words"'
    if sampling != "mined":
        yield ("bert.adversarial", "bert.anchoring"), 'triplets.sampling = "mined"'
    elif not recipe.shares_table:
        yield ("rmcnn.effort",), "both encoders and BERT's tokens, for distillation, or other than mined triplets"
    if sampling != "mined" or not recipe.shares_table:
        yield ("rmcnn.imitations_per_turn", "rmcnn.most_imitations"), "both encoders, mined triplets and BERT's tokens"
    if not (recipe.has_none_class and "bert" in recipe.encoders):
        yield ("counter_examples", "bert.anchoring"), 'head.kind = "context" with BERT, and no closed set'
    if not recipe.bert_tags:
        yield ("tagger.bert_effort",), "BERT, mined triplets and no bert.tune_table"
    if sampling == "none":
        yield ("triplets.margin",), 'a triplets.sampling other than "none"'
    if sampling in ("random", "sequential"):
        yield ("noise.typos",), 'triplets.sampling = "mined" or "none"'
    if head == "dense":
        yield ("head.window", "head.context_size", "noise.lost_turns"), 'head.kind = "context" or "seq2seq"'
    else:
        yield ("head.speaker",), 'head.kind = "dense"'
    if head != "seq2seq":
        yield ("head.persona", "head.attention"), 'head.kind = "seq2seq"'
    else:
        yield ("head.size",), 'head.kind = "context" or "dense"'


def flattened(settings: Settings, prefix: str = "") -> Settings:
    """Flatten nested settings to dotted keys."""
    flat: Settings = {}
    for key, value in settings.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _read(path: Path) -> Settings:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8, as TOML must be: save it as UTF-8") from error
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise UserError(f"cannot read {path}: {error}") from error
    rmcnn = settings.get("rmcnn")
    if isinstance(rmcnn, dict) and isinstance(vectors := rmcnn.get("word_vectors"), str) and vectors:
        # `Path.expanduser` raises for a name that begins with "~" and is not a user's.
        rmcnn["word_vectors"] = str(path.parent / os.path.expanduser(vectors))  # noqa: PTH111
    return settings


def _merged(base: Settings, overrides: Settings) -> Settings:
    return base | {
        key: _merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in overrides.items()
    }


def _describe_problem(place: tuple[int | str, ...], kind: str, message: str) -> str:
    key = ".".join(map(str, place))
    if kind != "unexpected_keyword_argument":
        message = message.removeprefix("Value error, ")
        return f"{key}: {message}" if key else message
    keys = flattened(asdict(Recipe()))
    tables = {known.rpartition(".")[0] for known in keys}
    nearest = difflib.get_close_matches(key, [*keys, *tables], n=1)
    return f"there is no setting {key}" + (f" (did you mean {nearest[0]}?)" if nearest else "")
