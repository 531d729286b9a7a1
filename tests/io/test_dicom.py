from functools import partial

import imagecodecs
import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom import uid

import napari_craquelure as cq
from napari_craquelure.io.folders import images_under
from napari_craquelure.io.images import can_read
from napari_craquelure.io.volumes import is_volume

RGB = np.random.default_rng(0).integers(0, 256, (40, 48, 3), np.uint8)
FILM = np.add.outer(np.arange(40), np.arange(48)).astype(np.uint16) * 40
SIGNED = FILM.astype(np.int16) - 2000
lossless = partial(imagecodecs.jpeg8_encode, lossless=True)


def dicom(path, pixels, model="MONOCHROME2", bits=12, syntax=None, frame=None, **tags):
    data = pydicom.Dataset()
    data.set_pixel_data(pixels, model, bits)
    data.update({"SOPClassUID": uid.CTImageStorage} | tags)
    if syntax:
        data.PixelData = pydicom.encaps.encapsulate([bytes(frame)])
        data.file_meta.TransferSyntaxUID = syntax
    data.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize(
    ("pixels", "syntax", "frame", "loss"),
    [
        (SIGNED, uid.JPEGLosslessSV1, lossless(SIGNED.view("u2") & 4095, bitspersample=12), 0),
        (SIGNED, uid.JPEGLosslessSV1, lossless(SIGNED.view("u2"), bitspersample=16), 0),
        (RGB, uid.JPEGLosslessSV1, lossless(RGB, colorspace="RGB", outcolorspace="RGB"), 0),
        (FILM, uid.JPEGExtended12Bit, imagecodecs.jpeg8_encode(FILM, 99, bitspersample=12), 4),
        (FILM, uid.HTJ2KLossless, imagecodecs.htj2k_encode(FILM, reversible=True), 0),
        (SIGNED, uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode(SIGNED, codecformat="j2k", reversible=True), 0),
        (RGB, uid.JPEGLSLossless, imagecodecs.jpegls_encode(RGB), 0),
    ],
    ids=["signed 12", "signed 16", "rgb", "lossy 12", "htj2k", "signed j2k", "jpeg-ls"],
)
def test_compressed_radiographs(tmp_path, pixels, syntax, frame, loss):
    model, bits = ("RGB", 8) if pixels.ndim == 3 else ("MONOCHROME2", 12)
    image = cq.read_image(dicom(tmp_path / "a.dcm", pixels, model, bits, syntax, frame))
    assert np.abs(np.asarray(image, int) - pixels).max() <= loss


def test_a_palette_gives_the_colours_that_gdcm_gives(tmp_path):
    tags = {}
    for colour, table in zip(("Red", "Green", "Blue"), RGB.reshape(3, -1)[:, :256], strict=True):
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = (table * np.uint16(257)).tobytes()
    path = dicom(tmp_path / "a.dcm", RGB[..., 0].copy(), "PALETTE COLOR", 8, **tags)
    assert np.array_equal(
        np.asarray(cq.read_image(path)) >> 8, SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))[0]
    )


@pytest.mark.parametrize(
    ("tags", "mm"),
    [
        ({"EstimatedRadiographicMagnificationFactor": 1.25}, 0.08),
        ({"DistanceSourceToDetector": 1000, "DistanceSourceToPatient": 500}, 0.05),
        ({"PixelSpacing": [0.1, 0.1], "EstimatedRadiographicMagnificationFactor": 2}, 0.05),
        ({"PixelSpacing": [0.09, 0.09], "EstimatedRadiographicMagnificationFactor": 2}, 0.09),
        ({"PixelSpacing": [0.1, 0.2]}, None),
    ],
)
def test_the_scale_is_that_at_the_object(tmp_path, tags, mm):
    image = cq.read_image(dicom(tmp_path / "a.dcm", FILM, ImagerPixelSpacing=[0.1, 0.1], **tags))
    assert image.pixel_size_mm == (mm and pytest.approx(mm))
    assert "DICOM" in image.spacing.source


def series(folder, number, depths, shear=0):
    for index, depth in enumerate(depths):
        place = {"ImagePositionPatient": [0, shear * depth, depth], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
        dicom(folder / f"IM{number}{index}", FILM, SeriesInstanceUID=f"1.2.{number}", PixelSpacing=[1, 1], **place)


def test_files_with_no_suffix_are_found(tmp_path):
    series(tmp_path, 1, [0, 2, 4])
    assert len(images_under(tmp_path)) == 3
    assert can_read(tmp_path / "IM10")
    assert is_volume(tmp_path)
    assert cq.read_volume(tmp_path).spacing == (2, 1, 1)


@pytest.mark.parametrize(
    ("depths", "others", "shear", "cause"),
    [
        ([0, 2, 4], [0, 1], 0, "2 DICOM series"),
        ([0, 2, 4, 8, 10], [], 0, "missing"),
        ([0, 2, 2, 4, 6], [], 0, "repeated"),
        ([0, 2, 4], [], 0.25, "tilted"),
    ],
)
def test_a_folder_that_is_not_one_even_series_is_refused(tmp_path, depths, others, shear, cause):
    series(tmp_path, 1, depths, shear)
    series(tmp_path, 2, others)
    with pytest.raises(cq.FileError, match=cause):
        cq.read_volume(tmp_path)
