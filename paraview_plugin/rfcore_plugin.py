"""rfcore's reader and filters for ParaView: their proxies and panels.

Saved states refer to the names of the proxies and properties, so these may not change.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from paraview.util.vtkAlgorithm import smhint, smproperty, smproxy

_ROOT = Path(__file__).resolve().parents[1]
if "rfcore" not in sys.modules:
    # Only the package itself: the vtk and numpy installed beside it would crash ParaView.
    _package = _ROOT / "rfcore" if (_ROOT / "rfcore").is_dir() else _ROOT.parent
    _spec = importlib.util.spec_from_file_location("rfcore", _package / "__init__.py")
    assert _spec is not None
    assert _spec.loader is not None
    sys.modules["rfcore"] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules["rfcore"])

import rfcore
from rfcore import defaults
from rfcore.pipeline import frame_filters, reader, smoke_filter, vortex_filters
from rfcore.pipeline.client import WORKER
from rfcore.smoke.settings import MAX_SCALE, SCALE

paraview_plugin_name = "rfcore"
paraview_plugin_version = rfcore.__version__

# The file from `rfcore install-plugin` defines RFCORE_PYTHON; the launchers export it.
WORKER.python = globals().get("RFCORE_PYTHON") or os.environ.get("RFCORE_PYTHON")

_AUTOMATIC, _NONE = "Automatic", "None"


def _property(
    kind: str, label: str, default: object, text: str, domain: str = "", advanced: bool = False
) -> str:
    name = label.replace(" ", "")
    count = 'number_of_elements="5" element_types="0 0 0 0 2"' if kind == "Array" else ""
    return f"""
    <{"String" if count else kind}VectorProperty name="{name}" label="{label}" command="Set{name}"
        {count or 'number_of_elements="1"'} default_values="{default}" animateable="0"
        default_values_delimiter=";" panel_visibility="{"advanced" if advanced else "default"}">
      {domain}<Documentation>{escape(text)}</Documentation>
    </{"String" if count else kind}VectorProperty>"""


def _input(name: str, port: int, types: list[str], text: str, arrays: bool = False) -> str:
    domains = """
      <InputArrayDomain name="vectors" number_of_components="2,3" optional="1"/>
      <InputArrayDomain name="scalars" number_of_components="1" optional="1"/>"""
    return f"""
    <InputProperty name="{name}" port_index="{port}" command="SetInputConnection">
      <ProxyGroupDomain name="groups">
        <Group name="sources"/><Group name="filters"/>
      </ProxyGroupDomain>
      <DataTypeDomain name="input_type">
        {"".join(f'<DataType value="{kind}"/>' for kind in types)}
      </DataTypeDomain>
      {domains if arrays else ""}
      {"<Hints><Optional/></Hints>" if port else ""}
      <Documentation>{escape(text)}</Documentation>
    </InputProperty>"""


def _array_choice(label: str, domain: str, blank: str, text: str) -> str:
    arrays = f"""
    <ArrayListDomain name="array_list" input_domain_name="{domain}" none_string="{blank}">
      <RequiredProperties><Property name="Input" function="Input"/></RequiredProperties>
    </ArrayListDomain>
    <Hints><NoDefault/></Hints>"""
    return _property("Array", label, f"0;0;0;0;{blank}", text, arrays)


def _range(kind: str, low: float, high: float | None = None) -> str:
    top = "" if high is None else f'max="{high}"'
    return f'<{kind}RangeDomain name="range" min="{low}" {top}/>'


def _list(label: str, entries: Sequence[str], text: str) -> str:
    strings = "".join(f'<String value="{entry}"/>' for entry in entries)
    domain = f'<StringListDomain name="list">{strings}</StringListDomain>'
    return _property("String", label, entries[0], text, domain)


def _switch(label: str, default: bool, text: str, advanced: bool = False) -> str:
    return _property("Int", label, int(default), text, '<BooleanDomain name="bool"/>', advanced)


def _shown_for(name: str, value: str) -> str:
    decorator = f'type="GenericDecorator" mode="visibility" property="{name}" value="{value}"'
    return f"<Hints><PropertyWidgetDecorator {decorator}/></Hints>"


def _filter(summary: str, *properties: str, shown_as: str = "Surface") -> Callable[[Any], Any]:
    def register(algorithm: Any) -> Any:
        details = escape(" ".join(algorithm.__doc__.split()))
        help_text = (
            f'<Documentation short_help="{summary}" long_help="{summary}">{details}</Documentation>'
        )
        smproperty.xml(help_text + "".join(properties))(algorithm)
        smhint.xml('<ShowInMenu category="rfcore"/>')(algorithm)
        if shown_as:
            smhint.xml(f'<RepresentationType view="RenderView" type="{shown_as}"/>')(algorithm)
        if algorithm.output_type == "vtkPolyData":
            smhint.xml('<Visibility replace_input="0"/>')(algorithm)
        smproxy.filter(label=algorithm.title, support_reload=False)(algorithm)
        return algorithm

    return register


class _InputSetters:
    set_option: Callable[[str, Any], None]

    def SetTimeStep(self, dt: float) -> None:
        self.set_option("dt", dt or None)

    def SetCellSize(self, size: float) -> None:
        self.set_option("cell_size", size or None)

    def SetCheckInput(self, check: int) -> None:
        self.set_option("check", bool(check))


_TIME_STEP = _property(
    "Double",
    "Time Step",
    0,
    "The true time between steps. 0 takes the data's own times, unless they only count the steps.",
    _range("Double", 0),
)
_CELL_SIZE = _property(
    "Double",
    "Cell Size",
    0,
    "The spacing to resample to. 0 keeps an even grid, and takes the median cell of a mesh.",
    _range("Double", 0),
    advanced=True,
)
_CHECK_INPUT = _switch(
    "Check Input", True, "Refuse data whose pattern contradicts its time step, units or axes.", True
)
_DEVICE = _property(
    "String",
    "Device",
    "auto",
    "auto takes CUDA where there is one. Or cpu, cuda, or cuda:N.",
    advanced=True,
)
_WEIGHTS = _property(
    "String",
    "Weights",
    "",
    "A file from rfcore train. Leave it empty for the bundled weights.",
    '<FileListDomain name="files"/>',
    advanced=True,
)
_FILE_NAMES = """
    <StringVectorProperty name="FileNames" label="File Names" command="AddFileName"
        clean_command="ClearFileNames" repeat_command="1" number_of_elements="0"
        animateable="0" panel_visibility="never">
      <FileListDomain name="files"/>
    </StringVectorProperty>
    <DoubleVectorProperty name="TimestepValues" repeatable="1" information_only="1">
      <TimeStepsInformationHelper/>
    </DoubleVectorProperty>"""
_READER_PROPERTIES = (
    _FILE_NAMES,
    _TIME_STEP,
    _switch("Whole Series", True, "With one file, also read those that are numbered like it."),
    _property("String", "Velocity Array", "", "NAME or U,V. Empty is automatic."),
    _property("String", "Level", "", "The depth or level in NetCDF. Empty is the surface."),
    _property("String", "Length Unit", "", "Such as mm, where the files give none."),
    _property("String", "Velocity Unit", "", "Such as m/s, where the files give none."),
    _property("String", "Time Unit", "", "Of the files' times and of Time Step, such as h."),
    _switch("Flip V", False, "Reverse v, if it points against y."),
    _property("String", "Plane", "", "Where to cut a volume, such as z=0.5.", advanced=True),
    _property("String", "Region", "", "The part to keep, as x0 x1 y0 y1.", advanced=True),
    _CELL_SIZE,
    _CHECK_INPUT,
)


@smproxy.source(label=reader.SeriesReader.title, support_reload=False)
@smhint.xml(
    f'<ReaderFactory extensions="{" ".join(reader.EXTENSIONS)}" '
    'filename_patterns="zarr.json .zgroup" '
    'file_description="PIV, ocean and atmosphere data (rfcore)"/>'
)
@smproperty.xml("".join(_READER_PROPERTIES))
class FlowReader(_InputSetters, reader.SeriesReader):
    """Reads PIV exports, CF NetCDF, Zarr, AmiraMesh and .npz flows as a series of flat images."""

    def AddFileName(self, name: str | None) -> None:
        self.set_option("files", [*self.options["files"], *filter(None, [name])])

    def ClearFileNames(self) -> None:
        self.set_option("files", [])

    def SetWholeSeries(self, whole: int) -> None:
        self.set_option("whole", bool(whole))

    def SetVelocityArray(self, names: str | None) -> None:
        self.set_option("array", names or None)

    def SetLevel(self, level: str | None) -> None:
        self.set_option("level", level or None)

    def SetLengthUnit(self, unit: str | None) -> None:
        self.set_option("length_unit", unit or None)

    def SetVelocityUnit(self, unit: str | None) -> None:
        self.set_option("velocity_unit", unit or None)

    def SetTimeUnit(self, unit: str | None) -> None:
        self.set_option("time_unit", unit or None)

    def SetFlipV(self, flip: int) -> None:
        self.set_option("flip_v", bool(flip))

    def SetPlane(self, plane: str | None) -> None:
        self.set_option("plane", plane or None)

    def SetRegion(self, bounds: str | None) -> None:
        self.set_option("bounds", bounds or None)


class _FrameSetters(_InputSetters):
    def _set_array(self, option: str, selection: tuple[Any, ...]) -> None:
        *_, association, name = selection
        chosen = name and name not in (_AUTOMATIC, _NONE)
        self.set_option(option, (name, association == 1) if chosen else None)

    def SetVectors(self, *selection: Any) -> None:
        self._set_array("vectors", selection)

    def SetUComponent(self, *selection: Any) -> None:
        self._set_array("u", selection)

    def SetVComponent(self, *selection: Any) -> None:
        self._set_array("v", selection)

    def SetRadius(self, radius: int) -> None:
        self.set_option("radius", radius)

    def SetInvariance(self, invariance: str) -> None:
        self.set_option("invariance", invariance)

    def SetOrder(self, order: int) -> None:
        self.set_option("order", order)

    def SetDevice(self, device: str) -> None:
        self.set_option("device", device)


_FRAME_PROPERTIES = (
    _input("Input", 0, ["vtkDataSet"], "A time series of planar data.", arrays=True),
    _array_choice("Vectors", "vectors", _AUTOMATIC, "The velocity, with two or three components."),
    _array_choice("U Component", "scalars", _NONE, "With V Component, replaces Vectors."),
    _array_choice("V Component", "scalars", _NONE, "The velocity along the plane's second axis."),
    _TIME_STEP,
    _CELL_SIZE,
    _CHECK_INPUT,
    _property(
        "Int",
        "Radius",
        defaults.RADIUS,
        "Half the width, in cells, of the window in which the flow should be steady.",
        _range("Int", 1),
    ),
    _list(
        "Invariance",
        defaults.INVARIANCES,
        "The class of observers: objective ones move rigidly, translation ones do not turn, "
        "similarity ones may grow, affine ones may shear, and displacement ones are polynomials.",
    ),
    _property(
        "Int",
        "Order",
        defaults.ORDER,
        "The degree of the displacement class's polynomials.",
        _range("Int", 1, defaults.MAX_ORDER) + _shown_for("Invariance", "displacement"),
    ),
    _DEVICE,
)


@_filter(
    "Show a flow, however noisy, from the moving frames in which it is steady.",
    *_FRAME_PROPERTIES,
    _list(
        "Model", ("cnn", "patch-cnn"), "rfcore's own network, or that of Kim and Guenther (2019)."
    ),
    _property(
        "Int",
        "Stride",
        1,
        "The cells between patches. The paper's is 1; larger strides are much faster.",
        _range("Int", 1) + _shown_for("Model", "patch-cnn"),
    ),
    _WEIGHTS,
    shown_as="Surface LIC",
)
class ReferenceFrameCNN(_FrameSetters, frame_filters.CnnFrameFilter):
    """At each point, finds the moving observer who sees the nearby flow as steady, with a network
    that removes noise and outliers. Show SteadyVelocity with Surface LIC or Stream Tracer to see
    the vortices, and apply Vortex Core Extraction to mark them.
    """

    def SetModel(self, model: str) -> None:
        self.set_option("method", model)

    def SetStride(self, stride: int) -> None:
        self.set_option("stride", stride)

    def SetWeights(self, path: str | None) -> None:
        self.set_option("weights", path or None)


@_filter(
    "Show a clean flow from the moving frames in which it is steady.",
    *_FRAME_PROPERTIES,
    shown_as="Surface LIC",
)
class ReferenceFrameLinear(_FrameSetters, frame_filters.LinearFrameFilter):
    """At each point, finds the moving observer who sees the nearby flow as steady, by the linear
    optimisation of Guenther, Gross and Theisel (2017). It is fast, but needs clean data whose
    vortices move about a cell a step or less. The outputs are those of Reference Frame CNN.
    """


@_filter(
    "Measure how unsteady a flow still is in a frame.",
    _input("Input", 0, ["vtkImageData"], "The output of a Reference Frame filter."),
    _input("CleanFlow", 1, ["vtkDataSet"], "Optional: a flow to judge the frame on."),
    # A list of arrays would fill the screen with errors while this input is not connected.
    _property(
        "String",
        "Clean Array",
        "",
        "The clean flow's velocity, as NAME or U,V. Empty is automatic.",
    ),
)
class TimePartialResidual(frame_filters.ResidualFilter):
    """Adds Residual, the size of the velocity's time partial as each point's observer sees it. It
    judges the frame on the flow that the frame came from or, if one is connected, on a clean flow
    with the same grid and times.
    """

    def SetCleanArray(self, names: str | None) -> None:
        self.set_option("array", names)


_CORE_PROPERTIES = (
    _input("Input", 0, ["vtkImageData"], "The output of a Reference Frame filter."),
    _property(
        "Double",
        "Minimum Confidence",
        defaults.MIN_CONFIDENCE,
        "Lower it to see weaker vortices, and more false ones.",
        _range("Double", 0, 1),
    ),
)


@_filter(
    "Mark the vortex cores of a reference frame.", *_CORE_PROPERTIES, shown_as="Point Gaussian"
)
class VortexCoreExtraction(vortex_filters.CoreFilter):
    """Puts a point on each centre of SteadyVelocity, with its Sense (1 is counter-clockwise),
    Circulation, Radius, PeakSpeed, Ellipticity, Swirl, Drift and Confidence.
    """

    def SetMinimumConfidence(self, confidence: float) -> None:
        self.set_option("min_confidence", confidence)


@_filter(
    "Draw the boundary of each vortex.",
    _input("Input", 0, ["vtkPointSet"], "The output of Vortex Core Extraction or Vortex Tracks."),
)
class VortexBoundaries(vortex_filters.BoundaryFilter):
    """Draws the closed streamline around each core on which the fluid is fastest."""


@_filter("Number the points inside each vortex.", *_CORE_PROPERTIES)
class VortexRegions(vortex_filters.RegionFilter):
    """Adds Region to a frame: 0 outside the vortices, and inside each the Region of its core."""

    def SetMinimumConfidence(self, confidence: float) -> None:
        self.set_option("min_confidence", confidence)


@_filter(
    "Follow vortex cores through all time steps.",
    _input(
        "Input",
        0,
        ["vtkPointSet", "vtkImageData"],
        "The output of Vortex Core Extraction, or of a Reference Frame filter.",
    ),
    _property(
        "Int",
        "Maximum Gap",
        defaults.MAX_GAP,
        "A track goes on if its vortex is missed in at most this many steps in a row.",
        _range("Int", 0),
    ),
    _property(
        "Double",
        "Time Scale",
        0,
        "How far the lines rise from the plane per unit of time. 0 keeps them in the plane.",
    ),
)
class VortexTracks(vortex_filters.TrackFilter):
    """Goes through the whole series and joins the cores into lines, with the arrays of the cores
    and Track, Time and Step. Set Time Scale to see them as corelines in space-time.
    """

    def SetMaximumGap(self, steps: int) -> None:
        self.set_option("max_gap", steps)

    def SetTimeScale(self, scale: float) -> None:
        self.set_option("time_scale", scale)


@_filter(
    "Add fine detail to a coarse simulation of smoke.",
    _input("Input", 0, ["vtkImageData"], "A time series of images, in 2D or 3D.", arrays=True),
    _array_choice("Density", "scalars", _AUTOMATIC, "The smoke's density: 0 in clear air."),
    _array_choice("Vectors", "vectors", _AUTOMATIC, "The velocity."),
    _TIME_STEP,
    _property(
        "Int", "Scale", SCALE, "The fine cells along a coarse one.", _range("Int", 1, MAX_SCALE)
    ),
    _property(
        "String",
        "Repository",
        "",
        "A file from rfcore smoke repository. Leave it empty for that of the bundled scenes, "
        "which takes some minutes to build at its first use.",
        '<FileListDomain name="files"/>',
    ),
    _property("Int", "Seed", 0, "Another seed gives other detail.", _range("Int", 0), True),
    _CHECK_INPUT,
    _WEIGHTS,
    _DEVICE,
    shown_as="",  # ParaView's own choice suits both planes and volumes
)
class SmokeUpRes(_InputSetters, smoke_filter.SmokeFilter):
    """Dresses coarse smoke with patches of stored fine smoke that a network finds alike, after Chu
    and Thuerey (2017). The output is a finer image with the array Density. Show a 3D one as Volume.
    """

    def _set_array(self, option: str, name: str | None) -> None:
        self.set_option(option, name if name and name != _AUTOMATIC else None)

    def SetDensity(self, *selection: Any) -> None:
        self._set_array("density", selection[-1])

    def SetVectors(self, *selection: Any) -> None:
        self._set_array("velocity", selection[-1])

    def SetScale(self, scale: int) -> None:
        self.set_option("scale", scale)

    def SetRepository(self, path: str | None) -> None:
        self.set_option("repository", path or None)

    def SetSeed(self, seed: int) -> None:
        self.set_option("seed", seed)

    def SetWeights(self, path: str | None) -> None:
        self.set_option("weights", path or None)

    def SetDevice(self, device: str) -> None:
        self.set_option("device", device)
