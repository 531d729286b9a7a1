"""Any pose, with no hint."""

import cv2
import dask.array as da
import numpy as np
import pytest
import tifffile

import napari_craquelure as cq
from napari_craquelure.features.symmetry import apply_symmetry
from napari_craquelure.geometry.transform import scaling
from napari_craquelure.imaging.image import Image
from tests import scenes
from tests.scenes import bytes_of, errors, shot, visible, xray

SMALL, LARGE = (300, 380), (1600, 2000)


def test_an_ordinary_pair_is_good_to_a_fraction_of_a_pixel():
    _, _, truth, result = scenes.pair()
    assert errors(result, truth).max() < 0.3
    assert result.quality.verdict == "good"
    assert result.quality.coverage > 0.95
    assert result.transform.spline is None


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("symmetry", range(8))
def test_all_flips_and_quarter_turns(symmetry, inverted):
    moving = apply_symmetry(symmetry, bytes_of(xray(1, SMALL)))
    result = cq.register(visible(1, SMALL), 255 - moving if inverted else moving)
    corners = np.array([[0, 0], [0, 250], [250, 0]])
    wanted = apply_symmetry(symmetry, np.indices(SMALL))[:, *corners.T].T
    assert result.moving_to_reference(corners) == pytest.approx(wanted, abs=0.5)


@pytest.mark.parametrize("degrees", [15, 30, 45, 137])
def test_odd_angles(degrees):
    moving, truth = shot(xray(), (800, 800), degrees=degrees)
    assert errors(cq.register(visible(), moving), truth).max() < 0.5


@pytest.mark.parametrize("swapped", [False, True])
def test_a_turned_detail_and_its_overview_either_way_round(swapped):
    detail, truth = shot(xray(2, LARGE), (700, 700), degrees=100, zoom=2.5, shift=-400)
    images = bytes_of(visible(2, LARGE)), detail
    result = cq.register(*images[:: -1 if swapped else 1])
    assert (errors(result, np.linalg.inv(truth)) / 2.5 if swapped else errors(result, truth)).max() < 0.7
    assert result.quality.verdict == "good"


def test_a_macro_photograph_twenty_times_finer():
    macro, truth = shot(visible(2, LARGE), (2600, 3000), zoom=20, shift=300)
    assert errors(cq.register(xray(2, LARGE), macro), truth).max() < 1


def test_half_overlap():
    result = cq.register(visible()[:, :420], xray()[:, 220:])
    assert errors(result, lambda points: points + np.array([0, 220])).max() < 0.5


def test_a_copy_binned_sixteen_times_is_offset_by_seven_and_a_half():
    reference = bytes_of(visible(2, LARGE))
    result = cq.register(reference, cv2.resize(reference, None, fx=1 / 16, fy=1 / 16, interpolation=cv2.INTER_AREA))
    assert result.moving_to_reference([[0, 0]])[0] == pytest.approx([7.5, 7.5], abs=0.5)
    assert errors(result, scaling(16)).max() < 1  # a sixteenth of the copy's pixel


@pytest.mark.parametrize(("moving_mm", "known"), [(None, True), (0.1 / 0.93, True), (25.4 / 72, False), (1e-5, False)])
def test_pixel_sizes_give_millimetres_and_wrong_ones_do_no_harm(moving_mm, known):
    reference, moving, truth, _ = scenes.pair()
    result = cq.register(Image((reference,), rgb=True, pixel_size_mm=0.1), Image((moving,), pixel_size_mm=moving_mm))
    assert errors(result, truth).max() < 0.3
    assert result.quality.median_error_mm == (
        pytest.approx(result.quality.median_error_px * 0.1 / 0.93, rel=0.01) if known else None
    )


def test_a_sagging_canvas_is_followed_unless_a_homography_is_asked_for():
    def sag(points):
        return 5 * np.sin(points[..., ::-1] / 110)

    images, truth = (visible(), scenes.bent(xray(), sag)), lambda points: points + sag(points)
    result = cq.register(*images)
    assert errors(result, truth).mean() < 0.3
    assert result.quality.verdict == "good"
    assert np.nanmax(cq.quality_maps(result).deformation) > 2
    flat = cq.register(*images, cq.Options(model="homography"))
    assert flat.transform.spline is None
    assert "model" in scenes.kinds(flat)


@pytest.mark.parametrize(
    "settings",
    [
        {"input_size": "same width", "estimator": "ransac"},
        {"input_size": "original", "estimator": "usac", "patch_size": 256},
        {"input_size": "custom height", "custom_height": 400, "estimator": "gc-ransac", "keypoints": 600},
    ],
)
def test_the_papers_method_and_settings(settings):
    reference, moving, truth, _ = scenes.pair()
    result = cq.register(reference, moving, cq.Options(refine=False, **settings))
    assert errors(result, truth).mean() < 1
    assert len(result.matches) <= result.options.keypoints
    assert scenes.kinds(result)[0] == "unrefined"
    assert "agrees" not in str(result.quality)


def with_holes(pixels):
    holed = pixels / np.float32(7)
    holed[100:160, 200:300], holed[5, 5] = np.nan, np.inf
    return holed


@pytest.mark.parametrize(
    "convert",
    [
        lambda pixels: pixels.astype(np.int16) * 100 - 20_000,
        lambda pixels: (pixels * np.uint16(16)).astype(">u2"),
        with_holes,
        lambda pixels: pixels > 120,
        lambda pixels: np.stack([pixels] * 28),
        lambda pixels: np.dstack([pixels] * 3 + [np.full_like(pixels, 255)]),
        lambda pixels: da.from_array(np.stack([pixels] * 3), 200),
    ],
    ids=["int16", "12 bits, big-endian", "NaN", "bool", "28 bands", "RGBA", "planar dask"],
)
def test_any_pixel_type_is_registered_and_kept(convert):
    reference, moving, truth, _ = scenes.pair()
    moving = convert(moving)
    result = cq.register(reference, moving)
    assert errors(result, truth).max() < 0.6
    warped = np.atleast_3d(cq.warp(moving, result))
    assert (warped.shape[:2], warped.dtype.name) == (scenes.SIZE, moving.dtype.name)
    assert np.array_equal(warped[..., 0], warped[..., min(2, warped.shape[2] - 1)], equal_nan=True)


def test_the_way_a_file_is_tiled_does_not_change_the_transform(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_craquelure.io.formats.conventions.READ_AT_ONCE_BYTES", 0)
    monkeypatch.setattr("napari_craquelure.imaging.pyramid.PIXELS_IN_MEMORY", 100_000)
    reference, moving, truth, _ = scenes.pair()
    matrices = []
    for index, layout in enumerate(
        [{}, {"rowsperstrip": 7, "compression": "lzw"}, {"tile": (256, 256)}, {"tile": (1024, 1024)}]
    ):
        tifffile.imwrite(tmp_path / f"{index}.tif", moving, **layout)
        result = cq.register(reference, tmp_path / f"{index}.tif")
        assert errors(result, truth).max() < 0.3
        matrices.append(result.transform.matrix)
    assert all(np.array_equal(matrix, matrices[0]) for matrix in matrices)


def test_a_pyramid_whose_levels_lie_off_centre_does_not_bias_the_result(monkeypatch):
    monkeypatch.setattr("napari_craquelure.imaging.pyramid.PIXELS_IN_MEMORY", 300_000)
    fine = cv2.GaussianBlur(xray(2, LARGE), (0, 0), 1)
    coarse = cv2.resize(visible(2, LARGE), None, fx=1 / 4, fy=1 / 4, interpolation=cv2.INTER_AREA)
    result = cq.register(Image((fine, fine[::2, ::2], fine[::4, ::4])), coarse)
    assert errors(result, scaling(4)).mean() < 0.3  # the smallest level lies 2.1 px off


def test_images_that_are_already_aligned_come_out_unchanged():
    reference = bytes_of(visible())
    for moving in (reference.copy(), np.rot90(reference)):
        assert np.array_equal(cq.warp(moving, cq.register(reference, moving)), reference)


def test_a_rough_alignment_is_shown_before_it_is_refined():
    reference, moving, truth, _ = scenes.pair()
    events = []
    cq.register(reference, moving, progress=lambda _, activity: events.append(activity), preview=events.append)
    (rough,) = (event for event in events if isinstance(event, cq.Registration))
    assert events.index(rough) < events.index("Refining the alignment")
    assert errors(rough, truth).max() < 3
    assert rough.quality.verdict == "check"
