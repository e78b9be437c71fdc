"""The network of Kim & Günther (2019), section 4.2."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from rfcore.frames.patch.domain import FRAME_RANGE

KIND = "patch-cnn"
# The text does not give this width. Two such layers make the model as large as it reports.
HIDDEN = 1024


class PatchNetwork(nn.Module):
    """From patches ``[batch, step, y, x, 2]`` in the unit cube to their frames' six numbers."""

    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        # The largest component in the training data, by which all input is divided.
        self.register_buffer("scale", torch.ones(()))
        layers: list[nn.Module] = []
        for narrow, wide in ((2, 64), (64, 128)):
            layers += [
                nn.Conv3d(narrow, wide, 3, 2, 1),
                nn.BatchNorm3d(wide),
                nn.ReLU(inplace=True),
            ]
        layers.append(nn.Flatten())
        for inputs in (128 * 2 * 4 * 4, HIDDEN):
            layers += [
                nn.Linear(inputs, HIDDEN),
                nn.BatchNorm1d(HIDDEN),
                nn.ReLU(),
                nn.Dropout(0.1),
            ]
        self.layers = nn.Sequential(*layers)
        self.head = nn.Linear(HIDDEN, len(FRAME_RANGE))

    def forward(self, patches: Tensor) -> Tensor:
        """Estimate a batch of patches."""
        shares = self.head(self.layers((patches / self.scale).movedim(-1, 1)))
        return shares.float() * patches.new_tensor(FRAME_RANGE)
