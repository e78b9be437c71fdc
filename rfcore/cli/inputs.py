"""Opening the series that a command names, and ``rfcore info``."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rfcore.errors import InputError
from rfcore.io.arrays import array_names
from rfcore.io.assembly import Series
from rfcore.io.describing import describe
from rfcore.io.options import ReadOptions
from rfcore.io.reading import open_series


def open_inputs(options: dict[str, Any], replaced: Iterable[Path] = ()) -> Series:
    """Take the inputs and their options out of a command's ``options``, and open them.

    They may not lie among the results that the command is about to replace.
    """
    given = {f.name: options.pop(f.name, f.default) for f in dataclasses.fields(ReadOptions)}
    given["array"] = array_names(given["array"])
    series = open_series(options.pop("inputs"), ReadOptions(**given))
    doomed = {path.resolve() for path in replaced}
    for path in map(Path.resolve, series.recording.files):
        if doomed & {path, *path.parents}:
            raise InputError(f"The results would replace the input {path}. Choose another folder.")
    return series


def info(**options: Any) -> int:
    """Print what was understood of a series. The status is 1 if it contradicts itself."""
    facts = describe(open_inputs(options))
    for heading, text in facts:
        print(f"{heading + ':':10}{text}")
    return int(any(heading == "Problem" for heading, _ in facts))
