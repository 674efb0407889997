"""`nlu-cli train`."""

from pathlib import Path

import click

from nlu_cli.options import FILE, INPUT, read_options
from nlu_cli.train_extra import train_extra
from nlu_data.readers.options import ReadOptions
from nlu_trainer.recipe import PRESETS


@click.command()
@click.argument("data", nargs=-1, required=True, type=INPUT)
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="MODEL", help="The folder to write.")
@click.option("--validation", type=INPUT, metavar="FILE", help="Rows to calibrate on. Otherwise some are held out.")
@click.option(
    "--unlabelled",
    multiple=True,
    type=INPUT,
    metavar="FILE",
    help="Real turns without labels, such as a turn log, to learn from too. Repeat it for more.",
)
@click.option("--entities", type=FILE, help="A TOML file that gives entities their types, values and patterns.")
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    default="fast",
    help="`accurate` runs a larger BERT on every turn. The other two are papers' models.",
)
@click.option("--config", type=FILE, help="A TOML file of settings, laid over the preset.")
@click.option("--encoder", metavar="NAME", help="A BERT-family model: a Hugging Face name, or a folder.")
@click.option("--word-vectors", type=FILE, help="A GloVe or word2vec file, for the papers' models.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="The same seed gives the same model.  [default: 0]")
@click.option("--closed-set", is_flag=True, help="The intents cover every utterance: never answer out_of_scope.")
@click.option(
    "--forget",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Leave out this file, which was taught to the model in --out.",
)
@read_options
def train(
    data: tuple[Path, ...],
    out: Path,
    validation: Path | None,
    unlabelled: tuple[Path, ...],
    entities: Path | None,
    preset: str,
    config: Path | None,
    encoder: str | None,
    word_vectors: Path | None,
    seed: int | None,
    closed_set: bool,
    forget: tuple[Path, ...],
    reading: ReadOptions,
) -> None:
    """Train a model on labelled utterances and dialogues."""
    from nlu_data.bots import Bot
    from nlu_data.corpus import read_conversations, read_training_data
    from nlu_data.summaries import show_mismatches
    from nlu_server.allocator import collecting_rarely
    from nlu_trainer.config import from_options, load_recipe, reject_unused_settings
    from nlu_trainer.folder.training_data import TrainingData
    from nlu_trainer.unlabelled.sample import read_unlabelled

    if entities and reading.no_entities:
        raise click.UsageError("Give --entities or --no-entities, not both.")
    recipe = load_recipe(preset, config, from_options(encoder, word_vectors, seed, closed_set))
    reject_unused_settings(recipe, load_recipe(preset))
    bot = Bot()
    sources, definitions = read_training_data(data, reading, entities, bot)
    conversations = [conversation for _, found in sources for conversation in found]
    held_out = read_conversations([validation], reading) if validation else None
    turns = read_unlabelled(unlabelled, reading, recipe.seed)
    with train_extra(), collecting_rarely():
        from nlu_trainer import training
        from nlu_trainer.progress import Reporter
        from nlu_trainer.summary import describe_model

    files = TrainingData(sources, reading, entities, forget)
    manifest, scores = training.train(conversations, out, recipe, held_out, Reporter(), files, definitions, bot, turns)
    click.echo(describe_model(out, manifest, scores))
    if scores:
        show_mismatches(scores)
