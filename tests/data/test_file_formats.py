"""The table of formats names its functions in strings, which no type checker follows."""

import inspect

import pytest

from nlu_data.file_formats import FORMATS


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_names_a_reader_and_a_writer_that_take_the_documented_arguments(name):
    format = FORMATS[name]
    inspect.signature(format.load_reader()).bind("source", "content")
    if format.writer:
        inspect.signature(format.load_writer()).bind("stream", "layout")
