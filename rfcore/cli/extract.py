"""``rfcore extract`` and ``rfcore demo``."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import os
import shutil
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tqdm import tqdm

import rfcore
from rfcore import defaults
from rfcore.cli import run_folder
from rfcore.cli.inputs import open_inputs
from rfcore.cli.run_folder import SERIES, RunFolder
from rfcore.cluster import map_chunks
from rfcore.errors import InputError
from rfcore.io.assembly import Series
from rfcore.io.describing import describe
from rfcore.io.options import ReadOptions
from rfcore.io.paths import RUN_RECORD
from rfcore.io.reading import open_series
from rfcore.io.staging import publish, require_room
from rfcore.resources import DEFAULT_WEIGHTS, PATCH_WEIGHTS, SAMPLE_DATA
from rfcore.vortices.cores import require_confidence

TRACK_FILES = ("tracks.csv", "tracks.nc", "tracks.vtp")
RESULTS = (
    *TRACK_FILES,
    *("summary.csv", "report.html", "overview.png", "properties.png", "animation.gif"),
    *("comparison.png", *SERIES, *(f"{name}.pvd" for name in SERIES), RUN_RECORD),
)
LISTED_TRACKS = 25
LISTED_COLUMNS = (
    "track",
    "steps",
    "birth",
    "birth_time",
    "birth_x",
    "birth_y",
    "death",
    "circulation",
    "radius",
)


def _settings(series: Series, min_confidence: float, options: dict[str, Any]) -> dict[str, Any]:
    """All that decides the result of a step, beside the input's values."""
    bundled = PATCH_WEIGHTS if options["method"] == "patch-cnn" else DEFAULT_WEIGHTS
    weights = Path(options.get("weights") or bundled)
    reading = dataclasses.asdict(series.options)
    del reading["check"]
    return {
        "version": rfcore.__version__,
        "input": os.path.commonpath([file.resolve() for file in series.recording.files]),
        **reading,
        **{name: value for name, value in options.items() if name != "device"},
        "weights_checksum": zlib.crc32(weights.read_bytes()),
        "min_confidence": min_confidence,
        "grid": dataclasses.asdict(series.grid),
    }


def _find_vortices(
    series: Series,
    out: Path,
    overwrite: bool,
    min_confidence: float = defaults.MIN_CONFIDENCE,
    max_gap: int = defaults.MAX_GAP,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> tuple[RunFolder, rfcore.Tracks]:
    """Compute the steps that the run folder lacks, and link all."""
    from rfcore.frames.estimation import FrameEstimator

    flow, alone = series.flow(), workers is None and scheduler is None
    # Bad options are refused before anything is discarded.
    reach = FrameEstimator(flow, **(options if alone else {**options, "device": "cpu"})).reach
    run = RunFolder(out, flow, _settings(series, min_confidence, options), overwrite)
    cores = run.finished(reach)
    if cores:
        print(f"Resuming: {len(cores)} of {len(flow)} steps are done already.")
    steps = [step for step in range(len(flow)) if step not in cores]
    options |= {"folder": run.path, "record": run.record, "min_confidence": min_confidence}
    results: Iterable[run_folder.Finished]
    if alone:
        results = run_folder.write_steps(flow, steps, **options)
    else:
        job = functools.partial(run_folder.write_chunk, **options)
        results = itertools.chain.from_iterable(
            map_chunks(job, flow, steps, reach, scheduler, workers)
        )
    with tqdm(results, "Finding vortices", len(steps), unit="step", leave=False) as progress:
        for found, fingerprint in progress:
            run.note(found.step, fingerprint)
            cores[found.step] = found
    return run, rfcore.link(map(cores.__getitem__, range(len(flow))), max_gap=max_gap)


def _finish(
    series: Series, run: RunFolder, tracks: rfcore.Tracks, out: Path, animation: bool = False
) -> None:
    """Write what needs all steps, move the results into place, and print a table."""
    from rfcore.pictures import figures, report

    run.list_steps()
    for name in TRACK_FILES:
        tracks.save(run.path / name, overwrite=True)
    summary = tracks.summary()
    summary.to_csv(run.path / "summary.csv", index=False)
    middle, seen = len(run.flow) // 2, set(tracks.step[~tracks.interpolated].tolist())
    shown = min(seen, key=lambda step: abs(step - middle), default=middle)
    figures.save_overview(run.path / "overview.png", run.flow[shown], run.frame(shown), tracks)
    figures.save_properties(run.path / "properties.png", tracks)
    (run.path / "animation.gif").unlink(missing_ok=True)
    if animation:
        figures.save_animation(run.path / "animation.gif", run.frame, tracks)
    report.save_report(run.path / "report.html", describe(series, masks=False), tracks, animation)
    publish(run.path, out, RESULTS)
    shutil.rmtree(run.path)

    if len(summary):
        longest = summary.nlargest(LISTED_TRACKS, "steps")[list(LISTED_COLUMNS)]
        print(longest.to_string(index=False, float_format="{:.4g}".format))
    rest = f", of which the longest {LISTED_TRACKS} are above" * (len(summary) > LISTED_TRACKS)
    print(f"Tracks found: {len(summary)}{rest}." + f" {tracks.explain()}" * (not len(summary)))
    print(f"Table: {out / 'tracks.csv'}\nReport: {out / 'report.html'}")


def extract(out: Path, overwrite: bool, animation: bool, **options: Any) -> None:
    """Write the frames, cores and tracks of a series, with a report."""
    if options["max_gap"] < 0:
        raise InputError(f"--max-gap must be at least 0, not {options['max_gap']}.")
    require_confidence(options["min_confidence"], "--min-confidence")
    require_room(out, RESULTS, overwrite)
    series = open_inputs(options, [out / name for name in (*RESULTS, run_folder.NAME)])
    try:
        _finish(series, *_find_vortices(series, out, overwrite, **options), out, animation)
    except KeyboardInterrupt:
        if (out / run_folder.NAME).exists():
            print("The steps so far are kept. The same command resumes.", file=sys.stderr)
        raise


def demo(out: Path, overwrite: bool, device: str) -> None:
    """Extract the noisy sample, and draw it by both methods."""
    from rfcore.pictures.figures import save_comparison

    require_room(out, RESULTS, overwrite)
    series = open_series(SAMPLE_DATA / "street_noisy.pvd", ReadOptions())
    run, tracks = _find_vortices(series, out, overwrite, method=defaults.METHOD, device=device)
    step = len(run.flow) // 2
    frames = {
        "Steady frame by the linear method": rfcore.reference_frame(
            run.flow, step, "linear", device=device
        ),
        "Steady frame by rfcore's default": run.frame(step),
    }
    save_comparison(run.path / "comparison.png", run.flow[step], frames)
    _finish(series, run, tracks, out)
    print(f"Both methods: {out / 'comparison.png'}")
