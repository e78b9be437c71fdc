"""A series in; tracks.csv and a picture of its middle step out.

rfcore pvbatch find_vortices.py wake.pvd --out results
pvbatch find_vortices.py wake.pvd --out results --plugin ~/.rfcore/rfcore_plugin.py
"""

from __future__ import annotations

from paraview import simple

from batch import open_inputs, parse_arguments, require_output, save_picture, show_cores

arguments = parse_arguments(__doc__, "tracks.csv")
frames = simple.ReferenceFrameCNN(Input=open_inputs(arguments.inputs), TimeStep=arguments.dt)
require_output(frames, "SteadyVelocity")
cores = simple.VortexCoreExtraction(Input=frames)
tracks = simple.VortexTracks(Input=cores)
require_output(tracks, "FlowGrid")

view = simple.CreateRenderView()
display = simple.Show(frames, view)
display.SetRepresentationType("Surface LIC")
display.SelectInputVectors = ["POINTS", "SteadyVelocity"]
display.EnhanceContrast = "LIC Only"
simple.ColorBy(display, None)
show_cores(cores, view)

arguments.out.mkdir(parents=True, exist_ok=True)
save_picture(arguments.out / "vortices.png", view, frames)
simple.SaveData(
    str(arguments.out / "tracks.csv"), tracks, Precision=10, FieldAssociation="Point Data"
)
print(f"Wrote tracks.csv and vortices.png to {arguments.out}")
