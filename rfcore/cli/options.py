"""The commands and their options. A command's handler is named, to be imported when it runs."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from rfcore import __version__, defaults
from rfcore.cli.paraview import PROGRAMS
from rfcore.smoke.settings import LOSSES, REPOSITORY_SCENES, SCALE, SmokeRecipe
from rfcore.training.recipe import Recipe

_DEFAULT = " (default: %(default)s)"


def _command(commands: Any, name: str, handler: str, text: str) -> Any:
    """Add a command, and return the function that adds its options."""
    parser = commands.add_parser(name, help=text, description=text)
    parser.set_defaults(handler=handler)
    return parser.add_argument


def _choice(option: Any, name: str, choices: Any, text: str) -> None:
    option(name, choices=list(choices), default=next(iter(choices)), help=text + _DEFAULT)


def _series(option: Any) -> None:
    option("inputs", nargs="+", metavar="INPUT", help="a folder or files of PIV, ocean or CFD data")
    option("--dt", type=float, help="the time between steps, where the files do not give it")
    option("--array", metavar="NAME", help="the velocity array, or its two components as U,V")
    option("--time-axis", choices=["z"], help="read one 3D image as a series in time")
    option("--level", type=float, help="the depth or level in NetCDF (default: the surface)")
    option("--plane", metavar="z=0.5", help="where to cut a volume; z alone is its middle")
    option(
        "--bounds", type=float, nargs=4, metavar=("X0", "X1", "Y0", "Y1"), help="the part to keep"
    )
    option(
        "--cell-size", type=float, help="the spacing to resample to (default: the mesh's median)"
    )
    for name, example in (("length", "mm"), ("velocity", "m/s"), ("time", "h, also for --dt")):
        option(
            f"--{name}-unit", metavar="UNIT", help=f"where the files give none: such as {example}"
        )
    option("--flip-v", action="store_true", help="reverse v, if it points against y")
    text = "accept data whose pattern contradicts its time step, units or axes"
    option("--no-check", action="store_false", dest="check", help=text)


def _results(option: Any, kind: str = "DIR") -> None:
    option("--out", type=Path, required=True, metavar=kind, help="where the results go")
    option("--overwrite", action="store_true", help="replace earlier results there")


def _device(option: Any) -> None:
    option("--device", default="auto", help="auto, cpu, cuda or cuda:N" + _DEFAULT)


def _cluster(option: Any) -> None:
    option("--workers", type=int, metavar="N", help="share out the steps among N processes")
    option("--scheduler", metavar="ADDRESS", help="or among the workers of a Dask cluster")


def _synthesis(option: Any) -> None:
    option("--gaussians", type=Path, metavar="FILE", help="gaussians.json from `rfcore fit`")
    option("--seed", type=int, default=0, help=_DEFAULT)


def _add_vortex_commands(commands: Any) -> None:
    _series(_command(commands, "info", "inputs:info", "say what is understood of a series"))

    option = _command(commands, "extract", "extract:extract", "find the vortices of a series")
    _series(option)
    _results(option)
    option("--animation", action="store_true", help="add an animation to the report")
    _choice(option, "--method", defaults.REACH, "how to estimate the frames")
    _choice(option, "--invariance", defaults.INVARIANCES, "the class of frames")
    option("--order", type=int, default=defaults.ORDER, help="of displacement frames" + _DEFAULT)
    option("--radius", type=int, default=defaults.RADIUS, help="of the window, in cells" + _DEFAULT)
    option("--stride", type=int, default=1, help="cells between patch-cnn's patches" + _DEFAULT)
    option("--min-confidence", type=float, default=defaults.MIN_CONFIDENCE, help=_DEFAULT)
    option(
        "--max-gap", type=int, default=defaults.MAX_GAP, help="steps a track may miss" + _DEFAULT
    )
    option("--weights", type=Path, help="a file from `rfcore train`")
    _cluster(option)
    _device(option)

    option = _command(commands, "demo", "extract:demo", "find the vortices of the bundled sample")
    _results(option)
    _device(option)


def _smoke_series(option: Any) -> None:
    option("--dt", type=float, help="the time between steps, where the files do not give it")
    option("--density", metavar="NAME", help="the density array")
    option("--velocity", metavar="NAME", help="the velocity array, or its components as U,V,W")
    text = "accept smoke that does not move as its velocity and time step say"
    option("--no-check", action="store_false", dest="check", help=text)


def _volume(option: Any, default: int | None) -> None:
    text = "a volume instead of a plane"
    option("--3d", action="store_const", const=3, default=default, dest="dimensions", help=text)


def _descriptors(option: Any) -> None:
    option("--weights", type=Path, help="a file from `rfcore train --method smoke`")
    _device(option)


def _dressing(option: Any) -> None:
    text = "from `rfcore smoke repository` (default: that of the bundled scenes, built once)"
    option("--repository", type=Path, metavar="FILE", help=text)
    option("--scale", type=int, default=SCALE, help="fine cells along a coarse one" + _DEFAULT)
    option("--seed", type=int, default=0, help="another seed gives other detail" + _DEFAULT)
    _descriptors(option)


def _add_smoke_commands(commands: Any) -> None:
    text = "add fine detail to coarse smoke"
    group = commands.add_parser("smoke", help=text, description=text)
    commands = group.add_subparsers(required=True, metavar="COMMAND")

    option = _command(commands, "demo", "smoke:demo", "animate coarse beside synthesised smoke")
    _results(option)
    _volume(option, 2)
    option("--steps", type=int, help="how long the animation is")
    _dressing(option)

    option = _command(commands, "upres", "smoke:upres", "add fine detail to your own simulation")
    option("inputs", nargs="+", metavar="INPUT", help="a .pvd series, its images, or an .npz file")
    _results(option)
    _smoke_series(option)
    _dressing(option)
    _cluster(option)

    option = _command(commands, "repository", "smoke:repository", "store patches of fine smoke")
    text = "one for each fine simulation: a .pvd, a folder or an .npz (default: the bundled scenes)"
    option("inputs", nargs="*", metavar="INPUT", help=text)
    _results(option, "FILE.zip")
    _volume(option, None)
    counts = f"{REPOSITORY_SCENES[2]}, or {REPOSITORY_SCENES[3]} in 3D"
    option("--scenes", type=int, help=f"how many bundled scenes (default: {counts})")
    _smoke_series(option)
    _descriptors(option)


def _add_paraview_commands(commands: Any) -> None:
    for program in PROGRAMS:
        _command(commands, program, "", f"start {program} with the plugin loaded")
    text = "write a file for the Plugin Manager"
    option = _command(commands, "install-plugin", "paraview:install_plugin", text)
    option("--out", type=Path, default=Path("~/.rfcore"), metavar="DIR", help=_DEFAULT)
    _command(commands, "doctor", "doctor:doctor", "check the installation, and say how to mend it")


def _add_research_commands(commands: Any) -> None:
    levels: dict[str, Any] = {"type": float, "nargs": "+", "metavar": "LEVEL"}
    option = _command(commands, "train", "train:train", "train a network on synthetic flows")
    option("--out", type=Path, required=True, metavar="DIR", help="a run in this folder is resumed")
    _choice(option, "--method", ("cnn", "patch-cnn", "smoke"), "whose network")
    _synthesis(option)
    for name, text in (("rounds", ""), ("round_size", "steps in a round ")):
        usual = f"cnn: {getattr(Recipe, name)}, smoke: {getattr(SmokeRecipe, name)}"
        option(f"--{name.replace('_', '-')}", type=int, help=f"{text}(default: {usual})")
    option("--simulations", type=int, help=f"cnn (default: {Recipe.simulations}) and smoke")
    option("--dimensions", type=int, choices=(2, 3), help="smoke (default: 2)")
    option("--loss", choices=LOSSES, help=f"smoke (default: {LOSSES[0]})")
    option(
        "--workers", type=int, help="cnn: processes that make examples (default: half the cores)"
    )
    option("--epochs", type=int, help=f"patch-cnn (default: {defaults.EPOCHS})")
    option("--patches", type=int, help=f"patch-cnn (default: {defaults.PATCHES})")
    option("--noise", **levels, help="patch-cnn: one level, or a range (default: 0 0.1)")
    _device(option)

    option = _command(commands, "fit", "mixture:fit", "fit the Vatistas mixture model to a flow")
    _series(option)
    _results(option)
    option("--step", type=int, help="(default: the middle one)")
    _choice(option, "--method", ("linear", "cnn"), "for the optimal frame; cnn suits noisy data")
    option("--stride", type=int, help="cells between patches (default: for about 800 patches)")
    option("-m", "--primitives", type=int, default=3, help=_DEFAULT)
    _choice(option, "--metric", defaults.METRICS, "the distance to minimise")
    option("--seed", type=int, default=0, help=_DEFAULT)

    option = _command(commands, "dataset", "mixture:dataset", "write Kim & Günther's benchmark")
    _results(option, "FILE.npz")
    _synthesis(option)
    option("--patches", type=int, default=defaults.PATCHES, help=_DEFAULT)
    option("--noise", **levels, default=[0.01], help="one level, or a range (default: 0.01)")

    text = "repeat Kim & Günther's experiments"
    option = _command(commands, "experiments", "experiments:experiments", text)
    _results(option)
    option("--cylinder", metavar="INPUT", help="a clean wake (default: the sample)")
    option("--boussinesq", metavar="INPUT", help="a clean plume (default: the sample)")
    option("--dt", type=float, help="the time between steps, where the files do not give it")
    option("--only", nargs="+", choices=defaults.EXPERIMENTS, help="(default: all)")
    option(
        "--patch-weights", type=Path, metavar="FILE", help="in place of patch-cnn's bundled ones"
    )
    option("--stride", type=int, default=1, help="cells between patch-cnn's patches" + _DEFAULT)
    option("--patches", type=int, default=defaults.PATCHES, help="of the benchmark" + _DEFAULT)
    _device(option)


def parser() -> argparse.ArgumentParser:
    """The parser of the ``rfcore`` command."""
    description = "Find and track vortices in unsteady, noisy flow data; add detail to smoke."
    result = argparse.ArgumentParser(prog="rfcore", description=description)
    result.add_argument("--version", action="version", version=f"rfcore {__version__}")
    commands = result.add_subparsers(required=True, metavar="COMMAND")
    _add_vortex_commands(commands)
    _add_smoke_commands(commands)
    _add_paraview_commands(commands)
    _add_research_commands(commands)
    return result
