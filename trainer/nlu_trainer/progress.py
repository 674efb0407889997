"""Training's progress and warnings, on standard error."""

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")

_LOG_SECONDS = 15


class Reporter:
    """Shows a bar on a terminal, and a line now and then in a log."""

    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def say(self, message: str) -> None:
        self._console.print(message)

    def warn(self, message: str) -> None:
        self._console.print(f"Warning: {message}", style="yellow")

    def track(self, items: Sequence[T], stage: str) -> Iterator[T]:
        started = time.monotonic()
        if self._console.is_terminal:
            yield from track(items, stage, console=self._console, transient=True)
        else:
            logged = started
            for done, item in enumerate(items, start=1):
                yield item
                now = time.monotonic()
                if now - logged > _LOG_SECONDS:
                    logged = now
                    left = (now - started) * (len(items) - done) / done
                    self.say(f"{stage}: {done / len(items):.0%}, {clock(left)} left")
        self.say(f"{stage}: done in {clock(time.monotonic() - started)}")


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}"
