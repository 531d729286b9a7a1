import csv
import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis.extra.numpy import arrays

import napari_craquelure as cq
from napari_craquelure.examination.regions import region_of, rings_of, trace_mask
from napari_craquelure.examination.scale import scale_from_files
from napari_craquelure.geometry.transform import affine, project
from napari_craquelure.imaging.scale import Spacing
from tests import scenes

SQUARE = np.array([(10, 10), (10, 60), (60, 60), (60, 10)])


def test_sizes_follow_the_scale_and_overlaps_count_once(examination):
    examination.add_finding(SQUARE, "loss")
    examination.add_finding(SQUARE + 25, "loss")
    examination.add_finding([(0, 0), (30, 40), (30, 50)], "crack", form="line")
    examination.add_finding([(0, 0), (10, 10), (10, 0), (0, 10)], "bow tie")
    examination.set_scale((0, 0), (0, 100), mm=50)
    assert [finding.size for finding in examination.findings] == ["625 mm²", "625 mm²", "30 mm", "12.5 mm²"]
    assert examination.totals["loss"].area_mm2 == pytest.approx(625 * 1.75)
    assert examination.registration("xray").quality.p95_error_mm < 0.5


def test_a_brush_adds_and_erases_and_each_stroke_is_undone(examination):
    number = examination.add_finding(SQUARE, "loss").number
    examination.paint(number, [(35, 35)], 10, erase=True)
    examination.paint(number, [(100, 100), (100, 150)], 5)
    areas = []
    for _ in range(3):
        areas.append(examination.finding(number).area_px)
        examination.undo()
    assert areas == pytest.approx([3000 - 75 * np.pi, 2500 - 100 * np.pi, 2500], rel=0.002)
    assert examination.findings == []
    assert examination.redo()
    examination.paint(number, [(35, 35)], 99, erase=True)
    assert examination.findings == []


@given(arrays(bool, (7, 9)))
def test_traced_pixels_keep_their_area_and_places_through_rings(mask):
    region = region_of(rings_of(trace_mask(mask)))
    assert region.area == mask.sum()
    assert np.array_equal(shapely.contains_xy(region, *np.indices(mask.shape)), mask)


def test_only_a_distance_between_two_images_has_a_bound(examination):
    within = examination.add_finding([(200, 200), (200, 230)], image="xray", end_image="xray")
    between = examination.add_finding([(200, 200), (200, 230)], image="visible", end_image="xray")
    assert within.bound_px is None
    assert 0 < between.bound_px < 2
    assert "±" in between.size


def test_a_finding_stays_on_its_paint_when_its_image_is_registered_again(examination):
    for image, end_image in (("visible", None), ("xray", None), ("visible", "xray")):
        examination.add_finding([(200, 200), (300, 300)], image=image, end_image=end_image)
    shift = affine(np.eye(2), (7, 0))
    examination.set_registration("xray", scenes.known((520, 640), (480, 600), shift @ scenes.pair()[2]))
    start, end = np.array([(200.0, 200), (300, 300)])
    wanted = [start, end, project(shift, start), project(shift, end), start, project(shift, end)]
    assert np.vstack([finding.points for finding in examination.findings]) == pytest.approx(np.array(wanted), abs=0.3)


def test_categories_are_renamed_with_their_findings(examination):
    examination.add_finding((1, 1), "loss")
    examination.rename_category("loss", "Fehlstelle")
    assert (examination.findings[0].category, next(iter(examination.categories))) == ("Fehlstelle", "Fehlstelle")
    with pytest.raises(cq.CraquelureError, match="There are findings"):
        examination.remove_category("Fehlstelle")
    examination.undo()
    assert examination.findings[0].category == "loss"


def test_exports_hold_millimetres_shapes_and_text_as_text(examination, tmp_path):
    examination.set_pixel_size(0.1)
    examination.add_area([SQUARE + np.array([0, 100]), [(20, 120), (20, 130), (30, 130), (30, 120)]], "loss", "=1+1\nÄ")
    examination.add_finding((3, 4), "sample", image="xray")
    for name in ("findings.csv", "findings.geojson"):
        examination.export_findings(tmp_path / name)
    with (tmp_path / "findings.csv").open(encoding="utf-8-sig", newline="") as file:
        area, point = csv.DictReader(file)
    assert (area["area_mm2"], area["note"], point["x"], point["y"], point["image"]) == (
        "24.0",
        "'=1+1\nÄ",
        "4.0",
        "3.0",
        "xray",
    )
    area, point = json.loads((tmp_path / "findings.geojson").read_bytes())["features"]
    outline = shapely.geometry.shape(area["geometry"])
    assert (outline.area, outline.bounds, outline.exterior.is_ccw) == (2400, (110.5, 10.5, 160.5, 60.5), True)
    assert (point["geometry"]["coordinates"], area["properties"]["note"]) == ([4.5, 3.5], "=1+1\nÄ")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda one: one.set_scale((1, 1), (1, 1), 5),
        lambda one: one.set_scale((1, 1), (9, 9), float("inf")),
        lambda one: one.add_finding([(1, np.nan)]),
        lambda one: one.add_finding([(1, 2, 3)]),
        lambda one: one.add_finding([]),
        lambda one: one.add_finding((1, 1), image="nothing"),
        lambda one: one.set_kind("xray", "sonar"),
        lambda one: one.remove("visible"),
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(examination, mistake):
    with pytest.raises(cq.CraquelureError):
        mistake(examination)
    assert not examination.is_modified


def test_files_give_a_scale_only_while_none_contradicts_it():
    tag, dicom = Spacing(0.25, 0.25, "a tag", physical=False), Spacing(0.05, 0.05, "from the header")
    assert scale_from_files(tag, []) is None
    scale = scale_from_files(tag, [("xray", dicom, 2)])
    assert (scale.pixel_size_mm, scale.source) == (0.1, "from the header of xray")
    assert scale_from_files(None, [("xray", dicom, 2), ("scan", dicom, 3)]) is None
    assert scale_from_files(dicom, [("xray", dicom, 2)]) is None
    assert scale_from_files(dicom, [("print", tag, 7)]).pixel_size_mm == 0.05
