"""Flows with known answers. Points and vectors are complex numbers; one cell is one length."""

from dataclasses import dataclass

import numpy as np

import rfcore


def lamb_oseen(radius=5.0, speed=1.0, centre=0j):
    """A round vortex whose swirling speed peaks at `speed`, at the distance `radius`."""

    def field(z):
        squared = np.abs(z - centre) ** 2 / radius**2 + 1e-12
        return (
            1j * (z - centre) / radius * speed * 1.39795 * -np.expm1(-1.25643 * squared) / squared
        )

    return field


def vatistas(radius=5.0, speed=1.0, centre=0j, stretch=1.0):
    """Vatistas's n = 2 vortex, stretched along x into an ellipse."""

    def field(z):
        x, y = (z - centre).real / radius / stretch, (z - centre).imag / radius
        return speed * np.sqrt(2 / (1 + (x * x + y * y) ** 2)) * (-y * stretch + 1j * x)

    return field


def together(*fields):
    return lambda z: sum(field(z) for field in fields)


@dataclass(frozen=True)
class Motion:
    """How a steady pattern is carried: its origin's path, and its rotation about that origin."""

    start: complex = 30.3 + 29.6j
    velocity: complex = 0.9 + 0.3j
    acceleration: complex = 0j
    spin: float = 0.0

    def position(self, t, point=0j):
        path = self.start + self.velocity * t + self.acceleration * t**2 / 2
        return path + point * np.exp(1j * self.spin * t)

    def observer(self, z, t):
        return self.velocity + self.acceleration * t + 1j * self.spin * (z - self.position(t))


def points(shape=(64, 80), spacing=(1.0, 1.0)):
    y, x = np.indices(shape)
    return x * spacing[0] + 1j * y * spacing[1]


def pairs(values):
    return np.stack([np.real(values), np.imag(values)], -1)


def velocities(field, motion, times, shape=(64, 80), spacing=(1.0, 1.0)):
    z, steps = points(shape, spacing), []
    for t in times:
        heading = np.exp(1j * motion.spin * t)
        steps.append(heading * field((z - motion.position(t)) / heading) + motion.observer(z, t))
    return pairs(np.array(steps))


def moving(field, motion=None, times=range(9), shape=(64, 80), spacing=(1.0, 1.0), noise=0.0):
    """A steady field in motion, as a Flow. `noise` is a standard deviation."""
    velocity = velocities(field, motion or Motion(), times, shape, spacing)
    velocity += np.random.default_rng(0).normal(scale=noise, size=velocity.shape)
    return rfcore.Flow(velocity, spacing=spacing, times=list(times))


def street(times=range(8), shape=(48, 96), noise=0.0):
    """Four vortices of alternating sense in a stream that is faster than their swirl."""
    field = together(*(vatistas(4, 0.4 * (-1) ** k, 18 * k + 7j * (-1) ** k) for k in range(4)))
    return moving(field, Motion(14.2 + 23.4j, 1.0), times, shape, noise=noise)


def eddies(shape=(300, 420), times=range(7), spacing=(1.0, 1.0), noise=0.02):
    """Scattered vortices of many sizes, drifting past a mask, as `velocity[t, y, x, 2]`."""
    rng, corner = np.random.default_rng(5), points(shape, spacing)[-1, -1]
    centres = rng.random(40) * corner.real + 1j * rng.random(40) * corner.imag
    sizes = zip(rng.uniform(3, 12, 40), rng.choice([-0.8, 0.6], 40), centres, strict=True)
    field = together(*(vatistas(*size, stretch=1.2) for size in sizes))
    velocity = velocities(field, Motion(0j), times, shape, spacing)
    velocity += rng.normal(scale=noise, size=velocity.shape)
    velocity[:, abs(points(shape) - 0.45 * points(shape)[-1, -1]) < 0.15 * min(shape)] = np.nan
    return velocity.astype(np.float32)


def assert_same_frame(frame, expected, speeds=1e-4, cells=0.01):
    """To shares of the top speed, and with the same cores."""
    top = np.nanmax(np.abs(expected.flow_velocity))
    for name in ("velocity", "flow_velocity"):
        np.testing.assert_allclose(getattr(frame, name), getattr(expected, name), 0, speeds * top)
    found, true = (f.grid.to_cells(rfcore.vortex_cores(f).position) for f in (frame, expected))
    np.testing.assert_allclose(found, true, 0, cells)
