"""Reusing freed memory. ParaView imports this."""

from __future__ import annotations

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_memory(size: int) -> None:
    """Let glibc keep up to ``size`` freed bytes for the next step: see mallopt(3).

    By default it returns large images to the system, and faulting them in again takes a third of
    the time.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        # Older versions refuse more than 32 MiB here.
        if not mallopt(_MMAP_THRESHOLD, max(size // 6, 2**25)):
            mallopt(_MMAP_THRESHOLD, 2**25)
        mallopt(_TRIM_THRESHOLD, size)
