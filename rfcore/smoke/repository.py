"""Stored fine smoke: tracks of patches, and an index of their descriptors."""

from __future__ import annotations

import os
from pathlib import Path

import torch
from scipy.spatial import KDTree
from torch import Tensor

from rfcore.devices import choose_device
from rfcore.errors import RepositoryError
from rfcore.memory import keep_freed_memory
from rfcore.smoke.archive import Archive
from rfcore.smoke.descriptors import edges, load_descriptors, weights_path
from rfcore.weights import state_checksum

# The index searches so many principal components for so many neighbours, which may be farther than
# the true ones by at most this share. That is fast, and the edges choose among them anyway.
COMPONENTS, SHORTLIST, SLACK = 16, 32, 5.0
# Vectors of unit length are stored in bytes, times this.
VECTOR_SCALE = 127
SPARE_BYTES = 2**27


class Repository:
    """A file from `build_repository`. Its descriptors are read at once, its tracks when needed.

    A track is the detail that one cage saw in ``length`` steps of a fine simulation. A patch id is
    ``track * length + step``; a fraction lies between two steps.

    Parameters
    ----------
    path
        The file.
    weights
        The descriptor networks that it was built with, if not the bundled ones.
    device
        "auto", "cpu", "cuda" or "cuda:N".
    dimensions
        If given, the file must have these.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        weights: str | os.PathLike[str] | None = None,
        device: str = "auto",
        dimensions: int | None = None,
    ) -> None:
        self.path, self.device = Path(path).expanduser().resolve(), choose_device(device)
        self.device_name = device
        keep_freed_memory(SPARE_BYTES)
        self._archive = Archive(self.path)
        header = self._archive.header
        self.dimensions: int = header["dimensions"]
        self.require_dimensions(dimensions or self.dimensions)
        self.length: int = header["length"]
        # The steps over which a patch fades in or out.
        self.fade: int = header["fade"]
        self.weights = weights_path(self.dimensions, weights).resolve()
        self.network = load_descriptors(self.weights, self.dimensions, self.device)
        if state_checksum(self.network) != header["weights"]:
            raise RepositoryError(
                f"{self.path} was made with other weights than {self.weights}. Give those as "
                "weights (--weights), or build it again with `rfcore smoke repository`."
            )
        self._descriptors = self._read("descriptors")
        # The ticks of the flow's clock in one step of each track.
        self.pace = self._read("pace")
        self._held: dict[int, Tensor] = {}

        # Of each track, the steps at which a patch may start.
        stored = self._read("edges")
        steps = self.fade + torch.arange(stored.shape[1], device=self.device)
        firsts = self.length * torch.arange(len(stored), device=self.device)
        self._starts, self._edges = (firsts[:, None] + steps).flatten(), stored.flatten(0, 1)
        known = self.descriptors(self._starts)
        self._principal = torch.linalg.eigh(known.T.cov(correction=0))[1][:, -COMPONENTS:]
        self._index = KDTree((known @ self._principal).cpu().numpy(), leafsize=32)

    def _read(self, name: str) -> Tensor:
        return torch.from_numpy(self._archive[name]).to(self.device)

    def __len__(self) -> int:
        return len(self.pace)

    def __repr__(self) -> str:
        return f"<Repository: {len(self)} tracks of {self.length} steps in {self.dimensions}D>"

    def require_dimensions(self, dimensions: int) -> None:
        """Raise unless the repository suits smoke of this dimension."""
        if dimensions != self.dimensions:
            raise RepositoryError(
                f"{self.path} holds {self.dimensions}D patches, but the smoke is {dimensions}D."
            )

    def descriptors(self, ids: Tensor) -> Tensor:
        """The descriptors of patches."""
        return self._descriptors[ids.round().long()] / VECTOR_SCALE

    def match(self, seen: Tensor) -> tuple[Tensor, Tensor]:
        """For some `views`, the ids of the best patches, and how well their edges agree.

        Of the patches with about the nearest descriptors, the best is the one that lies best.
        """
        wanted = (self.network.describe(seen) @ self._principal).cpu().numpy()
        ranks = range(1, min(SHORTLIST, len(self._starts)) + 1)
        hits = torch.from_numpy(self._index.query(wanted, ranks, eps=SLACK)[1]).to(self.device)
        agreement = (self._edges[hits].float() @ edges(seen)[..., None])[..., 0] / VECTOR_SCALE
        agreement, best = agreement.max(1)
        return self._starts[hits.gather(1, best[:, None])[:, 0]], agreement

    def keep_only(self, ids: Tensor) -> None:
        """Free the tracks that these patches do not show. The next step shows mostly the same."""
        tracks = set((ids // self.length).long().tolist())
        self._held = {track: held for track, held in self._held.items() if track in tracks}

    def detail(self, ids: Tensor) -> Tensor:
        """The detail ``[n, 1, side, ...]`` of patches, as a share of the coarse range nearby."""
        tracks, steps = (ids // self.length).long().tolist(), ids % self.length
        earlier = steps.floor().clamp(max=self.length - 2)
        # Another thread may free tracks meanwhile.
        held = self._held.copy()
        held |= {track: self._read(f"tracks/{track}") for track in set(tracks) - held.keys()}
        self._held = held
        starts = zip(tracks, earlier.long().tolist(), strict=True)
        pairs = torch.stack([held[track][step : step + 2] for track, step in starts])
        later = (steps - earlier).float().view(-1, *[1] * (self.dimensions + 1))
        blocks = pairs[:, :1].float().lerp_(pairs[:, 1:].float(), later)
        return blocks.mul_(self._archive.header["unit"])
