"""The options that several commands share: where the model is, and how to read the files."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nlu_data.errors import DataError
from nlu_data.file_formats import FORMATS
from nlu_data.moments import parse_moment
from nlu_data.readers.options import ReadOptions

if TYPE_CHECKING:
    from nlu_data.turns import Labeller
    from nlu_server.pipeline import Pipeline

Command = Callable[..., None]

# A file, a folder, or - for standard input.
INPUT = click.Path(exists=True, allow_dash=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)


_MODEL_OPTIONS = [
    click.option("--model", type=click.Path(path_type=Path), metavar="FOLDER", help="Run this model folder."),
    click.option("--triton", metavar="HOST:PORT", help="With --model: have this Triton run BERT and the fusion head."),
    click.option("--triton-all", is_flag=True, help="Have Triton run the model's small networks too, which is slower."),
    click.option("--server", metavar="HOST:PORT", help="Use the model of this `nlu-cli serve`."),
    click.option("--token", envvar="NLU_TOKEN", show_envvar=True, help="The server's bearer token."),
    click.option("--tls", is_flag=True, help="Reach the server over TLS. The three options below imply it."),
    click.option("--tls-ca", type=FILE, help="Trust this PEM certificate authority instead of the public ones."),
    click.option("--tls-cert", type=FILE, help="This client's PEM certificate, for mutual TLS."),
    click.option("--tls-key", type=FILE, help="The private key of --tls-cert."),
]


@dataclass(frozen=True)
class ModelSource:
    """Where a command's model is. Exactly one of `model` and `server` is set."""

    model: Path | None = None
    triton: str | None = None
    triton_all: bool = False
    server: str | None = None
    token: str | None = field(default=None, repr=False)
    tls: bool = False
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None

    def __post_init__(self) -> None:
        if bool(self.model) == bool(self.server):
            raise click.UsageError("Give exactly one of --model and --server.")
        if self.triton and not self.model:
            raise click.UsageError("--triton goes with --model. A server has its own --triton.")
        if self.triton_all and not self.triton:
            raise click.UsageError("--triton-all needs --triton.")
        # A token is allowed with --model, since NLU_TOKEN may be set for other commands.
        if self._uses_tls and not self.server:
            raise click.UsageError("The --tls options go with --server.")
        if bool(self.tls_cert) != bool(self.tls_key):
            raise click.UsageError("--tls-cert and --tls-key go together.")

    @property
    def _uses_tls(self) -> bool:
        return any((self.tls, self.tls_ca, self.tls_cert, self.tls_key))

    @contextmanager
    def labeller(self) -> Iterator["Labeller"]:
        """Load the model or connect to the server, and close it afterwards."""
        if self.model:
            with self.pipeline() as pipeline:
                yield pipeline
        elif self.server:
            from nlu_client import Tls
            from nlu_server.remote import RemoteLabeller

            tls = Tls(self.tls_ca, self.tls_cert, self.tls_key) if self._uses_tls else None
            with RemoteLabeller.connect(self.server, self.token, tls) as remote:
                yield remote

    @contextmanager
    def pipeline(self) -> Iterator["Pipeline"]:
        """Load the model folder, for a caller that needs more than a `Labeller`. `model` must be set."""
        from nlu_server.pipeline import Pipeline

        assert self.model
        pipeline = Pipeline.load(self.model, self.triton, triton_all=self.triton_all)
        with closing(pipeline.backend):
            yield pipeline


def model_options(command: Command) -> Command:
    """Add the options to a command, which receives them as one argument, `source`."""
    return add_option_group(command, _MODEL_OPTIONS, ModelSource, "source")


def check_files(files: Sequence[Path], out: Path | None) -> None:
    """Refuse files that cannot be read as one, or whose rows cannot go to `out`."""
    from nlu_data.writers.output import output_problem

    for file, times in Counter(file.resolve() for file in files).items():
        if times > 1:
            raise click.UsageError(f"{file.name} is named {times} times, so its conversations would follow themselves.")
    for file in files:
        if problem := output_problem(file, out):
            raise click.UsageError(problem)


def _parse_now(context: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else parse_moment(text)
    except DataError as error:
        raise click.BadParameter(f"{error}.") from error


now_option = click.option(
    "--now",
    callback=_parse_now,
    metavar="TIME",
    help="Count relative dates from this, such as 2027-03-12T19:30:00+01:00.  [default: when the command starts]",
)


def _check_encoding(context: click.Context, option: click.Parameter, name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except LookupError as error:
        raise click.BadParameter(f"{name!r} is not a text encoding, as cp1252 and shift_jis are.") from error
    return name


def _parse_speaker_roles(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> tuple[tuple[str, str], ...]:
    roles: dict[str, str] = {}
    for value in values:
        name, _, role = map(str.strip, value.rpartition("="))
        if not (name and role):
            raise click.BadParameter(f"write {value!r} as NAME=ROLE, such as Customer=user.")
        if roles.setdefault(name.casefold(), role) != role:
            raise click.BadParameter(f"{name!r} is given two roles.")
    return tuple(roles.items())


_READ_OPTIONS = [
    click.option(
        "--format", type=click.Choice([*FORMATS]), help="The input's format, if its name and shape do not tell."
    ),
    click.option(
        "--encoding", callback=_check_encoding, metavar="NAME", help="For text that is not Unicode: cp1252, ..."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet to read, in a workbook with several tables."),
    click.option("--language", metavar="CODE", help="The language to read from a product's export, or `all`."),
    click.option("--header", metavar="NAMES", help="The columns of a CSV or TSV that has no header: text,intent."),
    click.option("--text-column", metavar="NAME", help="The column that holds what was said."),
    click.option("--intent-column", metavar="NAME", help="The column that holds the true intent."),
    click.option("--speaker-column", metavar="NAME", help="The column that holds who spoke."),
    click.option("--conversation-column", metavar="NAME", help="The column that holds the conversation's id."),
    click.option("--now-column", metavar="NAME", help="The column that holds when each turn was said, for its dates."),
    click.option(
        "--map-speaker",
        "speaker_roles",
        multiple=True,
        callback=_parse_speaker_roles,
        metavar="NAME=ROLE",
        help="Read this speaker as one of the model's roles. Repeat it for others; the name * stands for the rest.",
    ),
    click.option("--order-by", metavar="COLUMN", help="Put each conversation in the order of these numbers or times."),
    click.option("--file-order", is_flag=True, help="Trust the rows' order over their turn numbers and times."),
    click.option("--no-markup", is_flag=True, help="Take [six](party_size) in a table or YAML as plain text."),
    click.option("--no-entities", is_flag=True, help="Ignore the entities that the files mark or define."),
]


def read_options(command: Command) -> Command:
    """Add the options to a command, which receives them as one argument, `reading`."""

    @functools.wraps(command)
    def checked(*args: Any, reading: ReadOptions, **options: Any) -> None:
        if reading.order_by and reading.file_order:
            raise click.UsageError("Give --order-by or --file-order, not both.")
        command(*args, reading=reading, **options)

    return add_option_group(checked, _READ_OPTIONS, ReadOptions, "reading")


def add_option_group(
    command: Command, options: Sequence[Callable[[Command], Command]], kind: type, argument: str
) -> Command:
    """Add the options to a command, which receives them in `argument` as one instance of the dataclass `kind`."""

    @functools.wraps(command)
    def with_group(*args: Any, **given: Any) -> None:
        group = kind(**{field.name: given.pop(field.name) for field in fields(kind)})
        command(*args, **{argument: group}, **given)

    decorated: Command = with_group
    for add_option in reversed(options):
        decorated = add_option(decorated)
    return decorated
