"""The repository's file: a ZIP archive of compressed .npy arrays, with a JSON header."""

from __future__ import annotations

import contextlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rfcore.errors import MissingFileError, RepositoryError
from rfcore.io.staging import staged_file

FORMAT_VERSION = 1
KIND = "smoke-repository"
_HEADER = "header.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError)


class ArchiveWriter:
    """Takes arrays one at a time. ``header`` is written last."""

    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file
        self.header: dict[str, Any] = {"kind": KIND, "rfcore_format": FORMAT_VERSION}

    def add(self, name: str, array: np.ndarray) -> None:
        """Compress an array into the archive."""
        with self._file.open(f"{name}.npy", "w") as member:
            np.save(member, array, allow_pickle=False)


@contextlib.contextmanager
def new_archive(path: Path) -> Iterator[ArchiveWriter]:
    """Write an archive, which appears only if the block succeeds."""
    with (
        staged_file(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file,
    ):
        writer = ArchiveWriter(file)
        yield writer
        file.writestr(_HEADER, json.dumps(writer.header))


class Archive:
    """Reads each array when it is asked for, and checks it against its CRC."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise MissingFileError(f"The repository {path} does not exist.")
        self.path = path
        with self._checked():
            self._file = zipfile.ZipFile(path)
            self.header = dict(json.loads(self._file.read(_HEADER)))
            if self.header["kind"] != KIND:
                raise ValueError(f"its kind is {self.header['kind']!r}")
            version = self.header["rfcore_format"]
        if version != FORMAT_VERSION:
            raise RepositoryError(
                f"{path} has repository format {version}, but this rfcore reads format "
                f"{FORMAT_VERSION}. Upgrade rfcore."
            )

    @contextlib.contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except (*_DAMAGE, TypeError) as error:
            raise RepositoryError(
                f"{self.path} is damaged or not a smoke repository ({error}). Delete it, or "
                "build it again with `rfcore smoke repository`."
            ) from error

    def __getitem__(self, name: str) -> np.ndarray:
        with self._checked():
            content = io.BytesIO(self._file.read(f"{name}.npy"))
            return np.asarray(np.load(content, allow_pickle=False))
