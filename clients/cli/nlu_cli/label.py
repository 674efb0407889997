"""`nlu-cli label`."""

import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, cast

import click

from nlu_cli.options import ModelSource, model_options, read_options
from nlu_data.readers.options import ReadOptions
from nlu_data.turns import Labeller

if TYPE_CHECKING:
    from nlu_server.pipeline import Pipeline


@click.command()
@click.argument("file", default="-", type=click.Path(exists=True, allow_dash=True, path_type=Path))
@model_options
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write this .jsonl, .json, .csv, .tsv (each also as .gz), .xlsx or .parquet file, not standard output.",
)
@click.option("--details", is_flag=True, help="Add ranking, scope_score and used_bert.")
@click.option("--shard", default="0/1", metavar="I/N", help="Label only part I of N, from 0. Conversations stay whole.")
@click.option("--look-ahead", is_flag=True, help="With --model: use later turns too, if the model can.")
@read_options
def label(
    file: Path, source: ModelSource, out: Path | None, details: bool, shard: str, look_ahead: bool, reading: ReadOptions
) -> None:
    """Label each row of a file in the context of its conversation.

    FILE is any file or folder that train reads; without it, or as -, standard input is read. Each row is written back
    with predicted_intent and confidence. A row that cannot be labelled gets error instead, and the exit status is 1.
    """
    # Rows form no cycles, so looking for those every 700 objects is wasted.
    gc.set_threshold(50_000)

    from nlu_data.console import progress, show_tally
    from nlu_data.labelling.chunks import Shard
    from nlu_data.labelling.file import label_file
    from nlu_data.readers.source import count_lines
    from nlu_data.writers.output import output_problem

    try:
        part = Shard.parse(shard)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--shard") from error
    if look_ahead and not source.model:
        raise click.UsageError("--look-ahead goes with --model. A server never reads later turns.")
    if problem := output_problem(file, out):
        raise click.UsageError(problem)
    # A bar would be drawn over rows that are printed on the same screen.
    bar_wanted = bool(out) or not sys.stdout.isatty()
    try:
        with source.labeller() as model, progress(lambda: part.share_of(count_lines(file)), bar_wanted) as advance:
            labeller = _looking_ahead(model) if look_ahead else model
            # Nothing loaded so far is garbage, so no collection need walk it, not even the one at exit.
            gc.freeze()
            tally = label_file(
                labeller, file, out, details, advance, reading=reading, shard=part, look_ahead=look_ahead
            )
    except BrokenPipeError:
        # The reader has all that it wants, as `head` does.
        return
    show_tally(tally)
    if tally.errors:
        sys.exit(1)


def _looking_ahead(labeller: Labeller) -> Labeller:
    from nlu_server.look_ahead import LookAhead

    return LookAhead(cast("Pipeline", labeller))
