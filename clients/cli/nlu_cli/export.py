"""`nlu-cli export`."""

from pathlib import Path

import click

from nlu_cli.options import FOLDER
from nlu_cli.train_extra import train_extra


@click.command()
@click.argument("model", type=FOLDER)
@click.option(
    "--triton-repo",
    type=click.Path(file_okay=False, path_type=Path),
    default="triton_repo",
    metavar="DIR",
    help="The repository to add to. Models that it already holds stay.",
)
@click.option("--half", is_flag=True, help="Run the encoders in FP16, for a GPU. Confidences then vary a little.")
@click.option("--prune", is_flag=True, help="Then remove all other exported versions. Servers on those will fail.")
def export(model: Path, triton_repo: Path, half: bool, prune: bool) -> None:
    """Add a model to a Triton model repository, as TorchScript."""
    from nlu_server.model.manifest import Manifest

    with train_extra():
        from nlu_trainer.export import triton

    # Read once, so that a model which arrives meanwhile cannot have this one pruned.
    manifest = Manifest.read(model)
    for folder in triton.export(model, triton_repo, half, manifest):
        click.echo(folder)
    if prune:
        for folder in triton.prune(manifest, triton_repo):
            click.echo(f"Removed {folder}", err=True)
