"""Tunes glibc's allocator and Python's garbage collector. With another C library, the calls to glibc do nothing."""

import ctypes
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def share_one_arena() -> None:
    """Or each thread gets an arena that stays as large as it ever was, and the process creeps up under load."""
    if "MALLOC_ARENA_MAX" not in os.environ:
        _call("mallopt", _M_ARENA_MAX, 1)


def give_back_free_memory() -> None:
    _call("malloc_trim", 0)


def keep_freed_memory() -> None:
    """Or glibc gives a training step's memory back, and the next step faults each page in again."""
    # The largest that glibc takes.
    _call("mallopt", _M_MMAP_THRESHOLD, 32 * 2**20)
    _call("mallopt", _M_TRIM_THRESHOLD, 2**30)


def _call(function: str, *arguments: int) -> None:
    with suppress(AttributeError, OSError, TypeError):
        getattr(ctypes.CDLL(None), function)(*arguments)


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Importing torch and transformers makes many lasting objects, which each collection would visit again."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
