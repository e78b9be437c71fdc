"""A series in; each method's residual at the middle step out, as a table and as pictures.

rfcore pvbatch compare_methods.py noisy.pvd --clean clean.pvd --out results
"""

from __future__ import annotations

import numpy as np
from paraview import servermanager, simple
from vtkmodules.util.numpy_support import vtk_to_numpy

from batch import (
    middle_time,
    open_inputs,
    parse_arguments,
    require_output,
    save_picture,
    show_cores,
)

arguments = parse_arguments(
    __doc__, "methods.csv", clean="a clean copy of the flow, to judge the frames on"
)
flow = open_inputs(arguments.inputs)
clean = {"CleanFlow": open_inputs([arguments.clean])} if arguments.clean else {}
rows = ["method,median_residual,cores"]
for method, estimate in (
    ("linear", simple.ReferenceFrameLinear),
    ("cnn", simple.ReferenceFrameCNN),
):
    frames = estimate(Input=flow, TimeStep=arguments.dt)
    residual = simple.TimePartialResidual(Input=frames, **clean)
    require_output(residual, "Residual")
    cores = simple.VortexCoreExtraction(Input=frames)
    cores.UpdatePipeline(middle_time(frames))
    values = vtk_to_numpy(servermanager.Fetch(residual).GetPointData().GetArray("Residual"))
    count = cores.GetDataInformation().GetNumberOfPoints()
    rows.append(f"{method},{np.nanmedian(values):.6g},{count}")

    view = simple.CreateRenderView()
    display = simple.Show(residual, view)
    simple.ColorBy(display, ("POINTS", "Residual"))
    if method == "linear":
        top = float(np.nanpercentile(values, 98))
    simple.GetColorTransferFunction("Residual").RescaleTransferFunction(0, top)
    show_cores(cores, view)
    arguments.out.mkdir(parents=True, exist_ok=True)
    save_picture(arguments.out / f"residual_{method}.png", view, frames)
(arguments.out / "methods.csv").write_text("\n".join(rows) + "\n")
print("\n".join(rows))
