"""The stages of the default method, put together."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from rfcore.frames.basis import Basis
from rfcore.frames.chart import Chart
from rfcore.frames.clips import Clips, Step, split_steps
from rfcore.frames.cnn.divergence import without_noisy_divergence
from rfcore.frames.cnn.evidence import Survey, survey
from rfcore.frames.cnn.following import Level
from rfcore.frames.cnn.judging import Clues, JudgedNetwork, gather_clues
from rfcore.frames.cnn.marks import LEAST_CONFIDENCE, Marks, read_marks
from rfcore.frames.cnn.pinning import pin_cores
from rfcore.frames.cnn.views import choose_views
from rfcore.frames.derivatives import Derivatives
from rfcore.frames.method import Solution
from rfcore.frames.observers import ObserverFit
from rfcore.frames.tiles import Box, grown, within

# At a round vortex any ω is as good as another, so the network has no reason to damp it. But a
# stray ω would falsify the swirl.
TURN_DAMPING = 0.005
# The marks that can change a tile, and their clues, lie within this many cells of it.
MARK_REACH = 28
# From this radius on, the least squares is solved at every other point.
SPARSE_RADIUS = 5


class Analysis(NamedTuple):
    """A box of some steps: the denoised flow, the observers, and what is known of the cores."""

    box: Box
    velocity: Tensor
    valid: Tensor
    fit: Tensor  # the coefficients, and then the mean v_x and v_y of each window
    clues: Clues


class CnnMethod:
    """Least squares on the network's estimate of the clean flow."""

    def __init__(self, chart: Chart, radius: int, basis: Basis, network: JudgedNetwork) -> None:
        self.chart, self.network = chart, network
        self.fit = ObserverFit(radius, basis, sparse=radius >= SPARSE_RADIUS)
        self.views = choose_views(chart)

    def prepare(self, velocity: Tensor, points: int) -> list[Step]:
        """The steps without outliers or holes, in each view."""
        images: dict[tuple[int, str], Tensor] = {}
        for view in self.views:
            images |= view.prepare(velocity, points)
        return split_steps(images, images[0, "full"][:, :2])

    def analyser(self, clips: Clips, points: int) -> Callable[[Box], Analysis]:
        """Like `solver`, up to the judge. An analysis covers more than the box asked for."""
        others = [m for view in self.views[1:] for m in view.all_marks(self.network, clips, points)]
        wide = survey(clips, 0, points)
        return lambda box: self._analyse(clips, wide, others, box)

    def _analyse(self, clips: Clips, wide: Survey, others: list[Marks], tile: Box) -> Analysis:
        view, chart = self.views[0], self.chart
        box = grown(tile, MARK_REACH + self.fit.radius, chart.shape, self.fit.stride)
        outer = view.around(grown(tile, self.fit.radius, chart.shape))
        estimate, motion = view.estimate(self.network, clips, wide, outer)
        marks = view.on_chart(read_marks(estimate).moved(outer[1].start, outer[0].start))
        marks = (Marks.joined([marks, *others]) if others else marks).inside(box, chart.shape)
        marks = marks.moved(-box[1].start, -box[0].start).apart()

        recorded = Level(clips, (0, "full")).centre(outer)
        valid = recorded[:, 2:]
        noise = recorded[:, :2].sub_(estimate.velocity).mul_(valid)
        velocity = without_noisy_divergence(estimate.velocity, noise, valid)
        derivatives = estimate._replace(velocity=velocity).derivatives(motion)

        inner, spacing = (..., *within(box, outer)), chart.spacing_in(box)
        v, v_x, v_y, v_t, drift, noise = (p[inner] for p in (*derivatives, estimate.drift, noise))
        if not chart.square:
            for part in (v, v_x, v_y, v_t, drift, noise):
                part.mul_(chart.stretch[:, box[0]])
            v_x, v_y = v_x.div_(spacing[0]), v_y.div_(spacing[1])
        flow, valid = Derivatives(v, v_x, v_y, v_t), valid[inner]
        estimate.damping[:, 0] += TURN_DAMPING
        guidance = drift, estimate.damping[inner]
        fit = self.fit(flow, valid[:, 0], spacing, clips.top_speed, guidance, mean_gradient=True)
        return Analysis(box, v, valid, fit, gather_clues(marks, flow, fit[:, :-4], noise))

    def solver(self, clips: Clips, points: int) -> Callable[[Box], Solution]:
        """Estimate the frames, and make them agree with the cores that the network marks."""
        analyse = self.analyser(clips, points)

        def solve(tile: Box) -> Solution:
            box, velocity, valid, fit, clues = analyse(tile)
            marks = self.network.judge(clues)
            marks = marks.select(marks.confidence > LEAST_CONFIDENCE)
            maps = pin_cores(marks, velocity, fit, self.fit.basis, self.chart.stretch[:, box[0]])
            inner = (..., *within(tile, box))
            return Solution(velocity.mul_(valid / valid)[inner], fit[:, :-4][inner], maps[inner])

        return solve
