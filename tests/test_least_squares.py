"""The window sums against a direct solution of the definition."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import rfcore
from analytic import street
from rfcore.frames import least_squares
from rfcore.frames.derivatives import Derivatives
from rfcore.frames.filters import box_sum

seeds = st.integers(0, 2**32)


def turn(vectors):
    return np.stack([-vectors[..., 1], vectors[..., 0]], -1)


def equations(v, v_x, v_y, v_t, offset):
    """r = matrix @ (ω, α, w, a) + v_t, for points at `offset` from the window's centre."""
    spin = v_x * turn(offset)[:, :1] + v_y * turn(offset)[:, 1:] - turn(v)
    push = np.broadcast_to(-np.eye(2)[:, None], (2, *v.shape))
    return np.stack([spin, -turn(offset), v_x, v_y, *push], -1).reshape(-1, 6), v_t.ravel()


@given(seed=seeds, radius=st.integers(2, 30), dy=st.floats(0.3, 3))
def test_solution_and_residual_match_lstsq(seed, radius, dy):
    rng = np.random.default_rng(seed)
    parts, valid = rng.normal(size=(4, 2, 17, 23)), rng.random((17, 23)) > 0.1
    flow, mask = Derivatives(*torch.tensor(parts)), torch.tensor(valid)
    fitted = least_squares.fit_observers(flow, mask, (1, dy), radius)
    sums = least_squares.WindowSums(flow, mask, (1, dy), least_squares.Windows(radius))
    trial = rng.normal(size=(6, 17, 23))
    y, x = np.indices(valid.shape)
    for j, i in ((0, 0), (8, 11), (16, 5)):
        inside = valid & (abs(x - i) <= radius) & (abs(y - j) <= radius)
        offset = np.stack([x - i, (y - j) * dy], -1)[inside]
        matrix, v_t = equations(*parts[:, :, inside].transpose(0, 2, 1), offset)
        np.testing.assert_allclose(fitted[:, j, i], np.linalg.lstsq(matrix, -v_t)[0], atol=1e-5)
        mean_square = ((matrix @ trial[:, j, i] + v_t) ** 2).sum() / inside.sum()
        np.testing.assert_allclose(sums.mean_square(torch.tensor(trial))[j, i], mean_square)


@given(seed=seeds, radius=st.integers(0, 12), height=st.integers(1, 9))
def test_box_sum(seed, radius, height):
    image, size = np.random.default_rng(seed).normal(size=(height, 11)), 2 * radius + 1
    expected = ndimage.uniform_filter(image, size, mode="constant") * size**2
    np.testing.assert_allclose(box_sum(torch.tensor(image), radius), expected, atol=1e-9)


def test_tiles_give_the_untiled_result(monkeypatch):
    flow = street(shape=(100, 150), noise=0.01)
    whole = rfcore.reference_frame(flow, 3, "linear", radius=2)
    monkeypatch.setattr(least_squares, "TILE", 32)
    tiled = rfcore.reference_frame(flow, 3, "linear", radius=2)
    np.testing.assert_allclose(tiled.parameters, whole.parameters, atol=1e-5)


def test_a_singular_system_gives_the_observer_at_rest():
    flow = rfcore.Flow(np.ones((3, 20, 20, 2)), (1, 1), dt=1)
    assert np.abs(rfcore.reference_frame(flow, 1, "linear").parameters).max() < 1e-6
