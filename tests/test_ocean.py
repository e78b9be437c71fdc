"""NetCDF, Zarr and xarray, and vortices on the globe."""

import json

import numpy as np
import pytest
import xarray as xr

import exports
import rfcore
from exports import DAY, eddy, eddy_position
from rfcore.io.markers import tracks_to_mesh
from rfcore.io.paths import whole_series

LONGITUDE, LATITUDE = np.arange(10, 22, 0.25), np.arange(36, 44, 0.25)
DATA = eddy(LONGITUDE, LATITUDE, (16.1, 40.1))


def assert_is_the_eddy(flow, atol=1e-6):
    assert flow.grid.geographic
    assert flow.grid.matches(rfcore.Grid((32, 48), (0.25, 0.25), (10, 36)))
    np.testing.assert_allclose(flow.times, DAY * np.arange(6))
    np.testing.assert_allclose(list(flow), np.stack([DATA.uo, DATA.vo], -1), atol=atol)


def test_a_dataset_and_a_pair_of_arrays():
    assert_is_the_eddy(rfcore.read(DATA))
    assert_is_the_eddy(rfcore.read((DATA.uo, DATA.vo)))
    assert rfcore.read(DATA).grid.units.dates([2 * DAY]) == ["2020-02-29T00:00:00"]


def test_any_order_of_axes_other_units_and_other_names():
    odd = (DATA * 100).isel(latitude=slice(None, None, -1), time=[3, 0, 1, 2, 5, 4])
    odd = odd.transpose("longitude", "time", "latitude").expand_dims(depth=[0.5])
    odd = odd.rename(uo="UVEL", vo="VVEL", latitude="lat", longitude="lon")
    for name in ("UVEL", "VVEL"):
        odd[name].attrs = {"units": "centimeter/s"}
    assert_is_the_eddy(rfcore.read(odd))


def test_packed_values_and_fills_in_many_files(tmp_path):
    packing = {"dtype": "int16", "scale_factor": 1e-4, "add_offset": 0.1, "_FillValue": -32767}
    for name in ("uo", "vo"):
        for part, days in enumerate([slice(3, 6), slice(0, 3)]):
            DATA[[name]].isel(time=days).to_netcdf(
                tmp_path / f"{name}_{part}.nc", encoding={name: packing}
            )
    assert_is_the_eddy(rfcore.read(tmp_path), atol=1e-4)
    assert len(whole_series(tmp_path / "uo_0.nc")) == 4
    with pytest.raises(rfcore.InputError, match="separate files"):
        rfcore.read(tmp_path / "uo_*.nc")
    (tmp_path / "again").mkdir()
    land = DATA.where(DATA.longitude < 20)
    land.vo[:, 0, 0], land.vo.attrs["valid_max"] = 99, 10.0
    land.to_netcdf(tmp_path / "again/land.nc", encoding={"uo": packing})
    masked = np.isnan(rfcore.read(tmp_path / "again")[0][..., 0])
    assert masked.sum() == 32 * 8 + 1


def test_zarr_and_its_pickles(tmp_path):
    DATA.to_zarr(tmp_path / "currents.zarr", zarr_format=2, consolidated=False)
    assert_is_the_eddy(rfcore.read(tmp_path / "currents.zarr"))
    metadata = tmp_path / "currents.zarr/time/.zarray"
    metadata.write_text(
        json.dumps({**json.loads(metadata.read_text()), "filters": [{"id": "pickle"}]})
    )
    with pytest.raises(rfcore.InputError, match="pickled"):
        rfcore.read(tmp_path)


def test_depth_and_level():
    deep = xr.concat([DATA * 0.5, DATA], "depth").assign_coords(depth=[-50.0, -1.0])
    deep.uo.attrs = deep.vo.attrs = {"units": "m/s"}
    assert_is_the_eddy(rfcore.read(deep))
    np.testing.assert_allclose(2 * rfcore.read(deep, level=-48)[0], rfcore.read(DATA)[0], atol=1e-6)
    with pytest.raises(rfcore.InputError, match="not among"):
        rfcore.read(deep, level=500)
    with pytest.raises(rfcore.InputError, match=r"'plev' with level.*-50, -1"):
        rfcore.read(deep.rename(depth="plev"))


def test_times_without_a_unit_are_not_guessed():
    bare = DATA.drop_attrs().assign_coords(time=24 * np.arange(6))
    with pytest.raises(rfcore.InputError, match="--dt"):
        rfcore.read(bare)
    for options in ({"dt": DAY}, {"time_unit": "hours"}):
        assert_is_the_eddy(flow := rfcore.read(bare, **options))
        assert "taken as m/s" in flow.notes[0]
    with pytest.raises(rfcore.InputError, match="Check the time step"):
        rfcore.read(bare, dt=1)


def test_grids_that_are_refused_by_name(tmp_path):
    lon, lat = np.meshgrid(LONGITUDE, LATITUDE)
    plain = DATA.drop_vars(["longitude", "latitude"]).rename(latitude="j", longitude="i")
    assert_is_the_eddy(
        rfcore.read(plain.assign_coords(lon=(("j", "i"), lon), lat=(("j", "i"), lat)))
    )
    bent = plain.assign_coords(lon=(("j", "i"), lon + 0.2 * lat), lat=(("j", "i"), lat))
    shifted = [DATA[["uo"]], DATA[["vo"]].assign_coords(latitude=LATITUDE + 0.125)]
    huge = xr.Dataset(
        {name: (("t", "y", "x"), np.broadcast_to(0.0, (2, 5000, 5000))) for name in "uv"},
        {"x": np.arange(5000), "y": np.arange(5000)},
    )
    DATA.to_netcdf(tmp_path / "short.nc", format="NETCDF3_CLASSIC")
    (tmp_path / "short.nc").write_bytes((tmp_path / "short.nc").read_bytes()[:-9000])
    (tmp_path / "text.nc").write_text("not found")
    for source, message in (
        (bent, "curvilinear"),
        (shifted, "staggered"),
        (DATA.assign(vo=DATA.vo.rename(latitude="lat_v")), "staggered"),
        (huge, "over the limit"),
        (tmp_path / "short.nc", "short.nc.*truncated"),
        (tmp_path / "text.nc", "text.nc.*not NetCDF"),
    ):
        with pytest.raises(rfcore.InputError, match=message):
            rfcore.read(source)


def test_east_and_north_are_turned_to_a_projection():
    x, y = np.meshgrid(np.arange(-500.0, 500, 50), np.arange(1000.0, 2000, 50))
    east = 1j * (x + 1j * y) / np.hypot(x, y)  # around a north pole at the origin
    local = (0.2 + 0.1j) / east
    dims, coordinates = (
        ("time", "y", "x"),
        {"time": DATA.time[:2], "x": ("x", x[0], {"units": "km"})},
    )
    coordinates |= {
        "y": ("y", y[:, 0], {"units": "km"}),
        "lat": (dims[1:], 90 - np.hypot(x, y) / 111),
    }
    variables = {
        name: (dims, [part] * 2, {"units": "m/s", "standard_name": f"{way}ward_wind"})
        for name, way, part in (("a", "east", local.real), ("b", "north", local.imag))
    }
    flow = rfcore.read(
        xr.Dataset(variables, {**coordinates, "lon": (dims[1:], np.angle(east, True))})
    )
    assert flow.grid.units.length == "km"
    np.testing.assert_allclose(flow[0][1:-1, 1:-1] / (0.2e-3, 0.1e-3), 1, rtol=0.01)


def test_pivpy_s_datasets():
    flow = exports.piv_flow()
    u, v = np.array(list(flow)).transpose(3, 1, 2, 0) / 1000
    dims, (x, y) = ("y", "x", "t"), flow.grid.coordinates
    variables = {
        name: (dims, np.nan_to_num(a, nan=3), {"units": "m/s"})
        for name, a in zip("uv", (u, v), strict=True)
    }
    coordinates = {"x": ("x", x, {"units": "mm"}), "y": ("y", y, {"units": "mm"})}
    coordinates["t"] = ("t", np.arange(4), {"units": "frame"})
    dataset = xr.Dataset({**variables, "chc": (dims, np.isfinite(u) * 1.0)}, coordinates)
    np.testing.assert_allclose(list(rfcore.read(dataset, dt=0.002)), list(flow), rtol=1e-5)
    with pytest.raises(rfcore.InputError, match="--dt"):
        rfcore.read(dataset)


@pytest.mark.parametrize("latitude", [0, -41, 60, 76])
def test_an_eddy_has_its_true_size_at_any_latitude(latitude, method):
    start, drift = (16.03, latitude + 0.02), -0.05
    wide = 5 / np.cos(np.radians(latitude))
    data = eddy(
        np.arange(16 - wide, 16 + wide, 0.125), np.arange(-5, 5, 0.125) + latitude, start, drift
    )
    tracks = rfcore.track(flow := rfcore.read(data), method)
    assert tracks.lengths.tolist() == [6]
    expected = np.array([eddy_position(start, drift, day) for day in range(6)])
    assert np.abs(tracks.grid.way(expected, tracks.position)).max() < 3e3
    np.testing.assert_allclose(tracks.radius, 80e3, rtol=0.03)
    np.testing.assert_allclose(tracks.circulation, 2 * np.pi * 80e3 * 0.4, rtol=0.03)
    np.testing.assert_allclose(tracks.drift, [[drift, 0]] * 6, atol=0.02)
    assert tracks.ellipticity.max() < 0.03
    assert tracks.units["circulation"] == "m2 s-1"
    frame = rfcore.reference_frame(flow, 3, method)
    np.testing.assert_allclose(frame.vorticity.max(), 2 * 1.39795 * 1.25643 * 0.4 / 80e3, rtol=0.06)
    unsteady = np.linalg.norm(flow[4] - flow[2], axis=-1).mean() / (2 * DAY)
    assert rfcore.time_partial_residual(flow, frame).mean() < 0.1 * unsteady


@pytest.mark.parametrize(
    ("longitude", "seam", "west"),
    [
        (np.arange(0, 361), 0, 0),
        (np.arange(-179.5, 180), 180, -180),
        (np.r_[160:180, -180:-160], 180, -180),
    ],
    ids=["from-0", "from-180", "regional"],
)
def test_a_vortex_is_followed_across_the_seam(longitude, seam, west, method):
    start, drift = (seam + 1.6, 20.2), -0.8
    data = eddy(longitude.astype(float), np.arange(2.0, 40), start, drift, radius=450e3, speed=3)
    flow = rfcore.read(data)
    tracks = rfcore.track(flow, method)
    assert tracks.lengths.tolist() == [6]
    assert not tracks.interpolated.any()
    expected = np.array([eddy_position(start, drift, day)[0] for day in range(6)])
    np.testing.assert_allclose(tracks.position[:, 0], (expected - west) % 360 + west, atol=0.2)
    np.testing.assert_allclose(tracks.radius, 450e3, rtol=0.04)
    assert tracks_to_mesh(tracks).GetNumberOfLines() == 1 + flow.grid.periodic
    frame = rfcore.reference_frame(flow, 2, method)
    area = rfcore.vortex_regions(frame, rfcore.vortex_cores(frame)).sum() * 111e3 * 104e3
    np.testing.assert_allclose(area, np.pi * 450e3**2, rtol=0.12)


def test_gaussian_latitudes_are_resampled_and_a_model_s_calendar_is_kept(tmp_path):
    longitude = (np.arange(150) * 2.4).astype(np.float32)
    data = eddy(longitude, 70 * np.sin(np.linspace(0.8, -0.8, 50)), (1, 20), 0, 900e3, days=3)
    clock = {"units": "days since 1850-02-29", "calendar": "360_day"}
    for day in range(3):
        data.isel(time=day).assign_coords(time=((), day, clock)).to_netcdf(
            tmp_path / f"{'cab'[day]}.nc"
        )
    tracks = rfcore.track(rfcore.read(tmp_path))
    assert tracks.grid.periodic
    assert tracks.to_dataframe().query("y > 0").date.str[5:10].tolist() == [
        "02-29",
        "02-30",
        "03-01",
    ]
    np.testing.assert_allclose(tracks.position[tracks.position[:, 1] > 0], [[1, 20]] * 3, atol=0.3)


def test_bounds_may_cross_the_seam_and_the_poles_are_masked():
    data = eddy(np.arange(0.0, 360, 4), np.arange(-90.0, 91, 4), (1, 30), 0, 1200e3, days=2)
    box = rfcore.read(data, bounds=(-30, 30, 0, 60))
    assert box.grid.matches(rfcore.Grid((15, 15), (4, 4), (-28, 2)))
    np.testing.assert_allclose(
        box[0][..., 1], data.vo[0, 23:38].roll(longitude=7)[:, :15], atol=1e-6
    )
    frame = rfcore.reference_frame(rfcore.read(data), 0)
    assert np.isnan(frame.vorticity).all(1).tolist() == (abs(data.latitude.values) > 85).tolist()
    np.testing.assert_allclose(rfcore.vortex_cores(frame).position[0], [1, 30], atol=1)
