"""A file of rows in, and the same rows out with their predictions."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Protocol, runtime_checkable

from nlu_data.labelling.answer_fields import AnswerFields, answer_columns
from nlu_data.labelling.batch import ALL_INTENTS, label_chunks
from nlu_data.labelling.chunks import WHOLE, Shard, arrived_chunks, full_chunks
from nlu_data.labelling.tally import Tally, counted
from nlu_data.readers.missing_context import checking_roles
from nlu_data.readers.options import DEFAULTS, ReadOptions
from nlu_data.readers.order.sorting import in_file_order
from nlu_data.readers.rows import Row, rows_of
from nlu_data.readers.source import Source, may_pause
from nlu_data.turns import Labeller, Turn
from nlu_data.writers.output import open_output
from nlu_data.writers.table import Layout


@runtime_checkable
class _Screening(Protocol):
    def problem(self, turn: Turn) -> str | None:
        """Say why the turn would be refused, if it would."""


def label_file(
    labeller: Labeller,
    source: Path,
    out: Path | None = None,
    details: bool = False,
    advance: Callable[[int], None] = lambda _: None,
    *,
    reading: ReadOptions = DEFAULTS,
    shard: Shard = WHOLE,
    look_ahead: bool = False,
) -> Tally:
    """Label `source`, or standard input for `-`, into `out` or else standard output.

    `advance` is told how many more rows are done. Raises `BrokenPipeError` if the output's reader has gone.
    With `look_ahead` the labeller is also given the turns that follow, and no row is answered until all are read.
    """
    tally = Tally()
    read = Source.at(source, reading)
    fields = AnswerFields(read, details)
    layout = Layout(
        answer_columns(details),
        form=read.form,
        empty_columns=lambda: fields.making_room(dict.fromkeys(read.form.names)),
    )
    rows = shard.select(checking_roles(rows_of(read, with_intents=False, labeller=labeller), labeller))
    if look_ahead and isinstance(labeller, _Screening):
        # Only a few later turns are given, and one that will be refused must not take a place among them.
        rows = _screened(rows, labeller)
    in_chunks = arrived_chunks if may_pause(source) and not look_ahead else full_chunks
    with (
        open_output(out, layout, read) as write,
        closing(in_chunks(rows)) as chunks,
        closing(label_chunks(labeller, chunks, ALL_INTENTS if details else 0, look_ahead=look_ahead)) as results,
    ):
        done = counted(results, source, tally, advance)
        for answered in in_file_order(done) if reading.order_by else done:
            write(fields.add(row, answer) for row, answer in answered)
    read.warn_of_passed_over()
    tally.relabelled = fields.replaced
    return tally


def _screened(rows: Iterable[Row], labeller: _Screening) -> Iterator[Row]:
    for row in rows:
        yield row._replace(problem=row.problem or labeller.problem(Turn(text=row.text, speaker=row.speaker)))
