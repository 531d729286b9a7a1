"""Volumes, through SimpleITK, and meshes, through trimesh."""

import gzip
import os
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from napari_craquelure.errors import CraquelureError, FileError
from napari_craquelure.imaging.volume import Volume
from napari_craquelure.io.files import PathLike, check_destination, reading, writing
from napari_craquelure.io.images import read_image
from napari_craquelure.io.suffixes import VOLUMES

_MOST_VOXELS, _LARGEST_MESH_MB = 2e9, 200
MESHES = ".ply", ".obj", ".off"  # not STL, which doesn't number its vertices


def read_volume(path: PathLike) -> Volume:
    """NIfTI, NRRD, MetaImage, a folder with a DICOM series, or a stack in one file, whose voxels count as cubes."""
    if not Path(path).is_dir() and not Path(path).name.lower().endswith(VOLUMES):
        stack = read_image(path)
        if not stack.is_cube:
            raise FileError(f"{Path(path).name} is a flat image, not a volume.")
        return Volume(stack.levels[0].transpose(2, 0, 1), name=stack.name, sources=stack.sources)
    with reading(path, "a volume") as path:
        try:
            image = _scan(path.resolve(strict=True))
        except RuntimeError as error:  # ITK's own words are about its source files
            raise ValueError("it is damaged, or not NIfTI, NRRD, MetaImage or DICOM") from error
        if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
            raise ValueError("it is not a grey volume")
        axes = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]
        to_scanner = np.vstack([np.column_stack([axes, image.GetOrigin()]), [0, 0, 0, 1]])
        voxels = _library("SimpleITK").GetArrayFromImage(image)
        return Volume(voxels, image.GetSpacing()[::-1], path.name.partition(".")[0], to_scanner, (path.resolve(),))


def _scan(path: Path) -> Any:
    itk = _library("SimpleITK")
    files = itk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else [str(path)]
    if not files:
        raise ValueError("it holds no DICOM series")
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
    """The vertices, in the file's order and as the volume's (plane, row, column), and the triangles."""
    trimesh = _library("trimesh")
    with reading(path, "a mesh", _LARGEST_MESH_MB) as path:
        if path.suffix.lower() not in MESHES:
            raise ValueError(f"its name must end in {' or '.join(MESHES)}")
        mesh = trimesh.load_mesh(path.resolve(True), process=False, maintain_order=True, skip_materials=True)
        if not len(mesh.faces):
            raise ValueError("it has no triangles")
        return trimesh.transform_points(mesh.vertices, np.linalg.inv(volume.to_scanner)), np.asarray(mesh.faces)


def write_mesh(path: PathLike, vertices: np.ndarray, faces: np.ndarray, volume: Volume) -> None:
    trimesh = _library("trimesh")
    check_destination(path, volume.sources, MESHES)
    with writing(path) as draft:
        mesh = trimesh.Trimesh(trimesh.transform_points(vertices, volume.to_scanner), faces, process=False)
        mesh.export(draft, Path(path).suffix.lower()[1:])


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise CraquelureError(
            'Volumes and meshes need two more packages: pip install "napari-craquelure[volumes]".'
        ) from error
