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


def require_room(folder: Path, names: Sequence[str], overwrite: bool) -> Path:
    """Raise unless ``names`` may be written in a folder. Returns its nearest existing ancestor."""
    folder = folder.resolve()
    home = next(place for place in (folder, *folder.parents) if place.exists())
    if not home.is_dir():
        raise InputError(f"Cannot write to {folder}, since {home} is a file.")
    taken = [name for name in names if (folder / name).exists()]
    if taken and not overwrite:
        raise InputError(
            f"{folder} already holds {', '.join(taken)}. Choose another folder, or add --overwrite."
        )
    return home


def publish(draft: Path, folder: Path, names: Sequence[str]) -> None:
    """Replace the entries ``names`` of a folder by those of a draft. Others are left alone."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".rfcore-") as earlier:
        for name in names:
            if (folder / name).exists():
                (folder / name).rename(Path(earlier, name))
        for name in names:
            if (draft / name).exists():
                (draft / name).rename(folder / name)


@contextmanager
def staged_folder(folder: Path, names: Sequence[str], overwrite: bool) -> Iterator[Path]:
    """Give a draft folder whose entries ``names`` move into ``folder`` if the block succeeds."""
    home = require_room(folder, names, overwrite)
    with tempfile.TemporaryDirectory(dir=home, prefix=".rfcore-") as draft:
        yield Path(draft)
        publish(
            Path(draft),
            folder,
            [*names, *(entry.name for entry in Path(draft).iterdir() if entry.name not in names)],
        )
