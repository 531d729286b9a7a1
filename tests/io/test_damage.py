"""Whatever is done to a file, its reader gives a value or one of our errors, and leaves the file as it was."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import SimpleITK
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import napari_craquelure as cq
from napari_craquelure.io.catalogue import read_catalogue

TESTS = Path(__file__).parents[1]


def open_index(path):
    collection = cq.collection.Collection(path)
    return [collection.finder().signature(number) for number in collection.paths]


def read_mesh(path):
    return cq.read_mesh(path, cq.Volume(np.zeros((5, 5, 5))))


READERS = {
    "a.index": (open_index, (TESTS / "collection/version_1.index").read_bytes()),
    "classes.safetensors": (
        lambda path: cq.shapes.ShapeClassifier.load(path),
        (TESTS / "shapes/classifier_version_1.safetensors").read_bytes(),
    ),
    "model.safetensors": (
        lambda path: cq.shapes.ShapeModel.load(path),
        (TESTS / "shapes/model_version_1.safetensors").read_bytes(),
    ),
    "record.json": (cq.load_registration, (TESTS / "registration/version_1.json").read_bytes()),
    "catalogue.csv": (lambda path: read_catalogue(path).record(Path("a.png")), b'file,shape\na.png,"bell, krater"\n'),
    "boxes.csv": (cq.prints.read_boxes, b"page,top,left,bottom,right\nboxes.csv,1,2,30,40.5\n"),
    "pairs.csv": (cq.read_pairs, b"reference;moving\na.tif;b.tif\n"),
    "landmarks.csv": (cq.read_landmarks, b'"Pt-0","true","1.5","2","3","4"\n"Pt-1","true","9","2","8","4"\n'),
    "scan.nrrd": (cq.read_volume, b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 5 5 5\nencoding: raw\n\n" + bytes(125)),
    "mesh.off": (read_mesh, b"OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n"),
}


@pytest.mark.parametrize("name", READERS)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.floats(0, 1), junk=st.binary(max_size=4), is_cut=st.booleans())
def test_a_damaged_file(tmp_path, name, place, junk, is_cut):
    (read, whole), path = READERS[name], tmp_path / name
    at = int(place**3 * len(whole))  # headers come first
    path.write_bytes(damaged := whole[:at] + junk + (b"" if is_cut else whole[at + len(junk) :]))
    with suppress(cq.CraquelureError):
        read(path)
    assert path.read_bytes() == damaged


@pytest.mark.parametrize("name", READERS)
def test_a_whole_file_is_read_and_a_missing_mistyped_or_huge_one_is_named(tmp_path, name):
    (read, whole), path = READERS[name], tmp_path / name

    def huge():
        with path.open("wb") as file:
            file.truncate(5 * 10**9)

    for spoil in (lambda: None, lambda: path.write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256))), huge):
        spoil()
        with pytest.raises(cq.FileError, match=name):
            read(path)
    path.write_bytes(whole)
    assert read(path) is not None


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha", ".tif"])
def test_half_a_volume_is_never_taken_for_a_whole_one(tmp_path, suffix):
    voxels, path = np.random.default_rng(0).integers(999, size=(20, 24, 28), dtype=np.int16), tmp_path / f"scan{suffix}"
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(voxels), path)
    assert np.array_equal(cq.read_volume(path).voxels, voxels)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(cq.FileError, match="scan"):
        cq.read_volume(path)


def test_a_dicom_series_is_one_volume(tmp_path):
    voxels = np.random.default_rng(0).integers(999, size=(5, 24, 28), dtype=np.int16)
    writer = SimpleITK.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for plane, pixels in enumerate(voxels):
        image = SimpleITK.GetImageFromArray(pixels)
        for tag, value in {"0008|0060": "CT", "0020|000e": "1.2.3", "0020|0032": f"0\\0\\{3 * plane}"}.items():
            image.SetMetaData(tag, value)
        writer.SetFileName(str(tmp_path / f"{9 - plane}.dcm"))
        writer.Execute(image)
    volume = cq.read_volume(tmp_path)
    assert np.array_equal(volume.voxels, voxels)
    assert volume.spacing == (3, 1, 1)
