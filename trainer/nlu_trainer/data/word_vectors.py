"""Reads GloVe's text files, and word2vec's text and binary ones, gzipped or not. Only the wanted rows are kept."""

import codecs
import gzip
import zlib
from collections.abc import Callable, Container, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np

from nlu_data.errors import DataError
from nlu_server.model.graphs import Array

_WIDEST = 4_096
_LONGEST_LINE = 32 * _WIDEST
_LONGEST_WORD = 1_000

# A word, and a function that parses its vector. Parsing is lazy, because most of a large file is never needed.
Entry = tuple[bytes, Callable[[], Array]]


def read_word_vectors(path: Path, wanted: Container[str], commonest: int) -> dict[str, Array]:
    """The wanted words and the file's first ones, in lower case. Of "The" and "the", the earlier is kept."""
    vectors: dict[str, Array] = {}
    number, binary = 0, path.name.lower().removesuffix(".gz").endswith(".bin")
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            for number, (name, parse) in enumerate(_entries(file, binary), start=1):
                # word2vec's own tool cuts long words in the middle of a character.
                word = name.decode(errors="replace").lower()
                if word not in vectors and (number <= commonest or word in wanted):
                    vectors[word] = parse()
                    if not np.isfinite(vectors[word]).all():
                        raise ValueError("it holds a number that is not finite")
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"cannot read the word vectors in {path}: {error}") from error
    except ValueError as error:
        raise DataError(
            f"{path}, at or after word {max(number, 1):,}: {error}. "
            "It must be GloVe or word2vec text in UTF-8, or word2vec's binary form named .bin"
        ) from error
    if not vectors:
        raise DataError(f"{path} holds no word vectors")
    return vectors


def _entries(file: IO[bytes] | gzip.GzipFile, binary: bool) -> Iterator[Entry]:
    lines = filter(bytes.strip, iter(partial(file.readline, _LONGEST_LINE), b""))
    first = next(lines, b"").removeprefix(codecs.BOM_UTF8)
    parts = first.split()
    has_header = len(parts) == 2 and all(map(bytes.isdigit, parts))
    if not parts:
        return
    width = int(parts[1]) if has_header else len(parts) - 1
    if not 0 < width <= _WIDEST:
        raise ValueError(f"a vector has {width} numbers, and must have from 1 to {_WIDEST}")
    if binary and not has_header:
        raise ValueError("its first line does not give the number of words and their width")
    if binary:
        yield from (_binary_entry(file, width) for _ in range(int(parts[0])))
    else:
        yield from (_text_entry(line, width) for line in (lines if has_header else chain([first], lines)))


def _text_entry(line: bytes, width: int) -> Entry:
    # A few of GloVe's words hold spaces, so the numbers are counted from the right.
    word, *numbers = line.strip().rsplit(maxsplit=width)
    if len(numbers) != width:
        raise ValueError(f"a line has {len(numbers)} numbers, and the first has {width}")
    return word, lambda: np.array(numbers, np.float32)


def _binary_entry(file: IO[bytes] | gzip.GzipFile, width: int) -> Entry:
    word = bytearray()
    while (byte := file.read(1)) not in (b" ", b"") and len(word) < _LONGEST_WORD:
        word += byte
    content = file.read(4 * width)
    if byte != b" " or len(content) < 4 * width:
        raise ValueError("the file is cut short or damaged")
    return bytes(word.lstrip(b"\n")), lambda: np.frombuffer(content, "<f4").astype(np.float32)
