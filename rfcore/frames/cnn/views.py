"""The network's views of a chart: as it is, and with its cells merged to be about square."""

from __future__ import annotations

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from rfcore.errors import InputError
from rfcore.frames.chart import Chart
from rfcore.frames.clips import Clips
from rfcore.frames.cnn.cleaning import STRIDE, clean_steps
from rfcore.frames.cnn.evidence import MAX_ASPECT, Survey, featureless, gather_evidence, survey
from rfcore.frames.cnn.marks import Marks, read_marks
from rfcore.frames.cnn.network import Estimate
from rfcore.frames.tiles import Box, coarser, grown, tiles

# A view's marks also count this many rows outside its own, so that none is lost between two views.
SHARED_ROWS = 2
# Cells further than this from a tile change its result by less than the stated tolerance.
HALO = 72


class View:
    """A chart whose cells are merged in blocks of ``block`` (x, y), and which marks ``rows``.

    Each component counts in cells along its own axis, so patterns move alike on any grid.
    """

    def __init__(self, index: int, chart: Chart, block: tuple[int, int], rows: Tensor) -> None:
        self.index, self.block, self.marks_all = index, block, bool(rows.all())
        wider = functional.max_pool1d(rows[None].float(), 2 * SHARED_ROWS + 1, 1, SHARED_ROWS)
        self.rows = wider[0] > 0
        self.factors = chart.stretch.new_tensor(block).view(2, 1)
        self.stretch = chart.stretch * self.factors[..., None]
        sides = zip(chart.shape, block[::-1], strict=True)
        self.shape = tuple(-(-size // (count * STRIDE)) * STRIDE for size, count in sides)
        middles = (torch.arange(self.shape[0] // 2, device=chart.device) * 2 + 1) * block[1]
        aspects = (self.stretch[1] / self.stretch[0]).abs()
        self.aspect = aspects[middles.clamp_max(chart.shape[0] - 1), 0]

    def prepare(self, velocity: Tensor, points: int) -> dict[tuple[int, str], Tensor]:
        """Some steps, as this view sees them."""
        velocity = velocity / self.stretch
        if self.block != (1, 1):
            total, known = (
                functional.avg_pool2d(part, self.block[::-1], ceil_mode=True)
                for part in (velocity.nan_to_num(), velocity.isfinite().float())
            )
            velocity = total / known
        return {(self.index, name): level for name, level in clean_steps(velocity, points).items()}

    def around(self, box: Box) -> Box:
        """What the network must see for its result in a box."""
        return grown(box, HALO, self.shape, STRIDE)

    def estimate(
        self, network: nn.Module, clips: Clips, wide: Survey, box: Box
    ) -> tuple[Estimate, Tensor]:
        """The network's estimate in a box from `around`, and the motion that it refers to."""
        evidence = gather_evidence(clips, self.index, wide, box, self.aspect[coarser(box, 2)[0]])
        estimate: Estimate = network(evidence)
        flat = featureless(evidence, clips.top_speed / max(self.block))
        estimate.velocity.lerp_(evidence.base, flat)
        estimate.core_logit.sub_(flat[..., ::2, ::2], alpha=1e4)
        return estimate, evidence.motion

    def on_chart(self, marks: Marks) -> Marks:
        """Those of the marks that lie in this view's rows, in the cells of the chart itself."""
        if self.block != (1, 1):
            position = (marks.position + 0.5) * self.factors - 0.5
            marks = marks._replace(position=position, error=marks.error * max(self.block) ** 0.5)
        if self.marks_all:
            return marks
        return marks.select(
            self.rows[marks.position[1].round().long().clamp(0, len(self.rows) - 1)]
        )

    def all_marks(self, network: nn.Module, clips: Clips, points: int) -> list[Marks]:
        """`on_chart` for the whole view. The network runs only around the view's own rows."""
        wide, found, start = survey(clips, self.index, points), [], 0
        for own, run in itertools.groupby(self.rows.tolist()):
            stop = start + len(list(run))
            rows, start = coarser((slice(start, stop),) * 2, self.block[1])[0], stop
            for box in tiles((rows, slice(0, self.shape[1])), points) if own else ():
                outer = self.around(box)
                marks = read_marks(self.estimate(network, clips, wide, outer)[0])
                marks = marks.moved(outer[1].start, outer[0].start)
                found.append(self.on_chart(marks.inside(grown(box, 1, self.shape), self.shape)))
        return found


def choose_views(chart: Chart) -> list[View]:
    """The chart as it is, then a view for each shape of cell that it has.

    On long cells a round vortex looks like a shear layer, so cores are marked on square ones.
    """
    octaves = (chart.stretch[1, :, 0] / chart.stretch[0, :, 0]).abs().log2()
    if 2 ** octaves.abs().min() > 1.001 * MAX_ASPECT:
        raise InputError(
            f"The spacing {chart.grid.spacing} differs by more than the factor of {MAX_ASPECT} "
            "that the cnn method is trained for. Give cell_size, or use the linear method."
        )
    doublings = (2 ** octaves.abs() / 0.75).clamp_max(MAX_ASPECT).log2().floor() * octaves.sign()
    most_y, most_x = (max(size // 4, 1).bit_length() - 1 for size in chart.shape)
    doublings = doublings.long().clamp(-most_y, most_x)
    return [
        View(index, chart, (2 ** max(count, 0), 2 ** max(-count, 0)), doublings == count)
        for index, count in enumerate(sorted({0, *doublings.tolist()}, key=abs))
    ]
