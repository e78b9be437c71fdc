"""Where torch runs, and how."""

from __future__ import annotations

import functools
import re
import threading
from typing import Any

import torch
from torch import Tensor

from rfcore.errors import InputError, SetupError


def choose_device(name: str) -> torch.device:
    """The device for "auto", "cpu", "cuda" or "cuda:N"."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", str(name)):
        raise InputError(f"Unknown device {name!r}. Use 'auto', 'cpu', 'cuda' or 'cuda:N'.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SetupError(f"torch finds no device {name!r}. Use 'cpu', or run `rfcore doctor`.")
    if device.type == "cuda" and device.index is None:
        # Each thread has its own current device.
        return torch.device("cuda", torch.cuda.current_device())
    return device


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """A tensor on a device. The copy to a GPU runs beside the work that is queued there."""
    if device.type != "cuda":
        return tensor.to(device)
    with torch.cuda.stream(_upload_stream(device)):
        # This waits for its own stream alone.
        copy = tensor.to(device)
    for user in (torch.cuda.current_stream(device), torch.cuda.default_stream(device)):
        copy.record_stream(user)
    return copy


def finish(device: torch.device) -> None:
    """Wait for this thread's work on a device, so that any stream may use its results."""
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()


@functools.cache
def _upload_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


class _FullPrecision:
    """Keeps products and convolutions out of TF32 and bfloat16, which would add noise to flows.

    torch's settings hold for the whole process, so the last thread to leave restores them.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._before: list[tuple[Any, str]] = []

    def __enter__(self) -> None:
        backends: Any = torch.backends
        kinds = (
            backends.cudnn.conv,
            backends.cuda.matmul,
            backends.mkldnn.conv,
            backends.mkldnn.matmul,
        )
        with self._lock:
            self._users += 1
            for kind in kinds:
                if kind.fp32_precision in ("tf32", "bf16"):
                    self._before.append((kind, kind.fp32_precision))
                    kind.fp32_precision = "ieee"

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            while self._before and not self._users:
                kind, precision = self._before.pop()
                kind.fp32_precision = precision


FULL_PRECISION = _FullPrecision()
