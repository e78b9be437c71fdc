"""Making repositories: from fine simulations, and the default one."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import torch
from tqdm import tqdm

from rfcore.devices import choose_device
from rfcore.errors import InputError
from rfcore.smoke.archive import FORMAT_VERSION
from rfcore.smoke.descriptors import load_descriptors, weights_path
from rfcore.smoke.moments import Moment, Moments
from rfcore.smoke.recording import LENGTH, record
from rfcore.smoke.repository import Repository
from rfcore.smoke.scenes import SHAPES, Scene
from rfcore.smoke.series import Smoke
from rfcore.smoke.settings import FACTOR, REPOSITORY_SCENES
from rfcore.smoke.simulation import scene_series
from rfcore.weights import state_checksum

PathLike = str | os.PathLike[str]
STEPS = 80
# A patch must fit into a fine simulation.
SMALLEST = 8 * FACTOR


def _bundled_runs(dimensions: int, count: int, device: torch.device) -> Iterator[Smoke]:
    for seed in range(count):
        scene = Scene(SHAPES[dimensions], "repository", seed, device=device)
        yield scene_series(scene, STEPS, fine=True)


def _require_fine(simulations: Sequence[Smoke], dimensions: int | None) -> int:
    found = {smoke.dimensions for smoke in simulations} | ({dimensions} if dimensions else set())
    if len(found) != 1:
        raise InputError("A repository needs fine simulations that are all 2D or all 3D.")
    for smoke in simulations:
        if min(smoke.grid.shape) < SMALLEST or len(smoke) < LENGTH:
            raise InputError(
                f"A fine simulation needs at least {SMALLEST} cells along each axis and {LENGTH} "
                f"steps, but one is {smoke!r}."
            )
    return found.pop()


def _moments(smoke: Smoke, device: torch.device, progress: tqdm) -> Iterator[tuple[Moment, float]]:
    moments = Moments(smoke, device)
    whole_blocks = (slice(None), *(slice(count - count % FACTOR) for count in smoke.grid.shape))
    for step in range(len(smoke)):
        moment, steps = moments[step]
        yield Moment(*(field[whole_blocks] for field in moment)), steps
        progress.update()


def build_repository(
    path: PathLike,
    simulations: Smoke | Sequence[Smoke] | None = None,
    *,
    dimensions: int | None = None,
    scenes: int | None = None,
    weights: PathLike | None = None,
    device: str = "auto",
    check: bool = True,
    overwrite: bool = False,
) -> Repository:
    """Store the detail of fine smoke in a file, and open it.

    Parameters
    ----------
    simulations
        Your own fine simulations. Without them, the bundled scenes are simulated.
    dimensions, scenes
        For the bundled scenes: 2 or 3, and how many.
    weights
        Descriptor networks from ``rfcore train``, in place of the bundled ones.
    check
        Refuse simulations whose smoke does not move as their velocity says.
    """
    path, place = Path(path).expanduser(), choose_device(device)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'repository.zip'}.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or add --overwrite.")
    runs: Iterable[Smoke]
    if simulations is None:
        if dimensions not in SHAPES or (scenes is not None and scenes < 1):
            raise InputError("The bundled scenes need dimensions of 2 or 3, and at least 1 scene.")
        count = scenes or REPOSITORY_SCENES[dimensions]
        runs, total, check = _bundled_runs(dimensions, count, place), count * STEPS, False
    else:
        if scenes is not None:
            raise InputError("Give either your own simulations or a number of scenes, not both.")
        runs = [simulations] if isinstance(simulations, Smoke) else list(simulations)
        dimensions, total = _require_fine(runs, dimensions), sum(map(len, runs))
    network = load_descriptors(weights_path(dimensions, weights), dimensions, place)
    with tqdm(None, "Storing patches", total, unit="step", disable=None, leave=False) as progress:
        record(path, (_moments(smoke, place, progress) for smoke in runs), network, check=check)
    return Repository(path, weights=weights, device=device)


def cache_folder() -> Path:
    """Where the default repositories are kept."""
    shared = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "rfcore"
    return Path(os.environ.get("RFCORE_CACHE") or shared).expanduser()


def default_path(dimensions: int, weights: PathLike | None) -> Path:
    """The file of the bundled scenes' repository, whether or not it has been built."""
    network = load_descriptors(weights_path(dimensions, weights), dimensions, torch.device("cpu"))
    return cache_folder() / f"smoke-{dimensions}d-{FORMAT_VERSION}-{state_checksum(network)}.zip"


def building_note(dimensions: int, weights: PathLike | None) -> str | None:
    """What to tell the user before the default repository is built, or None if it exists."""
    path = default_path(dimensions, weights)
    wait = {2: "about a minute", 3: "about five minutes"}[dimensions]
    return None if path.exists() else f"Building {path}. This is done once, and takes {wait}."


def open_repository(
    repository: Repository | PathLike | None, dimensions: int, weights: PathLike | None, device: str
) -> Repository:
    """A repository for smoke of some dimension. The default one is built at its first use."""
    if repository is None:
        repository = default_path(dimensions, weights)
        if note := building_note(dimensions, weights):
            logging.getLogger("rfcore").warning(note)
            return build_repository(
                repository, dimensions=dimensions, weights=weights, device=device, overwrite=True
            )
    if not isinstance(repository, Repository):
        return Repository(repository, weights=weights, device=device, dimensions=dimensions)
    repository.require_dimensions(dimensions)
    return repository
