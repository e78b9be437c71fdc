"""Prepared steps in temporary files, for grids whose steps would not leave room in memory."""

from __future__ import annotations

import math
import mmap
import shutil
import tempfile
import weakref
from typing import Any

import torch
from torch import Tensor

from rfcore.frames.clips import Step

# Steps stay in memory rather than leave less than this many bytes free on the disk.
SPARE_DISK = 2**30


class Shelved:
    """An image in a file that has no name, and so ends with the process at the latest."""

    def __init__(self, image: Tensor) -> None:
        self.shape, self._device = tuple(image.shape), image.device
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.write(image.cpu().contiguous().numpy().data)
        self._file.flush()

    def __getitem__(self, part: Any) -> Tensor:
        # Only the pages that are read take memory, and only while this tensor lives.
        mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_COPY)
        return torch.frombuffer(mapped, dtype=torch.float32).view(self.shape)[part].to(self._device)


def shelve(step: Step) -> Step:
    """The same step with its images in files, if the disk has room."""
    size = sum(4 * math.prod(image.shape) for image in step.images.values())
    if shutil.disk_usage(tempfile.gettempdir()).free < size + SPARE_DISK:
        return step
    return step._replace(images={name: Shelved(image[...]) for name, image in step.images.items()})
