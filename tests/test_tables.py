"""PIV exports and other text tables."""

import re
import sys
import types

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exports
import rfcore
from exports import MILLIMETRE_STEP, TABLES, in_millimetres, rows, text, write_tables
from rfcore.io.numbering import by_number
from rfcore.io.options import ReadOptions
from rfcore.io.paths import whole_series
from rfcore.io.reading import open_series

FLOW = exports.piv_flow()


def assert_is_the_flow(flow, steps=range(4)):
    assert flow.grid.matches(FLOW.grid)
    np.testing.assert_allclose(list(flow), [FLOW[step] for step in steps], rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("name", TABLES)
def test_each_dialect_gives_the_grid_units_mask_and_times(tmp_path, name):
    writer, dialect, timed = TABLES[name]
    (write_tables(tmp_path, FLOW, writer) / "README.txt").write_text("Run 1, 2, 3 and 4.\n")
    flow = rfcore.read(tmp_path, dt=None if timed else MILLIMETRE_STEP)
    assert_is_the_flow(flow)
    np.testing.assert_allclose(flow.times, FLOW.times)
    assert open_series(tmp_path, ReadOptions()).recording.format == dialect
    stated = "m/s" in writer(FLOW, 0)
    assert flow.grid.units == (rfcore.Units("mm", "s") if stated else rfcore.Units())
    if not timed:
        with pytest.raises(rfcore.InputError, match="--dt"):
            rfcore.read(tmp_path)


@settings(max_examples=80)
@given(
    separators=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|.", ",,"]),
    title=st.sampled_from(["", "Jet; 2 kHz, run 7\n", "# made 2027 01 02 10\n\n", "\ufeff"]),
    spell=st.sampled_from([str.lower, str.upper]),
    order=st.permutations(range(4)),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    seed=st.integers(0, 2**32),
)
def test_a_table_as_people_save_it(
    tmp_path_factory, separators, title, spell, order, newline, seed
):
    table = rows(FLOW, 0).drop(columns="bad").sample(frac=1, random_state=seed % 2**31)
    table.columns = [spell(name) for name in ("x[mm]", "y[mm]", "u[m/s]", "v[m/s]")]
    sep, decimal = separators
    body = table.iloc[:, order].to_csv(
        sep=sep, decimal=decimal, index=False, na_rep="NaN" * (sep == " " or seed % 2)
    )
    path = tmp_path_factory.mktemp("table") / spell("flow.csv")
    path.write_bytes((title + body).replace("\n", newline).encode())
    assert_is_the_flow(rfcore.read(path), [0])


@pytest.mark.parametrize("fill", [-9999, 9.99e9])
def test_labels_fill_values_and_a_footer(tmp_path, fill):
    table = in_millimetres(rows(FLOW, 0)).fillna(fill)
    (tmp_path / "a.csv").write_text(table.to_csv(index=False) + "Mean,,3,4\n\nEnd of export")
    table.set_index(pd.Index(["run A"] * len(table), name="name")).to_csv(tmp_path / "b.csv")
    for name in ("a.csv", "b.csv"):
        assert_is_the_flow(rfcore.read(tmp_path / name), [0])


def test_rounded_coordinates_and_missing_rows(tmp_path):
    x, y = np.meshgrid(np.arange(40) / 3 - 0.99167, np.arange(30) / 3 + 9.79167)
    table = pd.DataFrame({"x": x.ravel(), "y": y.ravel(), "u": np.arange(1200.0) + 1, "v": 1.0})
    kept = (np.random.default_rng(0).random(1200) > 0.2) & (np.arange(1200) % 40 != 7)
    table[kept].to_csv(tmp_path / "a.csv", index=False, float_format="%.1f")
    flow = rfcore.read(tmp_path / "a.csv")
    np.testing.assert_allclose(flow.grid.spacing, 1 / 3, rtol=0.005)
    np.testing.assert_array_equal(flow[0][..., 0].ravel(), np.where(kept, table.u, np.nan))


def test_several_times_in_one_file(tmp_path):
    steps = [in_millimetres(rows(FLOW, k)).assign(time=time) for k, time in enumerate(FLOW.times)]
    pd.concat(steps).sample(frac=1, random_state=0).to_csv(tmp_path / "long.csv", index=False)
    zones = [exports.tecplot(FLOW, k) for k in range(4)]
    zones[1:] = [zone[zone.index("ZONE") :] for zone in zones[1:]]
    (tmp_path / "zones.dat").write_text("".join(zones))
    for name in ("long.csv", "zones.dat"):
        flow = rfcore.read(tmp_path / name)
        assert_is_the_flow(flow)
        np.testing.assert_allclose(flow.times, FLOW.times)
    pd.concat(steps).drop(columns="time").to_csv(tmp_path / "long.csv", index=False)
    with pytest.raises(rfcore.InputError, match="Points repeat"):
        rfcore.read(tmp_path / "long.csv")


def test_time_stamps_with_few_digits_are_evened_out(tmp_path):
    flow = exports.piv_flow(12)
    flow.times = (42 + np.arange(12) / 70).round(2)
    read = rfcore.read(write_tables(tmp_path, flow, exports.dantec), check=False)
    np.testing.assert_allclose(np.diff(read.times), 1 / 70, rtol=0.02)


def test_openfoam_samples_take_their_times_from_their_folders(tmp_path):
    for step, time in enumerate(["0.0005", "0.0025", "0.0045", "6.5e-03"]):
        table = rows(FLOW, step).assign(z=0.1, w=5).eval("x = x / 1000\ny = y / 1000")
        (tmp_path / time).mkdir()
        body = text(table[["z", "x", "y", "w", "u", "v"]], " ", na_rep="nan")
        (tmp_path / time / "U_plane.raw").write_text(
            f"# U  FACE_DATA 9\n# x y z U_x U_y U_z\n{body}"
        )
    flow = rfcore.read(tmp_path)
    np.testing.assert_allclose(flow.times, FLOW.times + 0.0005)
    np.testing.assert_allclose(flow[3] * 1000, FLOW[3], rtol=1e-5)
    assert (flow.grid.axes, flow.grid.level, flow.grid.units.length) == ((1, 2), 0.1, "m")


def test_scattered_points_are_resampled_and_a_body_is_masked(tmp_path):
    points = exports.triangle_mesh().points
    points = points[np.linalg.norm(points - (12, 12, 0), axis=1) > 8]
    table = pd.DataFrame(
        np.c_[points[:, :2], exports.street_at(points, 0)[:, :2]], columns=[*"xyuv"]
    )
    table.to_csv(tmp_path / "points.csv", index=False)
    flow = rfcore.read(tmp_path / "points.csv")
    nodes = np.dstack(np.meshgrid(*flow.grid.coordinates)).reshape(-1, 2)
    error = np.abs(flow[0].reshape(-1, 2) - exports.street_at(nodes, 0)[:, :2]).max(1)
    distance = np.linalg.norm(nodes - 12, axis=1)
    assert np.isnan(error[distance < 5]).all()
    assert error[distance > 10].max() < 0.01


def test_numbers_in_folders_gaps_and_empty_steps(tmp_path, caplog):
    flow = exports.piv_flow(7)
    write_tables(tmp_path, flow, exports.tsi, "Test_{}/field_A000.vec")
    first = tmp_path / "Test_8/field_A000.vec"
    (tmp_path / "Test_10/field_A000.vec").unlink()
    (tmp_path / "Test_13/field_A000.vec").write_text(exports.tsi(flow, 0).splitlines()[0] + "\n")
    read = rfcore.read(tmp_path, dt=2, time_unit="ms")
    np.testing.assert_allclose(read.times, flow.times[[0, 1, 3, 4, 5, 6]])
    np.testing.assert_allclose(read[5], flow[6], rtol=1e-5)
    assert np.isnan(read[4]).all()
    assert re.search(r"1 between .*Test_9.* and .*Test_11", caplog.text)
    assert re.search(r"Step 4 .*Test_13.* is empty", caplog.text)
    assert len(whole_series(first)) == 6


@pytest.mark.parametrize(
    ("names", "places"),
    [
        ("a_9 a_10 a_12", [0, 1, 3]),
        ("case1.8.vtk case1.9.vtk case1.10.vtk", [0, 1, 2]),
        ("u0.05 u0.1 u0.15", [0, 1, 2]),
        ("t0.033 t0.067 t0.1 t0.167", [0, 1, 2, 4]),
        ("i_001_002 i_003_004 i_005_006", [0, 1, 2]),
        ("run1/B1 run1/B2 run2/B1", None),
    ],
)
def test_numbering(names, places):
    files, found = by_number(names.split()[::-1])
    assert files == names.split()
    assert places == (found if found is None else found.tolist())


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("step", [8, 11])
@pytest.mark.parametrize("share", [0, 0.002, 0.52, 0.983])
def test_a_truncated_file_is_named(tmp_path, name, step, share):
    path = write_tables(tmp_path, FLOW, TABLES[name][0]) / f"B{step:05d}.txt"
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(rfcore.InputError, match=rf"{path.name}.*truncated"):
        list(rfcore.read(tmp_path, dt=MILLIMETRE_STEP))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"Dear colleague,\nthe data follows by post.\n", "no rows of x, y, u and v"),
        (b"\x89PNG\r\n\x1a\n\0\0", "binary"),
        (b"#!TDV112\0\0", "Tecplot's binary"),
        (b"price,tax,count,total\n1,2,3,4\n2,3,4,5\n", "No columns are called x and y.*price"),
        (b"x,y,p,q\n1,2,3,4\n2,3,4,5\n", "No columns are plainly the velocity.*'p'"),
        (b"x,y,u,v\n1,2,3,4\n2,3,4,5\n2,3,oops,5\n", "not a plain number.*oops"),
        (b"x,y,u,v\nca. 1,2,3,4\n2,3,4,5\n", "'ca. 1,2,3,4' .*not plain numbers"),
        (b"#DaVis 10\n1?\t2\t3\t4\n2\t3\t4\t5\n", "is not plain numbers"),
        (b"x;y;u;v\n1;2;3;4\n2;3;4;5\n2;3;1.234,5;5\n", "not a plain number"),
        (exports.tsi(FLOW, 0).replace('mm"', 'pixel"').encode(), "px and the velocity in m/s"),
        (exports.tsi(FLOW, 0).replace("m/s", "m/fortnight").encode(), "'fortnight' is not a unit"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_foreign_file_is_named_with_the_cause(tmp_path, content, message):
    (tmp_path / "odd.dat").write_bytes(content)
    with pytest.raises(rfcore.InputError, match=f"odd.dat: .*{message}"):
        rfcore.read(tmp_path / "odd.dat")


def test_a_lone_zero_is_a_vector_and_a_mask_of_ones_may_mean_valid(tmp_path):
    table = rows(FLOW, 0).fillna(0)
    table.loc[100, ["u", "v"]] = 0
    table.assign(mask=1 - table.bad).to_csv(tmp_path / "a.csv")
    field = rfcore.read(tmp_path / "a.csv")[0]
    np.testing.assert_array_equal(np.isnan(field), np.isnan(FLOW[0]))


def test_vc7_goes_through_lvpyio_if_it_is_there(tmp_path, monkeypatch):
    (tmp_path / "B00001.VC7").touch()
    monkeypatch.setitem(sys.modules, "lvpyio", None)
    with pytest.raises(rfcore.RfcoreError, match=r"rfcore\[davis\]"):
        rfcore.read(tmp_path)

    class Frame(list):
        def as_masked_array(self):
            u, v = np.ma.masked_invalid(FLOW[0][::-1] / 1000).transpose(2, 0, 1)
            return {"u": u, "v": v}

    frame, record = Frame([0]), types.SimpleNamespace
    frame.shape, frame.grid = (20, 30), record(x=16, y=16)
    frame.scales = record(
        x=record(slope=0.5 / 16, offset=-3.25, unit="mm"),
        y=record(slope=-0.5 / 16, offset=19.75, unit="mm"),
        i=record(unit="m/s"),
    )
    monkeypatch.setitem(sys.modules, "lvpyio", record(read_buffer=lambda path: [frame]))
    assert_is_the_flow(rfcore.read(tmp_path), [0])
