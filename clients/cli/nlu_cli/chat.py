"""`nlu-cli chat`."""

import sys
from contextlib import suppress

import click

from nlu_cli.options import ModelSource, model_options


@click.command()
@model_options
@click.option("--speaker", default="user", help="Who speaks the lines that name nobody.")
def chat(source: ModelSource, speaker: str) -> None:
    """Type a conversation and see each turn's intent and entities.

    A line such as "bot: Shall I book it?" is spoken by the one it names. "/new" starts afresh, and "/quit" or Ctrl-D
    leaves. Lines may also come from a pipe.
    """
    from rich.console import Console

    from nlu_data.labelling.chat import Chat

    with suppress(KeyboardInterrupt), source.labeller() as labeller:
        conversation = Chat(labeller, speaker, Console(), Console(stderr=True))
        if sys.stdin.isatty():
            conversation.run(conversation.prompt())
        elif not conversation.run(click.open_file("-", encoding="utf-8-sig", errors="replace")):
            sys.exit(1)
