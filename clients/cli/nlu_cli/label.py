"""`nlu-cli label`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nlu_cli.options import INPUT, OUTPUT, ModelSource, check_files, model_options, now_option, read_options
from nlu_data.file_formats import FORMATS
from nlu_data.readers.options import ReadOptions

if TYPE_CHECKING:
    from nlu_data.turns import Labeller

_TEXT_OUTPUTS = ", ".join(each.extensions[0] for each in FORMATS.values() if each.writer and not each.signature)
_BINARY_OUTPUTS = " or ".join(each.extensions[0] for each in FORMATS.values() if each.writer and each.signature)


@click.command()
@click.argument("files", nargs=-1, type=INPUT)
@model_options
@click.option(
    "--out",
    type=OUTPUT,
    help=f"Write this {_TEXT_OUTPUTS} (each also as .gz), {_BINARY_OUTPUTS} file, not standard output.",
)
@click.option("--details", is_flag=True, help="Add ranking, scope_score and used_bert.")
@click.option("--shard", default="0/1", metavar="I/N", help="Label only part I of N, from 0. Conversations stay whole.")
@click.option("--look-ahead", is_flag=True, help="With --model: use later turns too, if the model can.")
@now_option
@read_options
def label(
    files: tuple[Path, ...],
    source: ModelSource,
    out: Path | None,
    details: bool,
    shard: str,
    look_ahead: bool,
    now: datetime | None,
    reading: ReadOptions,
) -> None:
    """Label each row of a file in the context of its conversation.

    FILES are any files or folders that train reads, such as a partitioned Parquet folder; without them, or as -,
    standard input is read. Several are read as one, so a conversation may continue in the next. Each row is written
    back with predicted_intent and confidence, and with predicted_entities if the model has entities. A row that cannot
    be labelled gets error instead, and the exit status is 1.
    """
    from nlu_server.allocator import collecting_rarely, freeze_loaded_objects

    # Rows form no reference cycles, so frequent garbage collection would find nothing.
    click.get_current_context().with_resource(collecting_rarely(50_000))

    from nlu_data.labelling.file import label_file
    from nlu_data.labelling.shards import Shard
    from nlu_data.readers.lines import count_all_lines
    from nlu_data.readers.source import STANDARD_INPUT
    from nlu_data.summaries import progress, show_stats

    try:
        selected = Shard.parse(shard)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--shard") from error
    if look_ahead and not source.model:
        raise click.UsageError("--look-ahead goes with --model. A server never reads later turns.")
    files = files or (STANDARD_INPUT,)
    check_files(files, out)
    # A bar would be drawn over rows that are printed on the same screen.
    bar_wanted = bool(out) or not sys.stdout.isatty()
    try:
        with (
            _look_ahead_labeller(source) if look_ahead else source.labeller() as labeller,
            progress(lambda: selected.expected_rows(count_all_lines(files)), bar_wanted) as advance,
        ):
            freeze_loaded_objects()
            stats = label_file(
                labeller, files, out, details, advance, reading=reading, shard=selected, look_ahead=look_ahead, now=now
            )
    except BrokenPipeError:
        # The program that reads the output has closed it, as `head` does, which is not an error.
        return
    show_stats(stats)
    if stats.errors:
        sys.exit(1)


@contextmanager
def _look_ahead_labeller(source: ModelSource) -> Iterator["Labeller"]:
    from nlu_server.look_ahead import LookAhead

    with source.pipeline() as pipeline:
        yield LookAhead(pipeline)
