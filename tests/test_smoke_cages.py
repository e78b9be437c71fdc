"""Cages, descriptors and their training."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import smoke_cases as cases
from rfcore.cli.main import main
from rfcore.resources import SMOKE_WEIGHTS
from rfcore.smoke import Repository, build_repository, cages, descriptors, pairs, seeding, training
from rfcore.smoke.fields import cell_centres, look_up
from rfcore.smoke.moments import Moment, Moments
from rfcore.smoke.scenes import SHAPES
from rfcore.training.random import Dice

CPU = torch.device("cpu")
DIMENSIONS, SEEDS = st.sampled_from([2, 3]), st.integers(0, 999)


def turned_cages(dimensions, seed, shake=0.0):
    dice = Dice(seed)
    axes = torch.linalg.qr(dice.normal(5, dimensions, dimensions)).Q
    rigid = cages.at_rest(10 + 3 * dice.uniform(5, dimensions), axes)
    return rigid + shake * dice.normal(*rigid.shape)


@given(DIMENSIONS, SEEDS)
def test_rigid_motion_costs_nothing(dimensions, seed):
    rigid = turned_cages(dimensions, seed)
    assert cages.deformation(rigid).max() < 1e-4
    torch.testing.assert_close(cages.relaxed(rigid, 5.0), rigid, atol=1e-3, rtol=0)


@given(DIMENSIONS, SEEDS, st.floats(0.02, 2))
def test_relaxing_lowers_the_energy_and_keeps_the_centre(dimensions, seed, stiffness):
    advected = turned_cages(dimensions, seed, 0.3)
    relaxed = cages.relaxed(advected, stiffness)
    collapsed = cages._stencils(dimensions, CPU).offsets.norm()

    def energy(own):
        misfit = (cages.deformation(own) * collapsed) ** 2
        return stiffness * misfit + (own - advected).square().sum((1, 2))

    for share in (0, 0.6, 1.5):
        assert (energy(relaxed) < energy(torch.lerp(advected, relaxed, share))).all()
    torch.testing.assert_close(relaxed.mean(1), advected.mean(1), atol=1e-4, rtol=0)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_energy_limits_deformation_in_a_shear(dimensions):
    motion = torch.zeros(dimensions, *[24] * dimensions)
    motion[0] = 0.08 * (cell_centres([24] * dimensions)[..., 1] - 11.5)
    bent = []
    for stiffness in (0, 1):
        own = turned_cages(dimensions, 0)
        for _ in range(15):
            own = cages.advected(own, motion, stiffness)
        bent.append(cages.deformation(own).mean())
    assert bent[1] < 0.6 * bent[0]


@given(DIMENSIONS, SEEDS)
def test_the_footprint_inverts_a_bent_cage(dimensions, seed):
    own, shape = turned_cages(dimensions, seed, 0.25)[:1], (15, 22, 20)[-dimensions:]
    index, place = cages.footprint(own, shape, exact=True)
    inside = (place.norm(dim=0) < 1) & (index < np.prod(shape))
    assert inside.sum() > 0.3 * cages.WIDTH**dimensions
    vertices = own.mT.unflatten(-1, [cages.CELLS + 1] * dimensions)
    back = look_up(vertices, place[:, inside].T[None])[0].T
    assert (back - cell_centres(shape).flatten(0, -2)[index[inside]]).norm(dim=1).max() < 0.1


@pytest.mark.parametrize("dimensions", [2, 3])
def test_views_ignore_units_drift_and_the_world_s_axes(dimensions):
    moment = Moments(cases.coarse(dimensions), CPU)[20][0]
    centres = seeding.bare_spots(moment.density, torch.zeros_like(moment.density[0]))
    own = seeding.oriented(moment.density, centres)
    assert seeding.coverage(own, torch.ones(len(own)), moment.density.shape[1:]).max() > 0.9
    seen = descriptors.views(moment, own)
    swap = [1, 0, 2][:dimensions]
    other = Moment(7 * moment.density.mT, 3 * moment.velocity.mT[swap] + 0.5)
    torch.testing.assert_close(descriptors.views(other, own[..., swap]), seen, atol=5e-3, rtol=0)


def test_the_hinge_loss_has_its_margins():
    apart = torch.eye(4)
    assert training.hinge_loss(apart, apart) == 0
    assert training.hinge_loss(apart, apart.roll(1, 0)) == pytest.approx(2 + 0.7 / 3)
    assert training.hinge_loss(apart[[0] * 4], apart[[0] * 4]) == pytest.approx(0.7)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_bundled_descriptors_miss_half_as_often_as_the_raw_density(
    dimensions, tmp_path, monkeypatch
):
    monkeypatch.setitem(SHAPES, 3, (14, 18, 14))
    run = pairs.paired_run(tmp_path, dimensions, "test", 50, 40)
    drawn = pairs.draw_pairs([run], 2000, Dice(0), together=4)
    network = descriptors.load_descriptors(SMOKE_WEIGHTS[dimensions], dimensions, CPU)
    described = list(map(network.describe, drawn))
    torch.testing.assert_close(described[0].norm(dim=1), torch.ones(2000), atol=1e-3, rtol=0)
    learned, raw = ((training.partner_ranks(*x) > 10).sum() for x in (described, drawn[:, :, :1]))
    assert learned < raw / 2


def test_training_learns_resumes_and_ties_a_repository_to_its_weights(tmp_path, capsys):
    words = ["train", "--method", "smoke", "--out", str(tmp_path), "--simulations", "1"]
    words += ["--rounds", "2", "--round-size", "12"]
    assert main(words) == 0
    rounds = [line for line in capsys.readouterr().out.splitlines() if "Round" in line]
    first, second = (float(line.split("loss ")[1].split(",")[0]) for line in rounds)
    assert second < first
    assert main(words) == 0
    assert "Round" not in capsys.readouterr().out
    assert main([*words, "--epochs", "3"]) == 1

    weights = tmp_path / "smoke-2d.safetensors"
    build_repository(tmp_path / "own.zip", dimensions=2, scenes=1, weights=weights)
    with pytest.raises(ValueError, match="made with other weights"):
        Repository(tmp_path / "own.zip")
    with pytest.raises(ValueError, match="made with other weights"):
        Repository(cases.repository(2).path, weights=weights)
