"""Training the patch network with the paper's settings."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import nn
from tqdm import tqdm

from rfcore.devices import choose_device
from rfcore.errors import InputError
from rfcore.frames.patch.network import KIND, PatchNetwork
from rfcore.mixture.dataset import make_dataset
from rfcore.training.learner import Learner
from rfcore.training.random import Dice
from rfcore.training.recipe import PatchRecipe

BATCH = 256
LEARNING_RATE = 1e-3


def _adam(network: nn.Module) -> list[torch.optim.Optimizer]:
    return [torch.optim.Adam(network.parameters(), LEARNING_RATE, fused=True)]


def train_patches(folder: Path, recipe: PatchRecipe, epochs: int, device: str = "auto") -> Path:
    """Train in ``folder``, or resume there, also to more epochs. Returns the weights."""
    if epochs < 1:
        raise InputError("Training needs at least one epoch.")
    place = choose_device(device)
    data = make_dataset(recipe.gaussians, recipe.noise, recipe.patches, recipe.seed)
    velocity, frame = data.velocity.to(place), data.frame.to(place)
    torch.manual_seed(recipe.seed)
    network = PatchNetwork()
    network.scale.fill_(max(data.velocity.max(), -data.velocity.min()))
    learner = Learner(folder, KIND, recipe, network, _adam, place)
    count, test = data.splits["train"].stop, data.splits["test"]

    for epoch in range(len(learner.history), epochs):
        dice, title = Dice(recipe.seed, epoch + 1), f"Epoch {epoch + 1} of {epochs}"
        torch.manual_seed(dice.integer(2**62))  # for the dropout
        # Batch normalisation needs more than a leftover of one.
        batches = torch.randperm(count, generator=dice.torch).split(BATCH)[: max(count // BATCH, 1)]
        network.train()
        training = torch.zeros((), device=place)
        for batch in tqdm(batches, title, disable=None, leave=False):
            with learner.mixed_precision():
                loss = (network(velocity[batch]) - frame[batch]).square().mean()
            network.zero_grad()
            loss.backward()
            learner.optimisers[0].step()
            training += loss.detach() / len(batches)
        network.eval()
        with torch.no_grad():
            estimates = torch.cat([network(part) for part in velocity[test].split(BATCH)])
        error = float((estimates - frame[test]).square().mean())
        learner.record(title, {"loss": error, "training loss": float(training)})
    return learner.finish()
