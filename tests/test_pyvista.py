"""The PyVista interface against the library."""

import subprocess
import sys

import numpy as np
import pytest
import pyvista as pv

import rfcore
from exports import piv_flow, tsi, write_tables
from files import image, write_npz


def test_reader_and_list_give_the_library_s_frame(street, street_pvd, method):
    expected = rfcore.reference_frame(street, 3, method)
    reader = pv.get_reader(street_pvd)
    reader.set_active_time_point(5)
    images = [image(street, step) for step in range(len(street))]
    for frame in (
        rfcore.pv.reference_frame(reader, 3, method),
        list(rfcore.pv.reference_frames(images, method, times=street.times))[3],
    ):
        assert frame.active_vectors_name == "SteadyVelocity"
        np.testing.assert_array_equal(frame.points, images[0].points)
        np.testing.assert_allclose(
            frame["FrameParameters"], expected.parameters.reshape(-1, 6), 0, 1e-5
        )
        residual = frame.rfcore.time_partial_residual(reader)
        np.testing.assert_allclose(
            residual.active_scalars, rfcore.time_partial_residual(street, expected).ravel(), 0, 1e-6
        )
        assert "Residual" not in frame.array_names
    assert reader.active_time_value == street.times[5]


def test_cores_and_tracks_lie_in_the_input_s_plane(street):
    images = [image(street, step, axes=(0, 2)) for step in range(len(street))]
    expected = rfcore.track(street)
    frames = rfcore.pv.reference_frames(images, times=street.times)
    linked = rfcore.pv.link((frame.rfcore.vortex_cores() for frame in frames), time_scale=2)
    flat = rfcore.pv.track(images, times=street.times)
    for tracks, rise in ((linked, 2 * (expected.time - 0.5)), (flat, 0)):
        assert tracks.n_lines == 4
        np.testing.assert_allclose(tracks.points[:, [0, 2]], expected.position)
        np.testing.assert_allclose(tracks.points[:, 1], 2.5 + rise)
        np.testing.assert_allclose(tracks["Drift"][:, [0, 2]], expected.drift)


def test_images_without_times_need_dt(street):
    with pytest.raises(rfcore.InputError, match="dt"):
        rfcore.pv.track([image(street, 0), image(street, 1)])
    with pytest.raises(rfcore.InputError, match="list of datasets"):
        rfcore.pv.track(image(street, 0))


def test_pyvista_finds_the_reader_and_accessor_by_itself(tmp_path, street):
    script = (
        "import sys, pyvista as pv; reader = pv.get_reader(sys.argv[1]);"
        "reader.set_active_time_point(2); step = reader.read();"
        "print(reader.active_time_value, step['Velocity'][0, 0], type(step.rfcore).__name__)"
    )
    command = [sys.executable, "-c", script, write_npz(tmp_path / "flow.npz", street)]
    time, value, accessor = subprocess.check_output(command, text=True).split()
    assert (float(time), np.float32(value)) == (street.times[2], street[2][0, 0, 0])
    assert accessor == "FrameAccessor"


def test_the_reader_takes_a_series_and_boundaries_and_regions_follow(tmp_path, street):
    write_tables(tmp_path, piv := piv_flow(), tsi, "run{}.vec")
    assert rfcore.pv.FlowReader(tmp_path).time_values == [0, 1, 2, 3]
    flow = rfcore.pv.to_flow(rfcore.pv.FlowReader(tmp_path / "run8.vec"), dt=0.002)
    np.testing.assert_allclose(list(flow), list(piv), rtol=1e-5)
    frame = rfcore.pv.reference_frame(street, 3)
    cores = rfcore.vortex_cores(rfcore.reference_frame(street, 3))
    lines = rfcore.pv.vortex_boundaries(frame.rfcore.vortex_cores())
    np.testing.assert_allclose(lines.points[:, :2], cores.boundary.reshape(-1, 2))
    areas = np.bincount(frame.rfcore.vortex_regions().active_scalars)[1:]
    np.testing.assert_allclose(areas, np.pi * cores.radius**2, rtol=0.1)


def coloured_pixels(picture):
    """How many pixels are strongly red, and how many strongly blue."""
    excess = picture[..., 0].astype(int) - picture[..., 2]
    dark = picture[..., 1] < 90
    return int(((excess > 80) & dark).sum()), int(((excess < -80) & dark).sum())


SHOW = {"off_screen": True, "window_size": (500, 300), "screenshot": True, "return_img": True}


@pytest.mark.parametrize("style", ["lic", "streamlines"])
def test_a_step_is_drawn_with_its_cores(street, style):
    picture = rfcore.pv.reference_frame(street, 3).rfcore.plot(style, **SHOW)
    assert min(coloured_pixels(picture)) > 50


def test_corelines_are_drawn(street):
    assert min(coloured_pixels(rfcore.pv.plot_tracks(rfcore.pv.track(street), **SHOW))) > 200


def test_empty_results_are_drawn():
    calm = rfcore.Flow(np.zeros((2, 20, 20, 2)), (1, 1), dt=1)
    frame = rfcore.pv.reference_frame(calm, 0)
    pictures = [rfcore.pv.plot_frame(frame, style, **SHOW) for style in ("lic", "streamlines")]
    pictures.append(rfcore.pv.plot_tracks(rfcore.pv.link([frame.rfcore.vortex_cores()]), **SHOW))
    assert [coloured_pixels(picture) for picture in pictures] == [(0, 0)] * 3
