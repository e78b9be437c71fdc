"""Flows from arrays and files."""

import re
import subprocess
import sys

import numpy as np
import pytest
import pyvista as pv

import rfcore
from files import LAYOUTS, image, write_npz, write_pvd, write_series


def assert_same(flow, expected, times=None):
    assert flow.grid.shape == expected.grid.shape
    np.testing.assert_allclose(flow.grid.spacing, expected.grid.spacing)
    np.testing.assert_allclose(flow.grid.origin, expected.grid.origin, atol=1e-9)
    np.testing.assert_allclose(flow.times, expected.times if times is None else times)
    np.testing.assert_array_equal(list(flow), list(expected))


@pytest.fixture
def small():
    velocity = np.random.default_rng(0).normal(size=(5, 6, 7, 2))
    return rfcore.Flow(velocity, (0.5, 0.25), (-1, 3), [1, 1.5, 2, 2.5, 3])


@pytest.mark.parametrize("suffix", [".vti", ".vtk"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_flow(tmp_path, small, layout, suffix):
    assert_same(rfcore.read(write_series(tmp_path, small, suffix, **LAYOUTS[layout])), small)


def test_folder_glob_and_list_are_sorted_by_number_and_need_dt(tmp_path, small):
    write_series(tmp_path, small).unlink()
    for source in (tmp_path, tmp_path / "*.vti", sorted(tmp_path.iterdir())):
        assert_same(rfcore.read(source, dt=0.1), small, 0.1 * np.arange(5))
        with pytest.raises(rfcore.InputError, match="dt"):
            rfcore.read(source)
    (tmp_path / "step_9.vti").unlink()
    image(small, 0).save(tmp_path / "mean.vti")
    flow = rfcore.read(tmp_path, dt=0.1)
    np.testing.assert_allclose(flow.times, [0, 0.1, 0.3, 0.4])
    assert re.search(r"mean.vti.*\n.*1 between .*step_8.* and .*step_10", "\n".join(flow.notes))
    with pytest.raises(rfcore.InputError, match="not one numbered series"):
        rfcore.read(tmp_path / "*.vti", dt=0.1)


@pytest.mark.parametrize("suffix", [".vti", ".vtk"])
def test_times_stored_in_the_files(tmp_path, small, suffix):
    for step, name in enumerate("ebdac"):
        data = image(small, step)
        data.field_data["TimeValue"] = [small.times[step]]
        data.save(tmp_path / f"{name}{suffix}")
    assert_same(rfcore.read(tmp_path), small)


def test_a_collection_is_sorted_by_time_and_step_numbers_are_not_times(tmp_path, small):
    path, names = write_series(tmp_path, small), [f"step_{k}.vti" for k in range(7, 12)]
    assert_same(rfcore.read(write_pvd(path, small.times[::-1], names[::-1])), small)
    with pytest.raises(rfcore.InputError, match="true time between steps"):
        rfcore.read(write_pvd(path, range(5), names))
    assert_same(rfcore.read(path, dt=1), small, range(5))


def test_time_along_z(tmp_path, small):
    stack = pv.ImageData(dimensions=(7, 6, 5), spacing=(0.5, 0.25, 0.5), origin=(-1, 3, 1))
    stack["u"], stack["v"] = np.reshape(list(small), (-1, 2)).T
    stack.save(tmp_path / "stack.vti")
    assert_same(rfcore.read(tmp_path / "stack.vti", time_axis="z"), small)
    with pytest.raises(rfcore.InputError, match=r"volume.*time_axis"):
        rfcore.read(tmp_path / "stack.vti")
    stack.spacing = (0.5, 0.25, 1)
    stack.save(tmp_path / "stack.vti")
    with pytest.raises(rfcore.InputError, match="dt"):
        rfcore.read(tmp_path / "stack.vti", time_axis="z")


def test_npz(tmp_path, small):
    path = tmp_path / "flow.npz"
    assert_same(rfcore.read(write_npz(path, small)), small)
    for change, message in (
        ({"times": None}, "dt"),
        ({"spacing": None}, "no array 'spacing'"),
        ({"spacing": 0.5}, "spacing must be 2"),
        ({"spacing": ["a", "b"]}, "spacing must be 2"),
        ({"times": list("abcde")}, "times must be 5"),
        ({"origin": np.array([{}, {}])}, "not a plain .npz"),
    ):
        with pytest.raises(rfcore.InputError, match=message):
            rfcore.read(write_npz(path, small, **change))


def test_masks_extents_and_flipped_axes_of_images(small):
    images = [image(small, step) for step in range(5)]
    for data in images:
        data["vtkValidPointMask"] = (np.arange(42) != 8).astype(np.int8)
        data.offset = (2, 4, 0)
        data.direction_matrix = np.diag([1, -1, 1])
    flow = rfcore.pv.to_flow(images, dt=1)
    assert np.argwhere(np.isnan(flow[0][..., 0])).tolist() == [[1, 1]]
    np.testing.assert_allclose(flow.grid.to_coordinates(np.array([6, 5])), images[0].points[-1, :2])


def test_an_unclear_or_missing_array_is_named(small):
    images = [image(small, step, names=("First",)) for step in range(2)]
    for data in images:
        data["Second"] = 2 * data["First"]
        data.point_data.active_vectors_name = None
    with pytest.raises(rfcore.InputError, match=r"not clear.*'First', 'Second'"):
        rfcore.pv.to_flow(images, dt=1)
    with pytest.raises(rfcore.InputError, match="no array 'Third'"):
        rfcore.pv.to_flow(images, dt=1, array="Third")
    with pytest.raises(rfcore.InputError, match="2 or 3 components"):
        rfcore.pv.to_flow(images, dt=1, array="Pressure")
    np.testing.assert_allclose(rfcore.pv.to_flow(images, dt=1, array="Second")[1], 2 * small[1])


@pytest.mark.parametrize("suffix", [".vti", ".vtk"])
@pytest.mark.parametrize("share", [0, 0.3, 0.9])
def test_a_truncated_step_is_named(tmp_path, small, suffix, share, capfd):
    flow, step = (
        rfcore.read(write_series(tmp_path, small, suffix), check=False),
        tmp_path / f"step_9{suffix}",
    )
    step.write_bytes(step.read_bytes()[: int(share * step.stat().st_size)])
    with pytest.raises(rfcore.InputError, match=re.escape(step.name)):
        flow[2]
    assert capfd.readouterr().err == ""


def test_a_changing_grid_is_named(tmp_path, small):
    flow = rfcore.read(write_series(tmp_path, small), check=False)
    image(small, 0, axes=(0, 2)).save(tmp_path / "step_8.vti")
    with pytest.raises(rfcore.InputError, match=r"step_8.*grid changes"):
        flow[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"velocity": np.zeros((1, 5, 5, 2)), "times": [0]}, "two time steps"),
        ({"velocity": np.zeros((3, 4, 5, 5, 3))}, r"\[t, y, x, 2\]"),
        ({"velocity": np.zeros((3, 2, 5, 2))}, "at least 3 points"),
        ({"velocity": np.broadcast_to(0.0, (3, 5000, 5000, 2))}, "over the limit"),
        ({"velocity": np.full((3, 5, 5, 2), np.nan)}, "NaN at every point"),
        ({"velocity": np.ma.masked_all((3, 5, 5, 2))}, "NaN at every point"),
        ({"times": [0, 1, 1]}, "times repeat"),
        ({"times": [0, 2, 1]}, "backwards"),
        ({"times": [0, 1]}, "3 finite numbers"),
        ({"times": None}, "dt"),
        ({"dt": -1}, "positive"),
        ({"spacing": (1, 0)}, "zero"),
    ],
)
def test_bad_arrays(change, message):
    good = {"velocity": np.zeros((3, 5, 5, 2)), "spacing": (1, 1), "times": [0, 1, 2]}
    with pytest.raises(rfcore.InputError, match=message):
        rfcore.Flow(**{**good, **change})


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import rfcore.cli.main", "torch vtkmodules pyvista"),
        ("rfcore.track", "vtkmodules pyvista"),
        (
            "from rfcore.pipeline import frame_filters, reader, vortex_filters",
            "torch scipy pyvista",
        ),
    ],
)
def test_layers_import_only_what_they_may(code, unwanted):
    script = f"import sys, rfcore; {code}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not set(loaded) & set(unwanted.split())
