"""What must work without the heavy libraries."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
# A module that is None counts as not installed.
WITHOUT = """
import runpy, sys
sys.modules.update(dict.fromkeys(sys.argv[1].split(",")))
sys.argv = sys.argv[2:]
sys.path.insert(0, sys.argv[0].rpartition("/")[0])
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def run_without(modules, *words):
    command = [sys.executable, "-c", WITHOUT, ",".join(modules), *map(str, words)]
    run = subprocess.run(
        command,
        capture_output=True,
        text=True,
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OMP_NUM_THREADS": "1"},
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def test_the_help_and_the_filters_load_without_torch(tmp_path):
    script = tmp_path / "start.py"
    script.write_text(
        "from rfcore.pipeline import frame_filters, reader, vortex_filters\n"
        "from rfcore.cli.main import main\n"
        "main(['--help'])"
    )
    assert "extract" in run_without(["torch", "scipy", "pandas"], script)


def test_the_gpu_command_needs_only_torch_numpy_scipy_and_pytest():
    others = "safetensors vtk vtkmodules pyvista pandas xarray matplotlib tqdm hypothesis PIL"
    others += " netCDF4 cftime zarr distributed psutil"
    words = ROOT / "benchmarks/cuda.py", "--device", "cpu", "--quick"
    output = run_without(others.split(), *words)
    assert "6 passed" in output
    assert "| patch-cnn | 32 x 24 |" in output
