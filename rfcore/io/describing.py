"""What was understood of an input, in words."""

from __future__ import annotations

import numpy as np

from rfcore.errors import InputError, MissingTimesError
from rfcore.io.assembly import Series

# Masks are counted on every step, or on as many as hold this number of points.
SURVEYED_POINTS = 200_000_000


def _units(series: Series) -> str:
    units, stated = (
        series.grid.units,
        series.options.velocity_unit or series.recording.velocity_unit,
    )
    if not (units.length or units.time):
        return "not stated, so taken to be consistent"
    speed = f"{units.length}/{units.time}" if units.length and units.time else "not stated"
    converted = f" (the files' {stated}, times {series.factor:g})" * (series.factor != 1)
    length, time = units.length or "not stated", units.time or "not stated"
    return f"length {length}, time {time}, velocity {speed}{converted}"


def _steps(series: Series) -> str:
    count, units = len(series.numbered), series.grid.units
    if count == 1:
        return "1; finding vortices needs at least 2"
    try:
        times = series.times
    except MissingTimesError:
        likely = series.motion[1].likely_step
        hint = (
            f" The pattern moves as if it were roughly {likely:.2g} {units.time}" if likely else ""
        )
        return f"{count}, without times: give --dt.{hint}".rstrip()
    ends = times[[0, -1]]
    first, last = units.dates(ends) if units.epoch else (f"{time:g}" for time in ends)
    usual = np.median(np.diff(times))
    return f"{count}, from {first} to {last}, every {usual:g} {units.time}".rstrip()


def _masks(series: Series) -> str:
    flow = series.numbered
    stride = 1 + len(flow) * int(np.prod(flow.grid.shape)) // SURVEYED_POINTS
    shares = {step: np.isnan(flow[step][..., 0]).mean() for step in range(0, len(flow), stride)}
    empty = [str(step) for step, share in shares.items() if share == 1]
    others = [share for share in shares.values() if share < 1] or [1]
    text = f"{np.mean(others):.1%} of the points" + f" (in one step of {stride})" * (stride > 1)
    return text + f"; empty steps: {', '.join(empty)}" * bool(empty)


def _motion(series: Series) -> list[tuple[str, str]]:
    start, motion = series.motion
    pattern = abs(motion.carried or motion.change)
    text = f"the pattern moves {pattern:.2g} cells a step" if pattern else "the pattern shows none"
    try:
        text += f", the fluid {motion.fluid * np.diff(series.times)[start]:.2g}"
        notes = [("Note", note) for note in series.gaps()]
        series.check()
    except MissingTimesError:
        return [("Motion", text)]
    except InputError as error:
        notes.append(("Problem", str(error)))
    return [("Motion", text), *notes]


def describe(series: Series, masks: bool = True) -> list[tuple[str, str]]:
    """Pairs of a heading and a text. Counting ``masks`` reads the steps."""
    recording, grid = series.recording, series.grid
    kind = "longitude-latitude, " * grid.geographic + "global, " * grid.periodic
    if grid.axes != (0, 1) or grid.level:
        kind += f"in the plane {'xyz'[3 - sum(grid.axes)]} = {grid.level:g}, "
    files = len(recording.files)
    return [
        ("Format", recording.format + f", {files} files" * (files > 1)),
        ("Velocity", ", ".join(recording.arrays)),
        ("Grid", f"{kind}{grid}"),
        ("Units", _units(series)),
        ("Steps", _steps(series)),
        *([("Masked", _masks(series))] if masks else []),
        *(_motion(series) if len(series.numbered) > 1 else []),
        *(("Note", note) for note in series.notes),
    ]
