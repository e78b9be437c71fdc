"""The synthetic data, the trainer and the weights format."""

import itertools
import json

import numpy as np
import pytest
import torch

import rfcore
from analytic import Motion, lamb_oseen, velocities
from rfcore import weights
from rfcore.cli.main import main
from rfcore.frames.cnn.judging import CLUES, Clues, Judge
from rfcore.frames.cnn.marks import Marks
from rfcore.frames.cnn.network import KIND, FrameNetwork
from rfcore.frames.derivatives import gradient
from rfcore.frames.filters import cell_positions
from rfcore.resources import DEFAULT_WEIGHTS
from rfcore.training import trainer
from rfcore.training.batches import collate, mirror
from rfcore.training.calibration import Verdicts, fit_judge
from rfcore.training.clip import Clip
from rfcore.training.examples import Case, make_example
from rfcore.training.hard_cases import hard_clip
from rfcore.training.labels import exact_derivatives, label_cores
from rfcore.training.learner import Learner
from rfcore.training.random import Dice
from rfcore.training.recipe import Recipe
from rfcore.training.scenes import KINDS
from rfcore.training.simulations import Simulation
from rfcore.training.solver import Scene, Solver
from rfcore.training.vatistas import vatistas_clip

TINY = ["--rounds", "3", "--round-size", "4", "--simulations", "1", "--device", "cpu"]


def vortex_case(velocity, aspect=1.0):
    clip = Clip(velocity, (velocity[2] - velocity[0]) / 2, torch.zeros(3, 64, 64) > 0, aspect, 0.01)
    exact = exact_derivatives(velocity[1], clip.rate)
    return Case(velocity, [-1.0, 0.0, 1.0], aspect, exact, label_cores(clip, exact, ~clip.solid[1]))


@pytest.fixture
def vortex():
    velocity = velocities(lamb_oseen(), Motion(), [-1, 0, 1], (64, 64))
    return torch.tensor(velocity).movedim(-1, 1).float()


def test_solver_carries_and_damps_a_taylor_green_vortex():
    x, y, k = *cell_positions(torch.empty(32, 32)), 2 * np.pi / 32
    solver = Solver(Scene(0.1 * torch.sin(k * x) * torch.sin(k * y), 0.05, (0.4, 0.0)))
    solver.advance(20)
    exact = 0.1 * torch.sin(k * (x - 8)) * torch.sin(k * y) * np.exp(-2 * 0.05 * k**2 * 20)
    np.testing.assert_allclose(torch.fft.irfft2(solver.state[0]), exact, atol=1e-5)


@pytest.mark.parametrize("kind", sorted(set(KINDS), key=KINDS.index))
def test_scenes_stay_bounded(kind):
    solver = Solver(kind(Dice(0))[0])
    solver.advance(40)
    assert 0.05 < solver.top_speed < 4


def test_clips_are_incompressible_and_know_their_time_derivative(tmp_path):
    sources = (Simulation(tmp_path, (0,), 0).clip, vatistas_clip, hard_clip)
    for source, seed in itertools.product(sources, range(4)):
        clip = source(Dice(seed), [-0.1, 0.0, 0.1], 48, 1.5)
        v_x, v_y = gradient(clip.velocity[1])
        assert (v_x[0] + v_y[1]).norm() <= 0.12 * (v_x.norm() + v_y.norm())
        slope = (clip.velocity[2] - clip.velocity[0]) / 0.2
        assert (slope - clip.rate).norm() < 0.05 * slope.norm() + 1e-3


def test_labels_mark_the_vortex(vortex):
    np.testing.assert_allclose(vortex_case(vortex).labels.cores, [[30.3, 29.6, 3]], atol=0.15)


def test_a_mirrored_example_is_the_example_of_the_mirrored_flow(vortex):
    cpu = torch.device("cpu")
    turned = (vortex.flip(-1) * torch.tensor([-1.0, 1]).view(2, 1, 1)).mT.flip(1).contiguous()
    expected = collate([make_example(vortex_case(turned, 1 / 1.2))], cpu)
    actual = mirror(collate([make_example(vortex_case(vortex, 1.2))], cpu), True, False, True)
    for ours, theirs in zip(itertools.chain(*actual), itertools.chain(*expected), strict=True):
        assert (ours - theirs).norm() <= 0.03 * theirs.norm() + 1e-3


def test_the_judge_learns_true_probabilities_places_and_errors():
    torch.manual_seed(0)
    count = 4000
    chance = torch.rand(count)
    claimed = (2 * chance.logit() + 1).sigmoid()
    boastful = Marks(torch.randn(2, count), claimed, torch.ones(count), torch.zeros(count))
    values = torch.zeros(count, CLUES)
    values[:, 0] = boastful.confidence.logit(1e-4) / 3
    clues = Clues(boastful, 0.1 * torch.randn(2, count) - boastful.position, values)
    truth = Verdicts((torch.rand(count) < chance).float(), torch.zeros(2, count), torch.ones(count))
    fit_judge(judge := Judge(), clues, truth)
    position, confidence, error, _ = (part.detach() for part in judge(clues))
    assert (confidence - chance).abs().mean() < 0.03
    assert position.norm(dim=0).mean() < 0.15
    assert abs((position.norm(dim=0) < error).float().mean() - 2 / 3) < 0.05


def test_an_interrupted_run_resumes_to_the_same_usable_weights(
    tmp_path, monkeypatch, street, capsys
):
    def train(name, *more):
        return main(["train", "--out", str(tmp_path / name), "--workers", "0", *TINY, *more])

    def interrupt(learner, *figures, record=Learner.record):
        record(learner, *figures)
        raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "CALIBRATION_ROUNDS", 1)
    assert train("whole") == 0
    with monkeypatch.context() as patch:
        patch.setattr(Learner, "record", interrupt)
        assert train("broken") == 130
    assert train("broken", "--seed", "1") == 1
    assert "other settings" in capsys.readouterr().err
    assert train("broken") == 0
    assert "Round 1 of" not in capsys.readouterr().out
    paths = [tmp_path / name / f"{KIND}.safetensors" for name in ("whole", "broken")]
    whole, broken = (weights.read_tensors(path, KIND)[0] for path in paths)
    torch.testing.assert_close(broken, whole, rtol=0, atol=0)
    own = rfcore.reference_frame(street, 0, weights=paths[0]).velocity
    assert np.isfinite(own).all()
    assert not np.array_equal(own, rfcore.reference_frame(street, 0).velocity)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_training_on_cuda(tmp_path, street):
    path = trainer.train(tmp_path, Recipe(0, 2, 4, 1), "cuda", workers=1)
    assert np.isfinite(rfcore.reference_frame(street, 0, weights=path).velocity).all()


def test_bundled_weights_are_those_of_the_default_recipe():
    notes = weights.read_tensors(DEFAULT_WEIGHTS, KIND)[1]
    assert Recipe(**json.loads(notes["recipe"])) == Recipe()


def test_foreign_and_newer_weights_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "weights.safetensors"
    for kind, message in (("other", "not an rfcore file"), (KIND, "do not fit")):
        weights.save_weights(path, kind, {"a": torch.ones(3)})
        with pytest.raises(rfcore.RfcoreError, match=message):
            weights.load_weights(path, KIND, FrameNetwork())
    with monkeypatch.context() as patch:
        patch.setattr(weights, "FORMAT_VERSION", 2)
        weights.save_weights(path, KIND, FrameNetwork().state_dict())
    with pytest.raises(rfcore.RfcoreError, match="Upgrade rfcore"):
        weights.load_weights(path, KIND, FrameNetwork())
