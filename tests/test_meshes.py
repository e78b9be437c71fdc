"""The files and meshes of simulations."""

import numpy as np
import pytest
import pyvista as pv

import exports
import rfcore
from exports import street_at, with_velocity
from files import write_pvd

TIMES = [0.5, 1.3, 2.1, 2.9]
MESHES = {
    "triangles": (exports.triangle_mesh, False, {}),
    "triangle-cells": (exports.triangle_mesh, True, {}),
    "rectilinear": (exports.stretched_mesh, False, {}),
    "one-cell-thick": (
        lambda: pv.ImageData(dimensions=(65, 49, 2)).cast_to_unstructured_grid(),
        True,
        {},
    ),
    "volume": (lambda: pv.ImageData(dimensions=(65, 49, 5)), False, {"plane": "z=2"}),
    "tetrahedra": (
        lambda: pv.ImageData(dimensions=(65, 49, 3)).triangulate(),
        False,
        {"plane": "z = 0.4"},
    ),
    "turned": (
        lambda: pv.ImageData(dimensions=(90, 90, 1), origin=(-10, -25, 0)).rotate_z(20),
        False,
        {},
    ),
}


def errors(flow, step):
    nodes = np.dstack(np.meshgrid(*flow.grid.coordinates)).reshape(-1, 2)
    exact = street_at(nodes, flow.times[step])[:, :2]
    return nodes, np.abs(flow[step].reshape(-1, 2) - exact).max(1)


@pytest.mark.parametrize("name", MESHES)
def test_a_mesh_gives_its_velocity_and_its_vortex(tmp_path, name):
    make, on_cells, options = MESHES[name]
    meshes = [with_velocity(make(), time, on_cells) for time in TIMES]
    suffix = {"ImageData": "vti", "RectilinearGrid": "vtr"}.get(type(meshes[0]).__name__, "vtu")
    for step, mesh in enumerate(meshes):
        mesh.save(tmp_path / f"{step}.{suffix}")
    path = write_pvd(tmp_path / "flow.pvd", TIMES, [f"{step}.{suffix}" for step in range(4)])
    flow = rfcore.read(path, **options)
    nodes, error = errors(flow, 2)
    assert np.nanmax(error) < {"triangle-cells": 0.05, "tetrahedra": 0.03}.get(name, 0.008)
    hole = np.linalg.norm(nodes - 10, axis=1)
    assert np.isnan(error[hole < 3]).all() == name.startswith("triangle")
    assert name == "turned" or not np.isnan(error[hole > 5]).any()
    np.testing.assert_array_equal(rfcore.pv.to_flow(meshes, times=TIMES, **options)[2], flow[2])
    tracks = rfcore.track(flow)
    np.testing.assert_allclose(tracks.position, [[30.3 + time, 24.4] for time in TIMES], atol=0.4)


def test_cell_size_bounds_and_limits():
    meshes = [with_velocity(exports.triangle_mesh(), time) for time in TIMES]
    flow = rfcore.pv.to_flow(meshes, times=TIMES, cell_size=0.5, bounds=(20, 40, 15, 99))
    assert flow.grid.matches(rfcore.Grid((67, 41), (0.5, 0.5), (20, 15)))
    assert errors(flow, 1)[1].max() < 0.008
    volume = [with_velocity(pv.ImageData(dimensions=(5, 5, 5)), 0)] * 4
    for source, options, message in (
        (meshes, {"cell_size": 1e-4}, "over the limit"),
        (meshes, {"bounds": (100, 200, 0, 1)}, "outside the data"),
        (volume, {}, "--plane"),
        (volume, {"plane": "z=9"}, "does not cut"),
        (volume, {"plane": "top"}, "plane must be"),
    ):
        with pytest.raises(rfcore.InputError, match=message):
            rfcore.pv.to_flow(source, times=TIMES, **options)


def test_a_mesh_of_two_cell_sizes_is_not_taken_for_a_mask():
    fine = pv.ImageData(dimensions=(41, 49, 1))
    coarse = pv.ImageData(dimensions=(13, 25, 1), spacing=(2, 2, 1), origin=(40, 0, 0))
    steps = [pv.MultiBlock([with_velocity(part, t) for part in (fine, coarse)]) for t in TIMES]
    assert errors(rfcore.pv.to_flow(steps, times=TIMES), 1)[1].max() < 0.01


def test_a_mesh_in_parts_that_moves(tmp_path):
    rows = []
    for step, time in enumerate(TIMES):
        mesh = with_velocity(exports.triangle_mesh().translate((0.3 * step, 0, 0)), time)
        left = mesh.cell_centers().points[:, 0] < 30
        for part, cells in enumerate((left, ~left)):
            mesh.extract_cells(cells).save(tmp_path / f"{step}_{part}.vtu")
            rows.append((time, f"{step}_{part}.vtu"))
    flow = rfcore.read(write_pvd(tmp_path / "flow.pvd", *zip(*rows, strict=True)))
    nodes, error = errors(flow, 3)
    assert np.isnan(error[nodes[:, 0] < 0.8]).all()
    assert error[nodes[:, 0] > 16].max() < 0.008


def write_ensight(folder, mesh):
    def numbers(values, form):
        return "".join(f"{value:{form}}\n" for value in np.ravel(values))

    geometry = "a\nb\nnode id off\nelement id off\npart\n         1\nfluid\ncoordinates\n"
    geometry += f"{mesh.n_points:10}\n{numbers(mesh.points.T, '12.5e')}tria3\n{mesh.n_cells:10}\n"
    geometry += "".join(f"{a:10}{b:10}{c:10}\n" for a, b, c in mesh.cells.reshape(-1, 4)[:, 1:] + 1)
    (folder / "flow.geo").write_text(geometry)
    for step, time in enumerate(TIMES):
        values = numbers(street_at(mesh.points, time).T, "12.5e")
        (folder / f"flow.{step}.vel").write_text(f"v\npart\n         1\ncoordinates\n{values}")
    (folder / "flow.case").write_text(
        "FORMAT\ntype: ensight gold\nGEOMETRY\nmodel: flow.geo\nVARIABLE\n"
        "vector per node: 1 velocity flow.*.vel\nTIME\ntime set: 1\nnumber of steps: 4\n"
        f"filename start number: 0\nfilename increment: 1\ntime values:\n{numbers(TIMES, 'g')}"
    )


def write_xdmf(folder, mesh):
    def item(values, kind="Float"):
        shape, body = " ".join(map(str, values.shape)), " ".join(map(str, values.ravel()))
        return f'<DataItem Dimensions="{shape}" NumberType="{kind}" Format="XML">{body}</DataItem>'

    grids = "".join(
        f'<Grid><Time Value="{time}"/><Topology TopologyType="Triangle" NumberOfElements='
        f'"{mesh.n_cells}">{item(mesh.cells.reshape(-1, 4)[:, 1:], "Int")}</Topology>'
        f'<Geometry GeometryType="XYZ">{item(mesh.points)}</Geometry><Attribute Name="u" '
        f'AttributeType="Vector">{item(street_at(mesh.points, time))}</Attribute></Grid>'
        for time in TIMES
    )
    series = f'<Grid GridType="Collection" CollectionType="Temporal">{grids}</Grid>'
    (folder / "flow.xdmf").write_text(f'<Xdmf Version="2.0"><Domain>{series}</Domain></Xdmf>')


def write_vtkhdf(folder, mesh):
    from vtkmodules.util.vtkAlgorithm import VTKPythonAlgorithmBase
    from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline as Pipeline
    from vtkmodules.vtkIOHDF import vtkHDFWriter

    class Source(VTKPythonAlgorithmBase):
        def RequestInformation(self, request, inputs, outputs):
            outputs.GetInformationObject(0).Set(Pipeline.TIME_STEPS(), TIMES, 4)
            outputs.GetInformationObject(0).Set(Pipeline.TIME_RANGE(), TIMES[::3], 2)
            return 1

        def RequestData(self, request, inputs, outputs):
            time = outputs.GetInformationObject(0).Get(Pipeline.UPDATE_TIME_STEP())
            self.GetOutputData(outputs, 0).DeepCopy(with_velocity(mesh, time))
            return 1

    source, writer = Source(0, "vtkDataSet", 1, "vtkUnstructuredGrid"), vtkHDFWriter()
    writer.SetInputConnection(source.GetOutputPort())
    writer.SetFileName(str(folder / "flow.vtkhdf"))
    writer.Write()


def write_openfoam(folder, _):
    """A case of 64 x 48 x 1 cells, without the .foam file that ParaView wants."""

    def save(name, kind, body):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        head = (
            f"FoamFile {{ version 2.0; format ascii; class {kind}; object {name.split('/')[-1]}; }}"
        )
        (folder / name).write_text(f"{head}\n{body}\n")

    def listed(rows, prefix=""):
        lines = (
            f"{prefix}({' '.join(map(str, row))})" if np.ndim(row) else str(row) for row in rows
        )
        return f"{len(rows)}\n(\n" + "\n".join(lines) + "\n)"

    box = pv.ImageData(dimensions=(65, 49, 2)).cast_to_unstructured_grid()
    sides = [[0, 4, 6, 2], [1, 3, 7, 5], [0, 1, 5, 4], [2, 6, 7, 3], [0, 2, 3, 1], [4, 5, 7, 6]]
    faces = {}
    for cell, corners in enumerate(box.cells.reshape(-1, 9)[:, 1:]):
        for face in corners[sides]:
            faces.setdefault(frozenset(face), [face]).append(cell)
    ordered = sorted(faces.values(), key=len, reverse=True)
    inner = [face[2] for face in ordered if len(face) == 3]
    save("system/controlDict", "dictionary", "")
    save("constant/polyMesh/points", "vectorField", listed(box.points))
    save("constant/polyMesh/faces", "faceList", listed([face[0] for face in ordered], "4"))
    save("constant/polyMesh/owner", "labelList", listed([face[1] for face in ordered]))
    save("constant/polyMesh/neighbour", "labelList", listed(inner))
    rim = f"type patch; nFaces {len(ordered) - len(inner)}; startFace {len(inner)};"
    save("constant/polyMesh/boundary", "polyBoundaryMesh", f"1\n(\nrim {{ {rim} }}\n)")
    for time in TIMES:
        values = listed(street_at(box.cell_centers().points, time))
        body = f"dimensions [0 1 -1 0 0 0 0];\ninternalField nonuniform List<vector> {values};\n"
        save(f"{time}/U", "volVectorField", body + "boundaryField { rim { type zeroGradient; } }")


@pytest.mark.parametrize("write", [write_ensight, write_xdmf, write_vtkhdf, write_openfoam])
def test_the_formats_of_solvers(tmp_path, write):
    write(tmp_path, exports.triangle_mesh())
    flow = rfcore.read(tmp_path)
    np.testing.assert_allclose(flow.times, TIMES, rtol=1e-6)
    assert max(np.nanmax(errors(flow, step)[1]) for step in (3, 0, 1)) < 0.008
    assert flow.grid.units.length == "m" * (write is write_openfoam)


@pytest.mark.parametrize("suffix", ["vtu", "vtr", "case", "xdmf", "foam", "vtkhdf", "am"])
def test_a_foreign_file_is_named(tmp_path, suffix):
    (tmp_path / f"odd.{suffix}").write_text("not found")
    with pytest.raises(rfcore.InputError, match=f"odd.{suffix}"):
        rfcore.read(tmp_path / f"odd.{suffix}")


@pytest.mark.parametrize("encoding", ["BINARY-LITTLE-ENDIAN", "BINARY", "ASCII"])
def test_amira(tmp_path, encoding):
    flow, path = exports.piv_flow(), tmp_path / "flow.am"
    values = np.array(list(flow)).astype("<f4" if "LITTLE" in encoding else ">f4")
    body = " ".join(map(str, values.ravel())).encode() if encoding == "ASCII" else values.tobytes()
    header = f"# AmiraMesh {encoding} 2.1\n\ndefine Lattice 30 20 4\n\nParameters {{\n"
    header += 'BoundingBox -3 11.5 10 19.5 0 6e-3,\nCoordType "uniform"\n}\n\n'
    header += "Lattice { float[2] Data } @1\n\n# Data section follows\n@1\n"
    path.write_bytes(header.encode() + body + b"\n")
    read = rfcore.read(path)
    assert read.grid.matches(flow.grid)
    np.testing.assert_allclose(read.times, flow.times)
    np.testing.assert_array_equal(list(read), list(flow))
    for index, (content, message) in enumerate(
        [
            (header.encode() + body[:-99], "truncated"),
            (header.replace("[2]", "[3]").encode() + body, "two components"),
            (header.replace("30 20", "30000 20000").encode() + body, "over the limit"),
        ]
    ):
        (tmp_path / f"{index}.am").write_bytes(content)
        with pytest.raises(rfcore.InputError, match=message):
            rfcore.read(tmp_path / f"{index}.am")
