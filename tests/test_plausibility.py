"""Data that contradicts its time step, its units or its axes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import analytic
import rfcore
from files import write_npz
from rfcore import units
from rfcore.plausibility import measure, require_plausible


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda v: v, {"dt": 0.0008}, r"pattern moves 0.\d+ cells.*time step near 0.[78]"),
        (lambda v: v / 1000, {}, "mm beside m/s"),
        (lambda v: v * 1000, {}, "mm beside m/s"),
        (lambda v: v * [1, -1], {}, "--flip-v"),
        (lambda v: v[::-1], {}, "against the flow"),
    ],
)
def test_contradictions_stop_the_reading(tmp_path, street, change, options, message):
    path = write_npz(tmp_path / "flow.npz", street, velocity=change(np.array(list(street))))
    with pytest.raises(rfcore.InputError, match=message):
        rfcore.read(path, **options)
    assert len(rfcore.read(path, check=False, **options)) == 8


def test_the_remedies(tmp_path, street):
    velocity = np.array(list(street))
    path = write_npz(tmp_path / "flow.npz", street, velocity=velocity * [1e-3, -1e-3], times=None)
    options = {"flip_v": True, "length_unit": "mm", "velocity_unit": "m/s"}
    with pytest.raises(rfcore.InputError, match=r"unit is s. .* roughly 0.[78]"):
        rfcore.read(path, **options)
    np.testing.assert_allclose(list(rfcore.read(path, dt=0.8, **options)), velocity, rtol=1e-5)


@settings(max_examples=150)
@given(
    drift=st.sampled_from([0, 0.003, 0.05, 1, 4, 9]),
    speed=st.sampled_from([0.02, 0.5, 5, 100]),
    noise=st.sampled_from([0, 0.03, 0.3, 3]),
    radius=st.floats(2, 15),
    kind=st.sampled_from(["vortex", "lattice", "source", "unrelated"]),
)
def test_true_flows_pass(drift, speed, noise, radius, kind):
    def lattice(z):
        x, y = z.real / radius, z.imag / radius
        return speed * (np.sin(x) * np.cos(y) - 1j * np.cos(x) * np.sin(y))

    vortex = analytic.lamb_oseen(radius, speed)
    field = {"lattice": lattice, "source": lambda z: 1j * vortex(z)}.get(kind, vortex)
    times = [0, 5, 2] if kind == "unrelated" else range(3)
    velocity = analytic.velocities(field, analytic.Motion(velocity=drift * (0.8 + 0.6j)), times)
    velocity += np.random.default_rng(1).normal(scale=noise * speed, size=velocity.shape)
    grid = rfcore.Grid((64, 80), (1, 1), (0, 0))
    motion = measure(velocity.astype(np.float32), grid)
    require_plausible(motion, 1.0, grid)
    assert motion.fluid >= 0


@pytest.mark.parametrize(
    "name",
    [
        "m/s",
        "M/S",
        "m s-1",
        "m.s-1",
        "m s**-1",
        "m s^-1",
        "meters per second",
        "metre second-1",
        "ms-1",
    ],
)
def test_spellings_of_a_speed(name):
    assert units.speed_unit(name) == ("m", "s")
