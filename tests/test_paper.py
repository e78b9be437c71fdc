"""The pipeline of Kim & Günther: mixture, fit, benchmark, patch network and experiments."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

import analytic
import rfcore
from files import write_npz
from rfcore import weights
from rfcore.cli.main import main
from rfcore.frames.patch.domain import CELL, STEP, to_observer
from rfcore.mixture.dataset import make_dataset
from rfcore.mixture.fitting import Patches, fit_mixture
from rfcore.mixture.gaussians import Gaussians
from rfcore.mixture.model import mixture_velocity, steady_patches, unsteady_patches
from rfcore.resources import GAUSSIANS, PATCH_WEIGHTS, SAMPLE_DATA
from rfcore.training.damage import resample

CYLINDER = Gaussians.read(GAUSSIANS)
VORTEX = torch.tensor([[[1.0, 0.6, 0.2, -0.1, 0.1, -0.2, 0.9, 2.0]]])


def run(*words):
    return main([str(word) for word in words])


@given(r=st.floats(0.05, 4), r_c=st.floats(0.2, 3), n=st.floats(1, 5))
def test_a_primitive_has_vatistas_s_profile(r, r_c, n):
    primitive = torch.tensor([[1, 1, 0, 0, 0, 0, r_c, n]])
    u, v = mixture_velocity(primitive, torch.tensor(0.0), torch.tensor(r))
    expected = r / (2 * np.pi * r_c**2 * ((r / r_c) ** (2 * n) + 1) ** (1 / n))
    np.testing.assert_allclose([u, v], [expected, 0], rtol=1e-4)


def test_the_six_numbers_are_the_observer_who_sees_the_patch_steady():
    six = torch.tensor([[0.12, 0.008, 0.1, -0.15, -0.009, 0.007]])
    flow = rfcore.Flow(unsteady_patches(VORTEX, six)[0].movedim(1, -1), (CELL, CELL), dt=STEP)
    frame = rfcore.reference_frame(flow, 2, "linear", radius=6)
    error = np.abs(frame.parameters[7:9, 7:9].mean((0, 1)) - to_observer(six)[0].numpy())
    np.testing.assert_array_less(error, [0.004, 0.001, 0.004, 0.004, 0.001, 0.001])


def test_the_fit_recovers_a_vortex_despite_a_mask():
    target = steady_patches(VORTEX).repeat(4, 1, 1, 1)
    target[:, :, :3, :5] = torch.nan
    fit = fit_mixture(Patches(target, np.ones((2, 2), bool), 1), 1)
    assert fit.error.min() < 0.01
    np.testing.assert_allclose(fit.primitives[fit.error.argmin()], VORTEX[0], rtol=0.1, atol=0.03)


def test_dataset_is_seeded_documented_and_damaged_as_the_paper_says(tmp_path):
    paths = [tmp_path / f"{name}.npz" for name in "abc"]
    for path, seed in zip(paths, (3, 3, 4), strict=True):
        assert run("dataset", "--out", path, "--patches", 200, "--seed", seed) == 0
    assert run("dataset", "--out", paths[0]) == 1
    first, same, other = (dict(np.load(path)) for path in paths)
    assert first["train_velocity"].shape == (180, 5, 16, 16, 2)
    assert first["test_frame"].shape == (20, 6)
    np.testing.assert_array_equal(first["test_velocity"], same["test_velocity"])
    assert not np.array_equal(first["test_frame"], other["test_frame"])
    np.testing.assert_allclose(
        np.abs(first["train_frame"]).max(0), [0.3, 0.01, 0.3, 0.3, 0.01, 0.01], rtol=0.05
    )
    clean = unsteady_patches(*(torch.tensor(first[f"test_{k}"]) for k in ("primitives", "frame")))
    blurred = resample(clean.flatten(0, 1), 0.5).view_as(clean).movedim(2, -1).numpy()
    assert 0.008 < np.abs(first["test_velocity"] - blurred).max() <= 0.01


def test_bundled_patch_network_estimates_unseen_frames():
    data = make_dataset(CYLINDER, count=40, seed=99)
    errors = []
    for velocity, truth in zip(data.velocity, to_observer(data.frame).numpy(), strict=True):
        flow = rfcore.Flow(velocity, (CELL, CELL), dt=STEP)
        errors.append(rfcore.reference_frame(flow, 2, "patch-cnn").parameters.mean((0, 1)) - truth)
    np.testing.assert_array_less(
        np.median(np.abs(errors), 0), [0.03, 0.005, 0.03, 0.03, 0.01, 0.01]
    )
    assert json.loads(weights.read_tensors(PATCH_WEIGHTS, "patch-cnn")[1]["recipe"])["noise"] == [
        0,
        0.1,
    ]


@pytest.mark.parametrize("times", [range(5), [0, 1], [0, 0.7, 2, 2.5]])
@pytest.mark.parametrize("spacing", [(1, 1), (1, 1.5)])
def test_patch_cnn_finds_a_rigid_motion_at_every_point_and_step(times, spacing):
    motion = analytic.Motion(15 + 14j, 0.5 - 0.3j, spin=0.01 * (spacing == (1, 1)))
    flow = analytic.moving(lambda z: 0 * z, motion, times, (27, 33), spacing)
    for frame in rfcore.reference_frames(flow, "patch-cnn", stride=3):
        assert np.abs(frame.velocity).mean() < 0.1


def test_patch_cnn_s_stride_masks_and_units():
    flow = rfcore.read(SAMPLE_DATA / "street_noisy.pvd")
    velocity = np.array([field[:, :100] for field in flow])
    usual = rfcore.Flow(velocity, flow.grid.spacing, times=flow.times)
    scaled = rfcore.Flow(velocity * 1e4, (125.0, 125.0), times=flow.times)
    dense, sparse = (
        rfcore.reference_frame(usual, 6, "patch-cnn", stride=k).velocity for k in (1, 3)
    )
    np.testing.assert_array_equal(np.isnan(dense), np.isnan(velocity[6]))
    assert np.nanmean(np.abs(sparse - dense)) < 0.02
    other = rfcore.reference_frame(scaled, 6, "patch-cnn", stride=3).velocity
    np.testing.assert_allclose(other / 1e4, sparse, atol=1e-4)


def test_patch_cnn_refuses_what_it_cannot_do(street):
    with pytest.raises(rfcore.InputError, match="objective frames only"):
        rfcore.reference_frame(street, 0, "patch-cnn", invariance="affine")
    with pytest.raises(rfcore.InputError, match="16 x 16"):
        rfcore.reference_frame(analytic.street(shape=(15, 40)), 0, "patch-cnn")
    with pytest.raises(rfcore.RfcoreError, match="'frame-cnn', but 'patch-cnn'"):
        rfcore.reference_frame(street, 0, weights=PATCH_WEIGHTS)


def test_both_networks_train_on_a_user_s_gaussians(tmp_path, street_pvd, capsys):
    assert run("fit", street_pvd, "--out", tmp_path, "--stride", 16, "-m", 2) == 0
    assert imread(tmp_path / "histograms.png").std() > 0.05
    fitted = tmp_path / "gaussians.json"
    assert Gaussians.read(fitted).primitives == 2
    for method, options in (
        ("patch-cnn", ["--patches", 60, "--epochs", 1, "--noise", 0.01]),
        ("cnn", ["--rounds", 1, "--round-size", 4, "--simulations", 1, "--workers", 0]),
    ):
        out = tmp_path / method
        assert run("train", "--method", method, "--gaussians", fitted, "--out", out, *options) == 0
        trained = capsys.readouterr().out.split("The weights are in ")[1].strip()
        words = ["--method", method, "--weights", trained, "--stride", 8, "--out", out / "results"]
        assert run("extract", street_pvd, *words) == 0
        assert (out / "results/tracks.csv").exists()
    assert run("train", "--out", tmp_path / "other", "--epochs", 3) == 1
    assert "--epochs does not apply" in capsys.readouterr().err


def test_patch_training_goes_on_to_the_same_weights(tmp_path):
    for name, epochs in (("whole", 2), ("broken", 1), ("broken", 2)):
        words = ["--patches", 60, "--epochs", epochs, "--device", "cpu", "--out", tmp_path / name]
        assert run("train", "--method", "patch-cnn", *words) == 0
    whole, broken = (
        weights.read_tensors(tmp_path / name / "checkpoint.safetensors", "checkpoint")[0]
        for name in ("whole", "broken")
    )
    torch.testing.assert_close(broken, whole, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{", "[", "not a file from"),
        ('"r_c"', '"radius"', "r_c"),
        ('"deviation": ', '"deviation": -', "at least 0"),
        ('"primitives": 3', '"primitives": 0', "from 1 to"),
        ('"rfcore_format": 1', '"rfcore_format": 2', "Upgrade"),
    ],
)
def test_bad_gaussians_are_named(tmp_path, old, new, message):
    (tmp_path / "bad.json").write_text(GAUSSIANS.read_text().replace(old, new))
    with pytest.raises(rfcore.InputError, match=message):
        Gaussians.read(tmp_path / "bad.json")


def test_experiments_write_every_table_and_figure(tmp_path):
    flow = write_npz(tmp_path / "street.npz", analytic.street(0.8 * np.arange(5), (44, 64)))
    words = ["--cylinder", flow, "--boussinesq", flow, "--patches", 100, "--stride", 4]
    assert run("experiments", "--out", tmp_path, *words) == 0
    tables = {path.stem: pd.read_csv(path) for path in (tmp_path / "tables").iterdir()}
    assert len(tables) == 6
    assert tables["fitting"].groupby("m")["l1-gradient"].mean().is_monotonic_decreasing
    noisy = tables["noise"].query("noise == '10% uniform'").set_index("method")["windowed residual"]
    assert noisy["cnn"] < noisy["linear"] / 3
    assert tables["objectivity"].query("method != 'patch-cnn'")["mean move"].max() < 0.25
    report = (tmp_path / "report.md").read_text("utf-8")
    figures = list((tmp_path / "figures").iterdir())
    assert len(figures) == 14
    assert all(f"figures/{figure.name}" in report for figure in figures)
