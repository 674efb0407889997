"""`nlu-cli label`."""

import sys
from pathlib import Path

import click

from nlu_cli.model_options import ModelSource, model_options


@click.command()
@click.argument("file", default="-", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@model_options
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write this .jsonl, .csv or .tsv file instead of JSON Lines on standard output.",
)
@click.option("--details", is_flag=True, help="Add ranking, scope_score and used_bert.")
def label(file: Path, source: ModelSource, out: Path | None, details: bool) -> None:
    """Label each row of a file in the context of its conversation.

    FILE is JSON Lines, CSV or TSV; without it, or as -, standard input is read. Each row is written back with
    predicted_intent and confidence. A row that cannot be labelled gets error instead, and the exit status is 1.
    """
    from nlu_data.display import progress, show_tally
    from nlu_data.formats.lines import count_lines
    from nlu_data.label_file import label_file
    from nlu_data.output import output_problem

    if problem := output_problem(file, out):
        raise click.UsageError(problem)
    # A bar would be drawn over rows that are printed on the same screen.
    bar_wanted = bool(out) or not sys.stdout.isatty()
    try:
        with source.labeller() as labeller, progress(lambda: count_lines(file), bar_wanted) as advance:
            tally = label_file(labeller, file, out, details, advance)
    except BrokenPipeError:
        # The reader has all that it wants, as `head` does.
        return
    show_tally(tally)
    if tally.errors:
        sys.exit(1)
