"""Choosing the arrays of a VTK dataset that hold the velocity."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from rfcore.errors import InputError

VECTOR_NAMES = ("recordedvelocity", "velocity", "vel", "u", "v", "uv")
_PREFIXES = ("v", "u", "v_", "u_", "vel_", "velocity_", "velocity", "velocity ")
COMPONENT_NAMES = (("u", "v", "w"), *(tuple(p + axis for axis in "xyz") for p in _PREFIXES))


class VelocityArrays(NamedTuple):
    """One vector array, or two scalar ones, on the points or on the cells of an image."""

    on_cells: bool
    names: tuple[str, ...]


def array_names(text: str | None) -> list[str] | None:
    """The names in "Velocity" or "U,V"."""
    return [name.strip() for name in text.split(",")] if text else None


def attributes(image: Any, on_cells: bool) -> Any:
    """The point or cell data of an image."""
    return image.GetCellData() if on_cells else image.GetPointData()


def _components(data: Any) -> dict[str, int]:
    arrays = (data.GetArray(index) for index in range(data.GetNumberOfArrays()))
    return {a.GetName(): a.GetNumberOfComponents() for a in arrays if a and a.GetName()}


def _guesses(image: Any, found: list[dict[str, int]], normal: int | None) -> list[VelocityArrays]:
    """The arrays that can be taken for the velocity, likeliest first."""
    vectors = [
        VelocityArrays(bool(on_cells), (name,))
        for on_cells, arrays in enumerate(found)
        for name, count in arrays.items()
        if count in (2, 3)
    ]
    guesses = [v for name in VECTOR_NAMES for v in vectors if v.names[0].lower() == name]
    if normal is None:
        normal = min((2, 1, 0), key=image.GetDimensions().__getitem__)
    for on_cells, arrays in enumerate(found):
        scalars = {name.lower(): name for name, count in arrays.items() if count == 1}
        for triple in COMPONENT_NAMES:
            # With no third component, the first two are those of the plane.
            pair = triple[:normal] + triple[normal + 1 :] if triple[2] in scalars else triple[:2]
            if all(name in scalars for name in pair):
                guesses.append(
                    VelocityArrays(bool(on_cells), tuple(map(scalars.__getitem__, pair)))
                )
    active = [attributes(image, on_cells).GetVectors() for on_cells in (False, True)]
    guesses += [v for v in vectors if v.names[0] in [array.GetName() for array in active if array]]
    return guesses + (vectors if len({v.names for v in vectors}) == 1 else [])


def choose_arrays(
    image: Any,
    array: str | Sequence[str] | None,
    on_cells: bool | None = None,
    normal: int | None = None,
) -> VelocityArrays:
    """Find the named vector or pair of components, or else what is plainly the velocity.

    ``normal`` is the axis across the plane, which a flat image shows by itself.
    """
    found = [_components(attributes(image, cells)) for cells in (False, True)]
    listing = ", ".join(repr(name) for arrays in found for name in arrays) or "none"
    if not array:
        guesses = _guesses(image, found, normal)
        if not guesses:
            raise InputError(
                "It is not clear which array is the velocity. Choose a vector array, or two "
                f"components. The arrays are: {listing}."
            )
        return guesses[0]
    names = (array,) if isinstance(array, str) else tuple(array)
    for cells in (bool(on_cells), not on_cells):
        if all(name in found[cells] for name in names):
            counts = [found[cells][name] for name in names]
            if counts not in ([2], [3], [1, 1]):
                raise InputError(
                    "The velocity must be one array of 2 or 3 components, or two arrays of 1, "
                    f"but {list(names)} has {counts}."
                )
            return VelocityArrays(cells, names)
    wanted = " with ".join(map(repr, names))
    raise InputError(
        f"There is no array {wanted} on the points or cells. The arrays are: {listing}."
    )
