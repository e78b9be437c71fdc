"""One table file as points and vectors in a plane."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from rfcore.errors import InputError
from rfcore.io.options import ReadOptions
from rfcore.io.tables import layout as layouts
from rfcore.io.tables.columns import Roles, assign_roles, has_titles
from rfcore.io.tables.layout import Layout

# Points that spread less than this share of their extent along an axis lie in a plane.
FLAT = 0.01


class Table(NamedTuple):
    """The rows of a file. Rejected vectors are NaN."""

    roles: Roles
    points: np.ndarray
    vectors: np.ndarray
    times: np.ndarray | None  # of each row
    axes: tuple[int, ...] = (0, 1)
    level: float = 0.0
    ends_abruptly: bool = False  # without a line break

    def select(self, rows: np.ndarray) -> Table:
        """Some of the rows."""
        times = None if self.times is None else self.times[rows]
        return self._replace(points=self.points[rows], vectors=self.vectors[rows], times=times)


def header_time(layout: Layout) -> float | None:
    """The time that Tecplot or Dantec give in a header."""
    try:
        return float(layout.keyword("(?:SOLUTIONTIME|TimeStamp)") or "")
    except ValueError:
        return None


def _zone(layout: Layout, rows: bytes, options: ReadOptions) -> Table:
    roles = assign_roles(layout, options.names)
    width = len(roles.columns)

    def parse(roles: Roles) -> dict[int, np.ndarray]:
        used = {*roles.position, *roles.velocity, *(column for column, _ in roles.flags)}
        return layouts.parse(
            layout, rows, width, sorted(used if roles.time is None else {*used, roles.time})
        )

    values = parse(roles)
    if roles.dialect == "table without titles" and width >= 6 and not np.ptp(values[2]):
        roles = assign_roles(layout, options.names, constant_third=True)
    points, vectors = (np.array([values[k] for k in part]).T for part in roles[2:4])
    if roles.flags or roles.dialect == "DaVis text":
        speed = np.abs(vectors[:, 0]) + np.abs(vectors[:, 1])
        vectors[
            roles.rejected(values, speed) | ((speed == 0) & (roles.dialect == "DaVis text"))
        ] = np.nan
    time = header_time(layout)
    times = None if time is None else np.full(len(points), time)
    table = Table(roles, points, vectors, times if roles.time is None else values[roles.time])
    return table if np.isfinite(points.sum()) else table.select(np.isfinite(points).all(1))


def _in_plane(table: Table, options: ReadOptions) -> Table:
    """The two coordinates and components of the plane that the points, or the user, choose."""
    if table.points.shape[1] == 2 or not len(table.points):
        return table._replace(points=table.points[:, :2], vectors=table.vectors[:, :2])
    low, high = (np.array([f(part) for part in table.points.T]) for f in (np.min, np.max))
    flat = [axis for axis in (2, 1, 0) if (high - low)[axis] <= FLAT * np.median(high - low)]
    cut = (flat[0], None) if flat else options.cut()
    if cut is None:
        raise InputError('The points fill a volume. Choose a plane such as "z=0.5" (--plane).')
    normal, level = cut[0], (low + high)[cut[0]] / 2 if cut[1] is None else cut[1]
    if not flat:
        if not low[normal] <= level <= high[normal]:
            raise InputError(
                f"The plane {options.plane} misses the points, "
                f"at {low[normal]:g} to {high[normal]:g}."
            )
        depth = table.points[:, normal]
        level = depth[np.abs(depth - level).argmin()]
        table = table.select(np.abs(depth - level) <= 1e-6 * (high - low)[normal])
    axes = [axis for axis in range(3) if axis != normal]
    vectors = table.vectors[:, axes] if table.vectors.shape[1] == 3 else table.vectors
    return Table(
        table.roles, table.points[:, axes], vectors, table.times, tuple(axes), float(level)
    )


def read_table(path: Path, options: ReadOptions) -> Table | None:
    """The rows of all the zones of a file, or None if it has a table's header and no rows."""
    if path.stat().st_size > layouts.MAX_BYTES:
        raise InputError(f"The table is over the limit of {layouts.MAX_BYTES >> 30} GiB.")
    data = path.read_bytes()
    layout = layouts.find_layout(data)
    if not layout.first_row:
        if data.endswith((b"\n", b"\r")) and has_titles(layout):
            return None
        raise InputError(
            "The file has no rows of x, y, u and v. It is empty or truncated, or of a format "
            "that rfcore does not read."
        )
    zones = [_zone(*zone, options) for zone in layouts.zones(data, layout) if zone[0].first_row]
    table = zones[0]
    if len(zones) > 1:
        times = [zone.times for zone in zones if zone.times is not None]
        if len(times) < len(zones):
            # Zones on the same points are steps, and others are parts of one.
            steps = all(np.array_equal(zone.points, table.points) for zone in zones)
            times = [np.full(len(zone.points), float(k * steps)) for k, zone in enumerate(zones)]
        points, vectors = (np.concatenate([zone[k] for zone in zones]) for k in (1, 2))
        table = Table(table.roles, points, vectors, np.concatenate(times))
    return _in_plane(table, options)._replace(ends_abruptly=not data.endswith((b"\n", b"\r")))
