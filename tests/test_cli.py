"""The commands, as a user meets them."""

import re

import numpy as np
import pandas as pd
import pytest
import pyvista as pv
from matplotlib.image import imread
from PIL import Image

import analytic
import rfcore
from exports import piv_flow, write_tables
from files import image, write_npz, write_pvd, write_series
from rfcore.cli.main import main
from rfcore.frames.estimation import FrameEstimator
from rfcore.resources import DEFAULT_WEIGHTS


def run(*words):
    return main([str(word) for word in words])


def test_extract_writes_the_library_s_results(tmp_path, street, street_pvd, capsys):
    out = tmp_path / "new" / "results"
    assert run("extract", street_pvd, "--out", out) == 0
    assert "Finding vortices" in capsys.readouterr().err
    expected = rfcore.track(street).to_dataframe()
    pd.testing.assert_frame_equal(pd.read_csv(out / "tracks.csv"), expected, check_dtype=False)
    frames, cores = (pv.get_reader(out / f"{name}.pvd") for name in ("frames", "cores"))
    np.testing.assert_allclose([frames.time_values, cores.time_values], [street.times] * 2)
    steady = frames.read()[0]["SteadyVelocity"][:, :2]
    np.testing.assert_allclose(
        steady, rfcore.reference_frame(street, 0).velocity.reshape(-1, 2), 0, 1e-5
    )
    assert cores.read()[0].n_points == pv.read(out / "tracks.vtp").n_lines == 4
    assert imread(out / "overview.png")[..., :3].std() > 0.1


def test_results_are_replaced_only_on_request(tmp_path, street_pvd, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "tracks.csv").write_text("old")
    command = ("extract", street_pvd, "--method", "linear", "--out", tmp_path)
    assert run(*command) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert run(*command, "--overwrite", "--array", "Missing") == 1
    assert (tmp_path / "tracks.csv").read_text() == "old"
    assert run(*command, "--overwrite") == 0
    assert len(pd.read_csv(tmp_path / "tracks.csv")) == 32
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["frames/flow.pvd", "flow.pvd"])
def test_the_input_is_never_replaced(tmp_path, street, name, capsys):
    write_series(tmp_path / "frames", street)
    write_pvd(tmp_path / "flow.pvd", street.times, [f"frames/step_{k + 7}.vti" for k in range(8)])
    assert run("extract", tmp_path / name, "--out", tmp_path, "--overwrite") == 1
    assert "replace the input" in capsys.readouterr().err


def test_a_flow_without_vortices_gives_an_empty_table(tmp_path, street, capsys):
    path = write_npz(tmp_path / "calm.npz", street, velocity=np.zeros((8, 30, 20, 2)))
    assert run("extract", path, "--out", tmp_path / "out") == 0
    assert re.search("Tracks found: 0.*candidate", capsys.readouterr().out)
    assert pd.read_csv(tmp_path / "out/tracks.csv").shape == (0, 19)


def test_bad_input_gives_one_message_and_no_output(tmp_path, street, street_pvd, capfd):
    def npz(name, **changes):
        return write_npz(tmp_path / f"{name}.npz", street, **changes)

    pv.ImageData(dimensions=(5, 5, 5)).sample(pv.Sphere()).save(tmp_path / "volume.vti")
    damaged = write_series(tmp_path / "damaged", street)
    (damaged.parent / "step_12.vti").write_text("<VTKFile")
    weights = bytearray(DEFAULT_WEIGHTS.read_bytes())
    (tmp_path / "short.safetensors").write_bytes(weights[:-100])
    weights[-1000] ^= 1
    (tmp_path / "flipped.safetensors").write_bytes(weights)
    before = set(tmp_path.iterdir())
    for words, message in (
        ([tmp_path / "absent.pvd"], "no file"),
        ([street_pvd, "--array", "Wind"], "no array 'Wind'"),
        ([street_pvd.parent / "step_7.vti"], "two time steps"),
        ([street_pvd.parent / "*.vti"], "--dt"),
        ([tmp_path / "volume.vti"], "volume"),
        ([npz("flow", times=[0, 1, 1, 2, 3, 4, 5, 6])], "times repeat"),
        ([npz("nan", velocity=np.full((8, 9, 9, 2), np.nan))], "NaN"),
        ([damaged], "step_12.vti"),
        ([street_pvd, "--weights", tmp_path / "short.safetensors"], "damaged"),
        ([street_pvd, "--weights", tmp_path / "flipped.safetensors"], "checksum"),
        ([street_pvd, "--min-confidence", "7"], "from 0 to 1"),
    ):
        assert run("extract", *words, "--out", tmp_path / "deep" / "out") == 1
        error = capfd.readouterr().err.split("\r")[-1]
        assert error.startswith("rfcore: error: ")
        assert error.count("\n") == 1
        assert message in error
        assert all(path.suffix == ".npz" for path in set(tmp_path.iterdir()) - before)


def test_demo(tmp_path, capsys):
    assert run("demo", "--out", tmp_path) == 0
    assert "circulation" in capsys.readouterr().out
    assert (pd.read_csv(tmp_path / "tracks.csv").groupby("track").size() == 21).sum() >= 11
    assert imread(tmp_path / "comparison.png")[..., :3].std() > 0.1


def test_a_missing_paraview_is_explained(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RFCORE_PARAVIEW", str(tmp_path))
    assert run("pvpython", "script.py") == 1
    assert "pvpython was not found" in capsys.readouterr().err
    assert run("doctor") == 0
    report = capsys.readouterr().out
    assert "ok       weights" in report
    assert "missing  pvbatch" in report
    assert "RFCORE_PARAVIEW" in report


def test_info(tmp_path, capsys):
    write_tables(tmp_path, piv_flow())
    assert run("info", tmp_path) == 0
    assert "without times: give --dt" in capsys.readouterr().out
    assert run("info", tmp_path, "--dt", 0.002) == 0
    report = capsys.readouterr().out
    for fact in (
        "DaVis text, 4 files",
        "30 x 20 points",
        "velocity mm/s",
        "1.5% of",
        "cells a step",
    ):
        assert fact in report
    assert run("info", tmp_path, "--dt", 2e-6) == 1
    assert "Problem" in capsys.readouterr().out


def test_the_report_and_its_animation(tmp_path, street):
    folder = tmp_path / "run"
    write_series(folder, street).unlink()
    image(street, 0).save(folder / "<i>V.vti")
    command = ("extract", folder, "--out", folder, "--dt", 0.8, "--method", "linear")
    assert run(*command, "--animation") == 0
    page = (folder / "report.html").read_text("utf-8")
    assert "&lt;i&gt;V" in page
    assert "<i>" not in page
    assert all((folder / name).exists() for name in re.findall(r'(?:src|href)="(.*?)"', page))
    with Image.open(folder / "animation.gif") as animation:
        assert animation.n_frames == 8
    table, regions = pd.read_csv(folder / "tracks.csv"), pv.read(folder / "frames/frames_00003.vti")
    here = table.query("step == 3")
    assert (
        regions["Region"][(here.y.round() * 96 + here.x.round()).astype(int)].tolist()
        == here.region.tolist()
    )
    # Results beside the input are not taken for input, and none of the earlier run stays.
    assert run(*command, "--overwrite") == 0
    assert not (folder / "animation.gif").exists()


def test_an_interrupted_run_resumes_with_the_same_result(tmp_path, street, monkeypatch, capsys):
    path = write_series(tmp_path / "in", street)
    command, computed, frames = (
        ("extract", path, "--method", "linear", "--out"),
        [],
        FrameEstimator.frames,
    )

    def counted(estimator, steps):
        for frame in frames(estimator, steps):
            computed.append(frame.step)
            if computed == [0, 1, 2, 3, 4, 5]:
                raise KeyboardInterrupt
            yield frame

    monkeypatch.setattr(FrameEstimator, "frames", counted)
    assert run(*command, tmp_path / "out") == 130
    assert [entry.name for entry in (tmp_path / "out").iterdir()] == ["unfinished"]
    assert run(*command, tmp_path / "out", "--radius", 5) == 1
    assert "other settings (radius)" in capsys.readouterr().err
    image(analytic.street(street.times, noise=0.01), 0).save(tmp_path / "in/step_7.vti")
    assert run(*command, tmp_path / "out") == 0
    # The first two steps used the file that changed.
    assert computed[6:] == [0, 1, 5, 6, 7]
    assert run(*command, tmp_path / "unbroken") == 0
    for name in ("tracks.csv", "summary.csv", "tracks.vtp", "frames/frames_00003.vti"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()
    assert not (tmp_path / "out/unfinished").exists()
