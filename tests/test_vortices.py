"""The properties of cores, and their tracks."""

import dataclasses
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import analytic
import rfcore
from analytic import Motion, lamb_oseen, moving
from rfcore.io.markers import cores_to_mesh, mesh_to_cores
from rfcore.resources import SAMPLE_DATA
from rfcore.vortices import matching
from rfcore.vortices.results import PROPERTIES
from rfcore.vortices.zeros import turning_zeros

GRID = rfcore.Grid((100, 100), (1, 1), (0, 0))


def cores_at(time, positions, drifts, senses=1):
    position = np.array(positions, dtype=float).reshape(-1, 2)
    ones = np.ones(len(position))
    drift = np.broadcast_to(drifts, position.shape) * 1.0
    sense = (ones * senses).astype(int)
    sizes = dict.fromkeys(("swirl", "confidence", "peak_speed", "ellipticity", "uncertainty"), ones)
    sizes |= {
        "radius": 3 * ones,
        "outline": np.full((len(ones), 24), 3.0),
        "circulation": sense * ones,
    }
    return rfcore.Cores(
        position=position, sense=sense, drift=drift, **sizes, grid=GRID, step=time, time=time
    )


@pytest.mark.parametrize("sense", [1, -1])
def test_properties_of_a_lamb_oseen_vortex(sense, method):
    frame = rfcore.reference_frame(moving(lamb_oseen(8, sense)), 4, method)
    cores = rfcore.vortex_cores(frame)
    np.testing.assert_allclose(frame.vorticity[31, 34], 2 * sense * cores.swirl[0], rtol=0.06)
    assert cores.sense.tolist() == [sense]
    np.testing.assert_allclose(cores.radius, 8, rtol=0.04)
    np.testing.assert_allclose(cores.circulation, sense * 2 * np.pi * 8, rtol=0.04)
    np.testing.assert_allclose(cores.swirl, 1.39795 * 1.25643 / 8, rtol=0.06)
    np.testing.assert_allclose(cores.drift, [[0.9, 0.3]], atol=0.02)
    assert 0.9 < cores.confidence[0] <= 1


def test_a_stream_past_a_vortex_at_the_border_adds_no_circulation(method):
    def field(z):
        return lamb_oseen()(z) - 1.5 * (1 - np.exp(-((np.abs(z) / 25) ** 4)))

    cores = rfcore.vortex_cores(
        rfcore.reference_frame(moving(field, Motion(36 + 3.3j, 1)), 4, method)
    )
    nearest = np.abs(cores.position @ [1, 1j] - (40 + 3.3j)).argmin()
    np.testing.assert_allclose(cores.circulation[nearest], 2 * np.pi * 5, rtol=0.06)


@pytest.mark.parametrize(
    ("speed", "motion"), [(0.1, Motion()), (1, Motion(acceleration=0.15 - 0.1j))]
)
def test_a_round_vortex_s_swirl_is_not_taken_for_the_frame_s(speed, motion):
    tracks = rfcore.track(moving(lamb_oseen(5, speed), motion))
    np.testing.assert_allclose(tracks.swirl, speed * 1.39795 * 1.25643 / 5, rtol=0.08)


def test_each_core_is_a_zero_of_the_steady_velocity():
    frame = rfcore.reference_frame(analytic.street(noise=0.1), 4)
    cores = rfcore.vortex_cores(frame)
    assert len(cores) == 4
    for x, y in cores.position.astype(int):
        corners = frame.velocity[y : y + 2, x : x + 2].reshape(4, 2)
        assert (corners.min(0) <= 0).all()
        assert (corners.max(0) >= 0).all()


@given(x=st.floats(0.5, 8), y=st.floats(0.5, 6) | st.integers(1, 6), way=st.sampled_from([1j, -1j]))
def test_a_centre_is_found_once_and_a_saddle_never(x, y, way):
    z = analytic.points((8, 10)) - complex(x, y)
    np.testing.assert_allclose(turning_zeros(analytic.pairs(way * z)), [[x, y]], atol=1e-6)
    assert len(turning_zeros(analytic.pairs(way * z.conj()))) == 0


def test_tracks_of_a_street(street, method):
    table = rfcore.track(street, method).to_dataframe()
    assert list(table.columns[:5]) == ["track", "time", "x", "y", "circulation"]
    assert table.groupby("track").size().tolist() == [8] * 4
    k = table.track
    np.testing.assert_allclose(table.x, 14.2 + 18 * k + table.time, atol=1)
    np.testing.assert_array_equal(np.sign(table.circulation), (-1) ** k)


def test_noise_does_not_change_the_tracks_of_the_sample():
    clean, noisy = (
        rfcore.track(rfcore.read(SAMPLE_DATA / f"street_{name}.pvd"))
        .to_dataframe()
        .query("x > 0.9")
        for name in ("clean", "noisy")
    )
    assert noisy.track.nunique() == clean.track.nunique() >= 10
    clean, noisy = (
        table.query("x > 1.15 and step == 6").sort_values("x") for table in (clean, noisy)
    )
    np.testing.assert_allclose(noisy[["x", "y"]], clean[["x", "y"]], atol=1.5 * 0.0125)


def test_a_round_vortex_in_a_rotating_frame_is_alone():
    tracks = rfcore.track(moving(lamb_oseen(), Motion(spin=-0.05)))
    assert tracks.lengths.tolist() == [9]


def test_vortices_that_pass_each_other_keep_their_tracks():
    steps = [cores_at(t, [(6 * t, 50), (33 - 6 * t, 52)], [(6, 0), (-6, 0)]) for t in range(6)]
    tracks = rfcore.link(steps)
    assert tracks.position[:, 1].tolist() == [50] * 6 + [52] * 6


def test_gaps_are_bridged_up_to_the_limit_and_senses_never_mix():
    steps = [cores_at(t, [] if t in (2, 3) else [(2 * t, 5)], (2, 0)) for t in range(6)]
    tracks = rfcore.link(steps)
    assert tracks.interpolated.tolist() == [False, False, True, True, False, False]
    assert tracks.position[:, 0].tolist() == [0, 2, 4, 6, 8, 10]
    assert rfcore.link(steps, max_gap=1).lengths.tolist() == [2, 2]
    opposed = [cores_at(0, [(5, 5)], (0, 0), 1), cores_at(1, [(5, 5)], (0, 0), -1)]
    assert rfcore.link(opposed).lengths.tolist() == [1, 1]


@given(seed=st.integers(0, 2**32))
def test_linking_keeps_every_core_and_gives_a_track_one_core_a_step(seed):
    rng = np.random.default_rng(seed)
    steps = [cores_at(t, rng.uniform(0, 20, (rng.integers(12), 2)), (1, 0)) for t in range(6)]
    table = rfcore.link(steps).to_dataframe()
    assert (table.groupby("track").step.diff().dropna() == 1).all()
    assert sorted(table.x[~table.interpolated]) == sorted(
        x for cores in steps for x in cores.position[:, 0]
    )
    assert not table.duplicated(["track", "time"]).any()


def test_faint_candidates_carry_on_a_track_but_start_none():
    def with_faint(time, sure, faint):
        weak = cores_at(time, faint, (2, 0))
        rows = {name: getattr(weak, name) for name in PROPERTIES}
        return dataclasses.replace(cores_at(time, sure, (2, 0)), faint=rows)

    steps = [
        with_faint(t, [(2 * t, 5)] * (t < 4), [(2 * t, 50)] + [(2 * t, 5)] * (t >= 4))
        for t in range(7)
    ]
    for cores in (steps, [mesh_to_cores(cores_to_mesh(step)) for step in steps]):
        tracks = rfcore.link(cores)
        assert tracks.position.tolist() == [[2 * t, 5] for t in range(7)]
        assert tracks.region.tolist() == [1, 1, 1, 1, 0, 0, 0]
        assert not tracks.interpolated.any()


def test_link_refuses_steps_out_of_order():
    with pytest.raises(rfcore.InputError, match="order of time"):
        rfcore.link([cores_at(1, [], (0, 0)), cores_at(0, [], (0, 0))])


@given(seed=st.integers(0, 2**32), count=st.integers(0, 120))
def test_matching_in_groups_is_the_cheapest_matching(seed, count):
    rng = np.random.default_rng(seed)
    old, new = np.divmod(rng.choice(60 * 70, count, replace=False), 70)
    table = np.ones((60, 70))
    table[old, new] = rng.random(count)
    with mock.patch.object(matching, "GROUP_PAIRS", 5):
        rows, columns = matching._cheapest_pairs(old, new, table[old, new], table.shape)
    assert len(set(rows)) == len(set(columns)) == len(rows)
    best = (1 - table[linear_sum_assignment(table)]).sum()
    assert (1 - table[rows, columns]).sum() == pytest.approx(best)
