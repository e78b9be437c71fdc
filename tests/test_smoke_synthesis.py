"""The passes, the rendering and the repository, through the library."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import rfcore
import smoke_cases as cases
from rfcore.errors import RepositoryError
from rfcore.smoke import (
    Repository,
    Smoke,
    Synthesis,
    blending,
    build_repository,
    passes,
    scenes,
    simulate,
)
from rfcore.smoke.fields import block_mean
from rfcore.smoke.refining import Blocks
from rfcore.smoke.settings import REPOSITORY_SCENES
from rfcore.smoke.simulation import STEP, coarse_series


@pytest.fixture(params=[2, 3])
def dimensions(request):
    return request.param


def assert_faithful(fine, coarse):
    scale = len(fine) // len(coarse)
    means = block_mean(torch.from_numpy(fine)[None].double(), scale)[0].numpy()
    assert fine.min() >= 0
    assert not means[coarse == 0].any()
    assert np.abs(means - coarse).sum() <= 0.1 * coarse.sum(dtype=float)


def test_every_step_keeps_to_the_input(dimensions):
    for fine, (coarse, _) in zip(
        cases.synthesis(dimensions), cases.coarse(dimensions), strict=True
    ):
        assert_faithful(fine, coarse)
        assert fine.max() < 1.5 * coarse.max()


@given(
    st.lists(st.integers(3, 11), min_size=2, max_size=3),
    st.integers(1, 5),
    st.floats(0, 1),
    st.sampled_from([1e-30, 1, 1e30]),
    st.sampled_from([0, 1, 1000]),
)
def test_any_density_keeps_to_the_input(shape, scale, filled, unit, speed):
    random = np.random.default_rng(0)
    density = unit * random.random((3, *shape)) * (random.random((3, *shape)) < filled)
    velocity = speed * random.standard_normal((3, *shape, len(shape)))
    smoke = Smoke(density, velocity, 1, dt=1)
    synthesis = Synthesis(smoke, cases.repository(len(shape)), scale=scale, check=False)
    for fine, (coarse, _) in zip(synthesis, smoke, strict=True):
        assert fine.shape == synthesis.grid.shape
        assert_faithful(fine, coarse)


def test_the_detail_has_about_the_fine_run_s_strength(dimensions):
    def strength(density):
        return np.log((density - ndimage.gaussian_filter(density, 1)).std())

    truth = simulate(cases.SHAPES[dimensions], cases.STEPS, seed=101, fine=True)[20].density
    cubic = ndimage.zoom(cases.coarse(dimensions)[20].density, 4, mode="reflect", grid_mode=True)
    ours, smooth = (
        abs(strength(x) - strength(truth)) for x in (cases.synthesis(dimensions)[20], cubic)
    )
    assert ours < smooth / 2


def test_the_result_changes_about_as_slowly_as_the_fine_run():
    def change(densities, smoke):
        errors = []
        for step in (12, 17, 22):
            before, after = densities[step], densities[step + 1]
            velocity = (smoke[step].velocity + smoke[step + 1].velocity) / 2
            scale = len(before) // len(velocity)
            ways = np.moveaxis(velocity, -1, 0)[::-1] * scale * STEP / smoke.grid.spacing[0]
            ways = [ndimage.zoom(w, scale, order=1, mode="nearest", grid_mode=True) for w in ways]
            came = np.indices(before.shape) - ways
            carried = ndimage.map_coordinates(before, came, order=1, mode="nearest")
            errors.append(np.abs(carried - after).sum() / after.sum())
        return np.mean(errors)

    run = simulate(cases.SHAPES[2], cases.STEPS, seed=101, fine=True)
    density, velocity = cases.arrays(run)
    natural = change(density, Smoke(density, velocity, run.grid.spacing, times=run.times))
    assert change(cases.synthesis(2), cases.coarse(2)) < 1.5 * natural


def test_the_patches_add_detail_that_the_fine_run_has():
    fine = simulate((32, 28), 40, seed=102, fine=True)
    density, velocity = cases.arrays(fine)
    blocks = (40, 32, 4, 28, 4)
    coarse = density.reshape(blocks).mean((2, 4)), velocity.reshape(*blocks, 2).mean((2, 4))
    smoke = Smoke(*coarse, 4 * fine.grid.spacing[0], times=fine.times)
    synthesis = Synthesis(smoke, cases.repository(2))
    detail, lacking = [], []
    for step, (own, _) in enumerate(smoke):
        blocks = Blocks(torch.from_numpy(own)[None], 4)
        stored = blending.blended_detail(blocks, synthesis.patches(step), cases.repository(2))
        low, high = blocks.envelope()
        detail.append(stored * (high - low))
        lacking.append(blocks.of(torch.from_numpy(density[step])) - blocks.smooth(blocks.density))
    assert (
        np.corrcoef(torch.cat(detail).numpy().ravel(), torch.cat(lacking).numpy().ravel())[0, 1]
        > 0.2
    )


def test_steps_render_alone_in_any_order_and_at_any_scale(dimensions):
    first = cases.synthesis(dimensions)
    again = Synthesis(cases.coarse(dimensions), cases.repository(dimensions))
    for step in (2, -1, 11):
        np.testing.assert_array_equal(again[step], first[step])
        assert step != 2 or again.steps_read == passes.LONGEST_FADE + passes.BATCH
    finer = block_mean(torch.from_numpy(again.render(11, 8))[None], 2)[0].numpy()
    assert np.abs(finer - first[11]).sum() < 0.05 * first[11].sum()
    other = Synthesis(cases.coarse(dimensions), cases.repository(dimensions), seed=1)
    assert np.abs(other[11] - first[11]).sum() > 0.03 * first[11].sum()


def test_units_do_not_matter(dimensions):
    smoke = cases.coarse(dimensions)
    density, velocity = cases.arrays(smoke)
    sides = np.array([1024, -512, 2048][:dimensions])
    other = Smoke(
        density / 2**40, velocity * sides / 8, sides * smoke.grid.spacing, times=8 * smoke.times
    )
    fine = Synthesis(other, cases.repository(dimensions))[15]
    cases.assert_same_smoke(fine * 2**40, cases.synthesis(dimensions)[15])


@pytest.mark.parametrize("anticipation", [True, False])
def test_patches_fade_in_and_out_without_a_jump(anticipation):
    repository = cases.repository(2)
    synthesis = Synthesis(cases.coarse(2), repository, anticipation=anticipation)
    born = 0
    for step in range(cases.STEPS - 1):
        before, after = synthesis.patches(step), synthesis.patches(step + 1)
        same = (before.ids // repository.length)[:, None] == after.ids // repository.length
        same &= torch.cdist(before.cages.mean(1), after.cages.mean(1)) < 1.5
        gone, new = before.weights[~same.any(1)], after.weights[~same.any(0)]
        assert (torch.cat([gone, new]) < 0.34).all()
        born += len(new)
        # Only an anticipated patch shows a time before any at which it can have been matched.
        assert anticipation or (after.ids % repository.length >= repository.fade).all()
    assert born > 20
    assert (synthesis.patches(10).ids % repository.length < repository.fade).any() == anticipation


def test_patches_age_with_the_flow_and_not_with_the_steps():
    density = cases.arrays(cases.coarse(2))[0][[20] * 12]
    still = Synthesis(Smoke(density, np.zeros((*density.shape, 2)), 1, dt=1), cases.repository(2))
    assert still.patches(0).ids[0] == still.patches(11).ids[0]
    assert np.abs(still[11] - still[10]).sum() < 0.01 * still[10].sum()


def test_empty_masked_and_single_steps():
    density, velocity = cases.arrays(cases.coarse(2))
    density[:3], density[12], density[:, 18:22, 10:14], velocity[:, 18:22, 10:14] = (
        0,
        0,
        np.nan,
        np.nan,
    )
    smoke = Smoke(density, velocity, 1 / 30, dt=0.04)
    for fine, (coarse, _) in zip(Synthesis(smoke, cases.repository(2)), smoke, strict=True):
        assert_faithful(fine, coarse)
    single = Synthesis(Smoke(density[20:21], velocity[20:21], 1), cases.repository(2))
    assert len(single.patches(0).ids) > 5


@pytest.mark.parametrize("factor", [0.04, 25, -1])
def test_a_velocity_in_the_wrong_units_is_refused(dimensions, factor):
    smoke = cases.coarse(dimensions)
    density, velocity = cases.arrays(smoke)
    wrong = Smoke(density, factor * velocity, smoke.grid.spacing, times=smoke.times)
    with pytest.raises(rfcore.InputError, match="times as fast as its velocity says"):
        Synthesis(wrong, cases.repository(dimensions))[0]


@pytest.mark.parametrize("seed", range(4))
def test_a_source_that_starts_in_still_air_is_not_refused(dimensions, seed, monkeypatch):
    monkeypatch.setattr(scenes, "WARM_UP", 0)
    scene = scenes.Scene(cases.SHAPES[dimensions], "test", seed, clouds=0, sources=1)
    smoke = coarse_series(scene, 18)
    assert_faithful(Synthesis(smoke, cases.repository(dimensions))[1], smoke[1].density)


def test_a_repository_of_format_1_still_opens():
    repository = Repository(Path(__file__).with_name("smoke-format-1.zip"))
    synthesis = Synthesis(cases.coarse(2), repository)
    assert repository.detail(synthesis.patches(9).ids).std() > 0.05
    assert_faithful(synthesis[9], cases.coarse(2)[9].density)


def test_bad_input_is_named():
    density, velocity = cases.arrays(cases.coarse(2))
    for fields, options, message in (
        ((density, velocity[..., :1]), {}, "in the shapes"),
        ((density - 0.5, velocity), {}, "Is it the right array"),
        ((density, velocity + np.inf), {}, "velocity is infinite in step 0"),
        ((density, velocity), {"scale": 2.5}, "whole number from 1 to 16"),
        ((density, velocity), {"seed": -1}, "at least 0"),
        ((np.ones((1, 40, 40, 40)), np.ones((1, 40, 40, 40, 3))), {"scale": 16}, "over the limit"),
    ):
        with pytest.raises(rfcore.InputError, match=message):
            Synthesis(Smoke(*fields, 1, dt=1), cases.repository(2), **options)
    with pytest.raises(RepositoryError, match="holds 2D patches, but the smoke is 3D"):
        Synthesis(cases.coarse(3), cases.repository(2).path)


def test_damaged_and_newer_repositories_are_named(tmp_path):
    source, path = cases.repository(2).path, tmp_path / "copy.zip"
    content = source.read_bytes()
    for damaged in (b"", content[: len(content) // 2]):
        path.write_bytes(damaged)
        with pytest.raises(RepositoryError, match="damaged"):
            Repository(path)
    # Tracks are read only when they are shown.
    path.write_bytes(content[:200] + bytes(50) + content[250:])
    with pytest.raises(RepositoryError, match="damaged"):
        Repository(path).detail(torch.zeros(1))
    assert Repository(path).detail(torch.tensor([200.0])).any()
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("header.json", json.dumps({"kind": "smoke-repository", "rfcore_format": 2}))
    with pytest.raises(RepositoryError, match="Upgrade rfcore"):
        Repository(path)


def test_a_failed_build_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "own.zip"
    path.write_text("earlier")
    empty = Smoke(np.zeros((30, 40, 41)), np.ones((30, 40, 41, 2)), 1, dt=1)
    with pytest.raises(rfcore.InputError, match="exists"):
        build_repository(path, empty)
    with pytest.raises(rfcore.InputError, match="No patch could be followed"):
        build_repository(path, empty, overwrite=True)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("own.zip", "earlier")
    ]


def test_the_default_repository_is_built_once(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("RFCORE_CACHE", str(tmp_path))
    monkeypatch.setitem(REPOSITORY_SCENES, 2, 2)
    for _ in range(2):
        np.testing.assert_array_equal(Synthesis(cases.coarse(2))[5], cases.synthesis(2)[5])
    assert caplog.text.count("This is done once") == len(list(tmp_path.iterdir())) == 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_keeps_to_the_input(dimensions):
    smoke = cases.coarse(dimensions)
    synthesis = Synthesis(smoke, cases.repository(dimensions).path, device="cuda")
    assert_faithful(synthesis[20], smoke[20].density)
