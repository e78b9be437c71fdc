"""``rfcore smoke``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rfcore.errors import InputError
from rfcore.io.paths import find_files
from rfcore.io.staging import staged_folder
from rfcore.smoke import files


def _reading(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options.pop(name) for name in ("dt", "density", "velocity")}


def upres(
    inputs: list[str],
    out: Path,
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Write the fine version of a coarse series."""
    doomed = {(out / name).resolve() for name in files.RESULTS}
    for path in map(Path.resolve, [*find_files(inputs), *files.step_files(inputs)[0]]):
        if doomed & {path, *path.parents}:
            raise InputError(f"The results would replace the input {path}. Choose another folder.")
    with staged_folder(out, files.RESULTS, overwrite) as folder:
        smoke = files.read(inputs, **_reading(options))
        from rfcore.smoke.synthesis import Synthesis

        synthesis = Synthesis(smoke, **options)
        files.write_series(synthesis, folder, workers=workers, scheduler=scheduler)
    print(f"{len(synthesis)} steps of {synthesis.grid}\nFor ParaView: {out / files.RESULTS[1]}")


def repository(inputs: list[str], out: Path, dimensions: int | None, **options: Any) -> None:
    """Build a repository from the user's fine simulations, or from the bundled scenes."""
    from rfcore.smoke.building import build_repository

    reading = _reading(options)
    if out.resolve() in {file.resolve() for name in inputs for file in find_files(name)}:
        raise InputError(f"The repository would replace the input {out}. Choose another name.")
    simulations = [files.read(name, **reading) for name in inputs] or None
    dimensions = dimensions or (None if inputs else 2)
    built = build_repository(out, simulations, dimensions=dimensions, **options)
    size = out.stat().st_size / 1e6
    print(f"Wrote {len(built):,} tracks of {built.dimensions}D patches to {out} ({size:.0f} MB)")


def demo(out: Path, overwrite: bool, **options: Any) -> None:
    """Simulate coarse smoke, add detail, and draw both."""
    from rfcore.smoke.demo import RESULTS, write_demo

    with staged_folder(out, RESULTS, overwrite) as folder:
        write_demo(folder, **options)
    print(f"Animation: {out / 'smoke.gif'}\nFor ParaView: {out / files.RESULTS[1]}")
