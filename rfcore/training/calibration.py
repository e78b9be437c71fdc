"""Fitting the judge of a trained network, on flows that the network has not seen."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rfcore import defaults
from rfcore.frames.basis import RIGID
from rfcore.frames.chart import Chart
from rfcore.frames.clips import Clip, Clips
from rfcore.frames.cnn.judging import Clues, Judge, JudgedNetwork
from rfcore.frames.cnn.marks import Marks
from rfcore.frames.cnn.method import CnnMethod
from rfcore.frames.plan import CPU_POINTS
from rfcore.frames.tiles import whole
from rfcore.grid import Grid
from rfcore.training.examples import Case, crowd_weight
from rfcore.training.labels import match_cores

COVERAGE = 2 / 3
STEPS, LEARNING_RATE, SHRINKAGE = 1500, 0.02, 5e-4


class Verdicts(NamedTuple):
    """The truth about some marks."""

    real: Tensor
    position: Tensor  # [2, n], of the true core where there is one
    weight: Tensor


@torch.no_grad()
def examine(network: JudgedNetwork, case: Case) -> tuple[Clues, Verdicts]:
    """The marks of a case. Those on masks or on doubtful cores have no weight."""
    shape, stretch = tuple(case.damaged.shape[-2:]), (case.aspect**-0.5, case.aspect**0.5)
    chart = Chart(Grid(shape, stretch, (0, 0)), torch.device("cpu"))
    method = CnnMethod(chart, defaults.RADIUS, RIGID, network)
    clips = Clips([Clip(method.prepare(case.damaged * chart.stretch, CPU_POINTS), case.offsets)])
    clues = method.analyser(clips, CPU_POINTS)(whole(shape)).clues
    points = clues.marks.position.T.numpy()
    matches, counted = match_cores(points, case.labels)
    known = np.pad(case.damaged[case.offsets.index(0), 0].isfinite().numpy(), 1)
    columns, rows = (np.rint(points) + 1).clip(0, np.add(shape[::-1], 1)).astype(int).T
    position = points.copy()
    position[matches >= 0] = case.labels.cores[matches[matches >= 0], :2]
    weight = (counted & known[rows, columns]) * crowd_weight(case.labels)
    return clues, Verdicts(
        *(torch.tensor(part).float() for part in (matches >= 0, position.T, weight))
    )


def pool(examined: Iterable[tuple[Clues, Verdicts]]) -> tuple[Clues, Verdicts]:
    """Those of several cases as one."""
    clues, verdicts = zip(*examined, strict=True)
    marks, ways, values = zip(*clues, strict=True)
    truth = Verdicts(*(torch.cat(parts, -1) for parts in zip(*verdicts, strict=True)))
    return Clues(Marks.joined(marks), torch.cat(ways, -1), torch.cat(values)), truth


def judge_loss(judged: Marks, truth: Verdicts) -> Tensor:
    """The log loss of the confidence, the distance, and the quantile loss of the uncertainty."""
    distance = ((judged.position - truth.position).square().sum(0) + 0.03**2).sqrt()
    excess = distance.detach().log() - judged.error.log()
    placing = distance.sqrt() + excess * (COVERAGE - (excess < 0).float())
    odds = functional.binary_cross_entropy(judged.confidence, truth.real, reduction="none")
    return ((odds + truth.real * placing) * truth.weight).sum() / (truth.weight.sum() + 100)


def fit_judge(judge: Judge, clues: Clues, truth: Verdicts) -> None:
    """Fit a judge in place, to all marks at once."""
    optimiser = torch.optim.Adam(judge.parameters(), weight_decay=SHRINKAGE)
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEPS)
        optimiser.zero_grad()
        judge_loss(judge(clues), truth).backward()
        optimiser.step()
