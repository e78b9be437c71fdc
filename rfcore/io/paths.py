"""From what the user names to the files of one series, in order."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rfcore.errors import InputError, MissingFileError

Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

# What a folder is searched for. A collection wins over the files that it lists.
_IN_FOLDER = ((".pvd",), (".vti", ".vtk"), (".npz",))
_NUMBER = re.compile(r"(\d+(?:\.\d+)?)")


def _expand(path: Path) -> list[Path]:
    if path.is_dir():
        visible = [file for file in path.iterdir() if not file.name.startswith(".")]
        for suffixes in _IN_FOLDER:
            if files := [file for file in visible if file.suffix.lower() in suffixes]:
                return files
        raise MissingFileError(f"The folder {path} holds no .pvd, .vti, .vtk or .npz file.")
    if path.exists():
        return [path]
    if files := [Path(name) for name in glob.glob(str(path))]:
        return files
    raise MissingFileError(f"There is no file {path}.")


def _numbers(path: Path) -> list[float]:
    return [float(number) for number in _NUMBER.findall(str(path))]


def find_files(source: Source) -> list[Path]:
    """The files of a path, folder, glob or list, sorted by the numbers in their paths."""
    names = [source] if isinstance(source, str | os.PathLike) else source
    files = [file for name in names for file in _expand(Path(name).expanduser())]
    if not files:
        raise InputError("No input file was given.")
    return sorted(files, key=_numbers) if is_numbered(files) else files


def is_numbered(files: Sequence[Path]) -> bool:
    """Whether the paths differ in their numbers alone."""
    return len({_NUMBER.sub("#", str(file).lower()) for file in files}) == 1


def require_even_numbering(files: Sequence[Path]) -> None:
    """Raise unless the names show one series without gaps, as a fixed time step assumes."""
    if not is_numbered(files):
        names = ", ".join(sorted({_NUMBER.sub("#", file.name) for file in files})[:4])
        raise InputError(
            f"The files are not one numbered series ({names}). Name one, or use a .pvd file."
        )
    gaps = np.diff([_numbers(file) for file in files], axis=0)
    # Times in names are rounded, so their gaps differ a little.
    uneven = np.flatnonzero((np.abs(gaps - np.median(gaps, 0)) > 0.25 * gaps.max(0)).any(1))
    if len(uneven):
        raise InputError(
            f"The numbering is uneven between {files[uneven[0]]} and {files[uneven[0] + 1]}, so "
            "one time step cannot hold. Restore the missing files, or give times in a .pvd file."
        )
