"""A network in training, with all that it takes to resume."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from rfcore.errors import InputError
from rfcore.weights import read_tensors, save_weights, write_tensors


class Learner:
    """The network, its optimisers, its losses on held-out data so far, and its best weights."""

    def __init__(
        self,
        folder: Path,
        kind: str,
        recipe: Any,
        network: nn.Module,
        optimisers: Callable[[nn.Module], list[torch.optim.Optimizer]],
        device: torch.device,
    ) -> None:
        self.folder, self.kind, self.device = folder, kind, device
        self.recipe = json.dumps(asdict(recipe))
        self.network = network.to(device)
        self.optimisers = optimisers(network)
        self.best: dict[str, Tensor] = {}
        self.history: list[dict[str, float]] = []
        self._checkpoint = folder / "checkpoint.safetensors"
        if self._checkpoint.exists():
            self._restore()

    def mixed_precision(self) -> torch.autocast:
        """bfloat16 halves the time of a step where the hardware has it, and is slow elsewhere."""
        fast = self.device.type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        return torch.autocast(self.device.type, torch.bfloat16, enabled=fast)

    def record(self, title: str, figures: dict[str, float]) -> None:
        """End a round: keep the weights if their "loss" is the lowest yet, and checkpoint."""
        if all(figures["loss"] < earlier["loss"] for earlier in self.history):
            self.best = {name: value.clone() for name, value in self.network.state_dict().items()}
        self.history.append(figures)
        groups = {"network": self.network.state_dict(), "best": self.best}
        for index, optimiser in enumerate(self.optimisers):
            groups |= {f"{index}/{k}": v for k, v in optimiser.state_dict()["state"].items()}
        tensors = {f"{g}:{name}": v for g, group in groups.items() for name, v in group.items()}
        history = json.dumps(self.history)
        write_tensors(self._checkpoint, "checkpoint", tensors, recipe=self.recipe, history=history)
        print(f"{title}:", ", ".join(f"{name} {x:.4g}" for name, x in figures.items()), flush=True)

    def finish(self) -> Path:
        """Save the best weights, and return their path."""
        path = self.folder / f"{self.kind}.safetensors"
        save_weights(path, self.kind, self.best, recipe=self.recipe, rounds=str(len(self.history)))
        return path

    def _restore(self) -> None:
        tensors, notes = read_tensors(self._checkpoint, "checkpoint")
        if notes["recipe"] != self.recipe:
            raise InputError(
                f"{self._checkpoint} is from a run with other settings: {notes['recipe']}. "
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
