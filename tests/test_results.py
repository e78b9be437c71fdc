"""The properties of vortices, their lives, and the files that they are saved in."""

import numpy as np
import pandas as pd
import pytest
import pyvista as pv
import xarray as xr

import analytic
import exports
import rfcore
from analytic import Motion, lamb_oseen, moving, pairs, points, vatistas

PROFILES = {
    "lamb-oseen": lamb_oseen,
    "vatistas-1": lambda radius: lambda z: 2j * z / radius / (1 + abs(z / radius) ** 2),
    "vatistas-2": vatistas,
}


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("radius", [3, 6, 14])
@pytest.mark.parametrize(("noise", "tolerance"), [(0, 0.03), (0.05, 0.1)])
def test_radius_and_circulation(profile, radius, noise, tolerance):
    # The top speed is 2, so this is 5% noise.
    flow = moving(PROFILES[profile](radius), Motion(36.3 + 38.6j), shape=(80, 88), noise=2 * noise)
    cores = rfcore.vortex_cores(rfcore.reference_frame(flow, 4))
    expected = [[radius], [2 * np.pi * radius], [1]]
    np.testing.assert_allclose(
        [cores.radius, cores.circulation, cores.peak_speed], expected, rtol=tolerance
    )


def test_the_boundary_of_an_ellipse_is_its_streamline_and_holds_its_region(method):
    velocity = analytic.velocities(vatistas(6, stretch=1.6), Motion(), range(5))
    velocity[:, 34:36, 36:38] = np.nan
    frame = rfcore.reference_frame(rfcore.Flow(velocity, (1, 1), dt=1), 2, method)
    whole = rfcore.reference_frame(moving(vatistas(6, stretch=1.6), times=range(5)), 2, method)
    cores = rfcore.vortex_cores(whole)
    np.testing.assert_allclose(cores.ellipticity, 1 - 1 / 1.6, atol=0.01)

    def size(z):
        z = z - Motion().position(2)
        return np.hypot(z.real / 1.6, z.imag) * 1.6**0.5 / cores.radius[0]

    np.testing.assert_allclose(size(cores.boundary[0] @ [1, 1j]), 1, atol=0.02)
    regions = rfcore.vortex_regions(frame, cores)
    sure = abs(size(points()) - 1) > 0.03
    np.testing.assert_array_equal(
        regions[sure], ((size(points()) < 1) & np.isfinite(frame.vorticity))[sure]
    )


def test_a_small_vortex_within_a_wide_one_keeps_its_own_size():
    field = analytic.together(lamb_oseen(3, 0.4), lamb_oseen(25))
    flow = moving(field, Motion(50.3 + 48.6j), shape=(100, 104))
    assert 3 < rfcore.vortex_cores(rfcore.reference_frame(flow, 4)).radius[0] < 7


def pair(gaps, turn, strengths=(1, 0.7)):
    """Two like vortices that circle each other at the given distances, in a stream."""
    steps = []
    for time, gap in enumerate(gaps):
        arm = gap / 2 * np.exp(1j * turn * time)
        z = points((64, 80)) - (30 + 32j + 0.5 * time)
        field = lamb_oseen(3.5, strengths[0])(z - arm) + lamb_oseen(3.5, strengths[1])(z + arm)
        steps.append(pairs(field + 0.5))
    return rfcore.Flow(np.array(steps), (1, 1), dt=1)


def test_close_vortices_that_circle_each_other_are_not_swapped():
    # At this rate, each is carried by the other.
    tracks = rfcore.track(pair([10] * 40, 2 * 1.398 * 3.5 / 100, (1, 1)))
    assert tracks.lengths.tolist() == [40, 40]
    arms = (tracks.position @ [1, 1j] - (30 + 32j + 0.5 * tracks.time)).reshape(2, 40)
    np.testing.assert_allclose(np.angle(arms[:, 1:] / arms[:, :-1]), 0.098, atol=0.08)
    assert (tracks.merged_into == -1).all()


def test_a_merger_is_recorded_and_the_stronger_vortex_lives_on():
    summary = rfcore.track(pair(np.linspace(13, -2, 30).clip(0), 0.09)).summary()
    survivor, victim = (row for _, row in summary.sort_values("steps", ascending=False).iterrows())
    assert (survivor.steps, survivor.death, survivor.birth_x > 30) == (30, "present", True)
    assert (victim.birth, victim.death, victim.merged_into) == ("present", "merged", survivor.track)


def test_births_and_deaths():
    def field(time):
        brief = np.clip(1.2 - abs(time - 12) / 5, 0, 1)
        z = points((64, 60)) - 2 * time
        return lamb_oseen(4, brief)(z - (6 + 48j)) + lamb_oseen(4, -1)(z + 7 - 14j) + 2

    flow = rfcore.Flow(pairs(np.array([field(time) for time in range(40)])), (1, 1), dt=1)
    summary = rfcore.track(flow).summary().sort_values("sense")
    assert summary[["birth", "death"]].to_numpy().tolist() == [
        ["entered", "left"],
        ["formed", "faded"],
    ]


def test_an_empty_result_is_explained(caplog):
    noise = np.random.default_rng(0).normal(size=(3, 40, 40, 2))
    tracks = rfcore.track(rfcore.Flow(noise, (1, 1), dt=1), "linear")
    tally = tracks.tally
    assert tally["candidates"] == tally["not swirling"] + tally["low confidence"] > 20
    assert f"{tally['low confidence']} were below the minimum confidence" in caplog.text


def test_exports(tmp_path):
    data = exports.eddy(np.arange(10, 22, 0.25), np.arange(36, 44, 0.25), (16.1, 40.1))
    tracks = rfcore.track(rfcore.read(data))
    for suffix in ("csv", "nc", "vtp"):
        tracks.save(tmp_path / f"tracks.{suffix}")
    table = pd.read_csv(tmp_path / "tracks.csv", parse_dates=["date"])
    np.testing.assert_array_equal(table.date, data.time)
    np.testing.assert_allclose(pv.read(tmp_path / "tracks.vtp")["PeakSpeed"], table.peak_speed)
    with xr.open_dataset(tmp_path / "tracks.nc") as saved:
        assert saved.attrs["featureType"] == "trajectory"
        assert saved.track.attrs["cf_role"] == "trajectory_id"
        assert saved.row_size.values.tolist() == [
            saved.sizes[saved.row_size.attrs["sample_dimension"]]
        ]
        assert (saved.radius.units, saved.longitude.units) == ("m", "degrees_east")
        np.testing.assert_array_equal(saved.time, data.time)
        np.testing.assert_allclose(saved.boundary_latitude, tracks.boundary[..., 1])
    with pytest.raises(rfcore.InputError, match="overwrite"):
        tracks.save(tmp_path / "tracks.csv")
    with pytest.raises(rfcore.InputError, match=r"\.csv, \.nc or \.vtp"):
        tracks.save(tmp_path / "tracks.xlsx")
