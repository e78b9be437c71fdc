"""Finding ParaView, starting it with the plugin, and writing a plugin file."""

from __future__ import annotations

import glob
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from rfcore.errors import SetupError
from rfcore.io.staging import staged_file
from rfcore.resources import PARAVIEW_STARTUP, PLUGIN

PROGRAMS = ("paraview", "pvpython", "pvbatch")
_USUAL_PLACES = (
    "/opt/[Pp]ara[Vv]iew*",
    "~/[Pp]ara[Vv]iew*",
    "/Applications/ParaView*.app/Contents",
    "C:/Program Files/ParaView*",
)
_LOADER = '''"""Loads rfcore's ParaView plugin. Written by `rfcore install-plugin`."""

from pathlib import Path

RFCORE_PYTHON = {python!a}
__file__ = {plugin!a}
if not Path(__file__).is_file():
    raise ImportError("rfcore has moved or is gone. Run `rfcore install-plugin` again.")
exec(compile(Path(__file__).read_bytes(), __file__, "exec"))
'''


def find_program(name: str) -> str:
    """The path of a ParaView program: in $RFCORE_PARAVIEW, on the PATH, or in a usual place."""
    chosen = os.environ.get("RFCORE_PARAVIEW")
    if chosen:
        homes = [Path(chosen).parent if Path(chosen).is_file() else Path(chosen)]
    else:
        matches = (glob.glob(os.path.expanduser(place)) for place in _USUAL_PLACES)
        homes = [Path(home) for found in matches for home in sorted(found, reverse=True)]
    folders = [str(home / part) for home in homes for part in ("bin", "MacOS", ".")]
    program = shutil.which(
        name, path=os.pathsep.join(folders if chosen else os.get_exec_path() + folders)
    )
    if program is None:
        raise SetupError(
            f"{name} was not found {f'in {chosen}' if chosen else 'on the PATH'}. Install ParaView "
            "(Debian: apt install paraview python3-paraview), or set RFCORE_PARAVIEW to its folder."
        )
    return program


def plugin_environment() -> dict[str, str]:
    """The environment in which ParaView loads the plugin as it starts."""
    environment = {**os.environ, "RFCORE_PYTHON": sys.executable}
    for name, folder in (("PV_PLUGIN_PATH", PLUGIN.parent), ("PYTHONPATH", PARAVIEW_STARTUP)):
        environment[name] = os.pathsep.join(filter(None, [str(folder), os.environ.get(name)]))
    return environment


def launch(name: str, arguments: Sequence[str]) -> NoReturn:
    """Become a ParaView program."""
    command = [find_program(name), *arguments]
    if os.name == "nt":
        raise SystemExit(subprocess.call(command, env=plugin_environment()))
    os.execve(command[0], command, plugin_environment())


def install_plugin(out: Path) -> None:
    """Write a plugin file that records rfcore's Python, and follows upgrades of rfcore."""
    path = out.expanduser().resolve() / PLUGIN.name
    if path == PLUGIN:
        raise SetupError(f"{path} is the plugin itself. Choose another folder.")
    with staged_file(path) as draft:
        draft.write_text(_LOADER.format(python=sys.executable, plugin=str(PLUGIN)))
    print(f"Wrote {path}")
    print("In ParaView, choose it under Tools > Manage Plugins > Load New.")
    print("ParaView 5.11.0 cannot load Python plugins that way: start it with `rfcore paraview`.")
