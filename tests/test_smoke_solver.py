"""The solver, and the paired runs that it makes."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rfcore.smoke import solver
from rfcore.smoke.fields import block_mean, cell_centres
from rfcore.smoke.scenes import Scene


def random_faces(shape, seed):
    cells = torch.randn(len(shape), *shape, generator=torch.Generator().manual_seed(seed))
    return [solver.on_faces(part[None], k) for k, part in enumerate(cells)]


@given(st.lists(st.integers(2, 5), min_size=2, max_size=3), st.integers(0, 99))
def test_projection_leaves_no_divergence_on_either_grid(blocks, seed):
    shape = [4 * count for count in blocks]
    faces = random_faces(shape, seed)
    projected = solver.project(faces)
    assert solver.divergence(projected).abs().max() < 1e-4
    assert (
        solver.divergence(solver.coarsened([torch.ones(1, *shape), *projected], 4)[1:]).abs().max()
        < 1e-4
    )
    for component, (face, again) in enumerate(
        zip(projected, solver.project(projected), strict=True)
    ):
        assert not face.select(-1 - component, 0).any()
        assert not face.select(-1 - component, -1).any()
        torch.testing.assert_close(again, face, atol=1e-4, rtol=0)
    # The projection is orthogonal.
    assert abs(sum(((a - b) * b).sum() for a, b in zip(faces, projected, strict=True))) < 1e-2


@pytest.mark.parametrize("dimensions", [2, 3])
def test_advection_converges_faster_than_first_order(dimensions):
    errors = []
    for count in (24, 48):
        points = (cell_centres([count] * dimensions) + 0.5) / count
        speed = torch.tensor([0.6, 0.35, -0.2][:dimensions])

        def cloud(shift, points=points):
            return torch.exp(-(points - 0.42 - shift).square().sum(-1) / 0.02)[None]

        field, motion = cloud(0), speed.expand_as(points).movedim(-1, 0)
        for _ in range(count // 3):
            field = solver.advect(field, motion)
        assert 0 <= field.min() <= field.max() <= 1
        errors.append((field - cloud(speed / 3)).abs().mean())
    assert math.log2(errors[0] / errors[1]) > 1.6


def test_a_steady_vortex_converges_to_staying_put():
    errors = []
    for count in (16, 32, 64):
        wave = torch.sin(torch.linspace(0, math.pi, count + 1))
        stream = (0.5 * count / math.pi * wave[:, None] * wave)[None]
        start = [stream.diff(dim=1), -stream.diff(dim=2)]
        state = [torch.zeros(1, count, count), *start]
        for _ in range(count):
            state = solver.step(state, torch.zeros(2, count, count))
        errors.append(float((state[1] - start[0]).norm() / start[0].norm()))
    assert errors[2] < 0.6 * errors[1] < 0.36 * errors[0]
    assert errors[2] < 0.05


def test_smoke_rises_and_the_shadow_run_restarts_from_the_fine_one():
    scene = Scene((32, 24), "validation", 3, sources=0)
    fine = list(scene.run(24, fine=True))
    heights = [(s[0][0].sum(1) * torch.arange(128)).sum() / s[0].sum() for s in (fine[0], fine[-1])]
    assert heights[1] > heights[0] + 8
    averaged = [solver.coarsened(state, 4) for state in fine]
    torch.testing.assert_close(averaged[5][0], block_mean(fine[5][0], 4))
    apart = [
        (a[0] - b[0]).abs().sum() for a, b in zip(scene.shadow(averaged, 20), averaged, strict=True)
    ]
    assert apart[0] == 0
    assert apart[21] < 0.3 * apart[20]
