"""Tiles, batches, threads and files on disk change the speed and the memory, but no result."""

import gc
import pickle
import threading
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import rfcore
from analytic import assert_same_frame, eddies, street
from rfcore.errors import SetupError
from rfcore.frames import filters, shelf
from rfcore.frames.assembly import Assembler
from rfcore.frames.estimation import FrameEstimator
from rfcore.frames.plan import Plan
from rfcore.frames.tiles import box_shape, tiles, whole
from rfcore.vortices.neighbours import strongest_apart

METHODS = {
    "cnn": {},
    "linear": {},
    "patch-cnn": {"stride": 9},
}
ONE_BY_ONE = Plan(2**20, 1, 0, False)
UNEVEN = np.cumsum([0, 1, 1, 1.1, 2.5, 2.5, 2.6, 2.4, 1, 0.3, 1])


def planned(flow, method, plan, **options):
    estimator = FrameEstimator(flow, method, device="cpu", **METHODS[method], **options)
    estimator.plan = plan
    return estimator


def globe():
    velocity = eddies((170, 360), range(5))
    return rfcore.Flow(velocity, (1, 1), (0, -84.5), dt=1e5, geographic=True)


FLOWS = {
    "square cells": lambda: rfcore.Flow(eddies((301, 419)), (1, 1), dt=1),
    "clean": lambda: rfcore.Flow(eddies(noise=0), (1, 1), dt=1),
    "long cells": lambda: rfcore.Flow(eddies((90, 700), spacing=(0.5, 2)), (0.5, 2), dt=1),
    "globe": globe,
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", FLOWS)
def test_tiles_from_disk_give_the_untiled_frame(name, method):
    flow = FLOWS[name]()
    expected = planned(flow, method, ONE_BY_ONE).frame(2)
    assert_same_frame(planned(flow, method, Plan(120**2, 1, 0, True)).frame(2), expected)
    assert method != "cnn" or len(rfcore.vortex_cores(expected)) >= 10


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("plan", [Plan(2**20, 4, 2, False), Plan(2**20, 64, 1, False)], ids=str)
def test_batches_on_threads_give_the_single_frames(method, plan):
    velocity = eddies((70, 101), UNEVEN)
    velocity[5, :30] = velocity[8] = np.nan
    flow, steps = rfcore.Flow(velocity, (1, 1), times=UNEVEN), [*range(8), 10, 9, 3]
    before, single = torch.get_num_threads(), planned(flow, method, ONE_BY_ONE)
    for step, frame in zip(steps, planned(flow, method, plan).frames(steps), strict=True):
        assert frame.step == step
        assert_same_frame(frame, single.frame(step))
    assert torch.get_num_threads() == before


def test_a_region_has_the_values_of_the_whole(method):
    flow, region = FLOWS["square cells"](), (slice(33, 150), slice(201, 419))
    part, expected = planned(flow, method, ONE_BY_ONE), rfcore.reference_frame(flow, 3, method)
    part.region = region
    frame = part.frame(3)
    for name in ("velocity", "vorticity"):
        np.testing.assert_allclose(
            getattr(frame, name)[region], getattr(expected, name)[region], 0, 1e-4
        )


def test_only_the_caller_reads_and_gets_the_frames_before_a_bad_step():
    flow, readers, steps = street(range(12)), set(), []

    def load(step):
        readers.add(threading.current_thread())
        if step == 9:
            raise OSError("The disk is gone.")
        return flow[step]

    estimator = planned(
        rfcore.Flow.lazy(load, flow.grid, flow.times), "linear", Plan(2**20, 1, 2, False)
    )
    with pytest.raises(OSError, match="disk is gone"):
        steps.extend(frame.step for frame in estimator.frames(range(12)))
    assert (steps, readers) == (list(range(8)), {threading.current_thread()})
    assert_same_frame(estimator.frame(7), rfcore.reference_frame(flow, 7, "linear"))


def test_a_loop_that_is_left_leaves_no_thread():
    estimator = planned(street(range(40)), "cnn", Plan(2**20, 1, 2, False))
    before, frames = threading.active_count(), estimator.frames(range(40))
    next(frames)
    assert threading.active_count() > before
    frames.close()
    assert threading.active_count() == before
    assert len(rfcore.vortex_cores(estimator.frame(4))) == 4


def test_memory_does_not_grow_with_the_steps(method):
    flow, frames, tensors = street(), [], []
    long = rfcore.Flow.lazy(lambda step: flow[step % 8], flow.grid, np.arange(200.0))
    for frame in planned(long, method, Plan(2**20, 4, 0, False)).frames(range(200)):
        frames.append(weakref.ref(frame))
        if frame.step in (40, 160):
            gc.collect()
            tensors.append(sum(type(thing) is torch.Tensor for thing in gc.get_objects()))
    assert tensors[1] <= tensors[0]
    assert sum(frame() is not None for frame in frames) == 1


def test_running_out_of_memory_shrinks_the_jobs(monkeypatch):
    flow, images, limit = rfcore.Flow(eddies((200, 260)), (1, 1), dt=1), Assembler.images, [2**22]
    expected = list(rfcore.reference_frames(flow))

    def cramped(assembler, solve, windows, box, points):
        if points > limit[0]:
            raise torch.OutOfMemoryError
        limit[0] = min(limit[0], 2**15)
        return images(assembler, solve, windows, box, points)

    monkeypatch.setattr(Assembler, "images", cramped)
    estimator = planned(flow, "cnn", Plan(2**22, 2, 1, False))
    for frame, other in zip(estimator.frames(range(7)), expected, strict=True):
        assert_same_frame(frame, other)
    assert estimator.plan == Plan(2**15, 1, 1, True)
    limit[0] = 0
    with pytest.raises(SetupError, match="too little memory"):
        estimator.frame(0)


def test_steps_stay_in_memory_if_the_disk_is_full(monkeypatch, street):
    monkeypatch.setattr(shelf, "SPARE_DISK", 2**70)
    monkeypatch.setattr(shelf, "Shelved", None)
    frame = planned(street, "cnn", Plan(2**20, 1, 0, True)).frame(3)
    assert_same_frame(frame, rfcore.reference_frame(street, 3))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["long cells", "globe"])
def test_no_tensor_is_made_on_the_default_device(name, method):
    """What would be a CPU tensor among those of a GPU is here a tensor without data."""
    flow, plan = FLOWS[name](), Plan(200**2, 2, 0, False)
    expected = planned(flow, method, plan).frame(0)
    filters._constant.cache_clear()
    with torch.device("meta"):
        frame, _ = planned(flow, method, plan).frames([0, 1])
        frame.fetch()
    assert_same_frame(frame, expected)


def test_the_caller_s_reduced_precision_is_neither_used_nor_lost(street):
    expected, products = rfcore.reference_frame(street, 3), torch.backends.mkldnn.matmul
    before, products.fp32_precision = products.fp32_precision, "bf16"
    try:
        np.testing.assert_array_equal(rfcore.reference_frame(street, 3).velocity, expected.velocity)
        assert products.fp32_precision == "bf16"
    finally:
        products.fp32_precision = before


def test_a_frame_keeps_its_arrays_and_can_be_sent_to_another_process(street):
    frame = rfcore.reference_frame(street, 3)
    copy, changed = pickle.loads(pickle.dumps(frame)), rfcore.reference_frame(street, 3)
    changed.parameters[:] = 0
    np.testing.assert_array_equal(changed.velocity, frame.velocity)
    assert frame.vorticity is frame.vorticity
    np.testing.assert_array_equal(copy.coefficients[..., :2], frame.parameters[..., 2:4])


@given(shape=st.tuples(st.integers(1, 900), st.integers(1, 900)), points=st.integers(400, 10**6))
def test_tiles_cover_each_point_once(shape, points):
    counts = np.zeros(shape, int)
    for box in tiles(whole(shape), points):
        counts[box] += 1
        assert np.prod(box_shape(box)) <= points
    assert (counts == 1).all()


@given(
    shape=st.tuples(st.integers(1, 120), st.integers(1, 120)),
    sigma=st.floats(0.3, 6),
    factor=st.sampled_from([2, 4, 8]),
)
def test_the_filters_are_those_of_the_libraries(shape, sigma, factor):
    images = torch.tensor(np.random.default_rng(0).normal(size=(2, 3, *shape)), dtype=torch.float32)
    reach = int(np.ceil(2.5 * sigma))
    smooth = ndimage.gaussian_filter(images, sigma, mode="nearest", radius=reach, axes=(2, 3))
    np.testing.assert_allclose(filters.blur(images, sigma), smooth, atol=1e-5)
    larger = torch.nn.functional.interpolate(images, scale_factor=factor, mode="bilinear")
    np.testing.assert_allclose(filters.enlarge(images, factor), larger, atol=1e-5)
    smaller = torch.nn.functional.avg_pool2d(larger, factor)
    np.testing.assert_allclose(filters.shrink(larger, factor), smaller, atol=1e-5)


@given(seed=st.integers(0, 2**32), count=st.integers(0, 80))
def test_thinning_out_is_greedy(seed, count):
    rng = np.random.default_rng(seed)
    points, strength, room = (
        rng.random((count, 2)),
        rng.integers(0, 9, count),
        rng.random(count) / 3,
    )
    kept = []
    for index in np.argsort(-strength, kind="stable"):
        if all(np.linalg.norm(points[index] - points[other]) > room[other] for other in kept):
            kept.append(index)
    assert strongest_apart(points, strength, room).tolist() == sorted(kept)
