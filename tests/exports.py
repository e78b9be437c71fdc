"""Look-alikes of the files that PIV programs, ocean models and solvers write."""

import numpy as np
import pandas as pd
import pyvista as pv
import xarray as xr

import analytic
import rfcore

MILLIMETRE_STEP = 0.002


def piv_flow(steps=4):
    """A vortex in a stream, in millimetres and seconds, with a masked patch."""
    plain = analytic.moving(
        analytic.vatistas(4, 0.4), analytic.Motion(9.2 + 10.4j, 1), range(steps), (20, 30)
    )
    velocity = np.array(list(plain)) * (0.5 / MILLIMETRE_STEP)
    velocity[:, 4:7, 20:23] = np.nan
    return rfcore.Flow(velocity, (0.5, 0.5), (-3, 10), dt=MILLIMETRE_STEP)


def rows(flow, step, *, descending=False, by_columns=False):
    """Columns x and y in mm, u and v in m/s, and `bad` for the masked rows."""
    x, y = np.meshgrid(*flow.grid.coordinates)
    u, v = flow[step].reshape(-1, 2).T.astype(float) / 1000
    table = pd.DataFrame({"x": x.ravel(), "y": y.ravel(), "u": u, "v": v, "bad": np.isnan(u) + 0})
    keys = ["x", "y"] if by_columns else ["y", "x"]
    return table.sort_values(keys, ascending=[key == "x" or not descending for key in keys])


def text(table, sep, **options):
    return table.to_csv(sep=sep, header=False, index=False, lineterminator="\n", **options)


def davis(flow, step):
    table = rows(flow, step, descending=True).fillna(0).drop(columns="bad")
    head = '#DaVis 10.1 2D-vector 16 30 20 "position" "mm" "position" "mm" "velocity" "m/s"\n'
    return head + text(table, "\t", decimal=",")


def tsi(flow, step):
    table = rows(flow, step, descending=True).fillna(0.7)
    head = 'TITLE="run" VARIABLES="X mm", "Y mm", "U m/s", "V m/s", "CHC", '
    head += 'DATASETAUXDATA TimeUnit="ms" ZONE I=30, J=20, F=POINT\n'
    return head + text(table.assign(bad=1 - 2 * table.bad), ",").replace(",", ", ")


def dantec(flow, step):
    table = rows(flow, step).fillna(0.7)
    columns = [table.x * 2 + 6, table.y * 2 - 20, table.x * 9, table.y * 9, table.x, table.y]
    columns += [table.u * 5, table.v * 5, table.u, table.v, 16 * table.bad]
    head = f">>*HEADER*<<\nFileID:DSExport.TAB\nTimeStamp:{flow.times[step]}\n>>*DATA*<<\n"
    head += "x\ty\tx (pix)[pix]\ty (pix)[pix]\tx (mm)[mm]\ty (mm)[mm]\tU pix[pix]\tV pix[pix]\t"
    head += "U[m/s]\tV[m/s]\tStatus\n"
    return (head + text(pd.concat(columns, axis=1), "\t")).replace("\n", "\r\n")


def pivlab(flow, step, sep=","):
    table = rows(flow, step, by_columns=True)
    head = (
        f"PIVlab, ASCII chart output - 02-Jan-2027\nFRAME: {step + 1}, filenames: a.tif & b.tif\n"
    )
    head += sep.join(["x [mm]", "y [mm]", "u [m/s]", "v [m/s]", "Vector type [-]"]) + "\n"
    return head + text(table.assign(bad=1 - table.bad), sep, na_rep="NaN")


def in_millimetres(table):
    return table.assign(u=table.u * 1000, v=table.v * 1000)


def openpiv(flow, step):
    table = in_millimetres(rows(flow, step, descending=True)).fillna(9)
    return "# x\ty\tu\tv\tflags\tmask\n" + text(table.assign(mask=0), "\t", float_format="%12.7f")


def untitled(flow, step):
    table = in_millimetres(rows(flow, step)).fillna(0)
    return text(table.assign(bad=3.5 + table.x), " ")


def tecplot(flow, step, packing="POINT"):
    table = in_millimetres(rows(flow, step)).fillna(9)
    table.insert(2, "z", 35.0)
    head = 'TITLE = "a zone, of flow"\nVARIABLES = "X"\n"Y" "Z" "VX" "VY" "isValid"\n'
    head += f'ZONE T="t", I=30, J=20, SOLUTIONTIME={flow.times[step]}\nDATAPACKING={packing}\n'
    table = table.assign(bad=1 - table.bad)
    if packing == "BLOCK":
        table = pd.DataFrame(table.to_numpy().T.reshape(-1, 5))
    return head + text(table, " ")


def paraview_csv(flow, step):
    table = in_millimetres(rows(flow, step)).dropna().assign(w=0.5, z=0)
    head = '"U:0","U:1","U:2","p","Points:0","Points:1","Points:2"\n'
    return head + text(table[["u", "v", "w", "bad", "x", "y", "z"]], ",")


def units_below(flow, step):
    head = "Run 12, 2027-01-02\n\nX;Y;Velocity U;Velocity V\n(mm);(mm);(m/s);(m/s)\n"
    return head + text(rows(flow, step).drop(columns="bad"), ";", decimal=",")


# Each writer, with the name of its format, and whether its files hold the time.
TABLES = {
    "davis": (davis, "DaVis text", False),
    "tsi": (tsi, "TSI .vec", False),
    "dantec": (dantec, "Dantec", True),
    "pivlab": (pivlab, "PIVlab", False),
    "pivlab-blanks": (lambda *step: pivlab(*step, " "), "PIVlab", False),
    "openpiv": (openpiv, "OpenPIV", False),
    "untitled": (untitled, "table without titles", False),
    "tecplot": (tecplot, "Tecplot ASCII", True),
    "tecplot-block": (lambda *step: tecplot(*step, "BLOCK"), "Tecplot ASCII", True),
    "paraview": (paraview_csv, "table", False),
    "units-below": (units_below, "table", False),
}


def write_tables(folder, flow, writer=davis, name="B{:05d}.txt"):
    for step in range(len(flow)):
        path = folder / name.format(step + 8)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(writer(flow, step).encode())
    return folder


DAY, DEGREE = 86400.0, 111194.93


def eddy(longitude, latitude, start, drift=-0.03, radius=80e3, days=6, speed=0.4):
    """An eddy that is round on the globe, and drifts eastward at `drift` m/s, as CF data."""
    lon, lat = np.radians(np.meshgrid(longitude, latitude))
    here = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], -1)
    east = np.stack([-np.sin(lon), np.cos(lon), 0 * lon], -1)
    steps = []
    for day in range(days):
        a, b = np.radians(eddy_position(start, drift, day))
        centre = np.array([np.cos(b) * np.cos(a), np.cos(b) * np.sin(a), np.sin(b)])
        distance = np.arccos((here @ centre).clip(-1, 1)) * np.degrees(DEGREE)
        around = np.cross(centre, here)
        around /= np.linalg.norm(around, axis=-1, keepdims=True) + 1e-30
        around *= np.abs(analytic.lamb_oseen(radius, speed)(distance + 0j))[..., None]
        current = drift * np.cos(lat) / np.cos(b)
        steps.append([(around * east).sum(-1) + current, (around * np.cross(here, east)).sum(-1)])
    dims, fields = ("time", "latitude", "longitude"), np.swapaxes(steps, 0, 1)
    variables = {
        name: (dims, field, {"units": "m s-1", "standard_name": f"{way}ward_sea_water_velocity"})
        for name, way, field in zip(("uo", "vo"), ("east", "north"), fields, strict=True)
    }
    time = np.datetime64("2020-02-27", "ns") + np.arange(days) * np.timedelta64(1, "D")
    return xr.Dataset(variables, {"time": time, "latitude": latitude, "longitude": longitude})


def eddy_position(start, drift, day):
    return start[0] + drift * DAY * day / (DEGREE * np.cos(np.radians(start[1]))), start[1]


def street_at(points, time):
    """The velocity `[n, 3]` of one vortex in a stream, at `points[n, 3]`."""
    z = points[:, 0] + 1j * points[:, 1]
    velocity = analytic.lamb_oseen(6, 0.7)(z - (30.3 + 24.4j) - time) + 1
    return np.column_stack([velocity.real, velocity.imag, np.full(len(z), 0.3)])


def with_velocity(mesh, time, on_cells=False):
    mesh = mesh.copy()
    points = mesh.cell_centers().points if on_cells else mesh.points
    (mesh.cell_data if on_cells else mesh.point_data)["U"] = street_at(points, time)
    return mesh


def triangle_mesh():
    """Jittered triangles on 64 by 48, with a hole of radius 4 about (10, 10)."""
    points = pv.ImageData(dimensions=(65, 49, 1)).points
    inner = ((points[:, :2] > 0) & (points[:, :2] < (64, 48))).all(1)
    points[inner, :2] += np.random.default_rng(0).uniform(-0.3, 0.3, (inner.sum(), 2))
    mesh = pv.PolyData(points).delaunay_2d()
    outside = np.linalg.norm(mesh.cell_centers().points - (10, 10, 0), axis=1) > 4
    return mesh.extract_cells(outside, pass_point_ids=False, pass_cell_ids=False)


def stretched_mesh():
    x, y = (
        size * (t + 0.06 * np.sin(2 * np.pi * t))
        for size, t in ((64, np.linspace(0, 1, 80)), (48, np.linspace(0, 1, 60)))
    )
    return pv.RectilinearGrid(x, y, [0.0])
