"""Reads plain text with one utterance a line, and corpora whose labels are in a second file: seq.in and DailyDialog."""

import re
from collections.abc import Iterable, Iterator
from itertools import tee, zip_longest
from pathlib import Path

from nlu_data.errors import DataError
from nlu_data.readers.columns import list_names
from nlu_data.readers.formats.header import MAX_TITLE_LINES, header_fields
from nlu_data.readers.lines import Line, read_lines, text_problem
from nlu_data.readers.records import WITHOUT_ENTITIES, Fields, Record
from nlu_data.readers.source import STANDARD_INPUT, Source, place

SEQ_IN = "seq.in"
SEQ_OUT = "seq.out"
END_OF_TURN = "__eou__"

_ACTS = {"1": "inform", "2": "question", "3": "directive", "4": "commissive"}
# Begin, inside, end (or last), and single (or unit).
_TAG = re.compile(r"O|([BIELSU])(?:[-_](.+))?")
_ANNOTATIONS = re.compile(r"dialogues_(?:act|emotion|topic)(_\w+)?\.txt")


def read_plain(source: Source, lines: Iterable[Line]) -> Iterator[Record]:
    for position, line in enumerate(line for line in lines if line.text.strip()):
        # From a slow pipe, a title may have arrived alone and been taken for an utterance.
        if position <= MAX_TITLE_LINES and not source.options.format and len(header_fields(source.columns, line)) > 1:
            raise source.error(line.number, "this looks like a table's header: give --format csv, or --format text")
        yield _text_record(line, {})


def _text_record(line: Line, other_fields: Fields) -> Record:
    if problem := text_problem(line.text):
        return Record.unreadable(line.number, line.text, problem)
    return Record(line.number, {"text": line.text.strip()} | other_fields)


def text_file_of(path: Path) -> Path | None:
    """Return the corpus's text file, if `path` is one of the files that annotate it."""
    if path.name in ("label", SEQ_OUT):
        text = path.with_name(SEQ_IN)
    elif annotations := _ANNOTATIONS.fullmatch(path.name):
        text = path.with_name(f"dialogues{annotations[1] or '_text'}.txt")
    else:
        return None
    return text if text.is_file() else None


def text_file_in(folder: Path) -> Path | None:
    """Return the corpus's text file, if the folder has one. Splits are never merged, since one is the test set."""
    if not folder.is_dir():
        return None
    for depth in ("", "*/"):
        found = sorted([*folder.glob(depth + SEQ_IN), *folder.glob(depth + "dialogues_*.txt")])
        texts = [path for path in found if not _ANNOTATIONS.fullmatch(path.name)]
        if len(texts) > 1:
            names = list_names(str(path.relative_to(folder)) for path in texts)
            raise DataError(f"{folder} holds several corpora or splits ({names}): name those to read")
        if texts:
            return texts[0]
    return None


def read_seq_in(source: Source, lines: Iterable[Line]) -> Iterator[Record]:
    labelled = _with_labels(source, lines, "label")
    if not (source.with_entities and source.path != STANDARD_INPUT and source.path.with_name(SEQ_OUT).is_file()):
        yield from (_text_record(line, {"intent": label} if label else {}) for line, label in labelled)
        return
    labelled, again = tee(labelled)
    tagged = _with_labels(source, (line for line, _ in again), SEQ_OUT, f": correct it, or {WITHOUT_ENTITIES}")
    for (line, label), (_, tags) in zip(labelled, tagged, strict=True):
        record = _text_record(line, {"intent": label} if label else {})
        try:
            yield record._replace(entities=_tagged_entities(source, line.text.strip(), tags.split()))
        except DataError as error:
            yield record._replace(problem=record.problem or f"{error}: correct it, or {WITHOUT_ENTITIES}")


def _tagged_entities(source: Source, text: str, tags: list[str]) -> list[Fields]:
    """Convert a tag for each word to spans. As in CoNLL's scoring, an `I-` with nothing to continue begins one."""
    # A no-break space is part of a word in some corpora.
    words = list(re.finditer(r"\S+" if len(text.split()) == len(tags) else r"[^ \t]+", text))
    if len(words) != len(tags):
        raise DataError(f"the text has {len(words)} words, and that line of {SEQ_OUT} has {len(tags)} tags")
    entities: list[Fields] = []
    unfinished = None
    for word, tag in zip(words, tags, strict=True):
        if not (found := _TAG.fullmatch(tag)):
            raise DataError(f"that line of {SEQ_OUT} has {tag[:40]!r}, which is no tag such as O, B-city or I-city")
        prefix, name = found.groups()
        if name and name == unfinished and prefix in "IEL":
            entities[-1]["end"] = word.end()
        elif name:
            entities.append({"entity": name, "start": word.start(), "end": word.end()})
        elif prefix:
            source.skip(f"tag in {SEQ_OUT} that names no entity")
        unfinished = name if prefix in ("B", "I") else None
    return entities


def read_dailydialog(source: Source, lines: Iterable[Line]) -> Iterator[Record]:
    split = source.path.name.removesuffix(".gz").removeprefix("dialogues").removeprefix("_text")
    for line, labels in _with_labels(source, lines, f"dialogues_act{split}"):
        turns = line.text.strip().removesuffix(END_OF_TURN).split(END_OF_TURN)
        acts = labels.split()
        if unknown := [act for act in acts if act not in _ACTS]:
            raise source.error(line.number, f"the acts of this dialogue include {unknown[0][:40]!r}: use 1 to 4")
        if acts and len(acts) != len(turns):
            # The acts cannot be matched to the turns, but the turns are still useful as context.
            source.skip(f"the {len(acts)} acts of the {len(turns)} turns on line {line.number}")
            acts = []
        conversation = f"{source.id_prefix}{line.number}"
        for position, (text, act) in enumerate(zip_longest(turns, acts)):
            fields = {"intent": _ACTS.get(act), "speaker": "AB"[position % 2], "conversation_id": conversation}
            yield _text_record(Line(line.number, text), {**fields})._replace(part=f"turn {position + 1}")


def _with_labels(source: Source, lines: Iterable[Line], name: str, advice: str = "") -> Iterator[tuple[Line, str]]:
    """Pair each text with its label. A gap in only one file would shift every later label, so it is an error."""
    path = source.path.with_name(name)
    texts = (line for line in lines if line.text.strip())
    if source.path == STANDARD_INPUT or not path.is_file():
        source.skip(f"the labels, since there is no file {name!r} beside the text")
        yield from ((line, "") for line in texts)
        return
    labels = (line for line in read_lines(path, source.options.encoding) if line.text.strip())
    for line, label in zip_longest(texts, labels):
        if line is None or (label and label.number < line.number):
            raise DataError(
                f"{place(path, label.number)}: this label has no text on that line of {source.name}{advice}"
            )
        if label is None or label.number > line.number:
            raise source.error(line.number, f"this text has no label on that line of {path}{advice}")
        if problem := text_problem(label.text):
            raise DataError(f"{place(path, label.number)}: {problem}")
        yield line, label.text.strip()
