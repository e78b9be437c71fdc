"""The window sums against a direct solution of the definition."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import rfcore
from analytic import street
from rfcore.defaults import INVARIANCES
from rfcore.frames import observers
from rfcore.frames.basis import Basis
from rfcore.frames.derivatives import Derivatives
from rfcore.frames.geometry import Geometry
from rfcore.frames.least_squares import WindowSums
from rfcore.frames.tiles import cover, whole
from rfcore.frames.windows import Tile

seeds = st.integers(0, 2**32)
BASES = [*map(Basis, INVARIANCES), Basis("displacement", 4)]


def equations(basis, v, v_x, v_y, x, y):
    """The matrix in r = matrix @ coefficients + v_t, for points (x, y) from the window's centre."""

    def value(field, x, y):
        return np.stack(
            [
                sum((f * x**a * y**b for (k, a, b), f in field.items() if k == c), 0 * x)
                for c in (0, 1)
            ],
            -1,
        )

    steady, change = [], []
    for field in basis.fields:
        u = value(field, x, y)
        along_v = value(field, x + 1e-20j * v[:, 0], y + 1e-20j * v[:, 1]).imag * 1e20
        steady.append(v_x * u[:, :1] + v_y * u[:, 1:] - along_v)
        change.append(-u)
    return np.stack(steady + change, -1).reshape(2 * len(x), -1)


@pytest.mark.parametrize("basis", BASES, ids=lambda basis: f"{basis.invariance}-{basis.order}")
@given(seed=seeds, radius=st.integers(7, 30), dy=st.floats(0.5, 2))
def test_solution_and_residual_match_lstsq(basis, seed, radius, dy):
    rng = np.random.default_rng(seed)
    parts, valid = rng.normal(size=(4, 2, 17, 23)), rng.random((17, 23)) > 0.1
    flow, mask = Derivatives(*torch.tensor(parts)), torch.tensor(valid)
    batch = Derivatives(*torch.tensor(parts)[:, None])
    fitted = observers.ObserverFit(radius, basis)(batch, mask[None], (1, dy), torch.ones(1))[0]
    sums = WindowSums(flow, Geometry(mask, (1, dy), Tile.whole((17, 23), radius), basis))
    trial = rng.normal(size=fitted.shape)
    mean_squares = sums.mean_square(torch.tensor(trial).unbind())
    y, x = np.indices(valid.shape)
    for j, i in ((0, 0), (8, 11), (16, 5)):
        inside = valid & (abs(x - i) <= radius) & (abs(y - j) <= radius)
        v, v_x, v_y, v_t = parts[:, :, inside].transpose(0, 2, 1)
        matrix = equations(basis, v, v_x, v_y, (x - i)[inside] * 1.0, (y - j)[inside] * dy)
        np.testing.assert_allclose(
            fitted[:, j, i], np.linalg.lstsq(matrix, -v_t.ravel())[0], atol=1e-3
        )
        mean_square = ((matrix @ trial[:, j, i] + v_t.ravel()) ** 2).sum() / inside.sum()
        np.testing.assert_allclose(mean_squares[j, i], mean_square, rtol=1e-5)


@given(seed=seeds, radius=st.integers(0, 12), height=st.integers(1, 40), stride=st.integers(1, 2))
def test_window_sums_of_tiles(seed, radius, height, stride):
    image, size = np.random.default_rng(seed).normal(size=(height, 31)), 2 * radius + 1
    expected = ndimage.uniform_filter(image, size, mode="constant") * size**2
    for region in cover(whole(image.shape), (5, 9)):
        tile = Tile(region, image.shape, radius, stride)
        (sums,) = tile.sums([[(torch.tensor(image[tile.with_halo])[None], None)]])
        np.testing.assert_allclose(sums[0], expected[region][::stride, ::stride], atol=1e-9)


@pytest.mark.parametrize("invariance", INVARIANCES)
def test_the_result_does_not_depend_on_the_tiles(monkeypatch, invariance):
    flow, options = street(shape=(100, 150), noise=0.01), {"radius": 4, "invariance": invariance}
    usual = rfcore.reference_frame(flow, 3, "linear", **options)
    monkeypatch.setattr(observers, "TILE_SIDES", [(32, 32)] * 3)
    small = rfcore.reference_frame(flow, 3, "linear", **options)
    np.testing.assert_allclose(small.coefficients, usual.coefficients, atol=1e-4)


def test_a_singular_system_gives_the_observer_at_rest():
    flow = rfcore.Flow(np.ones((3, 20, 20, 2)), (1, 1), dt=1)
    assert np.abs(rfcore.reference_frame(flow, 1, "linear").parameters).max() < 1e-6
