"""How much work is done at once, which sets the speed and the memory but not the result."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

# The points of a tile without its halo, or of a batch of small steps.
CPU_POINTS, GPU_POINTS, FEWEST_POINTS = 2**20, 2**22, 2**14
# What a GPU should have free for each of those points.
GPU_BYTES_PER_POINT = 2000
LARGEST_BATCH = 64
# On a CPU, a batch saves the cost of calls, but only while it fits the cache.
CPU_BATCH_POINTS, LARGEST_CPU_BATCH = 160_000, 8
# A method that holds at most so many steps leaves room there for twice the batch.
FEW_STEPS = 4
# More threads than this would only wait for Python's lock.
MOST_THREADS = 4
# Prepared steps go to disk if, on a CPU, they have more points than this in all.
MOST_HELD_POINTS = 2**26
HELD_BYTES_PER_POINT = 19
SPARE_BYTES_PER_POINT, LEAST_SPARE_BYTES = 800, 2**26
# On a CPU, grids with more points than this save memory wherever they can.
LARGE_GRID = 2**22


class Plan(NamedTuple):
    """The sizes of the jobs for one chart."""

    points: int
    batch: int  # steps in a job
    threads: int  # that run jobs while the caller goes on; with 0 the caller runs them
    shelve: bool
    spare_bytes: int = LEAST_SPARE_BYTES  # of freed memory, to keep for the next job

    @classmethod
    def of(cls, shape: Sequence[int], held_steps: int, device: torch.device) -> Plan:
        """For a method that holds ``held_steps`` at a time."""
        size = math.prod(shape)
        if device.type == "cuda":
            free = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
            free -= torch.cuda.memory_allocated(device)
            points = min(max(free // (2 * GPU_BYTES_PER_POINT), FEWEST_POINTS), GPU_POINTS)
            batch = min(max(points // size, 1), LARGEST_BATCH)
            return cls(points, batch, 1, 2 * HELD_BYTES_PER_POINT * held_steps * size > free)
        shelve = held_steps * size > MOST_HELD_POINTS or size > 2 * LARGE_GRID
        if size > LARGE_GRID:
            return cls(CPU_POINTS // 2, 1, 0, shelve)
        room = CPU_BATCH_POINTS * (2 if held_steps <= FEW_STEPS else 1)
        batch = min(max(room // size, 1), LARGEST_CPU_BATCH)
        # Large steps keep torch's own threads busy.
        threads = min(torch.get_num_threads(), MOST_THREADS, 2 * CPU_POINTS // size)
        spare = max(SPARE_BYTES_PER_POINT * min(size * batch, CPU_POINTS), LEAST_SPARE_BYTES)
        return cls(CPU_POINTS, batch, threads * (threads > 1), shelve, spare)

    def batches(self, steps: Sequence[int]) -> list[Sequence[int]]:
        """Steps in batches of about one size, of which each thread gets as many."""
        threads = max(self.threads, 1)
        count = min(math.ceil(len(steps) / (self.batch * threads)) * threads, len(steps))
        edges = [len(steps) * k // count for k in range(count + 1)]
        return [steps[first:stop] for first, stop in itertools.pairwise(edges)]

    def smaller(self) -> Plan | None:
        """One that needs less memory, if there is any."""
        if self.points <= FEWEST_POINTS:
            return None
        shelve = self.shelve or self.points <= CPU_POINTS
        return self._replace(points=self.points // 2, batch=max(self.batch // 2, 1), shelve=shelve)
