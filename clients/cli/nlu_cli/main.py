"""The entry point. Commands import what they need only when they run, so that `--help` is quick."""

import logging
import os
from importlib import import_module

import click

from nlu_cli.signals import interrupted_by_signals
from nlu_data.errors import OutputError, UserError

_COMMANDS = ["sample", "train", "evaluate", "threshold", "label", "chat", "serve", "export"]
# These give their cores to whole batches. NumPy's own threads would only spin as they start, one on each core.
_ONE_NUMPY_THREAD = {"label", "chat", "serve"}
_WRITING_NO_FILE = {"chat", "serve"}


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(self.format(record), err=True)


# What a file held, and what was passed over in it.
logging.getLogger("nlu_data").addHandler(_ToStandardError())
logging.getLogger("nlu_data").setLevel(logging.INFO)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"nlu_cli.{cmd_name}"), cmd_name) if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except OutputError as error:
            raise click.UsageError(str(error)) from error
        except UserError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="dialog-nlu")
@click.pass_context
def main(context: click.Context) -> None:
    """Train, serve and run a model that labels the turns of dialogues with intents."""
    if context.invoked_subcommand in _ONE_NUMPY_THREAD:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if context.invoked_subcommand not in _WRITING_NO_FILE:
        context.with_resource(interrupted_by_signals())
