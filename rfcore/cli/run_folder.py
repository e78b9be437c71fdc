"""The folder in which a run of ``extract`` keeps its steps until it ends, so that it can resume."""

from __future__ import annotations

import json
import shutil
import zlib
from pathlib import Path
from typing import Any

import numpy as np

import rfcore
from rfcore.errors import InputError
from rfcore.io import datasets, markers
from rfcore.io.paths import RUN_RECORD
from rfcore.io.staging import staged_file
from rfcore.io.vtk_files import DatasetFile, write_collection, write_dataset
from rfcore.times import steps_around

NAME = "unfinished"
SERIES = {"frames": ".vti", "cores": ".vtp", "boundaries": ".vtp"}


class RunFolder:
    """The steps of one run. A step is kept only while the input steps that it used are the same.

    Attributes
    ----------
    flow
        The input, which notes a checksum of each step as it is read.
    """

    def __init__(
        self, out: Path, flow: rfcore.Flow, reach: int, settings: dict[str, Any], overwrite: bool
    ) -> None:
        self.path, self._reach = out / NAME, reach
        self._journal = self.path / "journal.txt"
        self._record = json.dumps(settings, indent=1, default=str)
        self._checksums: dict[int, int] = {}
        self._done: dict[str, str] = {}

        def load(step: int) -> np.ndarray:
            field = flow[step]
            self._checksums[step] = zlib.crc32(field.data, zlib.crc32(flow.times[step].tobytes()))
            return field

        self.flow = rfcore.Flow.lazy(load, flow.grid, flow.times)
        record = self.path / RUN_RECORD
        if record.exists() and record.read_text("utf-8") == self._record:
            lines = self._journal.read_text("utf-8").splitlines() if self._journal.exists() else []
            self._done = dict(line.partition(" ")[::2] for line in lines)
        elif record.exists() and overwrite:
            shutil.rmtree(self.path)
        elif record.exists():
            before, now = json.loads(record.read_text("utf-8")), json.loads(self._record)
            changed = ", ".join(name for name in now if now[name] != before.get(name))
            raise InputError(
                f"{out} holds an unfinished run with other settings ({changed}). Repeat those in "
                f"{record} to resume it, add --overwrite to discard it, or choose another folder."
            )
        elif self.path.exists() and any(
            not e.name.startswith(".rfcore-") for e in self.path.iterdir()
        ):
            raise InputError(f"{self.path} is in the way. Choose another folder.")

    def _file(self, series: str, step: int) -> Path:
        return self.path / series / f"{series}_{step:05d}{SERIES[series]}"

    def _fingerprint(self, step: int) -> str:
        window = steps_around(step, self._reach, len(self.flow))
        for index in window:
            if index not in self._checksums:
                self.flow[index]
        return f"{zlib.crc32(np.array([self._checksums[k] for k in window]).data):08x}"

    def holds(self, step: int) -> bool:
        """Whether a step was finished, on the same input."""
        return (
            str(step) in self._done
            and all(self._file(series, step).exists() for series in SERIES)
            and self._done[str(step)] == self._fingerprint(step)
        )

    def add(self, frame: rfcore.Frame, cores: rfcore.Cores) -> None:
        """Write a step. It counts as finished only once its line is in the journal."""
        if not (self.path / RUN_RECORD).exists():
            with staged_file(self.path / RUN_RECORD) as draft:
                draft.write_text(self._record, "utf-8")
        if str(frame.step) in self._done:
            self._note(f"{frame.step} replaced")
        image, points = datasets.frame_to_image(frame), markers.cores_to_mesh(cores)
        datasets.add_array(
            image.GetPointData(), "Region", rfcore.vortex_regions(frame, cores).ravel()
        )
        for series, dataset in zip(
            SERIES, (image, points, markers.boundaries_of(points)), strict=True
        ):
            write_dataset(self._file(series, frame.step), dataset)
        self._note(f"{frame.step} {self._fingerprint(frame.step)}")

    def _note(self, line: str) -> None:
        with self._journal.open("a", encoding="utf-8") as journal:
            # Each line starts anew, since the last one may be torn.
            journal.write(f"\n{line}")

    def frame(self, step: int) -> rfcore.Frame:
        """The frame of a finished step."""
        return datasets.image_to_frame(DatasetFile(self._file("frames", step)).read())

    def cores(self, step: int) -> rfcore.Cores:
        """The cores of a finished step."""
        return markers.mesh_to_cores(DatasetFile(self._file("cores", step)).read())

    def list_steps(self) -> None:
        """Write the .pvd file of each series, and drop steps that a longer input left behind."""
        for series in SERIES:
            files = {time: self._file(series, step) for step, time in enumerate(self.flow.times)}
            write_collection(self.path / f"{series}.pvd", files)
            for stale in set((self.path / series).iterdir()) - set(files.values()):
                stale.unlink()
