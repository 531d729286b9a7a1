"""Volumes, through SimpleITK, and meshes, through trimesh."""

import gzip
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_craquelure.errors import CraquelureError, FileError
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.volume import Volume
from napari_craquelure.io.extras import library
from napari_craquelure.io.files import PathLike, check_destination, reading, writing
from napari_craquelure.io.images import can_read, read_image
from napari_craquelure.io.suffixes import VOLUMES, format_of

_MOST_VOXELS = 2e9
_LARGEST_MESH_MB = 200
_UNEVEN = 0.1  # of the step between slices: more than rounding in their positions
_LARGEST_TILT = 0.01  # radians
MESHES = ".ply", ".obj", ".off"  # not STL, which doesn't number its vertices


def read_volume(path: PathLike) -> Volume:
    """Open a CT scan or another grid of voxels.

    Args:
        path: NIfTI, NRRD, MetaImage, a folder with one DICOM series, or a stack of images in one file or OME-Zarr.

    >>> cq.read_volume("scan.nii.gz").spacing
    (2.0, 0.5, 0.5)
    """
    if not is_volume(path) and (can_read(path) or not Path(path).is_dir()):
        return _from_stack(read_image(path), Path(path).name)
    with reading(path, "a volume") as path:
        try:
            image = _read_scan(path.resolve(strict=True))
        except RuntimeError as error:  # ITK's own words are about its source files
            raise ValueError("it is damaged, or not NIfTI, NRRD, MetaImage or DICOM") from error
        if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
            raise ValueError("it is not a grey volume")
        axes = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]
        to_scanner = np.vstack([np.column_stack([axes, image.GetOrigin()]), [0, 0, 0, 1]])
        voxels = _library("SimpleITK").GetArrayFromImage(image)
        return Volume(voxels, image.GetSpacing()[::-1], path.name.partition(".")[0], to_scanner, (path.resolve(),))


def is_volume(path: PathLike) -> bool:
    """Whether it is a file in a format for volumes, or a folder with DICOM files."""
    path = Path(path)
    if not path.is_dir():
        return path.name.lower().endswith(VOLUMES)
    with suppress(OSError, ValueError):
        return any(format_of(file) == "dicom" for file in path.iterdir() if file.is_file() and file.stat().st_size)
    return False


def _from_stack(stack: Image, file_name: str) -> Volume:
    """Its voxels count as cubes unless the file gives all three of their sides."""
    if not stack.is_cube:
        raise FileError(f"{file_name} is a flat image, not a volume.")
    volume = Volume(stack.levels[0].transpose(2, 0, 1), name=stack.name, sources=stack.sources)
    if not (stack.plane_mm and stack.spacing and stack.spacing.physical):
        return volume
    spacing = stack.plane_mm, stack.spacing.height_mm, stack.spacing.width_mm
    return replace(volume, spacing=spacing, to_scanner=volume.to_scanner * [*spacing, 1])


def _series_files(folder: Path) -> list[str]:
    """The files of the one series in a folder, in order. ITK would take any series, and spread its slices evenly."""
    import pydicom  # slow to import

    reader = _library("SimpleITK").ImageSeriesReader
    series = reader.GetGDCMSeriesIDs(str(folder))
    if len(series) != 1:
        raise ValueError(
            f"it holds {len(series) or 'no'} DICOM series; put the one that you need in a folder of its own"
        )
    files = list(reader.GetGDCMSeriesFileNames(str(folder), series[0]))
    headers = [pydicom.dcmread(file, stop_before_pixels=True, force=True) for file in files]
    if len(files) > 2 and all(header.get("ImagePositionPatient") for header in headers):
        steps = np.diff([header.ImagePositionPatient for header in headers], axis=0)
        usual = np.median(steps, axis=0)
        tolerance = _UNEVEN * np.linalg.norm(usual)
        if (uneven := np.linalg.norm(steps - usual, axis=1) >= tolerance).any():
            raise ValueError(f"a slice is missing, repeated or out of step after {Path(files[uneven.argmax()]).name}")
        in_plane = np.reshape(headers[0].get("ImageOrientationPatient") or np.zeros(6), (2, 3)) @ usual
        if np.linalg.norm(in_plane) > _LARGEST_TILT * np.linalg.norm(usual):
            raise ValueError("its slices are tilted against their stack; resample it upright first")
    return files


def _read_scan(path: Path) -> Any:
    itk = _library("SimpleITK")
    files = _series_files(path) if path.is_dir() else [str(path)]
    header = itk.ImageFileReader()
    header.SetFileName(files[0])
    header.ReadImageInformation()
    if (voxels := np.prod(header.GetSize(), dtype=float) * len(files)) > _MOST_VOXELS:
        raise ValueError(f"it claims to hold {voxels:.0e} voxels, and the limit is {_MOST_VOXELS:.0e}")
    if header.HasMetaDataKey("vox_offset"):  # ITK fills the rest of a NIfTI file that was cut short with zeros
        needed = float(header.GetMetaData("vox_offset")) + voxels * int(header.GetMetaData("bitpix")) / 8
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if file.seek(0, os.SEEK_END) < needed:
                raise ValueError("it is cut short")
    return itk.ReadImage(files if path.is_dir() else files[0])


def as_volume(source: Any) -> Volume:
    if isinstance(source, str | os.PathLike):
        return read_volume(source)
    if not isinstance(source, Volume) and (getattr(source, "ndim", 0) != 3 or min(source.shape) <= 4):
        raise CraquelureError("This model is of a mesh, and needs a volume of planes, rows and columns.")
    return source if isinstance(source, Volume) else Volume(source)


def read_mesh(path: PathLike, volume: Volume) -> tuple[np.ndarray, np.ndarray]:
    """The vertices, in the file's order and as the volume's (plane, row, column), and the triangles.

    Args:
        path: A .ply, .obj or .off file, in the scanner's coordinates.
        volume: The scan that the mesh lies in.

    >>> vertices, faces = cq.read_mesh("jug.ply", cq.read_volume("jug.nii.gz"))
    """
    trimesh = _library("trimesh")
    with reading(path, "a mesh", _LARGEST_MESH_MB) as path:
        if path.suffix.lower() not in MESHES:
            raise ValueError(f"its name must end in {' or '.join(MESHES)}")
        mesh = trimesh.load_mesh(path.resolve(True), process=False, maintain_order=True, skip_materials=True)
        if not len(mesh.faces):
            raise ValueError("it has no triangles")
        return trimesh.transform_points(mesh.vertices, np.linalg.inv(volume.to_scanner)), np.asarray(mesh.faces)


def write_mesh(path: PathLike, vertices: np.ndarray, faces: np.ndarray, volume: Volume) -> None:
    """Write a mesh in the scanner's coordinates, so that other programs lay it over the scan.

    Args:
        path: Ends in .ply, .obj or .off.
        vertices: (N, 3), as the volume's (plane, row, column).
        faces: (M, 3) indices of vertices.
        volume: The scan that the mesh lies in.

    >>> cq.write_mesh("fitted.ply", vertices, faces, volume)
    """
    trimesh = _library("trimesh")
    check_destination(path, volume.sources, MESHES)
    with writing(path) as draft:
        mesh = trimesh.Trimesh(trimesh.transform_points(vertices, volume.to_scanner), faces, process=False)
        mesh.export(draft, Path(path).suffix.lower()[1:])


def _library(name: str) -> Any:
    return library(name, "Volumes and meshes", extra="volumes")
