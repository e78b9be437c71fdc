"""Which variables and dimensions of an xarray dataset are the velocity, x, y and time."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from rfcore.errors import InputError

# Where several pairs of variables could be the velocity, the first of these is.
USUAL_NAMES = ("u", "uo", "ugos", "ua", "water_u", "uwnd", "utotal", "ucur", "uvel", "vx", "u10")
_SWAPS = (("u", "v"), ("U", "V"), ("x", "y"), ("X", "Y"), ("east", "north"), ("zo", "me"))
_FIRST_COMPONENT = re.compile(r"eastward.*(velocity|wind)|(^|_)x_(velocity|wind)")
# For each role: standard names, units, and names of variables.
_ROLES = {
    "longitude": ("longitude", r"degrees?_?e(ast)?", r"(nav_|x|geo)?lon(g|gitude)?(_\w+)?"),
    "latitude": ("latitude", r"degrees?_?n(orth)?", r"(nav_|x|geo)?lat(itude)?(_\w+)?"),
    "x": ("projection_x_coordinate", "", "xc?|easting"),
    "y": ("projection_y_coordinate", "", "yc?|northing"),
    "time": ("time", r".* since .*", r"t|frame|\w*time\w*"),
}


def _text(variable: Any, name: str) -> str:
    return str(variable.attrs.get(name, "")).lower()


def has_role(name: object, variable: Any, role: str) -> bool:
    """Whether a coordinate is the longitude, latitude, x, y or time."""
    standard, units, names = _ROLES[role]
    if role == "time" and variable.dtype.kind in "MmO":
        return True
    return bool(
        _text(variable, "standard_name") == standard
        or (units and re.fullmatch(units, _text(variable, "units")))
        or re.fullmatch(names, str(name).lower())
        or (role in ("x", "y", "time") and _text(variable, "axis") == role[0])
    )


def _partner(name: str, variables: Mapping[str, Any]) -> str | None:
    standard = _text(variables[name], "standard_name")
    spelled = [
        name[: match.start()] + second + name[match.end() :]
        for first, second in _SWAPS
        for match in re.finditer(first, name)
    ]
    if _FIRST_COMPONENT.search(standard):
        wanted = re.sub(r"(^|_)x_", r"\1y_", standard.replace("eastward", "northward"))
        others = [*spelled, *variables]
        spelled = [
            n for n in others if n in variables and _text(variables[n], "standard_name") == wanted
        ] + spelled
    elif not re.match(r"u|v_?x|vel|water_u|eastward", name.lower()):
        return None
    return next((other for other in spelled if other in variables), None)


def choose_pair(
    variables: Mapping[str, Any], names: tuple[str, ...], notes: list[str]
) -> tuple[str, str]:
    """The names of the two components, among variables of at least two dimensions."""
    listing = ", ".join(map(repr, list(variables)[:40])) or "none"
    if names:
        if len(names) != 2 or not set(names) <= set(variables):
            raise InputError(
                f"Name two variables, as U,V, not {list(names)}. There are: {listing}."
            )
        return names[0], names[1]
    pairs = {name: other for name in variables if (other := _partner(name, variables))}
    usual = [name for known in USUAL_NAMES for name in pairs if name.lower() == known]
    if not pairs:
        raise InputError(
            "There are not both components of a velocity. If they are in separate files, name "
            f"both; or else choose them with array (--array U,V). The variables are: {listing}."
        )
    choices = "; ".join(f"{name},{other}" for name, other in pairs.items())
    if not usual and len(pairs) > 1:
        raise InputError(f"Choose the velocity with array (--array U,V): {choices}.")
    first = [*usual, *pairs][0]
    if len(pairs) > 1:
        notes.append(f"The velocity is {first},{pairs[first]}. The choices for --array: {choices}.")
    return first, pairs[first]


def coordinate(dataset: Any, variable: Any, role: str) -> Any:
    """The variable with a role that spans some of a velocity component's dimensions, or None."""
    found = [
        dataset[name]
        for name, other in dataset.variables.items()
        if set(other.dims) <= set(variable.dims)
        and other.dtype.kind not in "SU"
        and (other.ndim <= 1 if role == "time" else other.ndim in (1, 2))
        and has_role(name, other, role)
    ]
    found.sort(
        key=lambda other: (other.name not in variable.dims, other.name not in variable.coords)
    )
    return found[0] if found else None


def choose_level(
    dataset: Any, variable: Any, used: set[Any], level: float | None
) -> tuple[dict[Any, int], list[str]]:
    """An index for each dimension that is neither x, y nor time, and a note on the choice."""
    chosen = {dim: 0 for dim in variable.dims if dim not in used}
    several = [dim for dim in chosen if variable.sizes[dim] > 1]
    if len(several) > 1:
        raise InputError(
            f"The dimensions {several} all have several values. Select from all but one."
        )
    if not several:
        return chosen, []
    dim = several[0]
    values, unit = np.asarray(dataset[dim].values), _text(dataset[dim], "units")
    if values.dtype.kind not in "fiu":
        raise InputError(f"The dimension {dim!r} has several values. Select one of them first.")
    listing = ", ".join(f"{value:g}" for value in values[:60])
    if level is None:
        if "depth" not in f"{dim} {_text(dataset[dim], 'standard_name')}".lower():
            raise InputError(f"Choose a value of {dim!r} with level (--level): {listing} {unit}")
        chosen[dim] = int(np.abs(values).argmin())
    else:
        chosen[dim] = int(np.abs(values - level).argmin())
        if (
            abs(values[chosen[dim]] - level)
            > np.abs(np.gradient(values.astype(float)))[chosen[dim]]
        ):
            raise InputError(f"The level {level:g} is not among those of {dim!r}: {listing} {unit}")
    value = f"{dim} = {values[chosen[dim]]:g} {unit}".strip()
    return chosen, [f"The level is {value}, one of {len(values)}. Choose another with --level."]
