from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import napari_craquelure as cq
from napari_craquelure.imaging.derive import cropped, derive, one_band
from napari_craquelure.imaging.scale import Spacing, agreed_scale
from napari_craquelure.imaging.tiles import Box

MASK = np.indices((40, 60)).sum(axis=0) > 30
CUBE = cq.Image(
    (np.zeros((40, 60, 2), np.uint16),),
    name="scan",
    icc_profile=b"profile",
    band_names=("Pb", "Hg"),
    wavelengths=(400.0, 500.0),
    labels=True,
    has_data=cq.Image((MASK,)),
    sources=(Path("scan.tif"),),
    simulated=True,
    offset=(10.0, 20.0),
    processing=("weave suppressed",),
).with_scale(0.1, "by a ruler")


def test_new_values_keep_every_fact():
    derived = derive(CUBE, [CUBE.levels[0] + 1])
    for name in {field.name for field in fields(cq.Image)} - {"levels", "has_data"}:
        assert getattr(derived, name) == getattr(CUBE, name)
    assert np.array_equal(derived.has_data, MASK)


def test_a_smaller_copy_of_a_part_knows_its_place_its_scale_and_its_gaps():
    part = derive(CUBE, [np.zeros((10, 15, 2))], box=Box(10, 6, 30, 36))
    assert (part.offset, part.pixel_size_mm, part.scale_source) == ((10, 13), 0.2, "by a ruler")
    assert np.array_equal(part.has_data, MASK[11:30:2, 7:36:2])
    assert np.array_equal(cropped(CUBE, Box(5, 5, 20, 99)).has_data, MASK[5:20, 5:])


def test_facts_that_no_longer_hold_are_dropped():
    band = one_band(CUBE, 1)
    assert (band.name, band.band_names, band.wavelengths) == ("scan: Hg", (), ())
    assert derive(band, [np.zeros((40, 60, 3))], rgb=True).icc_profile is None
    assert derive(band, [np.zeros((40, 30))]).pixel_size_mm is None


def test_marks_of_every_parent_reach_the_caption():
    plain = cq.Image((np.zeros((40, 60)),), "blend")
    blend = derive(plain, plain.levels, also=[CUBE], processed="cradle suppressed")
    assert blend.caption == "blend (weave suppressed, cradle suppressed, simulated colours)"
    assert blend.sources == CUBE.sources


def printed(mm):
    return Spacing(mm, mm, "dpi", physical=False)


def measured(mm, width=None):
    return Spacing(mm, width or mm, "DICOM")


@pytest.mark.parametrize(
    ("reference", "moving", "zoom", "mm"),
    [
        (printed(0.1), None, 2, None),
        (None, printed(0.1), 2, None),
        (printed(0.1), printed(0.05), 2, 0.1),
        (printed(0.1), printed(0.05), 3, None),
        (printed(0.1), printed(0.1), 1, None),
        (printed(0.085), measured(0.25), 2, 0.5),
        (measured(0.1), printed(0.3), 2, 0.1),
        (measured(0.1), measured(0.051), 2, 0.1),
        (measured(0.1), measured(0.06), 2, None),
        (None, measured(0.1, 0.4), 2, 0.4),
        (measured(0.1, 0.4), None, 2, None),
    ],
)
def test_two_images_agree_on_a_scale_or_have_none(reference, moving, zoom, mm):
    scale = agreed_scale(CUBE.with_spacing(reference), CUBE.with_spacing(moving), zoom)
    assert (scale and scale.mm) == (mm and pytest.approx(mm))
