"""`nlu-cli evaluate`."""

import sys
from pathlib import Path

import click

from nlu_cli.model_options import ModelSource, model_options


@click.command()
@click.argument(
    "data", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
)
@model_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of tables.")
def evaluate(data: tuple[Path, ...], source: ModelSource, as_json: bool) -> None:
    """Score a model on labelled rows.

    DATA is JSON Lines, CSV or TSV, as for train. Each turn is labelled as it would be in service, and those that
    have an intent are scored. If the model refuses any of them, they count as wrong and the exit status is 1.
    """
    import orjson

    from nlu_data import scoring
    from nlu_data.corpus import read_conversations
    from nlu_data.display import progress, show_evaluation, show_mismatches

    conversations = read_conversations(data)
    with source.labeller() as labeller, progress(lambda: sum(map(len, conversations))) as advance:
        evaluation = scoring.evaluate(labeller, conversations, advance)
    if as_json:
        click.echo(orjson.dumps(evaluation, option=orjson.OPT_INDENT_2))
    else:
        show_evaluation(evaluation)
    show_mismatches(evaluation)
    if evaluation.refusals:
        sys.exit(1)
