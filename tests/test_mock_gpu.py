"""The CUDA branches on a stand-in. It finds misplaced tensors, but not a GPU's rounding."""

import numpy as np
import pytest
import torch

import rfcore
import smoke_cases as cases
from analytic import assert_same_frame, eddies
from mock_gpu import mock_gpu
from rfcore.smoke import Synthesis, build_repository, simulate

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="test_cuda.py has a real GPU")


def test_the_stand_in_keeps_cuda_s_rules():
    with mock_gpu():
        there = torch.ones(2, device="cuda")[:1] * torch.tensor(2)
        assert there.is_cuda
        assert there.cpu().numpy() == 2
        for wrong in (
            there.numpy,
            lambda: there + torch.ones(1),
            lambda: torch.ones(3)[there.long()],
        ):
            with pytest.raises(AssertionError):
                wrong()


@pytest.mark.parametrize(
    ("options", "grid", "free_bytes"),
    [
        ({"method": "cnn"}, {"spacing": (1, 1)}, 2**36),
        ({"method": "cnn", "invariance": "displacement"}, {"spacing": (1, 3)}, 2**36),
        ({"method": "cnn"}, {"spacing": (2, 1), "origin": (0, -20), "geographic": True}, 2**20),
        ({"method": "linear", "invariance": "affine"}, {"spacing": (1, 1)}, 2**20),
        ({"method": "patch-cnn", "stride": 12}, {"spacing": (1, 1)}, 2**36),
    ],
)
def test_cuda_s_frames_are_the_cpu_s(options, grid, free_bytes):
    velocity = eddies((100, 180), range(3), noise=0.005)
    velocity[:, 40:50, 60:75] = np.nan
    flow = rfcore.Flow(velocity, dt=1e5 if "geographic" in grid else 1, **grid)
    expected = list(rfcore.reference_frames(flow, **options))
    with mock_gpu(free_bytes):
        for frame, same in zip(rfcore.reference_frames(flow, **options), expected, strict=True):
            assert_same_frame(frame, same, 1e-3, 0.05)
            np.testing.assert_allclose(frame.vorticity, same.vorticity, atol=1e-4)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_cuda_s_smoke_is_the_cpu_s(dimensions):
    smoke, expected = cases.coarse(dimensions), cases.synthesis(dimensions)[3]
    with mock_gpu():
        synthesis = Synthesis(smoke, cases.repository(dimensions).path)
        assert synthesis.repository.device.type == "cuda"
        cases.assert_same_smoke(synthesis[3], expected)


def test_cuda_simulates_and_builds_a_repository(tmp_path):
    with mock_gpu():
        fine = simulate((24, 20), 24, seed=103, fine=True)
        assert len(build_repository(tmp_path / "own.zip", fine)) > 3
