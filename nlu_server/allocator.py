"""Keeps glibc from hoarding memory that the server has freed. With another C library these do nothing."""

import ctypes
import os
from contextlib import suppress

_M_ARENA_MAX = -8


def share_one_arena() -> None:
    """Or each thread gets an arena that stays as large as it ever was, and the process creeps up under load."""
    if "MALLOC_ARENA_MAX" not in os.environ:
        _call("mallopt", _M_ARENA_MAX, 1)


def give_back_free_memory() -> None:
    _call("malloc_trim", 0)


def _call(function: str, *arguments: int) -> None:
    with suppress(AttributeError, OSError, TypeError):
        getattr(ctypes.CDLL(None), function)(*arguments)
