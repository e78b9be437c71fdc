"""From a `Recording` to a `Flow`, in consistent units and with true times."""

from __future__ import annotations

import dataclasses
import functools
import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rfcore import units
from rfcore.errors import InputError, MissingTimesError
from rfcore.flow import Flow
from rfcore.io.numbering import places, require_places
from rfcore.io.options import ReadOptions
from rfcore.io.recording import Recording, naming
from rfcore.plausibility import Motion, measure, require_plausible
from rfcore.times import resolve_times

LOG = logging.getLogger("rfcore")
# A time between steps of this many usual ones is a gap.
GAP = 1.75


def _given(option: str | None, stated: str) -> str:
    name = stated if option is None else option
    return name if units.is_stated(name) else ""


class Series:
    """A recording with the user's options applied. It has fields even where it has no times.

    Attributes
    ----------
    numbered
        The steps as a flow whose times only count them.
    """

    def __init__(self, recording: Recording, options: ReadOptions) -> None:
        self.recording, self.options, self.notes = recording, options, list(recording.notes)
        with naming(recording.names[0]):
            flow_units, self.factor = self._settle_units()
        self.grid = dataclasses.replace(recording.grid, units=flow_units)
        self.numbered = Flow.lazy(self._load, self.grid, np.arange(len(recording.names)))
        self.reopen: Callable[[], Callable[[int], np.ndarray]] | None = None
        self._kept: dict[int, np.ndarray] = {}
        self._empty: set[int] = set()

    def _settle_units(self) -> tuple[units.Units, float]:
        """The flow's units, and the factor that brings the velocity to them."""
        recording, options = self.recording, self.options
        length = _given(options.length_unit, recording.length_unit)
        speed = _given(options.velocity_unit, recording.velocity_unit)
        time = _given(options.time_unit, recording.time_unit)
        length, time = length and units.length_unit(length), time and units.time_unit(time)
        self._time_unit = time
        if recording.grid.geographic:
            length = "m"
            if not speed:
                speed = "m/s"
                self.notes.append("The velocity has no unit. It is taken as m/s (--velocity-unit).")
        dates = (recording.epoch, recording.calendar)
        if not speed:
            return units.Units(length, time, *(dates if time == "s" else ())), 1.0
        distance, duration = units.speed_unit(speed)
        factor, seconds = units.ratio(distance, length or distance), units.ratio(duration, "s")
        if factor is None:
            raise InputError(
                f"The positions are in {length} and the velocity in {speed}, which do not convert. "
                "Export both with the calibration, or both without."
            )
        if seconds is None:
            return units.Units(length or distance, duration), factor
        return units.Units(length or distance, "s", *dates), factor / seconds

    def _load(self, step: int) -> np.ndarray:
        if step in self._kept:
            return self._kept[step]
        with naming(self.recording.names[step]):
            field = self.recording.load(step)
        if self.factor != 1 or self.options.flip_v:
            field = field * self.factor
            field[..., 1] *= -1 if self.options.flip_v else 1
        return field

    def _load_noting_emptiness(self, step: int) -> np.ndarray:
        field = self._load(step)
        if (
            step not in self._empty
            and np.isnan(field[0, 0].sum())
            and np.isnan(field.sum(-1)).all()
        ):
            self._empty.add(step)
            LOG.warning(
                "Step %d (%s) is empty. Tracks bridge it.", step, self.recording.names[step]
            )
        return field

    def _own_times(self) -> np.ndarray | None:
        """The files' times in the flow's unit, unless they only count the steps."""
        times, unit, wanted = self.recording.times, self._time_unit, self.grid.units.time
        if times is None or (self.recording.counted and not unit) or unit == "frame":
            return None
        factor = units.ratio(unit, wanted) if unit else 1.0
        return None if factor is None else times * factor

    def _places(self) -> np.ndarray:
        """The number of each step, which skips those that are missing."""
        recording = self.recording
        if recording.times is not None and (found := places(recording.times)) is not None:
            return found
        files = [name for name in recording.names if isinstance(name, Path)]
        if recording.times is None and len(files) > 1:
            return require_places(files)
        return np.arange(len(recording.names))

    @functools.cached_property
    def times(self) -> np.ndarray:
        """The true times. Raises `MissingTimesError`, with an estimate, if there are none."""
        count, dt = len(self.numbered), self.options.dt
        if dt is not None:
            resolve_times(count, None, dt)
            unit = self._time_unit if self.options.time_unit else ""
            factor = units.ratio(unit, self.grid.units.time) if unit else 1.0
            if factor is None:
                raise InputError(
                    f"dt is in {unit}, but the velocity is per {self.grid.units.time}."
                )
            return np.asarray(dt * factor * self._places(), dtype=float)
        try:
            return resolve_times(count, self._own_times(), None)
        except MissingTimesError as error:
            self._places()
            unit, likely = self.grid.units.time, self.motion[1].likely_step
            hint = f" Its unit is {unit}." if unit else ""
            if likely:
                hint += f" The pattern moves as if it were roughly {likely:.2g}."
            raise MissingTimesError(f"{error}{hint}") from None

    def times_or_numbers(self) -> np.ndarray:
        """The true times or, if there are none, the numbers of the steps."""
        try:
            return self.times
        except MissingTimesError:
            return self._places().astype(float)

    @functools.cached_property
    def motion(self) -> tuple[int, Motion]:
        """A step near the middle, and the motion from there on."""
        count = len(self.numbered)
        start = max(min(count // 2 - 1, count - 3), 0)
        steps = range(start, min(start + 3, count))
        # These steps stay, so that the test costs no second reading.
        self._kept = {step: self.numbered[step] for step in steps}
        if start and np.isnan(self._kept[start] + self._kept[start + 1]).all():
            start, self._kept = 0, {step: self.numbered[step] for step in range(3)}
        return start, measure(list(self._kept.values()), self.grid)

    def gaps(self) -> list[str]:
        """A note on the steps that are missing."""
        intervals, names = np.diff(self.times), self.recording.names
        if len(intervals) < 2:
            return []
        counts = intervals / np.sort(intervals)[(len(intervals) - 1) // 2]
        named = [
            f"{round(counts[k]) - 1} between {names[k]} and {names[k + 1]}"
            for k in np.flatnonzero(counts > GAP).tolist()
        ]
        more = f"; and at {len(named) - 5} more places" * (len(named) > 5)
        return [f"Steps are missing, which tracks bridge: {'; '.join(named[:5])}{more}."] * bool(
            named
        )

    def check(self) -> None:
        """Raise if the data contradicts its times or axes."""
        if len(self.times) > 1:
            start, motion = self.motion
            require_plausible(
                motion, float(np.diff(self.times[start : start + 3]).max()), self.grid
            )

    def flow(self) -> Flow:
        """The flow, checked unless the options say otherwise. Its notes are logged."""
        flow = Flow.lazy(self._load_noting_emptiness, self.grid, self.times)
        self.numbered.require_data(f" of {self.recording.files[0]}" if self.recording.files else "")
        if self.options.check:
            self.check()
        flow.notes, flow.reopen = (*self.notes, *self.gaps()), self.reopen
        for note in flow.notes:
            LOG.warning("%s", note)
        return flow
