"""Bounding caches, and reusing freed memory. ParaView imports this."""

from __future__ import annotations

import ctypes
import platform
from typing import TypeVar

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def remember(latest: dict[_Key, _Value], key: _Key, value: _Value, most: int) -> _Value:
    """Keep a value as the latest, and forget the oldest ones beyond ``most``."""
    latest.pop(key, None)
    latest[key] = value
    while len(latest) > most:
        del latest[next(iter(latest))]
    return value


def _mallopt(parameter: int, value: int) -> bool:
    return platform.libc_ver()[0] == "glibc" and bool(ctypes.CDLL(None).mallopt(parameter, value))


def keep_freed_memory(size: int) -> None:
    """Let glibc keep up to ``size`` freed bytes for the next step: see mallopt(3).

    By default it returns large images to the system, and faulting them in again takes a third of
    the time.
    """
    # Older versions refuse more than 32 MiB here.
    if not _mallopt(_MMAP_THRESHOLD, max(size // 6, 2**25)):
        _mallopt(_MMAP_THRESHOLD, 2**25)
    _mallopt(_TRIM_THRESHOLD, size)


def share_one_heap() -> None:
    """Let new threads use that memory too. Their own heaps would be returned as soon as empty."""
    _mallopt(_ARENA_MAX, 1)
