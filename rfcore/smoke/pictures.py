"""Pictures of smoke: planes as they are, and volumes lit from above."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial import KDTree
from torch.nn import functional

BACKGROUND, LIGHT, SHADOW = np.array([[12, 14, 22], [255, 246, 230], [44, 56, 84]]) / 255
# The optical depth of smoke of density 1 across the width of a volume.
OPACITY = 45
PANEL_HEIGHT, TITLE_HEIGHT = 576, 30


def _volume(density: np.ndarray) -> np.ndarray:
    """Single scattering along z, of light that falls from above, from the left and the front."""
    depth = density * np.float32(OPACITY / density.shape[-1])
    lit, light = np.empty_like(depth), np.ones_like(depth[:, 0])
    for layer in reversed(range(depth.shape[1])):
        lit[:, layer] = light
        # Each layer down, it moves half a cell to the right and to the back, and spreads.
        wide = np.pad(light * np.exp(-0.7 * depth[:, layer]), ((0, 1), (1, 0)), constant_values=1)
        light = (wide[1:, 1:] + wide[1:, :-1] + wide[:-1, 1:] + wide[:-1, :-1]) / 4
    clear = np.exp(-depth[::-1].cumsum(0))
    seen = -np.diff(clear, axis=0, prepend=np.float32(1))
    bright, opaque = (seen * lit[::-1]).sum(0)[..., None], 1 - clear[-1][..., None]
    return np.asarray(
        BACKGROUND * (1 - opaque) + SHADOW * opaque + 1.05 * (LIGHT - SHADOW) * bright
    )


def picture(density: np.ndarray, shape: tuple[int, ...]) -> Image.Image:
    """A plane or a volume whose densest smoke is about 1, interpolated to a shape, with y up."""
    if density.shape != shape:
        mode = "bicubic" if density.ndim == 2 else "trilinear"
        field = torch.from_numpy(density)[None, None]
        density = functional.interpolate(field, shape, mode=mode)[0, 0].numpy()
    if density.ndim == 3:
        colours = _volume(density)
    else:
        colours = BACKGROUND + (LIGHT - BACKGROUND) * density[..., None].clip(0, 1) ** 0.7
    return Image.fromarray((255 * colours[::-1].clip(0, 1)).round().astype(np.uint8))


def side_by_side(densities: Mapping[str, np.ndarray], height: int = PANEL_HEIGHT) -> Image.Image:
    """The pictures of some densities, each under its title."""
    finest = max(density.shape for density in densities.values())
    panels = {title: picture(density, finest) for title, density in densities.items()}
    first = next(iter(panels.values()))
    width = round(height * first.width / first.height)
    colour = tuple((255 * BACKGROUND).round().astype(int).tolist())
    sheet = Image.new("RGB", (width * len(panels), height + TITLE_HEIGHT), colour)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(17)
    for column, (title, panel) in enumerate(panels.items()):
        panel = panel.resize((width, height), Image.Resampling.BICUBIC)
        sheet.paste(panel, (column * width, TITLE_HEIGHT))
        pen.text(((column + 0.5) * width, TITLE_HEIGHT / 2), title, "white", font, "mm")
    return sheet


def save_animation(path: Path, sheets: Iterable[Image.Image], example: Image.Image) -> None:
    """A GIF. All its frames take the colours of ``example``, or else they would flicker."""
    palette = np.array(example.quantize(255, Image.Quantize.MAXCOVERAGE).getpalette(), np.uint8)
    tree = KDTree(palette.reshape(-1, 3))

    def indexed(sheet: Image.Image) -> Image.Image:
        # Pillow's own lookup drops two bits of each channel, which leaves bands.
        pixels = np.frombuffer(sheet.tobytes("raw", "RGBX"), np.uint32)
        colours, places = np.unique(pixels, return_inverse=True)
        nearest = tree.query(colours.view(np.uint8).reshape(-1, 4)[:, :3])[1].astype(np.uint8)
        frame = Image.frombytes("P", sheet.size, nearest[places].tobytes())
        frame.putpalette(palette.tobytes())
        return frame

    first, *rest = map(indexed, sheets)
    first.save(path, save_all=True, append_images=rest, duration=40, loop=0)
