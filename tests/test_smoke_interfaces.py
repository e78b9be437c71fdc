"""The command line, PyVista and real ParaView, against the library."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import pyvista as pv
from PIL import Image
from PIL.ImageSequence import Iterator

import rfcore
import smoke_cases as cases
from rfcore.cli.main import main
from rfcore.cli.paraview import find_program
from rfcore.smoke import Repository, building, demo, simulate


def run(*words):
    return main(["smoke", *map(str, words)])


def upres(dimensions, source, out, *words):
    return run(
        "upres", source, "--out", out, "--repository", cases.repository(dimensions).path, *words
    )


def save_arrays(path, smoke):
    density, velocity = cases.arrays(smoke)
    np.savez(
        path, density=density, velocity=velocity, spacing=smoke.grid.spacing, times=smoke.times
    )
    return path


@pytest.mark.parametrize(
    ("dimensions", "layout"), [(2, {"axes": (0, 2)}), (3, {"on_cells": True}), (3, None)]
)
def test_upres_writes_the_library_s_result(dimensions, layout, tmp_path):
    smoke, expected = cases.coarse(dimensions), cases.synthesis(dimensions)
    if layout:
        source = cases.write_images(tmp_path / "in", smoke, **layout)
    else:
        source = save_arrays(tmp_path / "in.npz", smoke)
    assert upres(dimensions, source, tmp_path / "out") == 0
    reader = pv.get_reader(tmp_path / "out/smoke.pvd")
    assert reader.time_values == pytest.approx(smoke.times)
    reader.set_active_time_point(17)
    image = reader.read()[0]
    cases.assert_same_smoke(image.active_scalars, expected[17])
    assert image.center == pytest.approx(cases.images(smoke, **layout or {})[0].center)


def test_workers_write_the_serial_files(tmp_path):
    source = save_arrays(tmp_path / "in.npz", cases.coarse(2))
    assert upres(2, source, tmp_path / "out", "--workers", 2) == 0
    for step, expected in enumerate(cases.synthesis(2)):
        cases.assert_same_smoke(
            pv.read(tmp_path / f"out/smoke/smoke_{step:05d}.vti")["Density"], expected
        )


def test_errors_name_their_cause_and_leave_nothing(tmp_path, capsys):
    source, out = cases.write_images(tmp_path / "in", cases.coarse(2)), tmp_path / "out"
    np.savez(tmp_path / "half.npz", density=np.ones((2, 9, 9)), spacing=1)
    (tmp_path / "broken.npz").write_text("no archive")
    (tmp_path / "in/step_28.vti").write_text("<VTKFile")
    for arguments, message in (
        ((2, source, out, "--density", "soot"), "no scalar array 'soot'"),
        ((2, source, out, "--velocity", "wind"), "no array 'wind'"),
        ((2, tmp_path / "half.npz", out), "no array 'velocity'"),
        ((2, tmp_path / "broken.npz", out), "damaged"),
        ((2, tmp_path / "in/step_?.vti", out), "--dt"),
        ((3, source, out), "holds 3D patches, but the smoke is 2D"),
        ((2, source, out, "--dt", 4), "--no-check"),
        ((2, source, out), "step_28.vti: The file is damaged"),
    ):
        assert upres(*arguments) == 1
        assert message in capsys.readouterr().err
    assert {entry.name for entry in tmp_path.iterdir()} == {"in", "half.npz", "broken.npz"}


def test_the_input_is_never_replaced(tmp_path, capsys):
    source = cases.write_images(tmp_path / "smoke", cases.coarse(2))
    assert upres(2, source, tmp_path, "--overwrite") == 1
    assert run("repository", source, "--out", source, "--overwrite") == 1
    assert capsys.readouterr().err.count("would replace the input") == 2


def test_a_repository_from_the_user_s_own_files(tmp_path):
    source = cases.write_images(tmp_path, simulate((24, 20), 30, seed=103, fine=True))
    assert run("repository", source, "--out", tmp_path / "own.zip") == 0
    assert len(Repository(tmp_path / "own.zip")) > 10


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_demo_animates_both(dimensions, tmp_path, monkeypatch):
    monkeypatch.setitem(demo.SIZES, dimensions, (cases.SHAPES[dimensions], 5))
    words = ["--repository", cases.repository(dimensions).path, *["--3d"] * (dimensions == 3)]
    assert run("demo", "--out", tmp_path, *words) == 0
    with Image.open(tmp_path / "smoke.gif") as animation:
        assert animation.n_frames == 5
        coarse, fine = np.array_split(np.asarray(animation.convert("L"), float)[40:], 2, axis=1)
        corners = {frame.convert("RGB").getpixel((0, 0)) for frame in Iterator(animation)}
        assert len(corners) == 1  # no flicker
        animation.seek(3)
        shown = np.asarray(animation.convert("RGB"), int)
    with Image.open(tmp_path / "smoke.png") as still:
        assert np.abs(shown - still).max() <= 5  # no bands
    assert np.corrcoef(coarse.ravel(), fine.ravel())[0, 1] > 0.8
    assert np.diff(fine).std() > 1.15 * np.diff(coarse).std()
    assert len(rfcore.smoke.read(tmp_path / "coarse.npz")) == 5


def test_pyvista_takes_readers_lists_and_components(tmp_path):
    smoke, options = cases.coarse(3), {"repository": cases.repository(3)}
    images = cases.images(smoke)
    for image in images:
        image["u"], image["v"], image["w"] = image.point_data.pop("velocity").T.copy()
    for series in (
        rfcore.pv.upres_smoke(pv.get_reader(cases.write_images(tmp_path, smoke)), **options),
        rfcore.pv.upres_smoke(images, times=smoke.times, **options),
    ):
        assert len(series) == len(smoke)
        cases.assert_same_smoke(series[3]["Density"], cases.synthesis(3)[3])


def test_velocity_on_points_moves_to_the_density_s_cells():
    image = pv.ImageData(dimensions=(5, 6, 7))
    image.cell_data["density"], image.point_data["velocity"] = np.ones(120), image.points
    velocity = rfcore.pv.to_smoke([image])[0].velocity
    np.testing.assert_allclose(velocity.reshape(-1, 3), image.cell_centers().points)


def test_the_filter_in_paraview(tmp_path):
    try:
        find_program("pvpython")
    except rfcore.RfcoreError as error:
        pytest.skip(str(error))
    for dimensions in (2, 3):
        cases.write_images(
            tmp_path / str(dimensions), cases.coarse(dimensions), on_cells=dimensions == 3
        )
        shutil.copy(cases.repository(dimensions).path, tmp_path / f"{dimensions}.zip")
    script = Path(__file__).with_name("smoke_in_paraview.py")
    command = [sys.executable, "-m", "rfcore", "pvpython", script, tmp_path]
    played = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert played.returncode == 0, played.stderr
    assert "Traceback" not in played.stderr
    with np.load(tmp_path / "results.npz") as results:
        for dimensions in (2, 3):
            expected = cases.synthesis(dimensions)
            for step in (2, 29, 11, 12):
                cases.assert_same_smoke(results[f"{dimensions}/{step}"], expected[step])
        bounds = [(axis[0], axis[-1]) for axis in expected.grid.coordinates]
        np.testing.assert_allclose(results["3/2/bounds"], np.ravel(bounds), atol=1e-6)
        for name, step in (("halved", 11), ("restarted", 13), ("loaded", 11)):
            cases.assert_same_smoke(results[name], expected.render(step, 2))
        assert results["wrong"].size == results["missing"].size == 0
    assert "holds 2D patches" in played.stderr
    assert "no scalar array 'soot'" in played.stderr


def test_what_paraview_and_the_parser_import_needs_no_torch():
    code = "import sys, rfcore.pipeline.smoke_filter, rfcore.cli.options; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"torch", "scipy", "pyvista"} & set(loaded.stdout.split())


def test_the_manual_s_examples_run(monkeypatch):
    monkeypatch.setattr(building, "default_path", lambda *_: cases.repository(2).path)
    monkeypatch.setattr(pv, "OFF_SCREEN", True)
    page, names = (Path(__file__).parents[1] / "docs/smoke.md").read_text("utf-8"), {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert names["larger"].shape == (512, 384)
    cases.assert_same_smoke(names["images"][30]["Density"], names["density"])
