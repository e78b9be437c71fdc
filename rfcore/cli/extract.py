"""``rfcore extract`` and ``rfcore demo``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from tqdm import tqdm

import rfcore
from rfcore import defaults
from rfcore.cli.inputs import open_flow
from rfcore.errors import InputError
from rfcore.io import datasets
from rfcore.io.staging import staged_folder
from rfcore.io.vtk_files import write_collection, write_dataset
from rfcore.resources import SAMPLE_DATA

SERIES = {"frames": ".vti", "cores": ".vtp"}
RESULTS = ("tracks.csv", "tracks.vtp", "overview.png", *SERIES, *(f"{name}.pvd" for name in SERIES))
LISTED_TRACKS = 25


def _write_results(
    folder: Path,
    flow: rfcore.Flow,
    min_confidence: float = defaults.MIN_CONFIDENCE,
    max_gap: int = defaults.MAX_GAP,
    **options: Any,
) -> rfcore.Tracks:
    from rfcore.pictures.figures import save_overview

    def file(series: str, step: int) -> Path:
        return folder / series / f"{series}_{step:05d}{SERIES[series]}"

    cores, middle = [], len(flow) // 2
    frames = rfcore.reference_frames(flow, **options)
    with tqdm(frames, "Finding vortices", len(flow), unit="step", leave=False) as progress:
        for frame in progress:
            cores.append(rfcore.vortex_cores(frame, min_confidence=min_confidence))
            write_dataset(file("frames", frame.step), datasets.frame_to_image(frame))
            write_dataset(file("cores", frame.step), datasets.cores_to_mesh(cores[-1]))
            if frame.step == middle:
                shown = frame
    for series in SERIES:
        files = {time: file(series, step) for step, time in enumerate(flow.times)}
        write_collection(folder / f"{series}.pvd", files)
    tracks = rfcore.link(cores, max_gap=max_gap)
    tracks.to_dataframe().to_csv(folder / "tracks.csv", index=False)
    write_dataset(folder / "tracks.vtp", datasets.tracks_to_mesh(tracks))
    save_overview(folder / "overview.png", flow[middle], shown, cores[middle], tracks)
    return tracks


def _report(tracks: rfcore.Tracks, out: Path) -> None:
    summary = (
        tracks.to_dataframe()
        .groupby("track")
        .agg(
            steps=("time", "size"),
            first_time=("time", "first"),
            first_x=("x", "first"),
            first_y=("y", "first"),
            circulation=("circulation", "median"),
            radius=("radius", "median"),
            confidence=("confidence", "mean"),
        )
    )
    if len(summary):
        longest = summary.nlargest(LISTED_TRACKS, "steps").reset_index()
        print(longest.to_string(index=False, float_format="{:.4g}".format))
    rest = f", of which the longest {LISTED_TRACKS} are above" * (len(summary) > LISTED_TRACKS)
    print(f"Tracks found: {len(summary)}{rest}.")
    print(f"Table: {out / 'tracks.csv'}\nPicture: {out / 'overview.png'}")


def extract(
    inputs: list[str],
    out: Path,
    overwrite: bool,
    dt: float | None,
    array: str | None,
    time_axis: str | None,
    **options: Any,
) -> None:
    """Write the frames, cores and tracks of a series, with a picture."""
    if options["max_gap"] < 0:
        raise InputError(f"--max-gap must be at least 0, not {options['max_gap']}.")
    with staged_folder(out, RESULTS, overwrite) as folder:
        flow = open_flow(inputs, dt, array, time_axis, [out / name for name in RESULTS])
        tracks = _write_results(folder, flow, **options)
    _report(tracks, out)


def demo(out: Path, overwrite: bool, device: str) -> None:
    """Extract the noisy sample, and draw it by both methods."""
    from rfcore.pictures.figures import save_comparison

    flow = rfcore.read(SAMPLE_DATA / "street_noisy.pvd")
    with staged_folder(out, (*RESULTS, "comparison.png"), overwrite) as folder:
        tracks = _write_results(folder, flow, device=device)
        step = len(flow) // 2
        frames = {
            f"Steady frame by {title}": rfcore.reference_frame(flow, step, method, device=device)
            for method, title in (("linear", "the linear method"), ("cnn", "rfcore's default"))
        }
        save_comparison(folder / "comparison.png", flow[step], frames)
    _report(tracks, out)
    print(f"Both methods: {out / 'comparison.png'}")
