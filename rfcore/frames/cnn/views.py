"""The network's views of a chart: as it is, and with its cells merged to be about square."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from rfcore.errors import InputError
from rfcore.frames.chart import Chart
from rfcore.frames.cnn.cleaning import STRIDE, CleanStep, clean_step
from rfcore.frames.cnn.evidence import MAX_ASPECT, Evidence, gather_evidence
from rfcore.frames.cnn.marks import Marks, read_marks
from rfcore.frames.cnn.network import Estimate

# A view's marks also count this many rows outside its own, so that none is lost between two views.
SHARED_ROWS = 2


class View:
    """A chart whose cells are merged in blocks of ``block`` (x, y), and which marks ``rows``.

    Each component counts in cells along its own axis, so patterns move alike on any grid.
    """

    def __init__(self, chart: Chart, block: tuple[int, int], rows: Tensor) -> None:
        self.block = block
        self.rows = functional.max_pool1d(rows[None].float(), 2 * SHARED_ROWS + 1, 1, SHARED_ROWS)[
            0
        ]
        self.factors = chart.stretch.new_tensor(block).view(2, 1)
        self.stretch = chart.stretch * self.factors[..., None]
        height = chart.shape[0]
        halved = -(-height // (block[1] * STRIDE)) * STRIDE // 2
        middles = (torch.arange(halved, device=chart.device) * 2 + 1) * block[1]
        self.aspect = (self.stretch[1] / self.stretch[0]).abs()[middles.clamp_max(height - 1), 0]

    def prepare(self, velocity: Tensor) -> CleanStep:
        """One step, as this view sees it."""
        velocity = velocity / self.stretch
        if self.block != (1, 1):
            total, known = (
                functional.avg_pool2d(part, self.block[::-1], ceil_mode=True)
                for part in (velocity.nan_to_num(), velocity.isfinite().float())
            )
            velocity = total / known
        return clean_step(velocity)

    def estimate(
        self, network: nn.Module, steps: Sequence[CleanStep], offsets: Sequence[float]
    ) -> tuple[Estimate, Tensor]:
        """The network's estimate, and the motion that it refers to."""
        evidence = gather_evidence(steps, offsets, self.aspect)
        batch = network(Evidence(*(part[None] for part in evidence)))
        estimate, flat = Estimate(*(part[0] for part in batch)), evidence.featureless
        estimate = estimate._replace(
            velocity=torch.where(flat, evidence.base, estimate.velocity),
            core_logit=estimate.core_logit.masked_fill(flat[:, ::2, ::2], -torch.inf),
        )
        return estimate, evidence.motion

    def marks(self, estimate: Estimate) -> Marks:
        """The marks of an estimate in this view's rows, in the cells of the chart itself."""
        position, confidence, error = read_marks(estimate)
        position = (position + 0.5) * self.factors - 0.5
        own = self.rows[position[1].round().long().clamp(0, len(self.rows) - 1)] > 0
        return Marks(position, confidence, error * self.factors.prod().sqrt()).select(own)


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
        View(chart, (2 ** max(count, 0), 2 ** max(-count, 0)), doublings == count)
        for count in sorted({0, *doublings.tolist()}, key=abs)
    ]
