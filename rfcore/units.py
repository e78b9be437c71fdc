"""The units of a flow, and their names in files. ParaView imports this."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from rfcore.errors import InputError

# Each unit's symbol, its size in metres or seconds, and its other spellings. Pixels and frames
# have no size, so they convert to nothing else.
_LENGTHS = {
    "µm": (1e-6, "um|μm|microns?|micromet(?:er|re)s?"),
    "mm": (1e-3, "millimet(?:er|re)s?"),
    "cm": (1e-2, "centimet(?:er|re)s?"),
    "m": (1.0, "met(?:er|re)s?"),
    "km": (1e3, "kilomet(?:er|re)s?"),
    "in": (0.0254, "inch(?:es)?"),
    "ft": (0.3048, "foot|feet"),
    "nmi": (1852.0, "nautical_miles?"),
    "px": (None, "pix|pixels?"),
}
_TIMES = {
    "µs": (1e-6, "us|μs|usec|microseconds?"),
    "ms": (1e-3, "msec|milliseconds?"),
    "s": (1.0, "secs?|seconds?"),
    "min": (60.0, "minutes?"),
    "h": (3600.0, "hrs?|hours?"),
    "d": (86400.0, "days?"),
    "frame": (None, "frames|dt"),
}
_SPEED = re.compile(r"(\w+?)(?:\s*/\s*|[ _]per[ _])(\w+)|(\w+)[ .*·]+(\w+)(?:\^|\*\*)?(?:-1|⁻¹)")
_SPEED_NAMES = {"ms-1": "m/s", "cms-1": "cm/s", "mps": "m/s", "kt": "nmi/h", "knots": "nmi/h"}
# The powers of length and time in each property of a vortex.
DIMENSIONS = {
    "circulation": (2, -1),
    "radius": (1, 0),
    "swirl": (0, -1),
    "peak_speed": (1, -1),
    "drift_x": (1, -1),
    "drift_y": (1, -1),
    "uncertainty": (1, 0),
    "time": (0, 1),
}


@dataclass(frozen=True)
class Units:
    """The units of length and time, or "" where unknown. Velocity is in length per time.

    Attributes
    ----------
    epoch, calendar
        The date at which time is 0, where it is known, and its CF calendar.
    """

    length: str = ""
    time: str = ""
    epoch: str = ""
    calendar: str = ""

    def of(self, length: int, time: int) -> str:
        """The unit with the given powers, such as "m2 s-1", or "" if a part is unknown."""
        parts = [(u, p) for u, p in ((self.length, length), (self.time, time)) if p]
        known = all(unit for unit, _ in parts)
        return " ".join(f"{unit}{power if power != 1 else ''}" for unit, power in parts) * known

    def dates(self, times: Iterable[float]) -> list[str]:
        """The ISO dates of times in seconds from the epoch."""
        import cftime

        moments, since = list(times), f"seconds since {self.epoch}"
        distinct = sorted(set(moments))
        dates = cftime.num2date(distinct, since, self.calendar) if distinct else ()
        texts = {time: date.isoformat() for time, date in zip(distinct, dates, strict=True)}
        return [texts[time] for time in moments]


def is_stated(name: str | None) -> bool:
    """Whether a text names a unit, rather than the lack of one."""
    return (name or "").strip().lower() not in ("", "-", "1", "none", "nondim", "dimensionless")


def _symbol(name: str, table: dict[str, tuple[float | None, str]], kind: str) -> str:
    for symbol, (_, spellings) in table.items():
        if re.fullmatch(f"{symbol}|{spellings}", name.strip(), re.IGNORECASE):
            return symbol
    raise InputError(
        f"{name!r} is not a unit of {kind} that rfcore knows: {', '.join(table)}. "
        "State the units with length_unit, velocity_unit or time_unit (--length-unit and so on)."
    )


def length_unit(name: str) -> str:
    """The symbol of a unit of length."""
    return _symbol(name, _LENGTHS, "length")


def time_unit(name: str) -> str:
    """The symbol of a unit of time."""
    return _symbol(name, _TIMES, "time")


def speed_unit(name: str) -> tuple[str, str]:
    """The length and time in a unit of speed. A bare length is a displacement per frame.

    >>> speed_unit("meter second-1"), speed_unit("pixel")
    (('m', 's'), ('px', 'frame'))
    """
    name = name.strip().lower()
    match = _SPEED.fullmatch(_SPEED_NAMES.get(name, name))
    length, time = filter(None, match.groups()) if match else (name, "frame")
    return length_unit(length), time_unit(time)


def ratio(unit: str, other: str) -> float | None:
    """How many ``other`` there are in one ``unit``, or None if they do not convert."""
    if unit == other:
        return 1.0
    first, second = ({**_LENGTHS, **_TIMES}[symbol][0] for symbol in (unit, other))
    return first / second if first and second else None


def with_unit(name: str, unit: str) -> str:
    """The label of an axis or a column."""
    return f"{name} ({unit})" if unit else name
