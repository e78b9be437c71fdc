"""Reference frames for the steps of a flow."""

from __future__ import annotations

import gc
import itertools
import os
import weakref
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np
import torch
from torch import Tensor

from rfcore import defaults
from rfcore.devices import FULL_PRECISION, choose_device, finish, upload
from rfcore.errors import InputError, SetupError
from rfcore.flow import Flow
from rfcore.frames.assembly import Assembler
from rfcore.frames.basis import Basis
from rfcore.frames.chart import Chart
from rfcore.frames.clips import Clip, Clips, Step
from rfcore.frames.cnn.judging import JudgedNetwork
from rfcore.frames.cnn.method import CnnMethod
from rfcore.frames.cnn.network import KIND
from rfcore.frames.frame import Frame
from rfcore.frames.linear import LinearMethod
from rfcore.frames.method import Method
from rfcore.frames.observers import ObserverFit
from rfcore.frames.patch.method import PatchMethod
from rfcore.frames.plan import Plan
from rfcore.frames.shelf import shelve
from rfcore.frames.threads import Submit, crew, in_order
from rfcore.frames.tiles import Box
from rfcore.frames.units import Window
from rfcore.memory import keep_freed_memory
from rfcore.resources import DEFAULT_WEIGHTS, PATCH_WEIGHTS
from rfcore.times import step_index
from rfcore.weights import load_network


class Options(TypedDict, total=False):
    """The options of `reference_frame`."""

    radius: int
    invariance: str
    order: int
    stride: int
    device: str
    weights: str | os.PathLike[str] | None


def _method(
    name: str,
    chart: Chart,
    basis: Basis,
    radius: int,
    stride: int,
    weights: str | os.PathLike[str] | None,
) -> Method:
    for option, value in (("radius", radius), ("stride", stride)):
        if not isinstance(value, int | np.integer) or value < 1:
            raise InputError(f"{option} must be a whole number of cells from 1, not {value!r}.")
    if name == "patch-cnn":
        if basis.invariance != "objective":
            raise InputError("patch-cnn gives objective frames only. Use cnn or linear for others.")
        return PatchMethod(chart, int(stride), Path(weights or PATCH_WEIGHTS))
    if (2 * radius + 1) ** 2 < len(basis.fields):
        raise InputError(f"A radius of {radius} has too few points for {basis.invariance} frames.")
    if name == "cnn":
        network = load_network(Path(weights or DEFAULT_WEIGHTS), KIND, JudgedNetwork, chart.device)
        return CnnMethod(chart, int(radius), basis, network)
    if weights is not None:
        raise InputError("The linear method takes no weights.")
    return LinearMethod(chart, ObserverFit(int(radius), basis))


class FrameEstimator:
    """Frames of one flow, in any order. Neighbouring frames share the work on their steps."""

    def __init__(
        self,
        flow: Flow,
        method: str = defaults.METHOD,
        *,
        radius: int = defaults.RADIUS,
        invariance: str = defaults.INVARIANCES[0],
        order: int = defaults.ORDER,
        stride: int = 1,
        device: str = "auto",
        weights: str | os.PathLike[str] | None = None,
    ) -> None:
        if not isinstance(flow, Flow):
            kind = type(flow).__name__
            raise InputError(
                f"Expected a Flow, not {kind}. See rfcore.read, or rfcore.pv for PyVista."
            )
        if method not in defaults.REACH:
            raise InputError(f"Unknown method {method!r}. Use one of {list(defaults.REACH)}.")
        self.flow, self.reach = flow, defaults.REACH[method]
        self._chart = chart = Chart(flow.grid, choose_device(device))
        self._assembler = Assembler(chart, Basis(invariance, order))
        self._speed = flow.grid.cell_length / flow.usual_step
        self._method = _method(method, chart, self._assembler.basis, radius, stride, weights)
        self.plan = Plan.of(chart.shape, min(2 * self.reach + 2, len(flow)), chart.device)
        keep_freed_memory(self.plan.spare_bytes)
        # For a rank's piece of a larger grid: the part that gets results, and the top speed of
        # all pieces at the step that is asked for next.
        self.region: Box | None = None
        self.top_speed: float | None = None
        # For each step, the job that prepares it and its place in that job's batch.
        self._prepared: dict[int, tuple[Future[list[Step]], int]] = {}
        self._delivered: weakref.WeakSet[Frame] = weakref.WeakSet()

    def frame(self, step: int) -> Frame:
        """The frame at one step."""
        (frame,) = self.frames([step])
        return frame

    def frames(self, steps: Iterable[int]) -> Iterator[Frame]:
        """The frames at some steps. Threads work ahead, but only the caller's reads the flow."""
        wanted = deque(step_index(step, len(self.flow)) for step in steps)
        while wanted:
            try:
                for frame in self._run(list(wanted)):
                    self._delivered.add(frame)
                    wanted.popleft()
                    yield frame
                    del frame
            except torch.OutOfMemoryError as error:
                if (plan := self.plan.smaller()) is None:
                    advice = "even for the smallest tiles. Free some, or use the device 'cpu'."
                    raise SetupError(f"The GPU has too little memory, {advice}") from error
                self.plan = plan
            if wanted:
                self._free_the_device()

    def _free_the_device(self) -> None:
        self._prepared.clear()
        for frame in list(self._delivered):
            frame.fetch()
        gc.collect()
        torch.cuda.empty_cache()

    def _run(self, steps: Sequence[int]) -> Iterator[Frame]:
        batches = self.plan.batches(steps)
        threads = self.plan.threads if len(batches) > 1 else 0
        try:
            with crew(threads) as submit:
                jobs = (self._start(batch, submit) for batch in batches)
                yield from itertools.chain.from_iterable(in_order(jobs, 2 * threads))
        finally:
            self._prepared = {
                step: (job, index)
                for step, (job, index) in self._prepared.items()
                if not job.cancelled() and not job.exception()
            }

    def _start(self, steps: Sequence[int], submit: Submit) -> Future[list[Frame]]:
        windows = [Window.around(self.flow, step, self.reach) for step in steps]
        needed = {step for window in windows for step in window.steps}
        # One step more on each side serves a user who goes back and forth.
        self._prepared = {
            step: job
            for step, job in self._prepared.items()
            if not needed.isdisjoint((step - 1, step, step + 1))
        }
        return submit(self._solve, steps, windows, self._prepare(sorted(needed), submit))

    def _prepare(
        self, steps: Sequence[int], submit: Submit
    ) -> dict[int, tuple[Future[list[Step]], int]]:
        missing, size = [step for step in steps if step not in self._prepared], self.plan.batch
        for batch in (missing[k : k + size] for k in range(0, len(missing), size)):
            fields = [upload(torch.from_numpy(self.flow[k]), self._chart.device) for k in batch]
            job = submit(self._prepare_batch, fields)
            self._prepared |= {step: (job, index) for index, step in enumerate(batch)}
        return {step: self._prepared[step] for step in steps}

    def _prepare_batch(self, fields: list[Tensor]) -> list[Step]:
        with torch.inference_mode(), FULL_PRECISION:
            velocity = torch.stack([field.movedim(-1, 0) for field in fields]).contiguous()
            fields.clear()
            velocity = self._chart.place(velocity)
            steps = self._method.prepare(velocity.div_(self._speed), self.plan.points)
            return [shelve(step) for step in steps] if self.plan.shelve else steps

    def _solve(
        self,
        steps: Sequence[int],
        windows: Sequence[Window],
        jobs: dict[int, tuple[Future[list[Step]], int]],
    ) -> list[Frame]:
        prepared = {step: job.result()[index] for step, (job, index) in jobs.items()}
        if self.top_speed is not None:
            top = torch.tensor(self.top_speed / self._speed, device=self._chart.device)
            prepared = {step: own._replace(top_speed=top) for step, own in prepared.items()}
        clips = Clips([Clip([prepared[k] for k in w.steps], w.offsets, w.pace) for w in windows])
        box, points = self._chart.box_of(self.region), self.plan.points
        with torch.inference_mode(), FULL_PRECISION:
            images = self._assembler.images(
                self._method.solver(clips, points), windows, box, points
            )
        finish(self._chart.device)
        frames = [
            self._assembler.frame(own, step, float(self.flow.times[step]))
            for own, step in zip(images, steps, strict=True)
        ]
        if self.plan.threads > 1:
            # In the caller's thread this would wake torch's own, which then spin on our cores.
            for frame in frames:
                frame.fetch("vorticity")
        return frames


def reference_frame(
    flow: Flow, step: int, method: str = defaults.METHOD, **options: Unpack[Options]
) -> Frame:
    """Estimate, at each point of one step, the moving frame in which the flow is steady.

    Parameters
    ----------
    flow
        The series. Only the steps near ``step`` are read.
    step
        The step's index; negative ones count from the end.
    method
        "cnn" is robust to noise, outliers and fast motion. "linear" is the optimisation of
        Günther, Gross & Theisel (2017), for clean data. "patch-cnn" is the network of
        Kim & Günther (2019).
    radius : default 7
        Half the width of the window in which the flow should be steady, in cells.
    invariance : default "objective"
        The class of observers. "objective" ones move rigidly, "translation" ones do not turn,
        "similarity" ones may also grow, "affine" ones may also shear, and "displacement" ones
        are polynomials.
    order : default 2
        The degree of those polynomials.
    stride : default 1
        The cells between the patches of "patch-cnn", which has no use for ``radius``.
    device : default "auto"
        "auto" takes CUDA where there is one. Or "cpu", "cuda", "cuda:N".
    weights
        A file from ``rfcore train``, in place of the bundled one.
    """
    return FrameEstimator(flow, method, **options).frame(step)


def reference_frames(
    flow: Flow, method: str = defaults.METHOD, **options: Unpack[Options]
) -> Iterator[Frame]:
    """Yield `reference_frame` for every step, reading and preparing each step once."""
    return FrameEstimator(flow, method, **options).frames(range(len(flow)))
