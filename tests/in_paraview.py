"""Scenes that test_paraview.py runs in pvpython: `in_paraview.py SCENE FOLDER`.

Each saves what the filters gave to FOLDER/SCENE.npz.
"""

import gc
import os
import signal
import sys
from pathlib import Path

import numpy as np
from paraview import servermanager, simple
from vtkmodules.util.numpy_support import vtk_to_numpy

from rfcore.pipeline.client import WORKER

FOLDER = Path(sys.argv[2])
results = {}


def reader(name="vectors"):
    return simple.PVDReader(FileName=str(FOLDER / name / "flow.pvd"))


def file_series():
    files = [str(FOLDER / "vectors" / f"step_{step + 7}.vti") for step in range(8)]
    return simple.XMLImageDataReader(FileName=files)


def keep(name, source, time=0.0):
    source.UpdatePipeline(time)
    data = source.GetClientSideObject().GetOutputDataObject(0)
    results[f"{name}/count"] = data.GetNumberOfPoints()
    results[f"{name}/bounds"] = data.GetBounds()
    if data.IsA("vtkPolyData") and data.GetNumberOfPoints():
        results[f"{name}/points"] = vtk_to_numpy(data.GetPoints().GetData()).copy()
    for index in range(data.GetPointData().GetNumberOfArrays()):
        array = data.GetPointData().GetArray(index)
        results[f"{name}/{array.GetName()}"] = vtk_to_numpy(array).copy()


def filters():
    flow = reader()
    time = flow.TimestepValues[3]
    for method, make in (
        ("cnn", simple.ReferenceFrameCNN),
        ("linear", simple.ReferenceFrameLinear),
    ):
        frames = make(Input=flow)
        cores = simple.VortexCoreExtraction(Input=frames)
        keep(f"{method}/frame", frames, time)
        keep(f"{method}/cores", cores, time)
        keep(f"{method}/tracks", simple.VortexTracks(Input=cores), time)
        keep(f"{method}/direct", simple.VortexTracks(Input=frames, TimeScale=2))
        keep(f"{method}/residual", simple.TimePartialResidual(Input=frames), time)
        judged = simple.TimePartialResidual(Input=frames, CleanFlow=reader("clean"))
        keep(f"{method}/judged", judged, time)
    seeded = simple.StreamTracer(
        Input=frames, SeedType="Line", Vectors=["POINTS", "SteadyVelocity"]
    )
    seeded.SeedType.Point1, seeded.SeedType.Point2 = [18, 30, 2.5], [20, 30, 2.5]
    seeded.SeedType.Resolution = 2
    keep("streamlines", seeded, time)
    frames.Radius = 4
    keep("radius", frames, time)
    wide = simple.ReferenceFrameCNN(Input=flow, Invariance="displacement", Order=3)
    keep("wide", simple.TimePartialResidual(Input=wide), time)
    keep("patches", simple.ReferenceFrameCNN(Input=flow, Model="patch-cnn", Stride=4), time)
    for folder in FOLDER.glob("*/flow.pvd"):
        frames = simple.ReferenceFrameLinear(Input=reader(folder.parent.name))
        keep(folder.parent.name, frames, time)
        keep(
            f"{folder.parent.name}/gradient",
            simple.Gradient(frames, ScalarArray="SteadyVelocity"),
            time,
        )
    pair = {"UComponent": ["POINTS", "V"], "VComponent": ["POINTS", "U"]}
    keep("swapped", simple.ReferenceFrameLinear(Input=reader("u-and-v"), **pair), time)

    frames = simple.ReferenceFrameLinear(Input=file_series(), TimeStep=0.8)
    keep("numbered", simple.TimePartialResidual(Input=frames), 3)
    keep("numbered/tracks", simple.VortexTracks(Input=frames))
    for name, source, shift in (("pvd", flow, 0.07), ("series", file_series(), 0.1)):
        shifted = simple.TemporalShiftScale(Input=source, PreShift=shift, Scale=0.7, PostShift=1.1)
        frames = simple.ReferenceFrameLinear(Input=shifted)
        for step, own in enumerate(source.TimestepValues):
            keep(f"shifted-{name}/{step}", frames, (own + shift) * 0.7 + 1.1)


def animation():
    flow, reads, calls, call = reader("long"), [], [], WORKER.call
    WORKER.call = lambda name, *more, **options: calls.append(name) or call(name, *more, **options)
    flow.GetClientSideObject().AddObserver("StartEvent", lambda *_: reads.append(1))
    frames = simple.ReferenceFrameCNN(Input=flow)
    cores = simple.VortexCoreExtraction(Input=frames)
    shown = [frames, cores, simple.TimePartialResidual(Input=frames)]
    for time in [*flow.TimestepValues, *list(flow.TimestepValues)[::-3]]:
        for source in shown:
            source.UpdatePipeline(time)
    cores.MinimumConfidence = 0.4
    keep("tracks", simple.VortexTracks(Input=cores))
    results.update(reads=len(reads), frames=calls.count("frame"), residuals=calls.count("residual"))
    flow.FileName = str(FOLDER / "vectors" / "flow.pvd")
    keep("other-file", frames, 0.5)


def deleting():
    gc.disable()
    for _ in range(4):
        frames = simple.ReferenceFrameLinear(Input=reader())
        keep("frame", frames)
        simple.Delete(frames)
    results["alive"] = sum(type(thing).__name__ == "Upstream" for thing in gc.get_objects())


def errors():
    numbered = simple.ReferenceFrameCNN(Input=file_series())
    keep("no-times", numbered)
    numbered.TimeStep = 0.8
    keep("mended", numbered)
    numbered.Weights = str(FOLDER / "vectors" / "flow.pvd")
    keep("weights", numbered)
    keep("array", simple.ReferenceFrameLinear(Input=reader(), Vectors=["POINTS", "Wind"]))
    one = simple.XMLImageDataReader(FileName=str(FOLDER / "vectors" / "step_7.vti"))
    keep("one-step", simple.ReferenceFrameLinear(Input=one))
    keep(
        "volume",
        simple.ReferenceFrameLinear(Input=simple.PVDReader(FileName=str(FOLDER / "volume.pvd"))),
    )
    keep("no-frame", simple.VortexCoreExtraction(Input=reader()))
    keep("no-frame-residual", simple.TimePartialResidual(Input=reader()))

    frames, python = simple.ReferenceFrameLinear(Input=reader()), WORKER.python
    WORKER.process.kill()
    keep("killed", frames, 0.5)
    WORKER.stop()
    WORKER.python = "/bin/false"
    keep("broken", frames, 1.3)
    WORKER.python = python
    keep("again", frames, 1.3)
    results["worker"] = WORKER.process.pid


def own_files():
    piv = simple.OpenDataFile(str(FOLDER / "piv" / "Test_8" / "field.vec"))
    results["numbers"] = list(piv.TimestepValues)
    frames = simple.ReferenceFrameLinear(Input=piv)
    keep("no-times", frames)
    frames.TimeStep = 2e-6
    keep("wrong-times", frames)
    frames.TimeStep = 0.002
    keep("filter-times", simple.VortexTracks(Input=frames))
    frames.TimeStep, piv.TimeStep = 0, 0.002
    keep("reader-times", simple.VortexTracks(Input=frames))
    piv.LengthUnit = "cubit"
    keep("bad-unit", piv)

    ocean = simple.FlowReader(FileNames=[str(FOLDER / "uo.nc")])
    frames = simple.ReferenceFrameCNN(Input=ocean)
    cores = simple.VortexCoreExtraction(Input=frames)
    keep("ocean", simple.VortexTracks(Input=cores))
    keep("boundaries", simple.VortexBoundaries(Input=cores), 86400)
    keep("regions", simple.VortexRegions(Input=frames), 86400)
    for name in ("triangles", "rectilinear"):
        mesh = simple.PVDReader(FileName=str(FOLDER / f"{name}.pvd"))
        frames = simple.ReferenceFrameLinear(Input=mesh)
        keep(name, simple.VortexTracks(Input=frames))
        keep(f"{name}/residual", simple.TimePartialResidual(Input=frames, CleanFlow=mesh), 1.3)


def save_state():
    frames = simple.ReferenceFrameCNN(
        Input=file_series(), TimeStep=0.8, Radius=5, Vectors="Velocity"
    )
    cores = simple.VortexCoreExtraction(Input=frames, MinimumConfidence=0.4)
    keep("tracks", simple.VortexTracks(Input=cores, TimeScale=3, registrationName="tracks"))
    linear = simple.ReferenceFrameLinear(Input=reader())
    keep("residual", simple.TimePartialResidual(Input=linear, registrationName="residual"))
    piv = simple.FlowReader(FileNames=[str(FOLDER / "piv/Test_8/field.vec")], TimeStep=0.002)
    keep("piv", simple.ReferenceFrameLinear(Input=piv, registrationName="piv"))
    servermanager.SaveState(str(FOLDER / "state.pvsm"))


def load_state():
    simple.LoadState(str(FOLDER / "state.pvsm"))
    for name in ("tracks", "residual", "piv"):
        keep(name, simple.FindSource(name))


globals()[sys.argv[1]]()
np.savez(FOLDER / sys.argv[1], **results)
if sys.argv[1] == "errors":
    os.kill(os.getpid(), signal.SIGKILL)
