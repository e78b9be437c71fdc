"""Messages between the filters and their worker: a line of JSON, then the bytes of its arrays."""

from __future__ import annotations

import dataclasses
import json
from typing import IO, Any

import numpy as np

from rfcore.frames.basis import RIGID, Basis
from rfcore.frames.frame import Frame, later
from rfcore.grid import Grid
from rfcore.units import Units
from rfcore.vortices.results import Cores, Tracks

_RECORDS = {kind.__name__: kind for kind in (Units, Grid, Basis, Frame, Cores, Tracks)}


def send(stream: IO[bytes], message: dict[str, Any]) -> None:
    """Write a message, which may hold arrays and rfcore's results."""
    arrays: list[np.ndarray] = []

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray):
            # The axes travel in their order in memory, which needs no copy.
            order = np.argsort(np.negative(value.strides), kind="stable")
            arrays.append(np.asarray(value.transpose(order), order="C"))
            axes = np.argsort(order).tolist()
            return {"$array": value.dtype.str, "shape": arrays[-1].shape, "axes": axes}
        names = [field.name for field in dataclasses.fields(value)]
        if isinstance(value, Frame) and value.basis.rigid:
            names.remove("coefficients")
        fields = {name: getattr(value, name) for name in names}
        return {"$record": type(value).__name__, **fields}

    stream.write(json.dumps(message, default=encode).encode() + b"\n")
    for array in arrays:
        stream.write(array.reshape(-1).view(np.uint8).data)
    stream.flush()


def receive(stream: Any) -> dict[str, Any]:
    """Read a message from a buffered binary stream. Raises EOFError if the other side is gone."""

    def decode(fields: dict[str, Any]) -> Any:
        if "$array" in fields:
            array = np.empty(fields["shape"], fields["$array"])
            if stream.readinto(array.reshape(-1).view(np.uint8)) < array.nbytes:
                raise EOFError
            return array.transpose(fields["axes"])
        if fields.get("$record") == "Frame":
            fields.setdefault("coefficients", later(lambda: RIGID.of_rigid(fields["parameters"])))
        return _RECORDS[fields.pop("$record")](**fields) if "$record" in fields else fields

    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    return dict(json.loads(line, object_hook=decode))
