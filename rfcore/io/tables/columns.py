"""The dialects of headers: what the columns of a table are called, and what each holds."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

import numpy as np

from rfcore.errors import InputError
from rfcore.io.tables.layout import BLANKS, Layout, split

# What each program writes somewhere in its header.
DIALECTS = {
    "DaVis text": r"^#DaVis",
    "Dantec": r">>\*DATA\*<<",
    "PIVlab": r"^\W*PIVlab",
    "TSI .vec": r'"CHC"',
    "Tecplot ASCII": r"\bVARIABLES\s*=",
    "OpenFOAM raw": r"^#.*\b(FACE|POINT)_DATA\b",
    "OpenPIV": r"^#\s*x\W+y\W+u\W+v\b",
}
_AXES = [(axis, str(index)) for index, axis in enumerate("xyz")]
_POSITIONS = [
    rf"(pos|position|coord|coordinates?)?{axis}(pos|position|coord|coordinate|c)?|points?({axis}|{index})"
    for axis, index in _AXES
]
_VELOCITIES = (
    ("u", "v", "w"),
    *(
        tuple(
            form.format(axis=axis, index=index, letter=letter)
            for (axis, index), letter in zip(_AXES, "uvw", strict=True)
        )
        for form in (
            "(u|v|vel|velocity)({axis}|{index})",
            "{axis}vel(ocity)?|vel(ocity)?{letter}|{letter}(vel|velocity|component)",
            r"(u|vel)\w+({axis}|{index})",
        )
    ),
)
_TIME = "t|time|timestamp|frame|step|timestep"
# For each kind of flag: its names, and the values that reject a vector.
_FLAGS = {
    "set": ("flags?|mask|masked|status|outlier|invalid", lambda values: values != 0),
    "unset": ("chc|valid|isvalid|vtkvalidpointmask", lambda values: ~(values > 0)),
    # PIVlab's 0 is masked, and its 2 is rejected and filled in.
    "type": ("vectortype|typevector", lambda values: (values == 0) | (values == 2)),
}


class Column(NamedTuple):
    """A column's name as written, its letters and digits in lower case, and its unit."""

    title: str
    key: str
    unit: str


class Roles(NamedTuple):
    """The numbers of the columns that matter."""

    dialect: str
    columns: tuple[Column, ...]
    position: tuple[int, ...]
    velocity: tuple[int, ...]
    time: int | None
    flags: tuple[tuple[int, str], ...]

    @property
    def geographic(self) -> bool:
        """Whether the positions are longitude and latitude."""
        return self.columns[self.position[0]].key.startswith("lon")

    def rejected(self, values: dict[int, np.ndarray], speed: np.ndarray) -> np.ndarray:
        """Which rows the flags reject. ``speed`` is 0 or NaN in rows that have no vector."""
        rejected = np.zeros(len(speed), bool)
        for column, kind in self.flags:
            flags = values[column]
            marked = _FLAGS[kind][1](flags)
            if kind == "set" and self.dialect != "Dantec" and marked.any():
                if not np.isin(flags, (0, 1)).all() and (
                    marked.all() or not self.columns[column].title
                ):
                    continue  # a code or a quality, whose meaning is unknown
                # Some programs write 1 for valid. Their other rows are empty.
                if (speed[marked] > 0).any() and not (speed[~marked] > 0).any():
                    marked = ~marked
            rejected |= marked
        return rejected


def _column(title: str, unit: str = "") -> Column:
    title = title.strip(" \t#%\"'")
    name = re.split(r"[\[(]", title)[0].strip()
    if units := re.findall(r"[\[(]([^\])]*)[\])]", title):
        unit = units[-1]
        name = re.sub(r"(?i) pix$", "", name)
    elif match := re.fullmatch(
        r"(?i)([xyzuvw]|v[xyz]|t|time)(?:[ _]|,\s*)([µμmck]?m(?:[/_]\w+)?|pix\S*|px\S*|m?s)", name
    ):
        name, unit = match[1], match[2].replace("_", "/")
    elif re.fullmatch(r"(?i)[xyzuvw]/\w+", name):
        name = name[0]
    return Column(title, re.sub(r"[\W_]", "", name.lower()), unit.strip(" []()"))


def _fields(line: str, separator: str, width: int) -> list[str]:
    """The titles in a line, which may hold blanks even where blanks part the numbers."""
    line = line.lstrip("#% ")
    ways = [
        *(
            split(line, mark)
            for mark in dict.fromkeys([separator, "\t", ";", ","])
            if mark != BLANKS
        ),
        re.findall(r"\"[^\"]*\"|[^\s\[(]+(?:\s*[\[(][^\])]*[\])])*", line),
        re.findall(r"[^\]]+\]", line),
    ]
    return next((fields for fields in ways if len(fields) == width), max(ways, key=len))


def _find(columns: tuple[Column, ...], expression: str) -> int | None:
    """The column of a name. Of several, one in true units wins over pixels, and those over none."""
    found = [k for k, column in enumerate(columns) if re.fullmatch(expression, column.key)]
    return min(
        found, key=lambda k: (not columns[k].unit, "pix" in columns[k].unit.lower()), default=None
    )


def _position(columns: tuple[Column, ...]) -> tuple[int, ...]:
    for names in (_POSITIONS, ("lon(g|gitude)?", "lat(itude)?")):
        found = tuple(k for name in names if (k := _find(columns, name)) is not None)
        if len(found) > 1:
            return found
    return ()


def _titles(layout: Layout, dialect: str) -> tuple[Column, ...]:
    width = len(layout.first_row)
    if layout.is_tecplot:
        listed = re.split(r"(?i)\bVARIABLES\s*=", layout.text)[1]
        listed = re.split(r"(?i)\b(?:ZONE|DATASETAUXDATA)\b", listed)[0]
        return tuple(map(_column, re.findall(r"\"[^\"]*\"|[^\s,\"]+", listed)))
    if dialect == "DaVis text":
        x, y, speed = [*re.findall(r'"([^"]*)"', layout.text)[1::2], "", "", ""][:3]
        volume = width >= 6 and "3D" in layout.header[0]
        units = (x, y, x, speed, speed, speed) if volume else (x, y, speed, speed)
        return tuple(map(_column, "xyzuvw" if volume else "xyuv", units))
    for back, line in enumerate(layout.header[::-1]):
        columns = tuple(map(_column, _fields(line, layout.separator, width)))
        if len(columns) >= 3 and _position(columns):
            for stray in layout.header[len(layout.header) - back :]:
                if len(re.findall(r"(?<!\w)\d+\.?\d*", stray)) > 2 and not stray.startswith("#"):
                    raise InputError(
                        f"The row {stray[:80]!r} is truncated, or is not plain numbers."
                    )
            below = _fields(layout.header[-back], layout.separator, len(columns)) if back else []
            if len(below) == len(columns) and not any(column.unit for column in columns):
                return tuple(map(_column, (column.title for column in columns), below))
            return columns
    return ()


def _dialect(layout: Layout) -> str:
    marks = (name for name, mark in DIALECTS.items() if re.search(mark, layout.text, re.I | re.M))
    return next(marks, "table")


def has_titles(layout: Layout) -> bool:
    """Whether a header names columns for x and y."""
    return bool(_position(_titles(layout, _dialect(layout))))


def _untitled(layout: Layout, constant_third: bool) -> tuple[Column, ...]:
    """Without titles, the columns are x, y, u and v, and may be followed by flags."""
    width = len(layout.first_row)
    if (
        layout.header
        and len(titles := _fields(layout.header[-1], layout.separator, width)) == width
        and (layout.separator != BLANKS or all(len(title) < 4 for title in titles))
    ):
        raise InputError(f"No columns are called x and y. They are: {', '.join(titles)}.")
    keys = "xyzuvw" if constant_third and width >= 6 else "xyuv"
    flags = [Column("", "flag", "")] * (width - 4) if len(keys) == 4 else []
    return (*map(_column, keys), *flags)


def _velocity(columns: tuple[Column, ...], names: tuple[str, ...]) -> tuple[int, ...]:
    listing = ", ".join(repr(column.title) for column in columns if column.title)
    choices: tuple[tuple[str, ...], ...] = _VELOCITIES
    if len(names) == 1:
        choices = (tuple(f"{_column(names[0]).key}({axis}|{index})" for axis, index in _AXES),)
    elif names:
        titles = [column.title.lower() for column in columns]
        if all(name.lower() in titles for name in names):
            return tuple(titles.index(name.lower()) for name in names)
        choices = (tuple(_column(name).key for name in names),)
    for expressions in choices:
        found = tuple(k for name in expressions if (k := _find(columns, name)) is not None)
        if len(found) > 1:
            return found
    wanted = f"are called {', '.join(names)}" if names else "are plainly the velocity"
    raise InputError(f"No columns {wanted}. Choose two with array (--array U,V) from: {listing}.")


def assign_roles(layout: Layout, names: tuple[str, ...], constant_third: bool = False) -> Roles:
    """What each column holds. ``names`` are the user's for the velocity."""
    return _roles(
        tuple(layout.header), len(layout.first_row), layout.separator, names, constant_third
    )


@functools.lru_cache(maxsize=4)
def _roles(
    header: tuple[str, ...],
    width: int,
    separator: str,
    names: tuple[str, ...],
    constant_third: bool,
) -> Roles:
    layout = Layout(list(header), [""] * width, separator, 0)
    dialect = _dialect(layout)
    columns = _titles(layout, dialect)
    if not columns:
        columns, dialect = _untitled(layout, constant_third), "table without titles"
    if not (position := _position(columns)):
        titles = ", ".join(column.title for column in columns)
        raise InputError(f"No columns are called x and y. They are: {titles}.")
    flags = tuple(
        (index, kind)
        for index, column in enumerate(columns)
        for kind, (expression, _) in _FLAGS.items()
        if re.fullmatch(expression, column.key)
    )
    velocity = _velocity(columns, names)
    if (
        len(columns) < width
        and dialect not in ("DaVis text", "table without titles")
        and not layout.is_tecplot
    ):
        raise InputError(f"The header has {len(columns)} titles, but the rows {width} fields.")
    return Roles(dialect, columns, position, velocity, _find(columns, _TIME), flags)
