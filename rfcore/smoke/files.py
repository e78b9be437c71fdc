"""Reading coarse smoke from files, and writing fine smoke to them."""

from __future__ import annotations

import functools
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from rfcore.cluster import map_tasks
from rfcore.errors import InputError, MissingFileError
from rfcore.grid import Grid
from rfcore.io.paths import Source, find_files
from rfcore.io.recording import naming
from rfcore.io.vtk_files import DatasetFile, read_collection, write_collection, write_dataset
from rfcore.smoke.images import density_image, image_series
from rfcore.smoke.series import Smoke, array_grid, require_fields
from rfcore.times import resolve_times, stated_times

if TYPE_CHECKING:
    from rfcore.smoke.passes import Patches
    from rfcore.smoke.repository import Repository
    from rfcore.smoke.synthesis import Synthesis

NAME = "smoke"
RESULTS = (NAME, f"{NAME}.pvd")


def _read_arrays(path: Path, dt: float | None, density: str, velocity: str) -> Smoke:
    """The two arrays are unpacked to disk, so that only one step at a time is in memory."""
    folder = tempfile.TemporaryDirectory(prefix="rfcore-")
    names = (density, velocity)

    def load(step: int | slice) -> tuple[np.ndarray, np.ndarray]:
        first, second = (np.load(file, mmap_mode="r")[step] for file in files)
        return first, second

    weakref.finalize(load, folder.cleanup)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            for name in (*names, "spacing"):
                if name not in archive:
                    listing = ", ".join(archive.files)
                    raise InputError(f"There is no array {name!r}. The arrays are: {listing}.")
            spacing, origin, times = archive["spacing"], archive.get("origin"), archive.get("times")
        with zipfile.ZipFile(path) as members:
            files = [members.extract(f"{name}.npy", folder.name) for name in names]
        fields = require_fields(*load(slice(None)))[0]
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, KeyError, IndexError) as error:
        raise InputError(f"The file is damaged or is not a plain .npz archive: {error}") from error
    grid = array_grid(fields.shape[1:], spacing, origin)
    return Smoke.lazy(load, grid, resolve_times(len(fields), times, dt))


def step_files(source: Source) -> tuple[list[Path], list[float] | None]:
    """The file of each step, and the times that a collection gives them."""
    files = find_files(source)
    if len(files) > 1 or files[0].suffix.lower() not in (".pvd", ".series"):
        return files, None
    steps, times = read_collection(files[0])
    if max(map(len, steps)) > 1:
        raise InputError(f"{files[0]}: Each step must be one image, but has {len(steps[0])} parts.")
    for (file,) in steps:
        if not file.exists():
            raise MissingFileError(f"There is no file {file}.")
    order = np.argsort(times) if times else range(len(steps))
    return [steps[k][0] for k in order], times and sorted(times)


def read(
    source: Source,
    *,
    dt: float | None = None,
    density: str | None = None,
    velocity: str | None = None,
) -> Smoke:
    """Open a series of smoke lazily.

    Parameters
    ----------
    source
        A .pvd or .series file of images; a folder, glob or list of .vti or .vtk images; or an .npz
        file with the arrays density, velocity and spacing, and perhaps origin and times.
    dt
        The time between steps, where the files do not give it.
    density, velocity
        The names of the arrays. The velocity's components may be named as "U,V" or "U,V,W".
    """
    files, times = step_files(source)
    if len(files) == 1 and files[0].suffix.lower() == ".npz":
        with naming(files[0]):
            return _read_arrays(files[0], dt, density or "density", velocity or "velocity")
    if times is None and dt is None:
        own = []
        for file in files:
            with naming(file):
                own.append(DatasetFile(file).times())
        times = [time for (time,) in own] if all(len(time) == 1 for time in own) else None
    return image_series(
        lambda step: DatasetFile(files[step]).read(),
        files,
        stated_times(times),
        dt,
        density,
        velocity,
    )


def _file(folder: Path, step: int) -> Path:
    return folder / NAME / f"{NAME}_{step:05d}.vti"


def _write_step(folder: Path, step: int, density: np.ndarray, grid: Grid) -> None:
    """LZ4 halves the file at no cost in time. zlib would take half as long as the synthesis."""
    write_dataset(_file(folder, step), density_image(density, grid), compressor="LZ4")


@functools.lru_cache(maxsize=1)
def _worker_s_repository(path: Path, _modified: int, weights: Path, device: str) -> Repository:
    from rfcore.smoke.repository import Repository

    return Repository(path, weights=weights, device=device)


def _write_chunk(
    steps: dict[int, tuple[np.ndarray, Patches]],
    source: tuple[Path, int, Path, str],
    folder: Path,
    grid: Grid,
    scale: int,
) -> list[int]:
    from rfcore.smoke.rendering import render

    for step, (density, patches) in steps.items():
        fine = render(density, patches, _worker_s_repository(*source), scale)
        _write_step(folder, step, fine, grid)
    return list(steps)


def write_series(
    synthesis: Synthesis, folder: Path, *, workers: int | None = None, scheduler: Any = None
) -> None:
    """Write smoke.pvd and its images into a folder. Only the rendering is shared among workers."""
    folder, repository, steps = folder.resolve(), synthesis.repository, range(len(synthesis))
    modified = repository.path.stat().st_mtime_ns
    source = repository.path, modified, repository.weights, repository.device_name

    def task(chunk: Sequence[int]) -> Callable[[], list[int]]:
        given = {step: (synthesis.smoke[step].density, synthesis.patches(step)) for step in chunk}
        return functools.partial(
            _write_chunk, given, source, folder, synthesis.grid, synthesis.scale
        )

    with tqdm(
        None, "Adding detail", len(steps), unit="step", disable=None, leave=False
    ) as progress:
        if workers is None and scheduler is None:
            for step, fine in enumerate(synthesis):
                _write_step(folder, step, fine, synthesis.grid)
                progress.update()
        else:
            for done in map_tasks(task, steps, scheduler, workers, heavy=True, longest=8):
                progress.update(len(done))
    files = {time: _file(folder, step) for step, time in enumerate(synthesis.times)}
    write_collection(folder / f"{NAME}.pvd", files)
