"""`nlu-cli teach`."""

import shlex
from pathlib import Path

import click

from nlu_cli.options import FILE, FOLDER, INPUT, read_options
from nlu_data.readers.options import ReadOptions


@click.command()
@click.argument("data", nargs=-1, type=INPUT)
@click.option("--model", required=True, type=FOLDER, metavar="FOLDER", help="The model to change.")
@click.option("--entities", type=FILE, help="A TOML file of entities, as for train. Its listed values are taught.")
@click.option("--replace", is_flag=True, help="Take back the rows that a file has lost since it was last taught.")
@click.option("--undo", is_flag=True, help="Take back the last teach. Repeat it to go further back.")
@read_options
def teach(
    data: tuple[Path, ...], model: Path, entities: Path | None, replace: bool, undo: bool, reading: ReadOptions
) -> None:
    """Correct a model, or add intents to it, in seconds.

    DATA is labelled rows, in any form that train reads: corrections, out_of_scope rows and examples of new intents.
    The model is changed in place, and running servers take it up. Its folder holds none of the text, so keep the
    files: training into the folder reads them again.
    """
    from nlu_data.corpus import distinct_sources
    from nlu_trainer.folder import teach as teaching
    from nlu_trainer.progress import Reporter

    if undo == bool(data or entities):
        raise click.UsageError("Give either files to teach, or --undo.")
    if entities and reading.no_entities:
        raise click.UsageError("Give --entities or --no-entities, not both.")
    if undo:
        manifest, files = teaching.undo(model)
        for file in files:
            click.echo(f"Took back {file.paths[0]}, taught on {file.day}.")
        click.echo(f"The model is now {manifest.model_version}.")
        return
    changes = teaching.teach(distinct_sources(data), model, reading, entities, Reporter(), replace)
    for line in changes.lines():
        click.echo(line)
    if changes.version == changes.old_version:
        click.echo(f"No answer changes, and the model is still {changes.version}.")
    else:
        again = shlex.join(["nlu-cli", "teach", "--undo", "--model", str(model)])
        click.echo(f"The model is now {changes.version}. `{again}` takes this back.")
