"""The code in the manual runs."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
import pyvista as pv

from rfcore.cli.main import main

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/library.md", "docs/pyvista.md"])
def test_python_examples_find_the_street(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(pv, "OFF_SCREEN", True)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(block, names)
    tracks = names["table"].track if "table" in names else names["tracks"]["Track"]
    assert len(set(tracks)) >= 12


@pytest.mark.parametrize(("name", "lasting"), [("piv", 5), ("ocean", 10), ("cfd", 6)])
def test_tutorials(name, lasting, tmp_path, monkeypatch):
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pv, "OFF_SCREEN", True)
    page, names = (ROOT / f"docs/tutorials/{name}.md").read_text("utf-8"), {}
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(block, names)
        else:
            assert not any(main(shlex.split(line)[1:]) for line in block.splitlines())
    steps = pd.read_csv(f"results/{name}/summary.csv").steps
    assert (steps >= 0.8 * steps.max()).sum() >= lasting
    assert "tracks" in names
