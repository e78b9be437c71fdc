"""Add fine detail to coarse smoke, from stored patches that learned descriptors find alike.

This follows Chu & Thuerey, "Data-Driven Synthesis of Smoke Flows with CNN-based Feature
Descriptors", ACM Transactions on Graphics 36(4), 2017.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rfcore.smoke.building import build_repository as build_repository
    from rfcore.smoke.files import read as read
    from rfcore.smoke.passes import Patches as Patches
    from rfcore.smoke.repository import Repository as Repository
    from rfcore.smoke.series import Smoke as Smoke
    from rfcore.smoke.simulation import simulate as simulate
    from rfcore.smoke.synthesis import Synthesis as Synthesis

# Names load on first use: ParaView imports this package, and has neither torch nor scipy.
_HOMES = {
    "Patches": "passes",
    "Repository": "repository",
    "Smoke": "series",
    "Synthesis": "synthesis",
    "build_repository": "building",
    "read": "files",
    "simulate": "simulation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rfcore.smoke' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rfcore.smoke.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
