"""The jobs of speed.py in pvpython: FLOW.pvd DEVICE RUNS JOBS. Prints the seconds of each."""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path
from typing import Any

from paraview import simple

path, device, runs, jobs = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), json.loads(sys.argv[4])


def pipeline(last: str, options: dict[str, Any]) -> list[Any]:
    """The reader, and the filters up to the last stage."""
    chain = [simple.PVDReader(FileName=str(path))]
    if last != "reading":
        names = {"method": "Model"}
        properties = {names.get(name, name.title()): value for name, value in options.items()}
        if options["method"] == "linear":
            del properties["Model"]
        make = simple.ReferenceFrameCNN if "Model" in properties else simple.ReferenceFrameLinear
        chain.append(make(Input=chain[-1], Device=device, **properties))
    later = {
        "residual": [simple.TimePartialResidual],
        "cores": [simple.VortexCoreExtraction],
        "regions": [simple.VortexRegions],
        "tracks": [simple.VortexCoreExtraction, simple.VortexTracks],
    }
    for make in later.get(last, []):
        chain.append(make(Input=chain[-1]))
    return chain


def run(last: str, options: dict[str, Any]) -> float:
    """The seconds from opening the series to the end."""
    start, chain = time.perf_counter(), pipeline(last, options)
    times = list(chain[0].TimestepValues)
    if last == "picture":
        view = simple.CreateRenderView(ViewTime=times[len(times) // 2], ViewSize=[1024, 768])
        chain.append(simple.VortexCoreExtraction(Input=chain[-1]))
        display = simple.Show(chain[-2], view)
        display.SetRepresentationType("Surface LIC")
        display.SelectInputVectors = ["POINTS", "SteadyVelocity"]
        simple.Show(chain[-1], view)
        simple.ResetCamera(view)
        simple.SaveScreenshot(str(path.with_name("picture.png")), view)
        simple.Delete(view)
    elif last == "writing":
        file = str(path.with_name("frame.vti"))
        writer = simple.CreateWriter(file, chain[-1], CompressorType="None", EncodeAppendedData=0)
        for moment in times:
            writer.UpdatePipeline(moment)
        del writer
    else:
        for moment in times:
            chain[-1].UpdatePipeline(moment)
    seconds = time.perf_counter() - start
    if not chain[min(1, len(chain) - 1)].GetDataInformation().GetNumberOfPoints():
        sys.exit("A filter failed.")
    for source in reversed(chain):
        simple.Delete(source)
    return seconds


# The worker starts, and loads torch.
run("frames", {"method": "linear"})
print(json.dumps([min(run(*job) for _ in range(runs)) for job in jobs]))
