"""The default method on analytic flows: sizes, speeds, short lives, borders and walls.

python benchmarks/limits.py [--weights FILE]

Points and vectors are complex numbers, in cells and steps.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import rfcore

Field = Callable[[np.ndarray], np.ndarray]
STEPS = 13
MIDDLE = STEPS // 2
WEIGHTS: Path | None = None


def lamb_oseen(centre: complex, radius: float, speed: float = 1.0) -> Field:
    """A vortex whose speed peaks at ``speed``, ``radius`` from its centre."""

    def field(z: np.ndarray) -> np.ndarray:
        way = (z - centre) / radius
        squared = np.abs(way) ** 2 + 1e-12
        return np.asarray(1.39795j * speed * way * -np.expm1(-1.25643 * squared) / squared)

    return field


def find(
    unsteady: Callable[[np.ndarray, int], np.ndarray],
    size: complex,
    noise: float = 0.0,
    seed: int = 0,
) -> np.ndarray:
    """The cores at time 0, the middle step. ``noise`` is a share of the top speed."""
    y, x = np.indices((int(size.imag), int(size.real)))
    fields = np.array([unsteady(x + 1j * y, step - MIDDLE) for step in range(STEPS)])
    velocity = np.stack([fields.real, fields.imag], -1)
    velocity += np.random.default_rng(seed).normal(size=velocity.shape) * (
        noise * np.nanmax(np.abs(fields))
    )
    frame = rfcore.reference_frame(rfcore.Flow(velocity, (1, 1), dt=1), MIDDLE, weights=WEIGHTS)
    return np.asarray(rfcore.vortex_cores(frame).position @ (1, 1j))


def carried(field: Field, drift: complex) -> Callable[[np.ndarray, int], np.ndarray]:
    """A steady field in a stream."""
    return lambda z, time: field(z - drift * time) + drift


def miss(found: np.ndarray, true: complex) -> float:
    """The distance to the nearest core."""
    return float(np.abs(found - true).min(initial=np.inf))


def _interacting(
    parts: list[Field], centres: np.ndarray, stream: complex
) -> Callable[[np.ndarray, int], np.ndarray]:
    """Vortices that each move with the flow at their centre."""
    drifts = sum(part(centres) for part in parts) + stream
    moving = list(zip(parts, np.asarray(drifts), strict=True))
    return lambda z, time: np.asarray(
        sum(part(z - drift * time) for part, drift in moving) + stream
    )


def sizes() -> Iterator[str]:
    """Eight vortices of equal peak speed in one image."""
    radii = (2, 3, 5, 8, 13, 20, 30, 40)
    places = np.array(
        [30 + 30j, 70 + 35j, 115 + 30j, 170 + 40j, 240 + 45j, 330 + 70j, 280 + 200j, 100 + 180j]
    )
    yield "| Noise | " + " | ".join(f"r = {radius}" for radius in radii) + " | Other cores |"
    yield "|---" * 10 + "|"
    for noise in (0, 0.02, 0.05):
        misses, others = [], 0
        for seed in range(3):
            rng = np.random.default_rng(seed)
            centres = places + rng.uniform(-5, 5, 8) + 1j * rng.uniform(-5, 5, 8)
            senses = rng.choice([-1, 1], 8)
            parts = [lamb_oseen(*vortex) for vortex in zip(centres, radii, senses, strict=True)]
            found = find(_interacting(parts, centres, 0.7 + 0.3j), 400 + 290j, noise, seed)
            misses.append([miss(found, centre) for centre in centres])
            others += len(found) - int((np.array(misses[-1]) < np.maximum(radii, 3)).sum())
        yield (
            f"| {noise:.0%} | "
            + " | ".join(f"{x:.2f}" for x in np.max(misses, 0))
            + f" | {others} |"
        )


def speeds() -> Iterator[str]:
    """A vortex whose swirl is as fast as the stream that carries it."""
    drifts = (0.02, 0.1, 0.5, 2, 4, 8)
    yield "| Radius | Noise | " + " | ".join(f"{drift:g}" for drift in drifts) + " | Other cores |"
    yield "|---" * 9 + "|"
    for radius, noise in ((3, 0), (3, 0.05), (8, 0), (8, 0.05)):
        misses, others = np.zeros((3, len(drifts))), 0
        for seed, column in np.ndindex(misses.shape):
            centre, drift = 60.3 + 50.6j + seed * (0.3 + 0.4j), drifts[column] * np.exp(0.4j * seed)
            found = find(
                carried(lamb_oseen(centre, radius, abs(drift)), drift), 120 + 104j, noise, seed
            )
            misses[seed, column] = miss(found, centre)
            others += len(found) - int(misses[seed, column] < 3)
        yield (
            f"| {radius} | {noise:.0%} | "
            + " | ".join(f"{x:.2f}" for x in misses.max(0))
            + f" | {others} |"
        )


def short_lives() -> Iterator[str]:
    """A vortex of radius 5 that exists for a few steps, and the steps in which it is found."""
    yield "| Life, in steps | Noise | Steps found | Circulation in the middle step |"
    yield "|---" * 4 + "|"
    y, x = np.indices((64, 80))
    times = np.arange(25) - 12
    for life, noise in ((1, 0), (1, 0.05), (3, 0), (3, 0.05), (7, 0), (7, 0.05)):
        fields = np.array(
            [lamb_oseen(40 + 32j + t, 5, float(2 * abs(t) < life))(x + 1j * y) + 1 for t in times]
        )
        velocity = np.stack([fields.real, fields.imag], -1)
        velocity += np.random.default_rng(0).normal(scale=2 * noise, size=velocity.shape)
        tracks = rfcore.track(rfcore.Flow(velocity, (1, 1), times=times), weights=WEIGHTS)
        share = tracks.circulation[tracks.time == 0].sum() / (2 * np.pi * 5)
        yield f"| {life} | {noise:.0%} | {len(set(tracks.step))} | {share:.0%} |"


def _beside(kind: str, radius: float, drift: float, shift: float) -> tuple[np.ndarray, complex]:
    """The cores of a vortex 3 cells above an edge, and its true centre."""
    edge = 0 if kind == "border" else 16
    centre = 40 + shift + (edge + 3 + shift / 4) * 1j
    field = vortex = lamb_oseen(centre, radius)
    if kind == "wall":
        image = lamb_oseen(centre.conjugate() + 2j * edge, radius, -1)
        own = complex(image(np.array(centre)))
        field, drift = (lambda z: vortex(z) + image(z) - own), drift + own.real

    def unsteady(z: np.ndarray, time: int) -> np.ndarray:
        hidden = np.abs(z - (40 + 1j * edge - 10.1j)) < 10 if kind == "body" else z.imag < edge
        return np.where(hidden, complex(np.nan, np.nan), carried(field, drift)(z, time))

    return find(unsteady, 80 + 64j), centre


def edges() -> Iterator[str]:
    """A vortex 3 cells from an edge, on clean data. At a wall, its mirror image acts on it."""
    radii = (2, 3, 5, 8, 12)
    yield "| Edge | " + " | ".join(f"r = {radius}" for radius in radii) + " | Other cores |"
    yield "|---" * 7 + "|"
    for kind in ("border", "mask", "body", "wall"):
        cells, others = [], 0
        for radius in radii:
            if kind == "wall" and radius > 3:
                cells.append("")
                continue
            runs = [_beside(kind, radius, *case) for case in ((0, 0.1), (0.5, 0.45), (2, 0.8))]
            cells.append(f"{max(miss(*run) for run in runs):.2f}")
            others += sum(len(found) - (miss(found, true) < 3) for found, true in runs)
        yield f"| {kind} | {' | '.join(cells)} | {others} |"


def _past_cylinder(z: np.ndarray, thickness: float) -> np.ndarray:
    """Flow that sticks to a cylinder of radius 12, and leaves it without a wake."""

    def stream(z: np.ndarray) -> np.ndarray:
        distance = np.maximum(np.abs(z - (50 + 40j)), 12)
        return np.asarray(
            (z.imag - 40) * (1 - 144 / distance**2) * np.tanh((distance - 12) / thickness)
        )

    return (
        np.asarray(
            (stream(z + 0.01j) - stream(z - 0.01j)) - 1j * (stream(z + 0.01) - stream(z - 0.01))
        )
        / 0.02
    )


def walls() -> Iterator[str]:
    """False cores in layers 1.5, 3 and 8 cells thick, whose solid is masked or at rest."""
    flows: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
        "boundary layer at the border": lambda z, d: (
            np.tanh(z.imag / d / np.sqrt(0.5 + z.real / 100)) + 0j
        ),
        "oblique boundary layer": lambda z, d: (
            np.tanh(((z / (0.96 + 0.28j)).imag - 12).clip(0) / d) * (0.96 + 0.28j)
        ),
        "rim of a cylinder": _past_cylinder,
    }
    yield "| Flow | Clean | 2% noise | 5% noise |"
    yield "|---" * 4 + "|"
    for name, flow in flows.items():
        counts = [0, 0, 0]
        for (column, noise), thickness, masked in (
            (n, d, m)
            for n in enumerate((0, 0.02, 0.05))
            for d in (1.5, 3, 8)
            for m in (False, True)
        ):
            y, x = np.indices((80, 100))
            steady = flow(x + 1j * y, thickness)
            steady[(steady == 0) & masked] = complex(np.nan, np.nan)
            counts[column] += len(find(lambda z, time, steady=steady: steady, 100 + 80j, noise))  # type: ignore[misc]
        yield f"| {name} | {' | '.join(map(str, counts))} |"


def main() -> None:
    """Print the tables in Markdown. Distances are the largest of three runs, in cells."""
    global WEIGHTS
    tables = {table.__name__: table for table in (sizes, speeds, short_lives, edges, walls)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(tables), default=list(tables))
    options = parser.parse_args()
    WEIGHTS = options.weights
    for name in options.only:
        print(tables[name].__doc__, "", *tables[name](), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
