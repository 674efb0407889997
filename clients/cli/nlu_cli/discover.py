"""`nlu-cli discover`."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import click

from nlu_cli.options import INPUT, OUTPUT, ModelSource, check_files, read_options
from nlu_data.active_learning.discovery import MIN_CONFIDENCE
from nlu_data.readers.options import ReadOptions

_TOPICS_PRINTED = 10


@click.command()
@click.argument("logs", nargs=-1, required=True, type=INPUT)
@click.option(
    "--model", required=True, type=click.Path(path_type=Path), metavar="FOLDER", help="The model to judge by."
)
@click.option(
    "--out",
    type=OUTPUT,
    help="The sheet to write, such as topics.xlsx, instead of JSON Lines on standard output.",
)
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    default=MIN_CONFIDENCE,
    help="A turn with a lower confidence counts as doubted. With 0, only rejected turns are grouped.",
)
@read_options
def discover(
    logs: tuple[Path, ...], model: Path, out: Path | None, min_confidence: float, reading: ReadOptions
) -> None:
    """Group the turns that a model rejects or doubts into topics, as a sheet for teach.

    LOGS are turn logs, or anything else that label reads. The model labels every turn again, so what it has been
    taught since does not come back. Bad rows are left out, and make the exit status 1.
    """
    from nlu_data.active_learning.discovery.sheet import discover_topics
    from nlu_data.readers.lines import count_all_lines
    from nlu_data.summaries import progress, show_notes
    from nlu_data.terminal import open_console, printable, table
    from nlu_server.allocator import collecting_rarely

    def show_progress(step: str, size: int | None) -> AbstractContextManager[Callable[[int], None]]:
        return progress(lambda: count_all_lines(logs) if size is None else size, step=step)

    check_files(logs, out)
    try:
        with ModelSource(model=model).pipeline() as pipeline, collecting_rarely(50_000):
            found = discover_topics(logs, out, pipeline, pipeline.vectors, min_confidence, reading, show_progress)
    except BrokenPipeError:
        return
    if found.topics:
        console = open_console(stderr=True)
        largest = table("Largest topics", "Conversations")
        for number, topic in enumerate(found.topics[:_TOPICS_PRINTED], start=1):
            words = ", ".join(topic.words) or topic.turns[0].text[:40]
            largest.add_row(printable(f"{number:2} {words}", console), f"{topic.conversations:,}")
        console.print(largest)
    show_notes(found.notes())
    if found.stats.errors:
        sys.exit(1)
