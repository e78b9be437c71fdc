"""Prepared steps, and the batches of them that a method solves at once."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from rfcore.frames.tiles import Box


class Image(Protocol):
    """``[channel, y, x]``: a tensor, or a stand-in that gives parts of one."""

    @property
    def shape(self) -> tuple[int, ...]:
        """As a tensor's."""

    def __getitem__(self, part: Any) -> Tensor: ...


class Step(NamedTuple):
    """What a method makes of one step alone, which all the frames that use the step share.

    The first two channels of each image are a velocity, in cells per usual step.
    """

    images: dict[Any, Image]
    top_speed: Tensor


def split_steps(images: dict[Any, Tensor], velocity: Tensor) -> list[Step]:
    """The steps of a batch. The finite ``velocity`` gives their top speeds."""
    tops = velocity.abs().amax((1, 2, 3))
    return [
        Step({name: batch[index] for name, batch in images.items()}, top)
        for index, top in enumerate(tops)
    ]


class Clip(NamedTuple):
    """The steps around one step. See `Window` for the times and the pace."""

    steps: Sequence[Step]
    offsets: Sequence[float]
    pace: float = 1.0


@dataclass(frozen=True)
class Clips:
    """A batch of clips. Their steps are named by their distance, in steps, from the central one.

    Where a clip has no step at some distance, its central step stands in, at the time 0.
    """

    clips: Sequence[Clip]

    @functools.cached_property
    def _centres(self) -> list[int]:
        return [list(clip.offsets).index(0) for clip in self.clips]

    def __len__(self) -> int:
        return len(self.clips)

    def _places(self, distances: Sequence[int]) -> list[tuple[Clip, int]]:
        return [
            (clip, centre + way if 0 <= centre + way < len(clip.steps) else centre)
            for clip, centre in zip(self.clips, self._centres, strict=True)
            for way in distances
        ]

    def distances(self, nearest: int, farthest: int) -> list[int]:
        """The distances in this range, to both sides, at which some clip has a step."""
        after = max(len(c.steps) - 1 - k for c, k in zip(self.clips, self._centres, strict=True))
        ways = range(-min(max(self._centres), farthest), min(after, farthest) + 1)
        return [way for way in ways if abs(way) >= nearest]

    def times(self, distances: Sequence[int]) -> np.ndarray:
        """``[clip, distance]``: the time of each step from the central one."""
        times = [clip.offsets[index] for clip, index in self._places(distances)]
        return np.array(times, float).reshape(len(self), len(distances))

    def shape(self, name: Any) -> tuple[int, ...]:
        """The height and width of one kind of image."""
        return tuple(self.clips[0].steps[0].images[name].shape[1:])

    def whole(self, name: Any, distances: Sequence[int]) -> Tensor:
        """``[clip and distance, channel, y, x]``, not `paced`, and not always a copy."""
        images = [clip.steps[index].images[name][...] for clip, index in self._places(distances)]
        return torch.stack(images) if len(images) > 1 else images[0][None]

    def paced(self, images: Tensor) -> Tensor:
        """Change ``[clip, distance, channel, y, x]`` to cells per clip's own step, in place."""
        for index, clip in enumerate(self.clips):
            if clip.pace != 1:
                images[index, :, :2] *= clip.pace
        return images

    def stack(self, name: Any, distances: Sequence[int], box: Box) -> Tensor:
        """A `paced` copy ``[clip, distance, channel, y, x]`` of a box of some images."""
        places = self._places(distances)
        images = torch.stack([clip.steps[index].images[name][..., *box] for clip, index in places])
        return self.paced(images.unflatten(0, (len(self), -1)))

    def centres(self, name: Any, box: Box) -> Tensor:
        """``[clip, channel, y, x]`` of the central steps."""
        return self.stack(name, [0], box)[:, 0]

    @functools.cached_property
    def top_speed(self) -> Tensor:
        """``[clip, 1, 1]``: the one thing about a step that is not local. It sets some floors."""
        tops = [
            clip.steps[index].top_speed
            if clip.pace == 1
            else clip.steps[index].top_speed * clip.pace
            for clip, index in self._places([0])
        ]
        return torch.stack(tops).view(-1, 1, 1)
