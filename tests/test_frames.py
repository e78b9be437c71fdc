"""Both methods, on flows whose frames and cores are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import rfcore
from analytic import Motion, lamb_oseen, moving, pairs, points, street, vatistas, velocities
from rfcore.frames.estimation import FrameEstimator

ELLIPSE = vatistas(stretch=1.6)
MOTIONS = {
    "still": Motion(30 + 30j, 0),
    "translating": Motion(),
    "accelerating": Motion(velocity=0.5, acceleration=0.06 - 0.05j),
    "rotating": Motion(spin=0.05),
}


def misses(flow, motion, method):
    """The distance of each step's one core from the vortex."""
    cores = [rfcore.vortex_cores(frame) for frame in rfcore.reference_frames(flow, method)]
    assert [len(found) for found in cores] == [1] * len(flow)
    return np.array([abs(c.position[0] @ [1, 1j] - motion.position(c.time)) for c in cores])


@pytest.mark.parametrize("name", MOTIONS)
def test_core_is_found_at_every_step_from_any_frame(name, method):
    distances = misses(moving(ELLIPSE, MOTIONS[name]), MOTIONS[name], method)
    assert distances[1:-1].max() < 0.2
    assert distances.max() < 0.35


@pytest.mark.parametrize("name", MOTIONS)
def test_parameters_are_the_true_observer(name, method):
    motion, z = MOTIONS[name], points()
    frame = rfcore.reference_frame(moving(ELLIPSE, motion), 4, method)
    rate = (motion.observer(z, 4.001) - motion.observer(z, 3.999)) / 0.002
    truth = np.dstack(
        [np.full(z.shape, motion.spin), 0 * z.real, pairs(motion.observer(z, 4)), pairs(rate)]
    )
    near = abs(z - motion.position(4)) < 8
    error = np.abs(frame.parameters - truth)[near].mean(0)
    np.testing.assert_array_less(error, [0.008, 0.003, 0.04, 0.04, 0.01, 0.01])


@pytest.mark.parametrize(
    "grid",
    [
        {"times": [0, 1]},
        {"times": [0, 0.4, 1.5, 2, 3.2, 3.3, 4.4]},
        {"spacing": (1, 2), "shape": (32, 80)},
        {"spacing": (2, 0.5), "shape": (128, 40)},
        {"spacing": (0.25, 2), "shape": (32, 250)},
        {"shape": (45, 53)},
    ],
    ids=["two-steps", "uneven-times", "tall-cells", "wide-cells", "longest-cells", "odd-shape"],
)
def test_unusual_sampling(grid, method):
    assert misses(moving(lamb_oseen(8), **grid), Motion(), method).max() < 0.2


def test_vortex_near_the_border(method):
    motion = Motion(30 + 3.2j, 1)
    assert misses(moving(lamb_oseen(), motion), motion, method).max() < 0.3


@pytest.mark.parametrize(("radius", "speed"), [(2.5, 1), (20, 1), (5, 200), (5, 0.2)])
def test_sizes_and_strengths(radius, speed, method):
    motion = Motion(50.2 + 47.7j, 0.5)
    flow = moving(lamb_oseen(radius, speed), motion, range(5), (96, 104))
    assert misses(flow, motion, method).max() < 0.05 * max(radius, 4)


@pytest.mark.parametrize("drift", [0.02, 8])
def test_default_follows_any_motion(drift):
    motion = Motion(8.3 + 30.4j, drift)
    assert misses(moving(lamb_oseen(4, max(drift / 4, 0.1)), motion), motion, "cnn").max() < 0.3


def test_vortices_of_all_sizes_in_one_image_are_each_found_once():
    centres, radii = np.array([25.2 + 30j, 75 + 28.4j, 35.6 + 120j, 190 + 90.3j]), [2, 5, 14, 40]
    parts = [lamb_oseen(r, s, c) for r, s, c in zip(radii, [1, -1, -1, 1], centres, strict=True)]
    drifts, z = sum(part(centres) for part in parts), points((180, 280))
    steps = [sum(p(z - d * t) for p, d in zip(parts, drifts, strict=True)) for t in range(-3, 4)]
    cores = rfcore.vortex_cores(rfcore.reference_frame(rfcore.Flow(pairs(steps), (1, 1), dt=1), 3))
    np.testing.assert_allclose(np.sort(cores.position @ [1, 1j]), np.sort(centres), atol=0.5)


def test_a_brief_vortex_is_neither_lost_nor_echoed():
    steps = [lamb_oseen(5, float(abs(t) < 2), 40 + 32j + t)(points()) + 1 for t in range(-8, 9)]
    tracks = rfcore.track(rfcore.Flow(pairs(steps), (1, 1), dt=1))
    assert tracks.step.tolist() == [7, 8, 9]
    np.testing.assert_allclose(tracks.circulation[1], 2 * np.pi * 5, rtol=0.15)


def test_default_withstands_noise_and_outliers():
    clean = velocities(lamb_oseen(), Motion(), range(9))
    rng = np.random.default_rng(1)
    noisy = clean + rng.normal(scale=0.15, size=clean.shape)
    spurious = rng.random(clean.shape[:3]) < 0.02
    noisy[spurious] = rng.uniform(-3, 3, (spurious.sum(), 2))
    flow = rfcore.Flow(noisy, (1, 1), dt=1)
    assert misses(flow, Motion(), "cnn").max() < 0.5
    assert np.abs(rfcore.reference_frame(flow, 4).flow_velocity - clean[4]).mean() < 0.02


def test_real_divergence_is_kept():
    def source(z):
        return 1j * lamb_oseen(8, 0.5)(z)

    frame = rfcore.reference_frame(moving(source, noise=0.02), 4)
    assert np.abs(frame.flow_velocity - moving(source)[4]).mean() < 0.012


@pytest.mark.parametrize("noise", [0, 0.03])
@pytest.mark.parametrize(
    "field",
    [
        lambda z: 0 * z,
        lambda z: 0.05 * z.imag,
        lambda z: 0.05 * z.conj(),
        lambda z: np.tanh(z.imag / 3),
        lambda z: np.tanh(z.imag.clip(0) / 3),
    ],
    ids=["uniform", "shear", "saddle", "shear-layer", "boundary-layer"],
)
def test_flows_without_a_vortex(field, noise, method):
    for motion in (MOTIONS["still"], MOTIONS["translating"]):
        flow = moving(field, motion, range(5), noise=noise)
        frames = list(rfcore.reference_frames(flow, method))
        assert all(np.isfinite(frame.parameters).all() for frame in frames)
        assert sum(len(rfcore.vortex_cores(frame)) for frame in frames) == 0


@pytest.mark.parametrize("steps", [2, 9])
@pytest.mark.parametrize("size", [0.01, 1, 100])
def test_pure_noise_has_no_vortex(steps, size, method):
    noise = np.random.default_rng(steps).normal(scale=size, size=(steps, 96, 128, 2))
    assert len(rfcore.track(rfcore.Flow(noise, (1, 1), dt=1), method)) == 0


def test_smooth_noise_has_no_vortex():
    noise = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=(13, 96, 128, 2)), (0, 2.5, 2.5, 0)
    )
    assert len(rfcore.track(rfcore.Flow(noise + 0.3, (1, 1), dt=1))) == 0


def test_masked_points_stay_nan_and_all_others_get_a_result(method):
    velocity = velocities(lamb_oseen(), Motion(), range(7))
    velocity[:, abs(points() - (46 + 31j)) < 6] = np.nan
    velocity[:, 10:13, 10:13] = np.nan
    velocity[:, 11, 11] = 1  # an island of one point
    velocity[np.random.default_rng(0).random(velocity.shape[:3]) < 0.01, 0] = np.inf
    velocity[:, 28:34, 29:38] = velocities(lamb_oseen(), Motion(), range(7))[:, 28:34, 29:38]
    flow = rfcore.Flow(velocity, (1, 1), dt=1)
    for frame in rfcore.reference_frames(flow, method):
        masked = ~np.isfinite(velocity[frame.step]).all(-1, keepdims=True)
        assert (np.isfinite(frame.parameters) != masked).all()
        assert (np.isfinite(frame.velocity) != masked).all()
        assert (np.isfinite(frame.vorticity) != masked[..., 0]).all()
    assert misses(flow, Motion(), method).max() < 0.3


def test_a_mask_holds_no_core(method):
    velocity = velocities(lamb_oseen(8), MOTIONS["still"], range(5))
    velocity[:, abs(points() - (30 + 30j)) < 4] = np.nan
    tracks = rfcore.track(rfcore.Flow(velocity, (1, 1), dt=1), method)
    assert len(tracks) == 0


def test_an_empty_step_is_bridged(method):
    velocity = velocities(lamb_oseen(), Motion(), range(10))
    velocity[3:7] = np.nan
    tracks = rfcore.track(rfcore.Flow(velocity, (1, 1), dt=1), method)
    assert tracks.step[tracks.interpolated].tolist() == [3, 4, 5, 6]
    assert tracks.lengths.tolist() == [10]
    np.testing.assert_allclose(tracks.position @ [1, 1j], Motion().position(tracks.time), atol=0.3)


@pytest.mark.parametrize("method", ["cnn", "linear"])
@given(length=st.floats(-6, 6), time=st.floats(-6, 6), far=st.floats(-1e7, 1e7))
def test_units_and_origin_change_nothing(method, length, time, far):
    length, time = 10**length, 10**time
    flow = street(range(4), noise=0.01)
    velocity = np.array(list(flow), dtype=float) * length / time
    scaled = rfcore.Flow(velocity, (length, length), (far * length,) * 2, (flow.times + far) * time)
    plain, other = (rfcore.reference_frame(f, 1, method) for f in (flow, scaled))
    np.testing.assert_allclose(other.velocity * time / length, plain.velocity, atol=2e-3)
    plain, other = rfcore.vortex_cores(plain), rfcore.vortex_cores(other)
    assert len(plain) >= 3
    np.testing.assert_allclose(other.position / length - far, plain.position, atol=0.01)
    np.testing.assert_allclose(other.circulation * time / length**2, plain.circulation, rtol=1e-2)
    np.testing.assert_allclose(other.swirl * time, plain.swirl, rtol=1e-2)


def test_a_descending_axis_is_the_same_flow(method):
    flow = moving(ELLIPSE)
    flipped = rfcore.Flow(np.array(list(flow))[:, ::-1], (1, -1), (0, 63), flow.times)
    up, down = (rfcore.vortex_cores(rfcore.reference_frame(f, 4, method)) for f in (flow, flipped))
    np.testing.assert_allclose(down.position, up.position, atol=0.05)
    np.testing.assert_allclose(down.circulation, up.circulation, rtol=0.02)


def test_a_frame_does_not_depend_on_the_steps_asked_before(street, method):
    estimator = FrameEstimator(street, method)
    for step in (5, 0, 7, 6, 5):
        alone = rfcore.reference_frame(street, step, method)
        np.testing.assert_array_equal(estimator.frame(step).parameters, alone.parameters)


def test_a_series_reads_each_step_once(method):
    flow, reads = street(range(20), (24, 32)), []
    counted = rfcore.Flow.lazy(lambda step: reads.append(step) or flow[step], flow.grid, flow.times)
    assert [frame.step for frame in rfcore.reference_frames(counted, method)] == list(range(20))
    assert reads == list(range(20))


def test_residual_is_small_in_the_frame_and_judges_another_flow():
    clean, noisy = moving(ELLIPSE), moving(ELLIPSE, noise=0.1)
    unsteady = np.linalg.norm(clean[5] - clean[3], axis=-1).mean() / 2
    linear, cnn = (
        rfcore.time_partial_residual(clean, rfcore.reference_frame(noisy, 4, method)).mean()
        for method in ("linear", "cnn")
    )
    exact = rfcore.time_partial_residual(clean, rfcore.reference_frame(clean, 4, "linear")).mean()
    assert exact < 0.03 * unsteady
    assert cnn < linear / 3
    with pytest.raises(rfcore.InputError, match="no step at the frame's time"):
        rfcore.time_partial_residual(
            moving(ELLIPSE, times=[0, 1]), rfcore.reference_frame(clean, 4)
        )
    with pytest.raises(rfcore.InputError, match="grid"):
        rfcore.time_partial_residual(street(), rfcore.reference_frame(clean, 4))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": 8}, "from 0 to 7"),
        ({"step": 1.5}, "whole number"),
        ({"method": "magic"}, "Unknown method"),
        ({"radius": 0}, "radius"),
        ({"invariance": "galilean"}, "Unknown invariance"),
        ({"invariance": "displacement", "order": 9}, "order"),
        ({"invariance": "displacement", "radius": 1}, "too few points"),
        ({"device": "tpu"}, "Unknown device"),
        ({"device": "cuda:99"}, "no device"),
        ({"method": "linear", "weights": "a"}, "no weights"),
    ],
)
def test_bad_options(street, options, message):
    with pytest.raises(rfcore.RfcoreError, match=message):
        rfcore.reference_frame(street, **{"step": 0, **options})


def test_cells_too_long_for_the_network_are_refused():
    with pytest.raises(rfcore.InputError, match="factor of 8"):
        rfcore.reference_frame(moving(ELLIPSE, spacing=(1, 9)), 0)


@pytest.mark.parametrize("method", ["cnn", "linear"])
@settings(max_examples=60)
@given(
    shape=st.tuples(st.integers(2, 4), st.integers(3, 40), st.integers(3, 40)),
    dy=st.sampled_from([1, -1, 0.2, 3]),
    masked=st.sampled_from([0, 0.05, 0.6]),
    speed=st.floats(-8, 4),
    seed=st.integers(0, 2**32),
)
def test_any_small_flow_gets_a_finite_result(method, shape, dy, masked, speed, seed):
    rng = np.random.default_rng(seed)
    velocity = rng.normal(size=(*shape, 2)).cumsum(1).cumsum(2) * 10**speed
    velocity[:, 1:][rng.random(shape)[:, 1:] < masked] = np.nan
    flow = rfcore.Flow(velocity, (1, dy), times=rng.uniform(0.01, 2, shape[0]).cumsum())
    frames = list(rfcore.reference_frames(flow, method))
    for frame, field in zip(frames, velocity, strict=True):
        assert (np.isfinite(frame.parameters) == np.isfinite(field[..., :1])).all()
    table = rfcore.link(map(rfcore.vortex_cores, frames)).to_dataframe()
    assert np.isfinite(table.drop(columns="uncertainty").to_numpy(float)).all()
