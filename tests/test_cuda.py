"""A GPU against the CPU. These need only torch, numpy and scipy: see benchmarks/cuda.py."""

import os

import numpy as np
import pytest
import torch

import rfcore
from analytic import assert_same_frame, eddies
from rfcore.frames.estimation import FrameEstimator

DEVICE = os.environ.get("RFCORE_TEST_DEVICE", "cuda")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
pytestmark = [needs_gpu] * (DEVICE != "cpu")


def flow_of(shape=(96, 160), steps=9):
    return rfcore.Flow(eddies(shape, range(steps), noise=0.005), (1, 1), dt=1)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "cnn"},
        {"method": "cnn", "invariance": "displacement"},
        {"method": "linear"},
        {"method": "patch-cnn", "stride": 6},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_cuda_agrees_with_the_cpu(options):
    series = (rfcore.reference_frames(flow_of(), device=d, **options) for d in (DEVICE, "cpu"))
    for frame, expected in zip(*series, strict=True):
        assert_same_frame(frame, expected, 1e-2 if "stride" in options else 1e-3, 0.05)
        np.testing.assert_allclose(frame.vorticity, expected.vorticity, atol=1e-4)


def test_cuda_agrees_on_the_globe():
    flow = rfcore.Flow(eddies((170, 360), range(3)), (1, 1), (0, -84.5), dt=1e5, geographic=True)
    frame, expected = (rfcore.reference_frame(flow, 1, device=d) for d in (DEVICE, "cpu"))
    assert_same_frame(frame, expected, 1e-3, 0.05)


def test_cuda_tiles_give_the_untiled_frame():
    whole, tiled = (FrameEstimator(flow_of((300, 420), 3), device=DEVICE) for _ in range(2))
    tiled.plan = tiled.plan._replace(points=150**2, batch=1, shelve=True)
    assert_same_frame(tiled.frame(1), whole.frame(1))


@needs_gpu
def test_cuda_ignores_and_keeps_the_caller_s_tf32():
    expected, products = rfcore.reference_frame(flow_of(), 4), torch.backends.cuda.matmul
    before, products.fp32_precision = products.fp32_precision, "tf32"
    try:
        assert_same_frame(rfcore.reference_frame(flow_of(), 4), expected)
        assert products.fp32_precision == "tf32"
    finally:
        products.fp32_precision = before


@needs_gpu
def test_cuda_goes_on_when_its_memory_runs_out():
    flow = flow_of((1024, 1024), 3)
    expected = rfcore.reference_frame(flow, 1, device=DEVICE)
    expected.fetch()
    estimator = FrameEstimator(flow, device=DEVICE)
    before, total = estimator.plan.points, torch.cuda.mem_get_info()[1]
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 4e8) / total)
    try:
        frames = list(estimator.frames(range(3)))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert estimator.plan.points < before
    assert_same_frame(frames[1], expected, 1e-3, 0.05)
