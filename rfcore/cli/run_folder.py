"""The folder in which a run of ``extract`` keeps its steps until it ends, so that it can resume."""

from __future__ import annotations

import json
import shutil
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import rfcore
from rfcore import defaults
from rfcore.errors import InputError
from rfcore.io import datasets, markers
from rfcore.io.paths import RUN_RECORD
from rfcore.io.staging import staged_file
from rfcore.io.vtk_files import DatasetFile, write_collection, write_dataset
from rfcore.times import steps_around

NAME = "unfinished"
SERIES = {"frames": ".vti", "cores": ".vtp", "boundaries": ".vtp"}

# A step's cores, and the fingerprint of the input that they came from.
Finished = tuple[rfcore.Cores, str]


def _file(folder: Path, series: str, step: int) -> Path:
    return folder / series / f"{series}_{step:05d}{SERIES[series]}"


class _Fingerprints:
    """Checksums of the input steps that each result uses. ``flow`` notes them as it is read."""

    def __init__(self, flow: rfcore.Flow, reach: int) -> None:
        self._reach = reach
        self._checksums: dict[int, int] = {}

        def load(step: int) -> np.ndarray:
            field = flow[step]
            self._checksums[step] = zlib.crc32(field.data, zlib.crc32(flow.times[step].tobytes()))
            return field

        self.flow = rfcore.Flow.lazy(load, flow.grid, flow.times)

    def of(self, step: int) -> str:
        window = steps_around(step, self._reach, len(self.flow))
        for index in window:
            if index not in self._checksums:
                self.flow[index]
        return f"{zlib.crc32(np.array([self._checksums[k] for k in window]).data):08x}"


def write_steps(
    flow: rfcore.Flow,
    steps: Sequence[int],
    folder: Path,
    record: str,
    min_confidence: float,
    **options: Any,
) -> Iterator[Finished]:
    """Compute some steps, and write their files into a run's folder. Workers run this too."""
    from rfcore.frames.estimation import FrameEstimator

    prints = _Fingerprints(flow, defaults.REACH[options["method"]])
    for frame in FrameEstimator(prints.flow, **options).frames(steps):
        cores = rfcore.vortex_cores(frame, min_confidence=min_confidence)
        if not (folder / RUN_RECORD).exists():
            with staged_file(folder / RUN_RECORD) as draft:
                draft.write_text(record, "utf-8")
        image, points = datasets.frame_to_image(frame), markers.cores_to_mesh(cores)
        datasets.add_array(
            image.GetPointData(), "Region", rfcore.vortex_regions(frame, cores).ravel()
        )
        for series, dataset in zip(
            SERIES, (image, points, markers.boundaries_of(points)), strict=True
        ):
            write_dataset(_file(folder, series, frame.step), dataset)
        yield cores, prints.of(frame.step)


def write_chunk(flow: rfcore.Flow, steps: Sequence[int], **arguments: Any) -> list[Finished]:
    """`write_steps`, all at once."""
    return list(write_steps(flow, steps, **arguments))


class RunFolder:
    """The steps of one run. A step counts as finished once its line is in the journal."""

    def __init__(
        self, out: Path, flow: rfcore.Flow, settings: dict[str, Any], overwrite: bool
    ) -> None:
        self.path, self.flow = (out / NAME).resolve(), flow
        self.record = json.dumps(settings, indent=1, default=str)
        self._journal, record = self.path / "journal.txt", self.path / RUN_RECORD
        if record.exists() and record.read_text("utf-8") != self.record:
            if not overwrite:
                before, now = json.loads(record.read_text("utf-8")), json.loads(self.record)
                changed = ", ".join(name for name in now if now[name] != before.get(name))
                raise InputError(
                    f"{out} holds an unfinished run with other settings ({changed}). Repeat those "
                    f"in {record} to resume it, add --overwrite to discard it, or choose another "
                    "folder."
                )
            shutil.rmtree(self.path)
        elif not record.exists() and any(self.path.glob("[!.]*")):
            raise InputError(f"{self.path} is in the way. Choose another folder.")

    def finished(self, reach: int) -> dict[int, rfcore.Cores]:
        """The steps that were finished on the same input. The journal forgets the others."""
        if not self._journal.exists():
            return {}
        noted = dict(
            line.partition(" ")[::2] for line in self._journal.read_text("utf-8").splitlines()
        )
        prints = _Fingerprints(self.flow, reach)
        kept = [
            step
            for step in range(len(self.flow))
            if str(step) in noted
            and all(_file(self.path, series, step).exists() for series in SERIES)
            and noted[str(step)] == prints.of(step)
        ]
        with staged_file(self._journal) as draft:
            draft.write_text("".join(f"{step} {noted[str(step)]}\n" for step in kept), "utf-8")
        return {step: markers.mesh_to_cores(self._read("cores", step)) for step in kept}

    def note(self, step: int, fingerprint: str) -> None:
        """Enter a step whose files are written."""
        with self._journal.open("a", encoding="utf-8") as journal:
            journal.write(f"{step} {fingerprint}\n")

    def _read(self, series: str, step: int) -> Any:
        return DatasetFile(_file(self.path, series, step)).read()

    def frame(self, step: int) -> rfcore.Frame:
        """The frame of a finished step."""
        return datasets.image_to_frame(self._read("frames", step))

    def list_steps(self) -> None:
        """Write the .pvd file of each series, and drop steps that a longer input left behind."""
        for series in SERIES:
            files = {time: _file(self.path, series, k) for k, time in enumerate(self.flow.times)}
            write_collection(self.path / f"{series}.pvd", files)
            for stale in set((self.path / series).iterdir()) - set(files.values()):
                stale.unlink()
