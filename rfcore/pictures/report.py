"""The page that sums up a run of ``rfcore extract``."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from pathlib import Path

from rfcore import __version__
from rfcore.units import with_unit
from rfcore.vortices.results import Tracks

LISTED_TRACKS = 100
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 75em; margin: 2em auto; padding: 0 1em }
img { max-width: 100% } table { border-collapse: collapse } .scroll { overflow-x: auto }
th, td { padding: .15em .7em; border-bottom: 1px solid #ddd; vertical-align: top }
.facts th { text-align: left } .scroll td { text-align: right; white-space: nowrap }
"""
_COLUMNS = (
    "track",
    "steps",
    "sense",
    "birth",
    "birth_time",
    "birth_x",
    "birth_y",
    "death",
    "death_time",
    "merged_into",
    "circulation",
    "radius",
    "peak_speed",
    "ellipticity",
    "confidence",
)


def _longest(tracks: Tracks) -> str:
    summary = tracks.summary().nlargest(LISTED_TRACKS, "steps")
    dated = "birth_date" in summary
    table = summary[[name.replace("_time", "_date") if dated else name for name in _COLUMNS]]
    table = table.assign(merged_into=[str(track) * (track >= 0) for track in table["merged_into"]])
    units = {
        name: tracks.units.get(name.removeprefix("birth_").removeprefix("death_"), "")
        for name in table
    }
    table.columns = [with_unit(name.replace("_", " "), unit) for name, unit in units.items()]
    return str(table.to_html(index=False, border=0, float_format="{:.4g}".format))


def save_report(
    path: Path, facts: Iterable[tuple[str, str]], tracks: Tracks, animated: bool
) -> None:
    """Write the page, which shows the pictures beside it. ``facts`` describe the input."""
    rows = "".join(
        f"<tr><th>{escape(head)}</th><td>{escape(text)}</td></tr>" for head, text in facts
    )
    count, seen = len(tracks.lengths), int((~tracks.interpolated).sum())
    parts = [
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>Vortices</title>',
        f"<style>{_STYLE}</style><h1>Vortices</h1>",
        f"<p>rfcore {__version__} found {seen} cores, in {count} tracks.",
        escape(tracks.explain()),
        '<p><a href="tracks.csv">tracks.csv</a> has each vortex at each step, and '
        '<a href="summary.csv">summary.csv</a> each track.',
        f'<h2>Input</h2><table class="facts">{rows}</table>',
        '<h2>Map</h2><img src="overview.png" alt="One step, and a map of all tracks">',
        '<h2>Animation</h2><img src="animation.gif" alt="The vortices in motion">' * animated,
    ]
    if count:
        parts += [
            '<h2>Properties over time</h2><img src="properties.png" alt="Properties over time">',
            f"<h2>The longest tracks</h2><p>Sizes are medians over each track's life."
            f'<div class="scroll">{_longest(tracks)}</div>',
        ]
    path.write_text("\n".join([*parts, "</html>\n"]), "utf-8")
