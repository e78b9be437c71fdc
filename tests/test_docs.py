"""The code in the manual runs."""

import re
from pathlib import Path

import pytest
import pyvista as pv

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
