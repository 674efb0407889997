"""`nlu-cli serve`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from nlu_cli.options import FILE
from nlu_server.settings import Settings

_PORT = click.IntRange(0, 65535)
_COUNT = click.IntRange(1, 2**31 - 1)
_SECONDS = click.FloatRange(0, 10**9, min_open=True)
_SECONDS_OR_OFF = click.FloatRange(0, 10**9)
_DAYS = click.FloatRange(0, 10**5, min_open=True)


class _Option(click.Option):
    def get_help_extra(self, ctx: click.Context) -> click.types.OptionHelpExtra:
        # The ranges only keep out nonsense, and would bury the defaults.
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)
        return extra


def _timezone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    # A name such as "Europe" is a folder of the database.
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise click.BadParameter(f"{name!r} is not an IANA time zone, such as Europe/Oslo or UTC") from None


def _option(flag: str, metavar: str | None, kind: Any, text: str, **more: Any) -> Callable[[Any], Any]:
    """An option whose variable and default follow from its name."""
    name = flag.removeprefix("--").replace("-", "_")
    if default := getattr(Settings, name, None):
        more["default"] = default
    return click.option(flag, cls=_Option, metavar=metavar, type=kind, help=text, envvar=f"NLU_{name.upper()}", **more)


@click.command(epilog="Each option is also a variable: --redis-prefix is NLU_REDIS_PREFIX.")
@_option("--model", "FOLDER", click.Path(path_type=Path), "The model, or a link to it.", required=True)
@_option(
    "--host", "HOST", str, "Where to listen. Beyond loopback, it needs --token, --tls-client-ca or --trusted-network."
)
@_option("--port", "PORT", _PORT, "For gRPC. 0 takes a free one, which the log names.")
@_option("--http-port", "PORT", _PORT, "Also serve JSON over HTTP here, with the same authentication, TLS and limits.")
@_option("--health-port", "PORT", _PORT, "Also serve gRPC health checks here, without TLS, for probes.")
@_option("--metrics-port", "PORT", _PORT, "Serve Prometheus metrics here, with no authentication.")
@_option("--triton", "HOST:PORT", str, "Run BERT and the fusion head in this Triton, not in this process.")
@_option("--triton-all", None, bool, "Have Triton run the model's small networks too, which is slower.", is_flag=True)
@_option(
    "--processes",
    "N",
    _COUNT,
    "Processes that share the ports. More than one needs Redis and Linux.  "
    "[default: with Redis, the available cores less one, as far as memory allows]",
)
@_option(
    "--threads", "N", _COUNT, "Threads for each stage of the model, in each process.  [default: its share of the cores]"
)
@_option("--reload-interval", "SECONDS", _SECONDS_OR_OFF, "How often to look for a new model. 0 is on SIGHUP only.")
@_option(
    "--timezone",
    "ZONE",
    _timezone,
    "The IANA time zone, such as Europe/Oslo, in which dates are read for a turn that brings no `now`.  "
    "[default: this machine's]",
)
@_option(
    "--redis", "URL", str, "Keep conversations here, not in memory: redis://, redis+sentinel://, redis+cluster://."
)
@_option("--redis-password", "PASSWORD", str, "Redis's password, if the URL holds none.")
@_option("--redis-prefix", "TEXT", str, "The start of every key. Deployments that share a Redis each need their own.")
@_option("--redis-timeout", "SECONDS", _SECONDS, "How long to wait for a connection to Redis, and for a reply.")
@_option(
    "--conversation-ttl",
    "SECONDS",
    _SECONDS,
    "How long a conversation is kept after its last turn, and how long a deleted id is refused.",
)
@_option(
    "--memory-store-mb",
    "MB",
    _COUNT,
    "Memory for conversations when there is no Redis. When it is full, the longest idle expire early. A quarter of it "
    "records the last 25 hours of deletions; if more are made, clients cannot restore turns for 25 hours.",
)
@_option(
    "--cache-mb",
    "MB",
    click.IntRange(0),
    "The most memory in each process for caching recent turns, which saves reading them from the store. The default "
    "holds about 10,000 conversations.",
)
@_option(
    "--turn-log",
    "FOLDER",
    click.Path(file_okay=False, path_type=Path),
    "Write each committed turn and its answer here, for discover, sample, label and train --unlabelled. It holds what "
    "people said. Replicas can share one folder.",
)
@_option("--turn-log-days", "DAYS", _DAYS, "How long the turn log keeps a turn.")
@_option("--token", "TOKEN", str, "Require this bearer token. Repeat to accept any of several.", multiple=True)
@_option("--tls-cert", "FILE", FILE, "Serve TLS with this certificate chain.")
@_option("--tls-key", "FILE", FILE, "The certificate's private key.")
@_option("--tls-client-ca", "FILE", FILE, "Require client certificates signed by this authority.")
@_option("--trusted-network", None, bool, "Listen beyond loopback with no token or client certificate.", is_flag=True)
@_option("--max-text-characters", "N", _COUNT, "The most characters in one turn.")
@_option("--max-identifier-characters", "N", _COUNT, "The most characters in a conversation id, turn id or speaker.")
@_option("--max-batch-turns", "N", _COUNT, "The most turns in one LabelBatch call.")
@_option("--max-streams", "N", _COUNT, "The most open streams in each process.")
@_option(
    "--max-queued-turns",
    "N",
    _COUNT,
    "The most unanswered turns of each kind (committed, interim, batch) in each process. A request counts as one more "
    "turn for each 16 KB of its size.",
)
@_option(
    "--max-connection-age",
    "SECONDS",
    _SECONDS_OR_OFF,
    "Make clients reconnect after about this long, so that load spreads to new replicas. 0 is never.",
)
@_option("--drain-timeout", "SECONDS", _SECONDS_OR_OFF, "How long SIGTERM waits for the turns in flight.")
@_option(
    "--log-level",
    None,
    click.Choice(["info", "warning", "error"], case_sensitive=False),
    "The lowest level that is logged.",
)
def serve(**options: Any) -> None:
    """Serve a model over gRPC, and optionally HTTP."""
    settings = Settings(**options)
    if problem := settings.problem():
        raise click.UsageError(problem)

    from nlu_server import server

    server.serve(settings)
