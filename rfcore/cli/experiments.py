"""``rfcore experiments``."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rfcore import defaults
from rfcore.cli.inputs import open_inputs
from rfcore.experiments import accuracy, coherence, timings
from rfcore.experiments.setup import Setup
from rfcore.io.staging import staged_folder
from rfcore.resources import SAMPLE_DATA

RESULTS = ("report.md", "tables", "figures")
_RUNS = {
    run.__name__: run
    for run in (
        accuracy.fitting,
        accuracy.synthetic,
        accuracy.noise,
        coherence.corelines,
        coherence.objectivity,
        timings.timings,
    )
}


def _markdown(table: pd.DataFrame) -> str:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return np.format_float_positional(value, 3, fractional=False, trim="-")
        return str(value)

    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)


def experiments(
    out: Path,
    overwrite: bool,
    cylinder: str | None,
    boussinesq: str | None,
    dt: float | None,
    only: list[str] | None,
    **options: Any,
) -> None:
    """Write a table and figures for each experiment, and a report that shows them all."""
    replaced = [out / name for name in RESULTS]
    flows = [
        open_inputs(
            {"inputs": path or SAMPLE_DATA / sample, "dt": dt if path else None}, replaced
        ).flow()
        for path, sample in ((cylinder, "street_clean.pvd"), (boussinesq, "plume.pvd"))
    ]
    with staged_folder(out, RESULTS, overwrite) as folder:
        setup = Setup(folder / "figures", flows[0], flows[1], **options)
        # Unusable weights or options should not surface only after minutes.
        setup.estimator(setup.cylinder, "patch-cnn")
        for name in RESULTS[1:]:
            (folder / name).mkdir()
        report = ["# The experiments of Kim & Günther (2019)"]
        for name in only or defaults.EXPERIMENTS:
            print(f"\n## {name}\n", flush=True)
            table = pd.DataFrame(_RUNS[name](setup))
            table.to_csv(folder / "tables" / f"{name}.csv", index=False)
            print(_markdown(table))
            figures = sorted(setup.folder.glob(f"{name}*.png"))
            report += [
                f"## {name.capitalize()}",
                inspect.getdoc(_RUNS[name]) or "",
                _markdown(table),
            ]
            report += [f"![{figure.stem}](figures/{figure.name})" for figure in figures]
        (folder / "report.md").write_text("\n\n".join(report) + "\n", encoding="utf-8")
    print(f"\nReport: {out / 'report.md'}")
