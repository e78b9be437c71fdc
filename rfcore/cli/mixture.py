"""``rfcore fit`` and ``rfcore dataset``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rfcore.errors import InputError
from rfcore.io.staging import staged_file, staged_folder
from rfcore.mixture.gaussians import NAMES, Gaussians
from rfcore.resources import GAUSSIANS

FIT_RESULTS = ("gaussians.json", "histograms.png", "error_map.png", "fit.npz")


def fit(
    out: Path,
    overwrite: bool,
    step: int | None,
    method: str,
    stride: int | None,
    primitives: int,
    metric: str,
    seed: int,
    **source: Any,
) -> None:
    """Write the Gaussians of a flow, their histograms and the map of the fit's error."""
    import numpy as np

    from rfcore.cli.inputs import open_inputs
    from rfcore.mixture.fitting import cut_patches, fit_mixture
    from rfcore.pictures.fits import save_error_maps, save_histograms

    with staged_folder(out, FIT_RESULTS, overwrite) as folder:
        flow = open_inputs(source, [out / name for name in FIT_RESULTS]).flow()
        patches = cut_patches(flow, len(flow) // 2 if step is None else step, method, stride)
        result = fit_mixture(patches, primitives, metric, seed)
        gaussians = result.gaussians
        gaussians.write(folder / "gaussians.json")
        np.savez(folder / "fit.npz", primitives=result.primitives, error_map=result.error_map)
        save_histograms(folder / "histograms.png", result)
        save_error_maps(folder / "error_map.png", flow.grid, {f"m = {primitives}": result})
    for name, mean, deviation in zip(NAMES, gaussians.mean, gaussians.deviation, strict=True):
        print(f"{name:4}{mean:7.2f} ± {deviation:.2f}")
    print(f"Mean error of {len(result.error)} patches: {result.error.mean():.1%} of their speed")
    print(f"Gaussians: {out / 'gaussians.json'}")


def dataset(
    out: Path, overwrite: bool, gaussians: Path | None, noise: list[float], patches: int, seed: int
) -> None:
    """Write the paper's benchmark."""
    from rfcore.mixture.dataset import make_dataset

    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file, such as {out / 'patches.npz'}.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Choose another name, or add --overwrite.")
    data = make_dataset(Gaussians.read(gaussians or GAUSSIANS), noise, patches, seed)
    with staged_file(out) as draft:
        data.write(draft)
    print(f"Wrote {patches:,} patches to {out}")
