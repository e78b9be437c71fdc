"""Set up .venv in this checkout, then run a command in it.

python3 scripts/bootstrap.py rfcore demo --out results
python3 scripts/bootstrap.py --dev pytest
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
CPU_TORCH = "torch==2.13.0+cpu"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
# ParaView, MPI, a virtual screen, and software OpenGL for PyVista.
TEST_PACKAGES = (
    "paraview",
    "python3-paraview",
    "openmpi-bin",
    "xvfb",
    "xauth",
    "libosmesa6",
    "libegl1",
)


def succeeds(*command: str | Path) -> bool:
    """Run a command quietly."""
    return subprocess.run(command, capture_output=True).returncode == 0


def has_gpu() -> bool:
    """Whether an NVIDIA driver sees a GPU."""
    return bool(shutil.which("nvidia-smi")) and succeeds("nvidia-smi", "-L")


def install_python_packages(dev: bool) -> None:
    """Install rfcore, unless this version of pyproject.toml is installed already."""
    project = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()[:16]
    if (ENVIRONMENT / f"{project}-dev").exists() or (not dev and (ENVIRONMENT / project).exists()):
        return
    print("Installing rfcore into .venv ...", flush=True)
    venv.create(ENVIRONMENT, with_pip=True)
    install = [str(PROGRAMS / "python"), "-m", "pip", "install", "--quiet"]
    # On Linux, PyPI's torch brings gigabytes of CUDA. pip's own sources may have the CPU build.
    if sys.platform == "linux" and not has_gpu() and not succeeds(*install, CPU_TORCH):
        subprocess.run([*install, "--index-url", CPU_INDEX, "torch"], check=True)
    subprocess.run([*install, "--editable", f"{ROOT}[dev]" if dev else str(ROOT)], check=True)
    (ENVIRONMENT / (f"{project}-dev" if dev else project)).touch()


def install_system_packages() -> None:
    """Install what the tests need where there is apt. Elsewhere those tests are skipped."""
    if not shutil.which("apt-get") or succeeds("dpkg", "--status", *TEST_PACKAGES):
        return
    print(f"Installing {', '.join(TEST_PACKAGES)} ...", flush=True)
    apt = ["sudo"] * (os.geteuid() != 0) + [
        "env",
        "DEBIAN_FRONTEND=noninteractive",
        "apt-get",
        "-qq",
    ]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run(
        [*apt, "install", "--yes", *TEST_PACKAGES], check=True, stdout=subprocess.DEVNULL
    )


def main(words: list[str]) -> int:
    """Set up, and run the command if there is one."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("rfcore needs Python 3.11 or newer.")
    dev = words[:1] == ["--dev"]
    command = words[1:] if dev else words
    try:
        install_python_packages(dev)
        if dev:
            install_system_packages()
    except (subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"The set-up failed: {error}")
    if not command:
        return 0
    return subprocess.call([shutil.which(command[0], path=PROGRAMS) or command[0], *command[1:]])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
