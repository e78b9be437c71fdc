"""Training the descriptor networks."""

from __future__ import annotations

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from rfcore.devices import choose_device
from rfcore.smoke.descriptors import DescriptorNetwork, combined, kind
from rfcore.smoke.pairs import INTERVALS, PairedRun, draw_pairs, paired_run
from rfcore.smoke.settings import SmokeRecipe
from rfcore.training.learner import Learner
from rfcore.training.random import Dice

BATCH = 256
LEARNING_RATE = 3e-3
# The squared distance to which the hinge loss pushes patches that are no pair.
MARGIN = 0.7
TEMPERATURE = 0.04
HELD_OUT_PAIRS = 2000
SIMULATIONS, HELD_OUT = {2: 240, 3: 42}, {2: 12, 3: 3}


def hinge_loss(coarse: Tensor, fine: Tensor) -> Tensor:
    """Chu & Thuerey's loss. Row k of each is a pair, and all others weigh as much together."""
    squared = 2 - 2 * coarse @ fine.T
    others = ~torch.eye(len(coarse), dtype=torch.bool, device=coarse.device)
    return squared.diagonal().mean() + (MARGIN - squared[others]).relu().mean()


def contrastive_loss(coarse: Tensor, fine: Tensor) -> Tensor:
    """InfoNCE: each patch must tell its partner from all others in the batch."""
    scores = coarse @ fine.T / TEMPERATURE
    partners = torch.arange(len(coarse), device=coarse.device)
    return (
        functional.cross_entropy(scores, partners) + functional.cross_entropy(scores.T, partners)
    ) / 2


def _loss(name: str, density: Tensor, curl: Tensor) -> Tensor:
    """The loss of both descriptors and of their combination. The coarse patches come first."""
    loss_of = hinge_loss if name == "hinge" else contrastive_loss
    parts = (density, curl, combined(density, curl))
    return torch.stack([loss_of(*part.chunk(2)) for part in parts]).sum()


def partner_ranks(coarse: Tensor, fine: Tensor) -> Tensor:
    """For each coarse descriptor, the rank of its partner among all fine ones. The best is 1."""
    ranks = []
    for rows in torch.arange(len(coarse), device=coarse.device).split(1024):
        distances = torch.cdist(coarse[rows].flatten(1), fine.flatten(1))
        ranks.append((distances <= distances.gather(1, rows[:, None])).sum(1))
    return torch.cat(ranks)


def _runs(
    folder: Path, dimensions: int, purpose: str, count: int, device: torch.device
) -> list[PairedRun]:
    seeds = tqdm(range(count), f"Simulating {purpose} scenes", disable=None, leave=False)
    folder /= "simulations"
    return [paired_run(folder, dimensions, purpose, k, INTERVALS[k % 2], device) for k in seeds]


def _optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    return [torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)]


def train_descriptors(folder: Path, recipe: SmokeRecipe, device: str = "auto") -> Path:
    """Train in ``folder``, or resume there. Returns the weights."""
    place, dimensions = choose_device(device), recipe.dimensions
    torch.manual_seed(recipe.seed)
    network = DescriptorNetwork(dimensions)
    learner = Learner(folder, kind(dimensions), recipe, network, _optimisers, place)
    count = recipe.simulations or SIMULATIONS[dimensions]
    runs = _runs(folder, dimensions, "training", count, place)
    others = _runs(folder, dimensions, "validation", min(HELD_OUT[dimensions], count), place)
    held_out = draw_pairs(others, HELD_OUT_PAIRS, Dice(0))

    for number in range(len(learner.history), recipe.rounds):
        dice, title = Dice(recipe.seed, number), f"Round {number + 1} of {recipe.rounds}"
        for step in tqdm(range(recipe.round_size), title, disable=None, leave=False):
            done = (number + (step + 1) / recipe.round_size) / recipe.rounds
            rate = LEARNING_RATE * min(done / 0.03, 0.51 + 0.5 * math.cos(math.pi * done))
            learner.optimisers[0].param_groups[0]["lr"] = rate
            pairs = draw_pairs(runs, BATCH, dice, together=16, turn=True)
            with learner.mixed_precision():
                density, curl = network(pairs.flatten(0, 1))
            network.zero_grad()
            _loss(recipe.loss, density, curl).backward()
            learner.optimisers[0].step()
        with torch.no_grad():
            ranks = partner_ranks(*map(network.describe, held_out)).float()
        # Both losses are judged alike, by the mean logarithm of the partner's rank.
        figures = {"loss": ranks.log().mean(), "recall at rank 10": (ranks <= 10).float().mean()}
        learner.record(title, {name: float(value) for name, value in figures.items()})
    return learner.finish()
