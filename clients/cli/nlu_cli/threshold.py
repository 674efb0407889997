"""`nlu-cli threshold`."""

from pathlib import Path

import click

from nlu_cli.options import FOLDER
from nlu_data.evaluation.floors import parse_share


@click.command()
@click.argument("model", type=FOLDER)
@click.argument("share", required=False, type=parse_share)
@click.option("--fitted", is_flag=True, help="Go back to the threshold that training fitted.")
def threshold(model: Path, share: float | None, fitted: bool) -> None:
    """Show or set how readily a model answers out_of_scope.

    SHARE, such as 5% or 0.05, is how many in-scope turns may be turned away. A larger one catches more turns that fit
    no intent, and makes fewer mistakes. The model is changed in place, and gets a new version. Training into its
    folder again keeps the share.
    """
    from nlu_trainer.folder.threshold import read_open_set, set_rejected_share

    if fitted and share is not None:
        raise click.UsageError("Give SHARE or --fitted, not both.")
    manifest = set_rejected_share(model, share) if fitted or share is not None else read_open_set(model)
    click.echo(f"Model {manifest.model_version} turns away about {manifest.scope_threshold:.1%} of in-scope turns.")
    if manifest.fitted_threshold not in (None, manifest.scope_threshold):
        click.echo(f"Training fitted {manifest.fitted_threshold:.1%}.")
