"""The rules for the times of a series."""

from __future__ import annotations

import operator

import numpy as np
from numpy.typing import ArrayLike

from rfcore.errors import InputError, MissingTimesError
from rfcore.grid import is_finite_list

DT_OPTION = "dt (--dt on the command line)"


def stated_times(times: ArrayLike | None) -> np.ndarray | None:
    """The times of a file or pipeline, or None if they only count the steps as 0, 1, 2..."""
    values = np.asarray(times if times is not None else [], dtype=float)
    return None if np.array_equal(np.sort(values, axis=None), np.arange(values.size)) else values


def require_series(count: int) -> None:
    """Raise unless there are enough steps to see motion."""
    if count < 2:
        raise InputError(f"A moving frame needs at least two time steps, but the data has {count}.")


def resolve_times(
    count: int, times: ArrayLike | None, dt: float | None, option: str = DT_OPTION
) -> np.ndarray:
    """The checked times of ``count`` steps. ``dt`` replaces ``times``; ``option`` is its name."""
    if dt is not None:
        if not 0 < dt < np.inf:
            raise InputError(f"{option} must be a positive number, not {dt}.")
        return dt * np.arange(count, dtype=float)
    if times is None and count == 1:
        return np.zeros(1)
    if times is None:
        raise MissingTimesError(
            "The series has no times, or only numbers its steps 0, 1, 2... "
            f"The result depends on the true time between steps: give it as {option}."
        )
    if not is_finite_list(np.asarray(times), count):
        raise InputError(f"times must be {count} finite numbers, one for each step.")
    values = np.array(times, dtype=float)
    wrong = np.flatnonzero(np.diff(values) <= 0)
    if len(wrong):
        step = wrong[0]
        fault = "repeat" if values[step] == values[step + 1] else "go backwards"
        raise InputError(
            f"The times {fault}: step {step} is at {values[step]:g} "
            f"and step {step + 1} at {values[step + 1]:g}."
        )
    return values


def step_index(step: int, count: int) -> int:
    """A step's number from 0, where negative steps count from the end."""
    try:
        return range(count)[operator.index(step)]
    except (IndexError, TypeError):
        raise InputError(
            f"step must be a whole number from 0 to {count - 1}, not {step}."
        ) from None


def steps_around(step: int, reach: int, count: int) -> range:
    """The steps of a series that are at most ``reach`` away from ``step``."""
    return range(max(step - reach, 0), min(step + reach + 1, count))


def nearest_step(times: np.ndarray, time: float) -> int:
    """The step that is closest to a time, or 0 for data without times."""
    return int(np.abs(times - time).argmin()) if len(times) else 0


def step_at(times: np.ndarray, time: float, gap: float) -> int | None:
    """The step at a time, to a hundredth of ``gap``, or None if there is none."""
    step = nearest_step(times, time)
    return step if len(times) and abs(times[step] - time) <= 0.01 * gap else None
