"""From what the user names to the files of one series, in order."""

from __future__ import annotations

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from rfcore.errors import InputError, MissingFileError
from rfcore.io.numbering import by_number, pattern

Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

# The suffixes of each kind of file, in the order in which a folder is searched. A collection wins
# over the files that it lists.
SUFFIXES = {
    "collection": (".pvd", ".series", ".case", ".foam", ".nek5000"),
    "mesh": (
        *(".vti", ".vtk", ".vtu", ".vtr", ".vts", ".vtp", ".vtm", ".pvti", ".pvtu", ".pvtr"),
        *(".vtkhdf", ".hdf", ".xdmf", ".xmf", ".cgns", ".e", ".exo", ".ex2", ".exii"),
    ),
    "labelled": (".nc", ".nc4", ".cdf", ".netcdf", ".zarr"),
    "davis": (".vc7",),
    "amira": (".am",),
    "npz": (".npz",),
    "table": (".txt", ".dat", ".vec", ".csv", ".tsv", ".raw", ".tec", ".plt", ".asc"),
}
ZARR_MARKS = ("zarr.json", ".zgroup", ".zmetadata")
# A folder that holds this file holds rfcore's results, which are no input.
RUN_RECORD = "rfcore-run.json"
RESULT_NAMES = re.compile(r"(tracks|summary|frames|cores|boundaries|unfinished)(\.\w+)?")
MAX_DEPTH = 4


def kind_of(path: Path) -> str | None:
    """The key of `SUFFIXES` that a file or store belongs to."""
    if path.is_dir():
        if any((path / mark).exists() for mark in ZARR_MARKS):
            return "labelled"
        return "collection" if (path / "system" / "controlDict").exists() else None
    return next((kind for kind, known in SUFFIXES.items() if path.suffix.lower() in known), None)


def _entries(folder: Path) -> Iterator[Path]:
    has_results = (folder / RUN_RECORD).exists()
    for entry in sorted(folder.iterdir()):
        if not entry.name.startswith(".") and not (
            has_results and RESULT_NAMES.fullmatch(entry.name)
        ):
            yield entry


def _one_series(kind: str, files: list[Path], notes: list[str]) -> list[Path]:
    """The series among a folder's files of one kind. Notes and single results lie beside many."""
    if kind in ("collection", "labelled"):
        return files
    groups: dict[str, list[Path]] = defaultdict(list)
    for file in files:
        groups[pattern(file)].append(file)
    series = [file for group in groups.values() if len(group) > 1 for file in group]
    if kind == "table":
        from rfcore.io.tables.layout import holds_table

        files = [f for group in groups.values() for f in group if len(group) > 1 or holds_table(f)]
    if series and (others := sorted(set(files) - set(series))):
        notes.append(
            f"Left out, as not numbered like the rest: {', '.join(f.name for f in others)}."
        )
    return series or files


def _search(folder: Path, notes: list[str]) -> list[Path]:
    """The series in a folder, or else in its subfolders, where the steps may have one each."""
    folders = [folder]
    for _ in range(MAX_DEPTH):
        kinds = {entry: kind_of(entry) for place in folders for entry in _entries(place)}
        for kind in SUFFIXES:
            if files := _one_series(kind, [e for e in kinds if kinds[e] == kind], notes):
                return files
        folders = [entry for entry in kinds if entry.is_dir()]
    raise MissingFileError(f"The folder {folder} holds no file of a flow that rfcore reads.")


def _expand(path: Path, notes: list[str]) -> list[Path]:
    if path.name in ZARR_MARKS:
        path = path.parent
    if path.exists():
        return _search(path, notes) if path.is_dir() and not kind_of(path) else [path]
    if names := sorted(glob.glob(str(path), recursive=True)):
        return [file for name in names for file in _expand(Path(name), notes)]
    raise MissingFileError(f"There is no file {path}.")


def find_files(source: Source, notes: list[str] | None = None) -> list[Path]:
    """The files of a path, folder, glob or list, sorted by the numbers in their paths."""
    names = [source] if isinstance(source, str | os.PathLike) else source
    notes = [] if notes is None else notes
    files = [file for name in names for file in _expand(Path(name).expanduser(), notes)]
    if not files:
        raise InputError("No input file was given.")
    return by_number(list(dict.fromkeys(files)))[0]


def whole_series(path: Path) -> list[Path]:
    """A file with the others of its series: numbered like it, or in folders that are.

    For NetCDF, also the files whose names have v in the place of its u, or the reverse.
    """
    kind = kind_of(path)
    if kind not in ("table", "davis", "labelled") or not path.is_file():
        return [path]

    def likeness(name: str) -> str:
        return pattern(name).replace("v", "u") if kind == "labelled" else pattern(name)

    def alike(folder: Path, name: str) -> list[Path]:
        return [entry for entry in _entries(folder) if likeness(entry.name) == likeness(name)]

    files = alike(path.parent, path.name)
    if len(files) == 1 and "#" in pattern(path.parent.name):
        folders = [entry for entry in alike(path.parent.parent, path.parent.name) if entry.is_dir()]
        files = [file for folder in folders for file in alike(folder, path.name)]
    return files or [path]
