"""Training the default network: seeded, and resumable after every round."""

from __future__ import annotations

import itertools
import os
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from rfcore.devices import choose_device
from rfcore.frames.cnn.judging import JudgedNetwork
from rfcore.frames.cnn.network import KIND, FrameNetwork
from rfcore.training.batches import collate, generate, mirror
from rfcore.training.calibration import examine, fit_judge, pool
from rfcore.training.examples import Example, random_case
from rfcore.training.learner import Learner
from rfcore.training.losses import losses, total
from rfcore.training.random import Dice
from rfcore.training.recipe import Recipe
from rfcore.training.simulations import Simulation

BATCH = 8
# An example is drawn from during this many rounds.
MEMORY = 16
# The main part of the run is followed by polishing, at this share of its learning rate.
MAIN_SHARE, POLISHING_RATE = 22 / 27, 0.3
# The hard cases join after this share of the main part.
HARD_FROM = 0.52
# The judge is fitted to as many held-out clips as this many rounds make.
CALIBRATION_ROUNDS = 12
LEARNING_RATE = 1.3e-3
# The second number of every seed keeps these streams apart.
TRAINING_FLOWS, VALIDATION_FLOWS, TRAINING, VALIDATION, ORDER, CALIBRATION = range(6)


def _optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    named = dict(network.named_parameters())
    kernels = [named.pop(n) for n in list(named) if named[n].ndim == 2 and "head" not in n]
    return [
        torch.optim.Muon(kernels, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(named.values(), betas=(0.9, 0.98), weight_decay=0.0),
    ]


def _step(learner: Learner, batch: Example, number: int, steps: int) -> None:
    main = max(round(steps * MAIN_SHARE), 1)
    polishing = number >= main
    done, length = (number - main, steps - main) if polishing else (number, main)
    rate = LEARNING_RATE * min((done + 1) / 100, 1, (1 - done / length) / 0.8)
    rate *= POLISHING_RATE if polishing else 1
    with learner.mixed_precision():
        estimate = learner.network(batch.evidence)
    learner.network.zero_grad()
    total(losses(estimate, batch), polishing).backward()
    if torch.nn.utils.clip_grad_norm_(learner.network.parameters(), 2.0).isfinite():
        for optimiser, share in zip(learner.optimisers, (1.0, 0.3), strict=True):
            optimiser.param_groups[0]["lr"] = rate * share
            optimiser.step()


@torch.no_grad()
def _validate(network: nn.Module, batches: Sequence[Example]) -> dict[str, float]:
    each = [losses(network(batch.evidence), batch) for batch in batches]
    terms = {name: torch.stack([row[name] for row in each]).mean() for name in each[0]}
    return {"loss": float(total(terms)), **{name: float(term) for name, term in terms.items()}}


def simulate(folder: Path, seed: Sequence[int], count: int) -> list[Simulation]:
    """Run, or load, the simulations of one seed."""
    progress = tqdm(range(count), "Simulating", disable=None, leave=False)
    return [Simulation(folder / "simulations", seed, index) for index in progress]


def _calibrated(
    state: dict[str, Tensor], recipe: Recipe, simulations: Sequence[Simulation]
) -> dict[str, Tensor]:
    """A trained network's weights, with those of a judge for it."""
    torch.manual_seed(recipe.seed)
    network = JudgedNetwork()
    network.load_state_dict({name: value.half() for name, value in state.items()}, strict=False)
    numbers = tqdm(
        range(CALIBRATION_ROUNDS * recipe.round_size), "Calibrating", disable=None, leave=False
    )
    dice = (Dice(recipe.seed, CALIBRATION, number) for number in numbers)
    cases = (random_case(own, simulations, recipe.gaussians, hard=True) for own in dice)
    fit_judge(network.judge, *pool(examine(network, case) for case in cases))
    return network.state_dict()


def train(folder: Path, recipe: Recipe, device: str = "auto", workers: int | None = None) -> Path:
    """Train in ``folder``, going on from its checkpoint if it has one. Returns the weights."""
    torch.manual_seed(recipe.seed)
    learner = Learner(folder, KIND, recipe, FrameNetwork(), _optimisers, choose_device(device))
    done, size = len(learner.history), recipe.round_size
    cores = os.cpu_count() or 1
    workers = min(cores // 2, 12) if workers is None else workers
    torch.set_num_threads(max(cores - workers, 1))

    unseen = simulate(folder, (recipe.seed, VALIDATION_FLOWS), max(recipe.simulations // 7, 1))
    held_out = list(
        generate(
            unseen, recipe.gaussians, (recipe.seed, VALIDATION), range(2 * size), workers, size
        )
    )
    validation = [
        collate(held_out[k : k + BATCH], learner.device) for k in range(0, 2 * size, BATCH)
    ]
    flows = simulate(folder, (recipe.seed, TRAINING_FLOWS), recipe.simulations)
    first = max(done - MEMORY + 1, 0)
    numbers = range(first * size, recipe.rounds * size)
    fresh = generate(
        flows,
        recipe.gaussians,
        (recipe.seed, TRAINING),
        numbers,
        workers,
        size,
        HARD_FROM * MAIN_SHARE * recipe.rounds * size,
    )
    recent = (done - first) * size if done < recipe.rounds else 0
    examples = deque(itertools.islice(fresh, recent), maxlen=MEMORY * size)

    for number in range(done, recipe.rounds):
        examples.extend(itertools.islice(fresh, size))
        dice = Dice(recipe.seed, ORDER, number)
        title = f"Round {number + 1} of {recipe.rounds}"
        for step in tqdm(range(size), title, disable=None, leave=False):
            batch = collate(
                [examples[dice.integer(len(examples))] for _ in range(BATCH)], learner.device
            )
            flips = (dice.chance(0.5) for _ in range(3))
            _step(learner, mirror(batch, *flips), number * size + step, recipe.rounds * size)
        learner.record(title, _validate(learner.network, validation))
    learner.best = _calibrated(learner.best, recipe, unseen)
    return learner.finish()
