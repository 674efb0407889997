"""Signals that would end the process at once end it as Ctrl-C does, so that half-written files are removed."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_NAMES = ("SIGHUP", "SIGTERM", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGVTALRM", "SIGPROF", "SIGXCPU", "SIGPWR")


@contextmanager
def interrupted_by_signals() -> Iterator[None]:
    """A signal that is ignored, as `nohup` has SIGHUP, or that has a handler, stays as it is."""
    known = [signal.Signals[name] for name in _NAMES if hasattr(signal, name)]
    may_handle = threading.current_thread() is threading.main_thread()
    ending = [number for number in known if may_handle and signal.getsignal(number) is signal.SIG_DFL]
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        # A terminal that closes sends SIGHUP twice, and the second must not stop the tidying up.
        if not interrupted:
            interrupted = True
            raise KeyboardInterrupt

    for number in ending:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in ending:
            signal.signal(number, signal.SIG_DFL)
