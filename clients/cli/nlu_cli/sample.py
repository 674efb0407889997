"""`nlu-cli sample`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nlu_cli.options import INPUT, OUTPUT, ModelSource, check_files, read_options
from nlu_cli.train_extra import train_extra
from nlu_data.readers.options import ReadOptions

if TYPE_CHECKING:
    from nlu_data.active_learning.select import Encode
    from nlu_data.turns import Labeller


@click.command()
@click.argument("files", nargs=-1, type=INPUT)
@click.option(
    "--out",
    type=OUTPUT,
    help="The sheet to write, such as sheet.xlsx, instead of JSON Lines on standard output.",
)
@click.option("--count", "-n", type=click.IntRange(1, 10_000), default=200, help="How many turns to pick.")
@click.option("--model", type=click.Path(path_type=Path), metavar="FOLDER", help="Pick what it is least sure of.")
@click.option("--encoder", metavar="NAME", help="With no model: compare turns by this sentence encoder, not spelling.")
@click.option(
    "--labelled",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="FILE",
    help="Training data or an earlier sheet, whose examples are not picked again. Repeat it for more.",
)
@click.option(
    "--speaker",
    "speakers",
    multiple=True,
    metavar="NAME",
    help="Pick only this speaker's turns. Repeat it for more.  [default: all but bot, assistant, agent and the like]",
)
@click.option("--context", type=click.IntRange(0, 63), default=4, help="How many earlier turns go with each.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="The same seed gives the same sheet.")
@read_options
def sample(
    files: tuple[Path, ...],
    out: Path | None,
    model: Path | None,
    encoder: str | None,
    reading: ReadOptions,
    **sample_options: Any,
) -> None:
    """Pick the turns most worth labelling, as a sheet for train.

    FILES are anything that label reads. The picks are a varied set, and with --model a varied set of the least sure.
    Bad rows are left out, and make the exit status 1.
    """
    from nlu_data.active_learning.sheet import SampleOptions, sample_file
    from nlu_data.readers.lines import count_all_lines
    from nlu_data.readers.source import STANDARD_INPUT
    from nlu_data.summaries import progress, show_notes

    if model and encoder:
        raise click.UsageError("Give --model or --encoder, not both: a model has its own encoder.")
    files = files or (STANDARD_INPUT,)
    check_files(files, out)
    bar_wanted = bool(out) or not sys.stdout.isatty()
    try:
        with (
            _labeller_and_encoder(model, encoder) as (labeller, encode),
            progress(lambda: count_all_lines(files), bar_wanted) as advance,
        ):
            result = sample_file(files, out, SampleOptions(**sample_options), labeller, encode, reading, advance)
    except BrokenPipeError:
        return
    show_notes(result.notes())
    if result.stats.errors:
        sys.exit(1)


@contextmanager
def _labeller_and_encoder(model: Path | None, encoder: str | None) -> Iterator[tuple["Labeller | None", "Encode"]]:
    """Yield the model that measures uncertainty, if there is one, and the encoder that measures similarity."""
    if model:
        with ModelSource(model=model).pipeline() as pipeline:
            yield pipeline, pipeline.vectors
    elif encoder:
        with train_extra():
            from nlu_trainer.fit.pretrained import FrozenEncoder
        yield None, FrozenEncoder(encoder).vectors
    else:
        from nlu_data.active_learning.ngrams import ngram_vectors

        yield None, ngram_vectors
