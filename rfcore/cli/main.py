"""The ``rfcore`` command: its options, and how errors reach the user."""

from __future__ import annotations

import argparse
import importlib
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rfcore import __version__, defaults
from rfcore.cli.paraview import PROGRAMS, launch
from rfcore.errors import RfcoreError
from rfcore.training.recipe import Recipe


def _command(commands: Any, name: str, handler: str, text: str) -> Any:
    """Add a command, and return the function that adds its options."""
    parser = commands.add_parser(name, help=text, description=text)
    parser.set_defaults(handler=handler)
    return parser.add_argument


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rfcore", description="Find and track vortices in unsteady, noisy flow data."
    )
    parser.add_argument("--version", action="version", version=f"rfcore {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    default = " (default: %(default)s)"

    extract = _command(commands, "extract", "extract:extract", "find the vortices of a series")
    extract("inputs", nargs="+", metavar="INPUT", help="a .pvd or .npz file, or .vti or .vtk files")
    extract("--dt", type=float, help="the time between steps, where the files do not give it")
    extract("--array", metavar="NAME", help="the velocity array, or its two components as U,V")
    extract("--time-axis", choices=["z"], help="read one 3D image as a series in time")
    extract("--method", choices=list(defaults.REACH), default=defaults.METHOD, help=default)
    extract("--radius", type=int, default=defaults.RADIUS, help="of the window, in cells" + default)
    extract("--min-confidence", type=float, default=defaults.MIN_CONFIDENCE, help=default)
    extract(
        "--max-gap", type=int, default=defaults.MAX_GAP, help="steps a track may miss" + default
    )
    extract("--weights", type=Path, help="a file from `rfcore train`")

    demo = _command(commands, "demo", "extract:demo", "find the vortices of the bundled sample")
    for option in (extract, demo):
        option("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
        option("--overwrite", action="store_true", help="replace earlier results in that folder")

    for program in PROGRAMS:
        _command(commands, program, "", f"start {program} with the plugin loaded")
    install = _command(
        commands, "install-plugin", "paraview:install_plugin", "write a file for the Plugin Manager"
    )
    install("--out", type=Path, default=Path("~/.rfcore"), metavar="DIR", help=default)
    _command(commands, "doctor", "doctor:doctor", "check the installation, and say how to mend it")

    train = _command(commands, "train", "train:train", "train the network on synthetic flows")
    train("--out", type=Path, required=True, metavar="DIR", help="a run in this folder is resumed")
    train("--seed", type=int, default=Recipe.seed, help=default)
    train("--rounds", type=int, default=Recipe.rounds, help=default)
    train("--round-size", type=int, default=Recipe.round_size, help="steps in a round" + default)
    train("--simulations", type=int, default=Recipe.simulations, help=default)
    train("--workers", type=int, help="processes that make examples (default: half the cores)")
    for option in (extract, demo, train):
        option("--device", default="auto", help="auto, cpu, cuda or cuda:N" + default)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    # Being told to stop must clean up as an interruption does.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if words and words[0] in PROGRAMS:
            launch(words[0], words[1:])
        options = vars(_parser().parse_args(words))
        module, function = options.pop("handler").split(":")
        return getattr(importlib.import_module(f"rfcore.cli.{module}"), function)(**options) or 0
    except (RfcoreError, OSError) as error:
        print(f"rfcore: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("rfcore: interrupted", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, before)
