"""The share of a grid that each MPI rank has, and what the ranks tell each other."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkUnsignedCharArray
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonExecutionModel import vtkExtentTranslator
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline as Pipeline

from rfcore.errors import InputError, RfcoreError
from rfcore.frames.tiles import Box, as_box
from rfcore.grid import Grid
from rfcore.io.images import plane_grid
from rfcore.pipeline.messages import receive, send

# The ghost cells of a frame: as far as the rings of a core, and of one that may crowd it out.
FRAME_GHOSTS = 128


class _SharedError(RfcoreError):
    """An error that all ranks know of already."""


def _controller() -> Any:
    from vtkmodules.vtkParallelCore import vtkMultiProcessController

    return vtkMultiProcessController.GetGlobalController()


class Piece(NamedTuple):
    """One of several parts of a dataset, with some layers of ghost cells. By default, all."""

    number: int = 0
    pieces: int = 1
    ghosts: int = 0

    @classmethod
    def asked_of(cls, output: Any) -> Piece:
        """The piece that downstream asks for."""
        piece = cls(
            output.Get(Pipeline.UPDATE_PIECE_NUMBER()),
            output.Get(Pipeline.UPDATE_NUMBER_OF_PIECES()),
            output.Get(Pipeline.UPDATE_NUMBER_OF_GHOST_LEVELS()),
        )
        return piece if piece.pieces > 1 else cls()

    @property
    def of_a_rank(self) -> bool:
        """Whether the other pieces are being made right now, by other ranks."""
        controller = _controller() if self.pieces > 1 else None
        return controller is not None and controller.GetNumberOfProcesses() == self.pieces

    def ask(self, information: Any) -> None:
        """Ask an input for this piece."""
        if information.Has(Pipeline.WHOLE_EXTENT()):
            information.Set(Pipeline.UPDATE_EXTENT(), information.Get(Pipeline.WHOLE_EXTENT()), 6)
        information.Set(Pipeline.UPDATE_PIECE_NUMBER(), self.number)
        information.Set(Pipeline.UPDATE_NUMBER_OF_PIECES(), self.pieces)
        information.Set(Pipeline.UPDATE_NUMBER_OF_GHOST_LEVELS(), self.ghosts)

    def extent(self, whole: Sequence[int]) -> list[int]:
        """The piece's part of an extent, as VTK's readers split it."""
        translator = vtkExtentTranslator()
        translator.SetWholeExtent(*whole)
        translator.SetPiece(self.number)
        translator.SetNumberOfPieces(self.pieces)
        translator.SetGhostLevel(self.ghosts)
        if not translator.PieceToExtent():
            raise InputError(f"The grid has too few cells for {self.pieces} ranks.")
        return list(translator.GetExtent())

    def lies_in(self, data: Any, whole: Sequence[int] | None) -> bool:
        """Whether the data that an input gave has all of this piece."""
        if not whole or not data.IsA("vtkImageData"):
            return True
        spare = np.subtract(data.GetExtent(), self.extent(whole))
        return bool((spare[::2] <= 0).all() and (spare[1::2] >= 0).all())

    def gather(self, job: Callable[[], Any]) -> list[Any]:
        """Each rank's result of a job. If it fails on any rank, all raise, so that none waits."""
        if self.pieces == 1:
            return [job()]
        stream = io.BytesIO()
        try:
            send(stream, {"result": job()})
        except _SharedError:
            raise
        except RfcoreError as error:
            send(stream, {"error": str(error)})
        received = vtkUnsignedCharArray()
        _controller().AllGatherV(numpy_to_vtk(np.frombuffer(stream.getvalue(), np.uint8)), received)
        stream = io.BytesIO(vtk_to_numpy(received).tobytes())
        replies = [receive(stream) for _ in range(self.pieces)]
        for reply in replies:
            if "error" in reply:
                raise _SharedError(reply["error"])
        return [reply["result"] for reply in replies]

    def greatest(self, vectors: np.ndarray) -> float:
        """The largest component on any rank, or NaN if there is none."""
        tops = self.gather(lambda: float(np.fmax.reduce(np.abs(vectors), axis=None)))
        return float(np.fmax.reduce(tops))


def whole_grid(image: Any, whole: Sequence[int], on_cells: bool = False) -> Grid:
    """The grid of which an image is a piece."""
    bare = vtkImageData()
    bare.CopyStructure(image)
    bare.SetFieldData(image.GetFieldData())
    bare.SetExtent(*whole)
    return plane_grid(bare, on_cells)


def box_in(extent: Sequence[int], outer: Sequence[int], grid: Grid) -> Box:
    """The rows and columns of an extent, in an image of the extent ``outer``."""
    return as_box(
        slice(extent[2 * axis] - outer[2 * axis], extent[2 * axis + 1] - outer[2 * axis] + 1)
        for axis in grid.axes[::-1]
    )


def extent_in(part: Grid, grid: Grid) -> list[int]:
    """The extent of a part of a grid, in the image of that grid."""
    extent, offsets = [0] * 6, np.subtract(part.origin, grid.origin) / grid.spacing
    for axis, offset, size in zip(grid.axes, offsets, part.shape[::-1], strict=True):
        extent[2 * axis : 2 * axis + 2] = round(offset), round(offset) + size - 1
    return extent
