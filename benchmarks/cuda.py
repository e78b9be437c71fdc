"""The CUDA tests, and then the speed on the GPU. It needs only torch, numpy, scipy and pytest.

python benchmarks/cuda.py [--device cpu --quick]
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import json
import os
import sys
import time
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch

ROOT = Path(__file__).resolve().parents[1]
# The method, width, height and steps of a series, and the goal for a step in ms.
SERIES = (("cnn", 640, 80, 512, 1), ("cnn", 4096, 4096, 16, 60), ("patch-cnn", 640, 80, 16, 30))


@contextlib.contextmanager
def _safe_open(path: Path, _framework: str) -> Iterator[Any]:
    content = Path(path).read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    notes = header.pop("__metadata__")

    def get_tensor(name: str) -> torch.Tensor:
        entry = header[name]
        values = content[slice(*(start + offset for offset in entry["data_offsets"]))]
        kind = {"F16": "<f2", "I64": "<i8"}[entry["dtype"]]
        return torch.tensor(np.frombuffer(values, kind).reshape(entry["shape"]))

    yield types.SimpleNamespace(metadata=lambda: notes, keys=header.keys, get_tensor=get_tensor)


def _stand_in_for_safetensors() -> None:
    """Enough of it to read the bundled weights, on a machine where nothing can be installed."""
    module = types.ModuleType("safetensors")
    vars(module).update(safe_open=_safe_open, SafetensorError=ValueError, save=None)
    sys.modules["safetensors"] = sys.modules["safetensors.torch"] = module


def benchmark(device: str, quick: bool) -> None:
    """Print the time of a step over a series in the host's memory, after one run to warm up."""
    import rfcore
    from flows import in_memory, lattice_flow, print_heads, print_row

    stages = {
        "Frames, ms": lambda frame: None,
        "With their velocity fetched": lambda frame: frame.velocity,
        "With their cores": rfcore.vortex_cores,
    }
    print(f"\n{'A CPU' if device == 'cpu' else torch.cuda.get_device_name(device)}")
    print_heads("Method", "Grid", "Goal, ms", *stages)
    for method, width, height, steps, goal in SERIES:
        width, height, steps = (32, 24, 3) if quick else (width, height, steps)
        flow, figures = in_memory(lattice_flow(width, height, steps)), []
        for stage in (stages["Frames, ms"], *stages.values()):
            start = time.perf_counter()
            for frame in rfcore.reference_frames(flow, method, device=device):
                stage(frame)
            if device != "cpu":
                torch.cuda.synchronize(device)
            figures.append(f"{(time.perf_counter() - start) / steps * 1e3:.2f}")
        print_row(method, f"{width} x {height}", goal, *figures[1:])


def main() -> int:
    """Returns the status of the tests."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--quick", action="store_true", help="time tiny series")
    options = parser.parse_args()
    if options.device != "cpu" and not torch.cuda.is_available():
        sys.exit("torch finds no GPU.")
    if importlib.util.find_spec("safetensors") is None:
        _stand_in_for_safetensors()
    sys.path.insert(0, str(ROOT))
    os.environ["RFCORE_TEST_DEVICE"] = options.device
    status = pytest.main([str(ROOT / "tests/test_cuda.py"), "-q", "--noconftest"])
    benchmark(options.device, options.quick)
    return int(status)


if __name__ == "__main__":
    sys.exit(main())
