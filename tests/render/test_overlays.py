import numpy as np
import pytest

import napari_craquelure as cq
from napari_craquelure.geometry.transform import affine
from napari_craquelure.imaging.image import Image
from napari_craquelure.render.legend import draw_legend, legend_of
from tests.scenes import known

COLOUR = np.full((80, 160, 3), (200, 100, 40), np.uint8)
GREY = np.full((80, 160), 60, np.uint8)


@pytest.mark.parametrize(
    ("overlay", "pixel"),
    [
        (lambda *pair: cq.blend(*pair, 0.25), (165, 90, 45)),
        (cq.red_cyan, (123, 60, 60)),
        (cq.difference, 63),
        (cq.infrared_false_colour, (60, 200, 100)),
        (cq.ultraviolet_false_colour, (100, 40, 60)),
        (lambda *pair: cq.infrared_false_colour(*pair, (10, 10, 30, 30)), (120, 120, 120)),
        (lambda *pair: cq.band_overlay(pair[0], cq.Shown(Image((pair[1],)), (0, 255)), 1.0), (167, 91, 45)),
    ],
)
def test_each_overlay_mixes_as_documented(overlay, pixel):
    assert (np.asarray(overlay(COLOUR, GREY)) == pixel).all()


@pytest.mark.parametrize(
    ("overlay", "keeps_profile"),
    [(cq.blend, True), (cq.checkerboard, True), (cq.band_overlay, True), (cq.red_cyan, False), (cq.difference, False)],
)
def test_overlays_keep_the_marks_the_scale_and_a_profile_that_still_holds(overlay, keeps_profile):
    first = Image((COLOUR,), "photograph", True, icc_profile=b"profile")
    second = Image((GREY,), "copy", simulated=True, processing=("weave suppressed",)).with_scale(0.5)
    picture = overlay(first, second)
    assert (picture.simulated, picture.processing, picture.pixel_size_mm) == (True, ("weave suppressed",), 0.5)
    assert (picture.icc_profile == b"profile") == keeps_profile


def test_a_faint_band_with_a_hot_pixel_is_visible_and_has_a_colour_bar():
    counts = np.zeros(GREY.shape, np.uint16)
    counts[20:40] = 12
    counts[0, 0] = 60_000
    picture = cq.band_overlay(GREY, Image((counts,), "Hg"))
    assert np.asarray(picture)[[30, 60], 80, 0].tolist() == [216, 60]
    (key,) = legend_of(picture)
    assert (key.label, key.limits) == ("Hg", (0, 12))
    assert draw_legend([key], 2).shape[2] == 4


def test_checkerboard_squares_alternate():
    reds = np.asarray(cq.checkerboard(COLOUR, GREY, 40))[..., 0]
    assert np.array_equal(reds, np.kron([[200, 60, 200, 60], [60, 200, 60, 200]], np.ones((40, 40))))


def test_a_blend_shows_the_reference_where_the_other_has_no_data():
    warped = cq.warp(GREY, known(GREY.shape, GREY.shape, affine(np.eye(2), (0, 80))))
    assert np.asarray(cq.blend(COLOUR, warped))[40, [10, 150], 0].tolist() == [200, 130]


def test_false_colour_needs_colour_and_overlays_need_one_size():
    with pytest.raises(cq.CraquelureError, match="colour photograph"):
        cq.infrared_false_colour(GREY, GREY)
    with pytest.raises(cq.CraquelureError, match="differ in size"):
        cq.blend(COLOUR, GREY[1:])


def test_a_figure_has_its_labels_as_text_and_a_scale_bar(tmp_path):
    images = [Image((COLOUR,), r"$\oops <b>", True, pixel_size_mm=0.5), Image((GREY,), "X-ray")]
    cq.write_figure(tmp_path / "figure.svg", images, (0, 0, 80, 130))
    drawing = (tmp_path / "figure.svg").read_text()
    assert all(f"<!-- {text} -->" in drawing for text in (r"$\oops &lt;b&gt;", "X-ray", "20 mm"))
