"""The filters in real ParaView, against the library."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pyvista as pv
from matplotlib.image import imread

import analytic
import exports
import rfcore
from files import LAYOUTS, write_pvd, write_series
from rfcore.cli.main import main
from rfcore.cli.paraview import find_program
from rfcore.resources import PLUGIN, SAMPLE_DATA

RFCORE = [sys.executable, "-m", "rfcore"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, street):
    try:
        find_program("pvpython")
    except rfcore.RfcoreError as error:
        pytest.skip(str(error))
    folder = tmp_path_factory.mktemp("paraview")
    for name, layout in LAYOUTS.items():
        write_series(folder / name, street, **layout)
    write_series(folder / "clean", analytic.street(street.times))
    write_series(folder / "long", analytic.street(0.5 + 0.8 * np.arange(20)))
    volume = pv.ImageData(dimensions=(5, 5, 5))
    volume["Velocity"] = volume.points
    volume.save(folder / "volume.vti")
    write_pvd(folder / "volume.pvd", [0.5, 1], ["volume.vti"] * 2)
    exports.write_tables(folder / "piv", exports.piv_flow(6), exports.tsi, "Test_{}/field.vec")
    (folder / "piv/Test_11/field.vec").unlink()
    eddy = exports.eddy(np.arange(10, 22, 0.25), np.arange(36, 44, 0.25), (16.1, 40.1))
    for name in ("uo", "vo"):
        eddy[[name]].to_netcdf(folder / f"{name}.nc")
    meshes = {"triangles.vtu": exports.triangle_mesh(), "rectilinear.vtr": exports.stretched_mesh()}
    for name, mesh in meshes.items():
        times = [0.5, 1.3, 2.1]
        for moment in times:
            exports.with_velocity(mesh, moment).save(folder / f"{moment}{name}")
        write_pvd((folder / name).with_suffix(".pvd"), times, [f"{t}{name}" for t in times])
    return folder


def play(scene, folder, status=0, failures=False):
    command = [*RFCORE, "pvpython", Path(__file__).with_name("in_paraview.py"), scene, folder]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == status, run.stderr
    assert "Traceback" not in run.stderr
    assert status or failures or "ERR|" not in run.stderr
    with np.load(folder / f"{scene}.npz") as results:
        return {**results, "messages": run.stdout + run.stderr}


@pytest.fixture(scope="module")
def outputs(folder):
    return play("filters", folder)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, np.reshape(expected, np.shape(actual)), atol=1e-4)


def test_frames_and_residuals(outputs, street, method):
    frame = rfcore.reference_frame(street, 3, method)
    assert_close(outputs[f"{method}/frame/FrameParameters"], frame.parameters)
    for name, planar in (("Steady", frame.velocity), ("Frame", frame.parameters[..., 2:4])):
        assert_close(
            outputs[f"{method}/frame/{name}Velocity"], np.pad(planar, [(0, 0), (0, 0), (0, 1)])
        )
    assert_close(outputs[f"{method}/frame/Pressure"], np.arange(48 * 96))
    for name, flow in (("residual", street), ("judged", analytic.street(street.times))):
        assert_close(
            outputs[f"{method}/{name}/Residual"], rfcore.time_partial_residual(flow, frame)
        )


def test_cores_and_tracks(outputs, street, method):
    tracks = rfcore.track(street, method)
    assert len(tracks) == 32
    assert_close(outputs[f"{method}/cores/points"][:, :2], tracks.position[tracks.step == 3])
    for name, rise in (("tracks", 0), ("direct", 2)):
        height = 2.5 + rise * (tracks.time - 0.5)
        assert_close(outputs[f"{method}/{name}/points"], np.column_stack([tracks.position, height]))
        assert_close(outputs[f"{method}/{name}/Circulation"], tracks.circulation)
        assert_close(outputs[f"{method}/{name}/Track"], tracks.track)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(outputs, street, layout):
    axes = list(LAYOUTS[layout].get("axes", (0, 1)))
    expected = rfcore.reference_frame(street, 3, "linear").velocity
    assert_close(outputs[f"{layout}/SteadyVelocity"][:, axes], expected)
    assert_close(outputs[f"{layout}/bounds"].reshape(3, 2)[axes], [0, 95, 0, 47])
    assert outputs[f"{layout}/gradient/Gradient"].shape == (48 * 96, 9)


def test_classes_and_models(outputs, street):
    wide = rfcore.reference_frame(street, 3, invariance="displacement", order=3)
    assert_close(outputs["wide/FrameCoefficients"], wide.coefficients)
    assert_close(outputs["wide/Residual"], rfcore.time_partial_residual(street, wide))
    patches = rfcore.reference_frame(street, 3, "patch-cnn", stride=4)
    assert_close(outputs["patches/FrameParameters"], patches.parameters)


def test_stream_tracer_circles_the_moving_vortex(outputs):
    assert outputs["streamlines/count"] > 100
    assert np.abs(outputs["streamlines/points"][:, :2] - (17.1, 30.4)).max() < 6


def test_properties_take_effect(outputs, street):
    narrow = rfcore.reference_frame(street, 3, "linear", radius=4)
    assert_close(outputs["radius/FrameParameters"], narrow.parameters)
    assert_close(outputs["swapped/RecordedVelocity"][:, :2], street[3][..., ::-1])
    assert_close(outputs["numbered/Residual"], outputs["linear/residual/Residual"])
    assert_close(outputs["numbered/tracks/Time"], outputs["linear/tracks/Time"] - 0.5)


@pytest.mark.parametrize("source", ["pvd", "series"])
def test_rounded_times_give_the_right_steps(outputs, street, source):
    for step, field in enumerate(street):
        assert_close(outputs[f"shifted-{source}/{step}/RecordedVelocity"][:, :2], field)


def test_an_animation_reads_and_computes_each_step_once(folder, street):
    results = play("animation", folder)
    assert results["frames"] == results["residuals"] == results["reads"] == 20
    assert results["tracks/count"] == 80
    assert_close(
        results["other-file/SteadyVelocity"][:, :2], rfcore.reference_frame(street, 0).velocity
    )


def test_a_deleted_filter_frees_its_steps(folder):
    assert play("deleting", folder)["alive"] <= 2


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def test_errors_are_readable_and_the_worker_recovers_and_ends(folder):
    results = play("errors", folder, status=-9)
    for name, message in (
        ("no-times", "Time Step property"),
        ("weights", "not a safetensors file"),
        ("array", "no array 'Wind'"),
        ("one-step", "two time steps"),
        ("volume", "is a volume"),
        ("no-frame", "no array 'SteadyVelocity'"),
        ("no-frame-residual", "no array 'FrameParameters'"),
        ("broken", "rfcore doctor"),
    ):
        assert results[f"{name}/count"] == 0
        assert message in results["messages"]
    assert "Starting it again" in results["messages"]
    assert [results[f"{name}/count"] for name in ("mended", "killed", "again")] == [48 * 96] * 3
    deadline = time.monotonic() + 30
    while is_running(results["worker"]) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not is_running(results["worker"])


def test_the_reader_and_meshes_give_the_library_s_results(folder):
    results = play("own_files", folder, failures=True)
    assert results["numbers"].tolist() == [0, 1, 2, 4, 5]
    for name, message in (
        ("no-times", "Time Step"),
        ("wrong-times", "Check Input"),
        ("bad-unit", "'cubit'"),
    ):
        assert results[f"{name}/count"] == 0
        assert message in results["messages"]
    piv, ocean = rfcore.read(folder / "piv", dt=0.002), rfcore.read(folder / "?o.nc")
    for name, flow, method in (
        ("filter-times", piv, "linear"),
        ("reader-times", piv, "linear"),
        ("triangles", rfcore.read(folder / "triangles.pvd"), "linear"),
        ("rectilinear", rfcore.read(folder / "rectilinear.pvd"), "linear"),
        ("ocean", ocean, "cnn"),
    ):
        tracks = rfcore.track(flow, method)
        assert len(tracks) >= len(flow)
        assert_close(results[f"{name}/points"][:, :2], tracks.position)
        np.testing.assert_allclose(results[f"{name}/Radius"], tracks.radius, rtol=1e-4)
    frame = rfcore.reference_frame(ocean, 1)
    cores = rfcore.vortex_cores(frame)
    assert_close(results["boundaries/points"][:, :2], cores.boundary)
    assert_close(results["regions/Region"], rfcore.vortex_regions(frame, cores))
    assert np.nanmedian(results["triangles/residual/Residual"]) < 1e-3


def test_a_saved_state_reloads(folder):
    saved, loaded = play("save_state", folder), play("load_state", folder)
    assert saved["tracks/count"] == 32
    for name in ("tracks/points", "tracks/Swirl", "residual/Residual", "piv/SteadyVelocity"):
        assert_close(loaded[name], saved[name])


def test_doctor_runs_the_filters(folder, capsys):
    assert main(["doctor"]) == 0
    assert "ok       plugin" in capsys.readouterr().out


def run_example(program, launcher, script, *words):
    if not shutil.which("xvfb-run"):
        pytest.skip("needs xvfb-run")
    start = [*RFCORE, program] if launcher else [find_program(program)]
    # Xvfb would reset, and refuse ParaView, between its probe of OpenGL and its window.
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1280x1024x24 -noreset"]
    command = [*screen, *start, PLUGIN.parent / "examples" / script, *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    ("program", "launcher"), [("pvbatch", True), ("pvbatch", False), ("pvpython", False)]
)
def test_example_finds_the_vortices(folder, tmp_path, street, program, launcher):
    assert main(["install-plugin", "--out", str(tmp_path / "it's here")]) == 0
    plugin = [] if launcher else ["--plugin", tmp_path / "it's here" / PLUGIN.name]
    words = [folder / "vectors/flow.pvd", "--out", tmp_path, *plugin]
    run = run_example(program, launcher, "find_vortices.py", *words)
    assert run.returncode == 0, run.stdout + run.stderr
    table = pd.read_csv(tmp_path / "tracks.csv")
    assert_close(table[["Points:0", "Points:1"]], rfcore.track(street).position)
    assert imread(tmp_path / "vortices.png")[..., 1].std() > 0.05


def test_example_fails_without_output_when_a_filter_does(folder, tmp_path):
    words = [folder / "vectors/*.vti", "--out", tmp_path / "out"]
    run = run_example("pvbatch", True, "find_vortices.py", *words)
    assert run.returncode == 1
    assert "Time Step" in run.stdout + run.stderr
    assert not (tmp_path / "out").exists()


def test_example_accepts_a_calm_flow_and_keeps_earlier_results(folder, tmp_path):
    calm = rfcore.Flow(np.ones((2, 20, 30, 2)), (1, 1), dt=0.5)
    words = [write_series(tmp_path / "calm", calm), "--out", tmp_path]
    assert run_example("pvbatch", True, "find_vortices.py", *words).returncode == 0
    assert len((tmp_path / "tracks.csv").read_text().splitlines()) <= 1
    again = run_example("pvbatch", True, "find_vortices.py", *words)
    assert again.returncode == 1
    assert "already holds" in again.stdout + again.stderr


def test_example_compares_the_methods(folder, tmp_path):
    words = [SAMPLE_DATA / "street_noisy.pvd", "--clean", SAMPLE_DATA / "street_clean.pvd"]
    run = run_example("pvpython", True, "compare_methods.py", *words, "--out", tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr
    residual = pd.read_csv(tmp_path / "methods.csv", index_col="method").median_residual
    assert residual["cnn"] < residual["linear"] / 3
    assert imread(tmp_path / "residual_cnn.png")[..., 0].std() > 0.02
