"""Write under a temporary name, so that a failure leaves nothing half written."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rfcore.errors import InputError


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Give a draft path that replaces ``path`` when the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".rfcore-") as folder:
        draft = Path(folder, path.name)
        yield draft
        draft.replace(path)


@contextmanager
def staged_folder(folder: Path, names: Sequence[str], overwrite: bool) -> Iterator[Path]:
    """Give a draft folder whose entries ``names`` move into ``folder`` if the block succeeds.

    Other entries of ``folder`` are left alone.
    """
    folder = folder.resolve()
    home = next(place for place in (folder, *folder.parents) if place.exists())
    if not home.is_dir():
        raise InputError(f"Cannot write to {folder}, since {home} is a file.")
    taken = [name for name in names if (folder / name).exists()]
    if taken and not overwrite:
        raise InputError(
            f"{folder} already holds {', '.join(taken)}. Choose another folder, or add --overwrite."
        )
    with tempfile.TemporaryDirectory(dir=home, prefix=".rfcore-") as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        yield draft
        folder.mkdir(parents=True, exist_ok=True)
        for name in taken:
            (folder / name).rename(Path(scratch, name))
        for entry in draft.iterdir():
            entry.rename(folder / entry.name)
