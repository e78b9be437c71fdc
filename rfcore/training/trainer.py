"""The training loop: seeded, and resumable after every round."""

from __future__ import annotations

import itertools
import json
import os
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from rfcore.devices import choose_device
from rfcore.errors import InputError
from rfcore.frames.cnn.network import KIND, FrameNetwork
from rfcore.training.batches import collate, generate, mirror
from rfcore.training.examples import Example
from rfcore.training.losses import losses, total
from rfcore.training.random import Dice
from rfcore.training.recipe import Recipe
from rfcore.training.simulations import Simulation
from rfcore.weights import read_tensors, save_weights, write_tensors

BATCH = 8
# An example is drawn from during this many rounds.
MEMORY = 16
LEARNING_RATE = 1.3e-3
# The second number of every seed keeps these streams apart.
TRAINING_FLOWS, VALIDATION_FLOWS, TRAINING, VALIDATION, ORDER = range(5)


class _Learner:
    """The network with its optimisers, and the best weights so far."""

    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        self.recipe, self.device = recipe, device
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(recipe.seed)
            self.network = FrameNetwork().to(device)
        named = dict(self.network.named_parameters())
        kernels = [named.pop(n) for n in list(named) if named[n].ndim == 2 and "head" not in n]
        self.optimisers: list[torch.optim.Optimizer] = [
            torch.optim.Muon(kernels, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(named.values(), betas=(0.9, 0.98), weight_decay=0.0),
        ]
        self.best: dict[str, Tensor] = {}
        self.history: list[dict[str, float]] = []
        # bfloat16 halves the time of a step where the hardware has it, and is slow elsewhere.
        self.mixed = device.type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    def step(self, batch: Example, number: int) -> None:
        left = 1 - number / (self.recipe.rounds * self.recipe.round_size)
        rate = LEARNING_RATE * min((number + 1) / 100, 1, left / 0.8)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed):
            estimate = self.network(batch.evidence)
        self.network.zero_grad()
        total(losses(estimate, batch)).backward()
        if torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2.0).isfinite():
            for optimiser, share in zip(self.optimisers, (1.0, 0.3), strict=True):
                optimiser.param_groups[0]["lr"] = rate * share
                optimiser.step()

    @torch.no_grad()
    def validate(self, batches: Sequence[Example]) -> None:
        each = [losses(self.network(batch.evidence), batch) for batch in batches]
        terms = {name: torch.stack([row[name] for row in each]).mean() for name in each[0]}
        loss = float(total(terms))
        if all(loss < earlier["loss"] for earlier in self.history):
            self.best = {name: value.clone() for name, value in self.network.state_dict().items()}
        self.history.append({"loss": loss, **{name: float(term) for name, term in terms.items()}})

    def save(self, path: Path) -> None:
        groups = {"network": self.network.state_dict(), "best": self.best}
        for index, optimiser in enumerate(self.optimisers):
            groups |= {f"{index}/{k}": v for k, v in optimiser.state_dict()["state"].items()}
        tensors = {f"{g}:{name}": v for g, group in groups.items() for name, v in group.items()}
        recipe, history = json.dumps(asdict(self.recipe)), json.dumps(self.history)
        write_tensors(path, "checkpoint", tensors, recipe=recipe, history=history)

    def restore(self, path: Path) -> None:
        tensors, notes = read_tensors(path, "checkpoint")
        if json.loads(notes["recipe"]) != asdict(self.recipe):
            raise InputError(
                f"{path} is from a run with other settings: {notes['recipe']}. "
                "Give the same settings to resume it, or another folder."
            )
        groups: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            group, name = key.split(":")
            groups.setdefault(group, {})[name] = value
        self.network.load_state_dict(groups.pop("network"))
        self.best, self.history = groups.pop("best"), json.loads(notes["history"])
        for index, optimiser in enumerate(self.optimisers):
            state = {int(k[2:]): v for k, v in groups.items() if k.startswith(f"{index}/")}
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})


def simulate(folder: Path, seed: Sequence[int], count: int) -> list[Simulation]:
    """Run, or load, the simulations of one seed."""
    progress = tqdm(range(count), "Simulating", disable=None, leave=False)
    return [Simulation(folder / "simulations", seed, index) for index in progress]


def train(folder: Path, recipe: Recipe, device: str = "auto", workers: int | None = None) -> Path:
    """Train in ``folder``, going on from its checkpoint if it has one. Returns the weights."""
    learner = _Learner(recipe, choose_device(device))
    checkpoint, size = folder / "checkpoint.safetensors", recipe.round_size
    if checkpoint.exists():
        learner.restore(checkpoint)
    done = len(learner.history)
    cores = os.cpu_count() or 1
    workers = min(cores // 2, 12) if workers is None else workers
    torch.set_num_threads(max(cores - workers, 1))

    flows = simulate(folder, (recipe.seed, VALIDATION_FLOWS), max(recipe.simulations // 7, 1))
    held_out = list(generate(flows, (recipe.seed, VALIDATION), range(2 * size), workers, size))
    validation = [
        collate(held_out[k : k + BATCH], learner.device) for k in range(0, 2 * size, BATCH)
    ]
    flows = simulate(folder, (recipe.seed, TRAINING_FLOWS), recipe.simulations)
    first = max(done - MEMORY + 1, 0)
    numbers = range(first * size, recipe.rounds * size)
    fresh = generate(flows, (recipe.seed, TRAINING), numbers, workers, size)
    pool = deque(itertools.islice(fresh, (done - first) * size), maxlen=MEMORY * size)

    for number in range(done, recipe.rounds):
        pool.extend(itertools.islice(fresh, size))
        dice = Dice(recipe.seed, ORDER, number)
        title = f"Round {number + 1} of {recipe.rounds}"
        for step in tqdm(range(size), title, disable=None, leave=False):
            batch = collate([pool[dice.integer(len(pool))] for _ in range(BATCH)], learner.device)
            flips = (dice.chance(0.5) for _ in range(3))
            learner.step(mirror(batch, *flips), number * size + step)
        learner.validate(validation)
        learner.save(checkpoint)
        figures = ", ".join(f"{name} {value:.4f}" for name, value in learner.history[-1].items())
        print(f"{title}: validation {figures}", flush=True)

    weights = folder / f"{KIND}.safetensors"
    save_weights(weights, KIND, learner.best, recipe=json.dumps(asdict(recipe)))
    return weights
