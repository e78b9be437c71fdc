"""The mixture's fit, and the residuals on synthetic patches and on the noisy cylinder."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from tqdm import tqdm

from rfcore import defaults
from rfcore.experiments.measures import MATCH, Judge, among, inner_points, nearest
from rfcore.experiments.setup import METHODS, Setup, degraded
from rfcore.flow import Flow
from rfcore.frames.patch.domain import CELL, SIDE, STEP, STEPS, to_observer
from rfcore.mixture.dataset import make_dataset
from rfcore.mixture.fitting import cut_patches, fit_mixture
from rfcore.mixture.gaussians import Gaussians
from rfcore.mixture.model import unsteady_patches
from rfcore.pictures.charts import save_distributions
from rfcore.pictures.figures import save_comparison
from rfcore.pictures.fits import save_error_maps, save_histograms
from rfcore.resources import GAUSSIANS
from rfcore.vortices.cores import vortex_cores

Rows = Iterator[dict[str, Any]]
NOISES = ((0, "uniform"), (1, "uniform"), (5, "uniform"), (10, "uniform"), (1, "Gaussian"))


def fitting(setup: Setup) -> Rows:
    """The error of the fitted mixture, as a share of the mean speed, for each size and metric."""
    for name, flow in setup.flows.items():
        patches = cut_patches(flow, len(flow) // 2)
        sizes, metrics = (1, 2, 3), defaults.METRICS
        fits = {key: fit_mixture(patches, *key) for key in itertools.product(sizes, metrics)}
        for title, chosen in (
            ("sizes", {f"m = {size}": fits[size, metrics[0]] for size in sizes}),
            ("metrics", {metric: fits[3, metric] for metric in metrics}),
        ):
            save_error_maps(setup.folder / f"fitting_{name}_{title}.png", flow.grid, chosen)
        save_histograms(setup.folder / f"fitting_{name}_histograms.png", fits[3, metrics[0]])
        for size in sizes:
            yield {"flow": name, "m": size, **{m: fits[size, m].error.mean() for m in metrics}}


def synthetic(setup: Setup) -> Rows:
    """The benchmark's test split at 1% noise, judged at the centre of each patch.

    Residuals are shares of the time partial with no observer.
    """
    data = make_dataset(Gaussians.read(GAUSSIANS), count=setup.patches)
    test = data.splits["test"]
    clean = unsteady_patches(data.primitives[test], data.frame[test]).movedim(2, -1)
    centre = np.pad(np.ones((2, 2), dtype=bool), SIDE // 2 - 1)
    errors: dict[str, list[np.ndarray]] = {method: [] for method in METHODS}
    unsteady = np.zeros(2)
    cases = zip(data.velocity[test], clean, to_observer(data.frame[test]).numpy(), strict=True)
    for *fields, truth in tqdm(cases, "Test patches", len(clean), disable=None, leave=False):
        noisy, exact = (Flow(field.numpy(), (CELL, CELL), (-1, -1), dt=STEP) for field in fields)
        judge = Judge(exact, STEPS // 2, centre)
        unsteady += judge.unsteady / len(clean)
        for method in METHODS:
            frame = setup.estimator(noisy, method, radius=SIDE // 2).frame(STEPS // 2)
            square = ((frame.parameters[centre].mean(0) - truth) ** 2).mean()
            errors[method].append(np.array([square, *judge.residuals(frame)]))
    tables = {method: np.array(rows) / [1, *unsteady] for method, rows in errors.items()}
    titles = ("squared error of the parameters", "pointwise residual", "windowed residual")
    save_distributions(setup.folder / "synthetic.png", titles, tables)
    for method, table in tables.items():
        yield {"method": method, **dict(zip(titles, table.mean(0), strict=True))}


def noise(setup: Setup) -> Rows:
    """The cylinder's middle step under noise and resampling, judged on the clean flow.

    Residuals are shares of the time partial with no observer. True cores are the clean linear ones.
    """
    clean, step = setup.cylinder, len(setup.cylinder) // 2
    inner, grid = inner_points(clean[step]), clean.grid
    judge = Judge(clean, step, inner)
    true = vortex_cores(setup.estimator(clean, "linear").frame(step)).position
    counted = true[among(inner, true, grid)]
    for percent, kind in NOISES:
        flow = degraded(clean, percent / 100, kind)
        frames = {method: setup.estimator(flow, method).frame(step) for method in METHODS}
        save_comparison(setup.folder / f"noise_{kind.lower()}_{percent}.png", flow[step], frames)
        for method, frame in frames.items():
            pointwise, windowed = judge.residuals(frame) / judge.unsteady
            found = vortex_cores(frame).position
            false = (nearest(found, true, grid)[0] > MATCH) & among(inner, found, grid)
            hits = (nearest(counted, found, grid)[0] <= MATCH).sum()
            yield {
                "noise": f"{percent}% {kind}" if percent else "none",
                "method": method,
                "pointwise residual": pointwise,
                "windowed residual": windowed,
                "cores found": f"{hits} of {len(counted)}",
                "false cores": false.sum(),
            }
