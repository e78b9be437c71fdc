"""The wider classes of frames, each on a flow that it can make steady."""

import numpy as np
import pytest
from scipy.linalg import expm

import rfcore
from analytic import Motion, moving, pairs, points, together, vatistas
from rfcore.defaults import INVARIANCES

CENTRE, DRIFT = np.array([38.3, 30.6]), np.array([0.5, 0.2])
PATTERN = vatistas(7, stretch=1.4)
# The observer's gradient.
RATES = {
    "translation": np.zeros((2, 2)),
    "objective": np.array([[0, -0.03], [0.03, 0]]),
    "similarity": np.array([[0.03, -0.01], [0.01, 0.03]]),
    "affine": np.array([[0.01, 0.05], [0, -0.02]]),
}
BEND = 0.002


def deformed(invariance, pattern=PATTERN):
    """A vortex that is carried, turned, grown, sheared or bent. Step 3 is at time 0."""
    steps = []
    for t in range(-3, 4):
        offset = pairs(points()) - CENTRE - DRIFT * t
        if invariance == "displacement":
            x, y = np.moveaxis(offset, -1, 0)
            seen = pattern(x - BEND * t * y**2 + 1j * y)
            steps.append(pairs(seen + BEND * (2 * t * y * seen.imag + y**2)) + DRIFT)
        else:
            matrix = expm(RATES[invariance] * t)
            seen = pairs(pattern(offset @ np.linalg.inv(matrix).T @ [1, 1j]))
            steps.append(seen @ matrix.T + offset @ RATES[invariance].T + DRIFT)
    return rfcore.Flow(np.array(steps), (1, 1), times=range(-3, 4))


NEAR = abs(points() - CENTRE @ [1, 1j]) < 10
NARROWER = {
    "objective": "translation",
    "similarity": "objective",
    "affine": "similarity",
    "displacement": "affine",
}


@pytest.mark.parametrize("invariance", INVARIANCES)
def test_each_class_makes_its_own_flow_steady(invariance, method):
    flow = deformed(invariance)

    def residual(name):
        frame = rfcore.reference_frame(flow, 3, method, invariance=name)
        return rfcore.time_partial_residual(flow, frame)[NEAR].mean()

    unsteady = np.linalg.norm(flow[4] - flow[2], axis=-1)[NEAR].mean() / 2
    assert residual(invariance) < 0.03 * unsteady
    if invariance in NARROWER:
        assert residual(invariance) < residual(NARROWER[invariance]) / 2
    tracks = rfcore.track(flow, method, invariance=invariance)
    assert tracks.lengths.tolist() == [7]
    np.testing.assert_allclose(tracks.position[3], CENTRE, atol=0.25)


def test_coefficients_hold_the_observer_and_parameters_its_rigid_part():
    # A lone vortex would not show an observer who flows along its streamlines.
    flow = deformed("affine", together(PATTERN, vatistas(6, -1, 9 + 7j)))
    frame = rfcore.reference_frame(flow, 3, "linear", invariance="affine")
    assert (frame.invariance, frame.coefficients.shape) == ("affine", (64, 80, 12))
    np.testing.assert_allclose(
        frame.coefficients[31, 38, 2:6], RATES["affine"].T.ravel(), atol=3e-3
    )
    np.testing.assert_allclose(frame.parameters[31, 38, 0], -0.025, atol=3e-3)
    np.testing.assert_array_equal(frame.parameters[..., 2:], frame.coefficients[..., [0, 1, 6, 7]])


@pytest.mark.parametrize("order", [2, 3, 4])
def test_displacement_coefficients_are_taylor_coefficients_in_the_input_s_units(order):
    flow = deformed("displacement")
    scaled = rfcore.Flow(np.array(list(flow)) * 1e-3 / 5, (1e-3, 1e-3), times=5 * flow.times)
    frame = rfcore.reference_frame(
        scaled, 3, "linear", invariance="displacement", order=order, radius=12
    )
    assert frame.coefficients.shape[-1] == 2 * (order + 1) * (order + 2)
    np.testing.assert_allclose(frame.coefficients[31, 38, 10], BEND / 1e-3 / 5, rtol=0.15)


@pytest.mark.parametrize("invariance", INVARIANCES)
def test_masks_and_calm_give_finite_frames(invariance, method):
    velocity = np.array(list(moving(PATTERN, Motion(), range(3))))
    velocity[:, :, 55:] = 1
    velocity[:, 5:25, 5:25] = np.nan
    velocity[:, 14:16, 14:17] = 1
    frame = rfcore.reference_frame(
        rfcore.Flow(velocity, (1, 1), dt=1), 1, method, invariance=invariance
    )
    assert (np.isfinite(frame.coefficients) == np.isfinite(velocity[1, ..., :1])).all()


def test_the_class_survives_the_way_through_pyvista():
    flow = deformed("similarity")
    frame = rfcore.reference_frame(flow, 3, invariance="similarity")
    image = rfcore.pv.reference_frame(flow, 3, invariance="similarity")
    np.testing.assert_array_equal(image["FrameCoefficients"], frame.coefficients.reshape(-1, 8))
    residual = image.rfcore.time_partial_residual(flow)["Residual"]
    np.testing.assert_array_equal(residual, rfcore.time_partial_residual(flow, frame).ravel())
