"""The weights format: safetensors, with the kind of model and a format version in its header."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar, cast

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from rfcore.errors import MissingFileError, WeightsError
from rfcore.io.staging import staged_file

FORMAT_VERSION = 1
_Network = TypeVar("_Network", bound=nn.Module)


def write_tensors(path: Path, kind: str, tensors: Mapping[str, Tensor], **notes: str) -> None:
    """Save tensors atomically."""
    header = {"rfcore_format": str(FORMAT_VERSION), "kind": kind, **notes}
    content = save({name: value.cpu().contiguous() for name, value in tensors.items()}, header)
    with staged_file(path) as draft:
        draft.write_bytes(content)


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and notes of a file, which must be of the given kind."""
    if not path.is_file():
        raise MissingFileError(f"The weights file {path} does not exist.")
    try:
        with safe_open(path, "pt") as file:
            notes = file.metadata() or {}
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise WeightsError(f"{path} is damaged or not a safetensors file: {error}") from error
    if notes.get("kind") != kind:
        raise WeightsError(
            f"{path} is not an rfcore file of the kind {kind!r}, but {notes.get('kind')!r}."
        )
    if notes.get("rfcore_format") != str(FORMAT_VERSION):
        raise WeightsError(
            f"{path} has weights format {notes.get('rfcore_format')}, but this rfcore reads "
            f"format {FORMAT_VERSION}. Upgrade rfcore."
        )
    return tensors, notes


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    total = 0
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].cpu().flatten().view(torch.uint8).numpy().data, total)
    return f"{total:08x}"


def state_checksum(network: nn.Module) -> str:
    """What tells one set of weights from another, in whichever file they are."""
    return _checksum({name: value.half() for name, value in network.state_dict().items()})


def save_weights(path: Path, kind: str, state: Mapping[str, Tensor], **notes: str) -> None:
    """Save a network's state in half precision, with a checksum."""
    halves = {
        name: value.half() if value.is_floating_point() else value for name, value in state.items()
    }
    write_tensors(path, kind, halves, crc32=_checksum(halves), **notes)


def load_weights(path: Path, kind: str, network: nn.Module) -> None:
    """Fill a network from a file that `save_weights` wrote."""
    tensors, notes = read_tensors(path, kind)
    if notes.get("crc32") != _checksum(tensors):
        raise WeightsError(f"{path} is damaged: its checksum does not match its weights.")
    expected = {name: value.shape for name, value in network.state_dict().items()}
    if {name: value.shape for name, value in tensors.items()} != expected:
        raise WeightsError(f"The weights in {path} do not fit the {kind} network.")
    network.load_state_dict(tensors, assign=True)
    network.float()


@functools.lru_cache(maxsize=3)
def _cached_network(
    path: Path,
    _modified: int | None,
    kind: str,
    make: Callable[[], nn.Module],
    device: torch.device,
) -> nn.Module:
    # Random starting weights would use up numbers of the caller's seeded generator.
    with torch.random.fork_rng([]):
        network = make()
    load_weights(path, kind, network)
    return network.to(device).eval().requires_grad_(False)


def load_network(
    path: Path, kind: str, make: Callable[[], _Network], device: torch.device
) -> _Network:
    """A network that is ready to use. A file is read again only when it has changed."""
    modified = path.stat().st_mtime_ns if path.exists() else None
    return cast(_Network, _cached_network(path.resolve(), modified, kind, make, device))
