"""Reads the entities that Duckling extracts from a Rasa project's config.yml."""

from collections import Counter

from yaml import SequenceNode

from nlu_data.entities import Definition
from nlu_data.errors import DataError
from nlu_data.readers.formats.exports.entity_types import DATE_OR_TIME, EMAIL, BuiltIn, EntityTypes
from nlu_data.readers.formats.rasa_yaml import compose, entries, scalar
from nlu_data.readers.lines import read_lines, whole_text
from nlu_data.readers.source import Source

_DIMENSIONS: dict[str, BuiltIn] = {
    "number": Definition("number"),
    "amount-of-money": Definition("money"),
    "duration": Definition("duration"),
    "time": DATE_OR_TIME,
    "email": EMAIL,
}


def read_config(config: Source, spans: Counter[str]) -> None:
    """Define an entity for each of Duckling's dimensions. `spans` counts the marks of each entity in the project."""
    try:
        dimensions = _dimensions(config)
    except DataError as error:
        # The examples are of use without it.
        config.skip(f"the pipeline ({error})")
        return
    config.skip(
        f"the pipeline and policies in {config.path.name}" + ", but for Duckling's dimensions" * bool(dimensions)
    )
    types = EntityTypes(config, _DIMENSIONS)
    for name in dimensions:
        types.use(name, name, spans[name])
    types.define({})


def _dimensions(config: Source) -> list[str]:
    found = []
    for root in compose(config, whole_text(config.path, read_lines(config.path, config.options.encoding))):
        pipeline = entries(config, root).get("pipeline")
        for node in pipeline.value if isinstance(pipeline, SequenceNode) else ():
            component = entries(config, node)
            # Its name has been ner_duckling_http, DucklingHTTPExtractor and DucklingEntityExtractor.
            if "duckling" in scalar(component.get("name")).casefold():
                listed = component.get("dimensions")
                names = [scalar(each) for each in listed.value] if isinstance(listed, SequenceNode) else []
                # With no list, it extracts them all.
                found += list(filter(None, names)) or list(_DIMENSIONS)
    return found
