"""The order of numbered files, and the gaps in their numbers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rfcore.errors import InputError

_DECIMAL, _WHOLE = re.compile(r"\d+(?:\.\d+)?(?:e[-+]\d+)?"), re.compile(r"\d+")


def pattern(path: Path | str) -> str:
    """A path in lower case, with # for each number."""
    return _DECIMAL.sub("#", str(path).lower())


def places(values: np.ndarray) -> np.ndarray | None:
    """Rising values as whole steps from the first, which skip a gap; or None if they are uneven."""
    gaps = np.diff(values)
    if not len(gaps):
        return np.zeros(len(values), int)
    if gaps.min() <= 0:
        return None
    # Times in names are rounded, so their gaps differ a little.
    steps = gaps / gaps[gaps < 1.6 * gaps.min()].mean()
    whole = np.rint(steps)
    if (np.abs(steps - whole) > 0.35).any() or whole.sum() > 3 * len(values):
        return None
    return np.r_[0, whole.cumsum()].astype(int)


def _reading(
    files: Sequence[Path], number: re.Pattern[str]
) -> tuple[np.ndarray, np.ndarray | None]:
    """The order and places of the files, by one way of reading their numbers."""
    rows = [[float(text) for text in number.findall(str(file))] for file in files]
    order = np.array(sorted(range(len(rows)), key=rows.__getitem__))
    if len(set(map(len, rows))) > 1:
        return order, None
    columns = [places(column) for column in np.array(rows)[order].T if np.ptp(column)]
    readings = {None if column is None else tuple(column) for column in columns}
    return order, columns[0] if len(readings) == 1 else None


def by_number(files: Sequence[Path]) -> tuple[list[Path], np.ndarray | None]:
    """The files in the order of their numbers, and their `places` if they have any."""
    if len(files) == 1:
        return list(files), np.zeros(1, int)
    if len(set(map(pattern, files))) > 1:
        return list(files), None
    # In "case1.9" and "case1.10" the dot is no decimal point. The reading with fewer gaps wins.
    readings = [_reading(files, number) for number in (_DECIMAL, _WHOLE)]
    order, found = min(readings, key=lambda pair: np.inf if pair[1] is None else pair[1][-1])
    return [files[index] for index in order], found


def require_places(files: Sequence[Path]) -> np.ndarray:
    """The `places` of sorted files, on which a fixed time step relies."""
    found = by_number(files)[1]
    if found is not None:
        return found
    patterns = sorted({_DECIMAL.sub("#", file.name) for file in files})
    if len(set(map(pattern, files))) > 1:
        raise InputError(
            f"The files are not one numbered series ({', '.join(patterns[:4])}). "
            "Name the files of one, or list them in a .pvd file."
        )
    raise InputError(
        f"The numbers of the files from {files[0]} to {files[-1]} do not count evenly, or most "
        "are missing, so one time step cannot hold. Name one run of files, or renumber them."
    )
