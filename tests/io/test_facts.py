"""What is known of an image survives its files, and millimetres are never made up."""

from dataclasses import fields, replace

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile

import napari_craquelure as cq
from napari_craquelure.geometry.transform import affine, scaling
from napari_craquelure.imaging.scale import Spacing
from napari_craquelure.registration.result import Input
from tests.scenes import known

RGB = np.random.default_rng(0).integers(0, 256, (40, 1100, 3), np.uint8)
COMMON = {
    "has_data": cq.Image((RGB[..., 0] > 99,)),
    "simulated": True,
    "offset": (12.5, 300.0),
    "processing": ("weave suppressed", "Öl & <b>"),
}
COLOUR = cq.Image((RGB,), rgb=True, icc_profile=imagecodecs.cms_profile("adobergb"), **COMMON).with_scale(
    1 / 7, "ruler"
)
IMAGES = {
    "colour": COLOUR,
    "oblong": COLOUR.with_spacing(Spacing(0.1, 0.2, "DICOM")),
    "printed": COLOUR.with_spacing(Spacing(0.1, 0.1, "dpi", physical=False)),
    "labels": cq.Image((RGB[..., 1],), labels=True, **COMMON),
    "cube": cq.Image((RGB,), band_names=("a", "", "c"), wavelengths=(400.5, 500.0, 600.0), **COMMON),
    "stack": cq.Image((RGB,), plane_mm=2.0, **COMMON).with_scale(0.5),
}
CANNOT_HOLD = {".png": {"cube", "stack"}, ".jpg": {"cube", "stack", "labels"}}


@pytest.mark.parametrize(
    ("kind", "suffix"),
    [
        (kind, one)
        for kind in IMAGES
        for one in (".tif", ".zarr", ".png", ".jpg")
        if kind not in CANNOT_HOLD.get(one, ())
    ],
)
def test_every_field_survives_every_format_that_can_hold_it(tmp_path, kind, suffix):
    image = IMAGES[kind]
    cq.write_image(tmp_path / f"a{suffix}", image)
    back = cq.read_image(tmp_path / f"a{suffix}")
    for name in {field.name for field in fields(cq.Image)} - {"levels", "has_data", "name", "sources", "stamps"}:
        assert getattr(back, name) == getattr(image, name), name
    if suffix != ".jpg":
        assert np.array_equal(back, image)
        assert np.array_equal(back.has_data, image.has_data)
        assert [level.shape for level in back.has_data.levels] == [level.shape[:2] for level in back.levels]


def test_our_file_loses_its_scale_but_not_its_marks_when_another_program_resizes_it(tmp_path):
    cq.write_image(tmp_path / "a.jpg", COLOUR)
    with PIL.Image.open(tmp_path / "a.jpg") as picture:
        picture.reduce(2).save(tmp_path / "b.jpg", xmp=picture.info["xmp"], dpi=picture.info["dpi"])
    image = cq.read_image(tmp_path / "b.jpg")
    assert (image.pixel_size_mm, image.simulated, image.processing) == (None, True, COLOUR.processing)


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jpg", "a.bmp"])
@pytest.mark.parametrize("dpi", [25.4, 72, 100, 300, 508])
def test_a_print_resolution_is_no_scale_until_it_is_confirmed(tmp_path, name, dpi):
    PIL.Image.fromarray(RGB[:, :40]).save(tmp_path / name, dpi=(dpi, dpi))
    image = cq.read_image(tmp_path / name)
    assert image.pixel_size_mm is None
    if dpi >= 100:
        assert image.with_scale().pixel_size_mm == pytest.approx(25.4 / dpi, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "mm", "source"),
    [
        ({"imagej": True, "resolution": (0.02, 0.02), "metadata": {"unit": "\\u00B5m"}}, 0.05, "ImageJ"),
        ({"imagej": True, "resolution": (0.02, 0.02), "metadata": {"unit": "micron"}}, 0.05, "ImageJ"),
        ({"imagej": True, "resolution": (300, 300), "metadata": {"unit": "inch"}}, None, ""),
        ({"ome": True, "metadata": {"PhysicalSizeX": 50, "PhysicalSizeY": 50}}, 0.05, "OME"),
        ({"ome": True, "metadata": {"PhysicalSizeX": 50, "PhysicalSizeY": 80}}, None, ""),
    ],
)
def test_a_calibration_is_a_scale_and_says_where_it_came_from(tmp_path, options, mm, source):
    tifffile.imwrite(tmp_path / "a.tif", RGB[..., 0], **options)
    image = cq.read_image(tmp_path / "a.tif")
    assert image.pixel_size_mm == (mm and pytest.approx(mm))
    assert source in image.scale_source


@pytest.mark.parametrize(
    ("reference", "moving", "mm"),
    [
        (Spacing(0.085, 0.085, "dpi", physical=False), Spacing(0.25, 0.25, "DICOM"), 0.5),
        (Spacing(0.085, 0.085, "OME"), Spacing(0.25, 0.25, "DICOM"), None),
        (Spacing(0.1, 0.1, "dpi", physical=False), Spacing(0.05, 0.05, "dpi", physical=False), 0.1),
        (Spacing(0.1, 0.1, "dpi", physical=False), None, None),
    ],
)
def test_a_warped_image_has_only_a_scale_that_its_registration_bears_out(reference, moving, mm):
    first = cq.Image((np.zeros((20, 20)),)).with_spacing(reference)
    second = cq.Image((np.zeros((40, 40)),)).with_spacing(moving)
    result = replace(known(first.size, second.size, scaling(0.5)), reference=Input.of(first), moving=Input.of(second))
    spacing = cq.warp(second, result).spacing
    assert (spacing and spacing.mm) == (mm and pytest.approx(mm))


def test_a_detail_at_its_own_resolution_says_where_it_lies():
    result = known((400, 400), (80, 120), affine(np.eye(2), (100, 200)) @ scaling(0.25))
    detail = cq.warp(np.ones((80, 120)), result, resolution="moving")
    assert detail.offset == pytest.approx(4 * result.overlap.origin)
    assert detail.offset == pytest.approx((400, 800), abs=4)
