"""Run by test_smoke_interfaces.py in pvpython: `smoke_in_paraview.py FOLDER`."""

import sys
from pathlib import Path

import numpy as np


def main(folder):
    from paraview import simple
    from vtkmodules.util.numpy_support import vtk_to_numpy

    from rfcore.pipeline.client import WORKER

    results = {}

    def keep(name, source, step):
        source.UpdatePipeline(source.Input.TimestepValues[step])
        data = source.GetClientSideObject().GetOutputDataObject(0)
        array = data.GetPointData().GetArray("Density")
        results[name] = vtk_to_numpy(array).copy() if array else np.zeros(0)
        results[f"{name}/bounds"] = data.GetBounds()

    for case in ("2", "3"):
        reader = simple.PVDReader(FileName=str(folder / case / "coarse.pvd"))
        fine = simple.SmokeUpRes(Input=reader, Repository=str(folder / f"{case}.zip"))
        for step in (2, 29, 11, 12):
            keep(f"{case}/{step}", fine, step)
    fine.Scale = 2
    keep("halved", fine, 11)
    WORKER.process.kill()
    WORKER.process.wait()
    keep("restarted", fine, 13)
    fine.Repository = str(folder / "2.zip")
    keep("wrong", fine, 13)
    fine.Repository, fine.Density = str(folder / "3.zip"), ["CELLS", "soot"]
    keep("missing", fine, 13)
    fine.Density = ["CELLS", "density"]
    simple.RenameSource("fine", fine)
    simple.SaveState(str(folder / "state.pvsm"))
    simple.ResetSession()
    simple.LoadState(str(folder / "state.pvsm"))
    keep("loaded", simple.FindSource("fine"), 11)
    np.savez(folder / "results.npz", **results)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
