"""Where the files that ship with rfcore are."""

from __future__ import annotations

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries these folders inside the package; a checkout has them beside it.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

DEFAULT_WEIGHTS = _ROOT / "models" / "frame-cnn.safetensors"
PATCH_WEIGHTS = _ROOT / "models" / "patch-cnn.safetensors"
GAUSSIANS = _ROOT / "models" / "cylinder-gaussians.json"
PLUGIN = _ROOT / "paraview_plugin" / "rfcore_plugin.py"
PARAVIEW_STARTUP = _ROOT / "paraview_plugin" / "startup"
SAMPLE_DATA = _ROOT / "sample_data"
SMOKE_WEIGHTS = {count: _ROOT / "models" / f"smoke-{count}d.safetensors" for count in (2, 3)}
