"""`nlu-cli train`."""

import signal
from dataclasses import replace
from pathlib import Path

import click

from nlu_cli.train_extra import train_extra
from nlu_trainer.recipe import PRESETS

_DATA = click.Path(exists=True, allow_dash=True, path_type=Path)


@click.command()
@click.argument("data", nargs=-1, required=True, type=_DATA)
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="MODEL", help="The folder to write.")
@click.option("--validation", type=_DATA, metavar="FILE", help="Rows to calibrate on. Otherwise some are held out.")
@click.option("--preset", type=click.Choice(list(PRESETS)), default="fast", help="`accurate` runs BERT on every turn.")
@click.option("--encoder", metavar="NAME", help="A BERT-family model: a Hugging Face name, or a folder.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="The same seed gives the same model.")
@click.option("--closed-set", is_flag=True, help="The intents cover every utterance: never answer out_of_scope.")
def train(
    data: tuple[Path, ...],
    out: Path,
    validation: Path | None,
    preset: str,
    encoder: str | None,
    seed: int,
    closed_set: bool,
) -> None:
    """Train a model on labelled utterances and dialogues."""
    from nlu_data.corpus import read_conversations
    from nlu_data.display import show_mismatches

    conversations = read_conversations(data)
    held_out = read_conversations([validation]) if validation else None
    with train_extra():
        from nlu_trainer import training
        from nlu_trainer.progress import Reporter
        from nlu_trainer.summary import describe_model

    recipe = replace(PRESETS[preset], seed=seed, closed_set=closed_set)
    if encoder:
        recipe = replace(recipe, encoder=encoder, keep_encoder=True)
    # Leaving by an exception lets a save that is under way tidy up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    manifest, scores = training.train(conversations, out, recipe, held_out, Reporter())
    click.echo(describe_model(out, manifest, scores))
    if scores:
        show_mismatches(scores)
