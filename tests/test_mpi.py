"""The filters under `mpirun pvbatch` with two ranks, against the library."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import pyvista as pv
from vtkmodules.vtkIOXML import vtkXMLPPolyDataReader

import exports
import rfcore
import smoke_cases
from analytic import Motion, eddies, moving, together, vatistas
from files import write_npz, write_pvd, write_series

SCRIPT = """
import sys
from paraview import servermanager, simple

folder = sys.argv[1]
for case in sys.argv[2:]:
    name, method, file = case.split(",")
    if "?" in file:
        flow = simple.OpenDataFile([f"{folder}/{file.replace('?', str(k))}" for k in (7, 8, 9)])
    else:
        flow = simple.OpenDataFile(f"{folder}/{file}")
    make = simple.ReferenceFrameCNN if method == "cnn" else simple.ReferenceFrameLinear
    frames = make(Input=flow, TimeStep=0.8 * ("?" in file))
    cores = simple.VortexCoreExtraction(Input=frames)
    if name == "damaged":
        cores.UpdatePipeline(flow.TimestepValues[1])
        continue
    outputs = {
        "residual.pvti": simple.TimePartialResidual(Input=frames),
        "judged.pvti": simple.TimePartialResidual(Input=frames, CleanFlow=flow),
        "regions.pvti": simple.VortexRegions(Input=frames),
        "cores.pvtp": cores,
        "boundaries.pvtp": simple.VortexBoundaries(Input=cores),
        "tracks.pvtp": simple.VortexTracks(Input=cores),
        "direct.pvtp": simple.VortexTracks(Input=frames),
    }
    for file, source in outputs.items():
        writer = simple.CreateWriter(f"{folder}/{name}-{file}", source)
        writer.UpdatePipeline(flow.TimestepValues[1])
    frames.UpdatePipeline(flow.TimestepValues[1])
    print(name, frames.GetClientSideObject().GetOutputDataObject(0).GetNumberOfPoints())
"""
# Each case's name, method and file.
CASES = [
    ("cnn", "cnn", "wide/flow.pvd"),
    ("linear", "linear", "wide/flow.pvd"),
    ("seam", "linear", "seam/flow.pvd"),
    ("cells", "linear", "cells/flow.pvd"),
    ("series", "linear", "wide/step_?.vti"),
    ("legacy", "linear", "legacy/step_?.vtk"),
    ("reader", "linear", "wide.npz"),
    ("globe", "cnn", "globe.nc"),
    ("mesh", "linear", "mesh.pvd"),
]
TIMES = [0, 0.8, 1.6]


def on_two_ranks(text, folder, *words):
    if not (shutil.which("mpirun") and shutil.which("pvbatch")):
        pytest.skip("needs mpirun and pvbatch")
    (folder / "script.py").write_text(text)
    script = [sys.executable, "-m", "rfcore", "pvbatch", folder / "script.py", folder, *words]
    command = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", "2", *script]
    # The ranks talk through shared memory and the loopback interface alone.
    local = {"btl": "self,vader", "oob_tcp_if_include": "lo", "mpi_yield_when_idle": "1"}
    local = {f"OMPI_MCA_{name}": value for name, value in local.items()}
    root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    environment = {**os.environ, **root, **local, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mpi")
    wide = rfcore.Flow(eddies((120, 801), TIMES, noise=0.001), (1, 1), times=TIMES)
    write_series(folder / "wide", wide)
    write_series(folder / "cells", wide, on_cells=True, axes=(0, 2))
    write_series(folder / "legacy", wide, ".vtk")
    write_npz(folder / "wide.npz", wide)
    # The middle step has vortices exactly on the seam, and a hair to each side of it.
    field = together(*(vatistas(4, 1, 40j * k + 1e-6 * k, 1.3) for k in (-1, 0, 1)))
    write_series(folder / "seam", moving(field, Motion(399.2 + 60j, 1), TIMES, (120, 801)))
    longitude, latitude = np.arange(0, 360, 0.5), np.arange(30, 50, 0.5)
    parts = [exports.eddy(longitude, latitude, (x, 40.1)) for x in (100.2, 179.6, 359.8)]
    sum(parts[1:], parts[0]).to_netcdf(folder / "globe.nc")
    for moment in TIMES:
        exports.with_velocity(exports.triangle_mesh(), moment).save(folder / f"{moment}.vtu")
    write_pvd(folder / "mesh.pvd", TIMES, [f"{moment}.vtu" for moment in TIMES])
    # Only the second rank's half of one step is short of data.
    damaged = write_series(folder / "damaged", wide)
    pv.read(damaged.parent / "step_9.vti").extract_subset((0, 700, 0, 119, 0, 0)).save(
        damaged.parent / "step_9.vti"
    )

    cases = [",".join(case) for case in [("damaged", "linear", "damaged/flow.pvd"), *CASES]]
    return folder, on_two_ranks(SCRIPT, folder, *cases)


def read_mesh(path):
    reader = vtkXMLPPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    return pv.wrap(reader.GetOutput())


@pytest.mark.parametrize(("name", "method", "file"), CASES)
def test_two_ranks_give_the_serial_result(run, name, method, file):
    folder = run[0]
    flow = rfcore.read(str(folder / file), dt=0.8 if "?" in file else None)
    frame, tracks = rfcore.reference_frame(flow, 1, method), rfcore.track(flow, method)
    cores, axes = rfcore.vortex_cores(frame), list(flow.grid.axes)
    images = {
        kind: pv.read(folder / f"{name}-{kind}.pvti") for kind in ("residual", "judged", "regions")
    }
    top = np.nanmax(np.abs(flow[1]))
    steady = images["residual"]["SteadyVelocity"][:, axes]
    np.testing.assert_allclose(steady, frame.velocity.reshape(-1, 2), 0, 1e-4 * top)
    residual = rfcore.time_partial_residual(flow, frame).ravel()
    for kind in ("residual", "judged"):
        np.testing.assert_allclose(
            images[kind]["Residual"], residual, 0, 1e-3 * np.nanmax(residual)
        )
    regions = rfcore.vortex_regions(frame, cores).ravel()
    np.testing.assert_array_equal(images["regions"]["Region"], regions)

    assert len(cores) >= (1 if name == "mesh" else 3)
    for kind, expected in (("cores", cores), ("tracks", tracks), ("direct", tracks)):
        mesh = read_mesh(folder / f"{name}-{kind}.pvtp")
        positions = flow.grid.beside(expected.position)
        np.testing.assert_allclose(mesh.points[:, axes], positions, 0, 0.01 * flow.grid.cell_size)
        np.testing.assert_allclose(mesh["Circulation"], expected.circulation, 1e-3)
    np.testing.assert_array_equal(mesh["Track"], tracks.track)
    assert read_mesh(folder / f"{name}-boundaries.pvtp").n_cells == len(cores)


def test_a_rank_holds_only_its_piece_and_its_ghost_cells(run):
    assert f"linear {120 * (401 + 128)}\n" in run[1].stdout


def test_an_error_on_one_rank_stops_the_filter_and_nothing_hangs(run):
    assert "Reference Frame Linear: " in run[1].stderr


SMOKE_SCRIPT = """
import sys
from paraview import simple

coarse = simple.PVDReader(FileName=f"{sys.argv[1]}/coarse.pvd")
moment = coarse.TimestepValues[2]
coarse.UpdatePipeline(moment)
fine = simple.SmokeUpRes(Input=coarse, Repository=sys.argv[2])
fine.UpdatePipeline(moment)
print("points", fine.GetDataInformation().GetNumberOfPoints())
simple.CreateWriter(f"{sys.argv[1]}/fine.pvti", fine).UpdatePipeline(moment)
"""


def test_smoke_is_synthesised_once(tmp_path):
    smoke_cases.write_images(tmp_path / "smoke", smoke_cases.coarse(2))
    done = on_two_ranks(SMOKE_SCRIPT, tmp_path / "smoke", smoke_cases.repository(2).path)
    expected = smoke_cases.synthesis(2)[2]
    assert f"points {expected.size}\n" in done.stdout
    smoke_cases.assert_same_smoke(pv.read(tmp_path / "smoke/fine.pvti")["Density"], expected)
