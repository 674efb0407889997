"""Tunes glibc's allocator and Python's garbage collector. With another C library, the calls to glibc do nothing."""

import ctypes
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def share_one_arena() -> None:
    """Make all threads share one arena. An arena for each thread never shrinks, so memory would grow under load."""
    if "MALLOC_ARENA_MAX" not in os.environ:
        _call("mallopt", _M_ARENA_MAX, 1)


def give_back_free_memory() -> None:
    """Return freed heap memory to the operating system."""
    _call("malloc_trim", 0)


def keep_freed_memory() -> None:
    """Keep freed memory in the process, so that each training step need not fault its pages in again."""
    # This is the largest threshold that glibc accepts.
    _call("mallopt", _M_MMAP_THRESHOLD, 32 * 2**20)
    _call("mallopt", _M_TRIM_THRESHOLD, 2**30)


@contextmanager
def collecting_rarely(threshold: int = 200_000) -> Iterator[None]:
    """Collect garbage only every `threshold` allocations, for work that makes many objects and few cycles.

    Importing torch and transformers is such work: each collection would visit all their long-lived objects again.
    """
    usual = gc.get_threshold()
    gc.set_threshold(threshold)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def freeze_loaded_objects() -> None:
    """Exempt all current objects from garbage collection, including the one at exit. Call it once a model is loaded."""
    gc.freeze()


def _call(function: str, *arguments: int) -> None:
    with suppress(AttributeError, OSError, TypeError):
        getattr(ctypes.CDLL(None), function)(*arguments)
