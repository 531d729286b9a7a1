from dataclasses import replace

import numpy as np
import pytest

import napari_craquelure as cq
from napari_craquelure.geometry.transform import affine, rotation, scaling
from napari_craquelure.imaging.lazy import load
from napari_craquelure.imaging.tiles import Box
from tests.scenes import centroid, known, spot

STRIP = 64, 33_000


def test_a_marker_at_the_far_end_of_a_long_strip():
    warped = cq.warp(spot(STRIP, (30, 32_900)), known(STRIP, STRIP, affine(np.eye(2), (1.25, -7.5))))
    assert centroid(warped) == pytest.approx([31.25, 32_892.5], abs=0.05)


def test_a_strip_shrunk_to_a_thousand_pixels_does_not_alias():
    stripes = np.tile(np.uint8([0, 0, 255]), (64, 11_000))
    result = known((2, 1000), STRIP, scaling(1 / 33))
    assert np.abs(np.asarray(cq.warp(stripes, result)) - 85.0).max() <= 6
    assert centroid(cq.warp(spot(STRIP, (32, 32_700), 60), result))[1] == pytest.approx(32_700.5 / 33 - 0.5, abs=0.05)


@pytest.mark.parametrize(
    "pixels", [np.full((400, 500), 200, np.uint8), np.random.default_rng(0).integers(0, 255, (400, 500), np.uint8)]
)
def test_tiles_leave_no_seams_under_a_strong_warp(pixels):
    tilt = affine(rotation(33) * 0.7, (180, 10)) @ [[1, 0, 0], [0, 1, 0], [3e-4, -2e-4, 1]]
    warped = cq.warp(pixels, known((450, 450), pixels.shape, tilt))
    whole, tiled = np.asarray(warped), np.zeros((450, 450), np.uint8)
    for box in Box.of(whole.shape).tiles(64):
        tiled[box.slices] = load(warped.levels[0], box)
    assert np.abs(tiled.astype(int) - whole).max() <= np.ptp(pixels) // 200
    assert np.ptp(pixels) or np.array_equal(whole, 200 * np.asarray(warped.has_data))


@pytest.mark.parametrize("dtype", ["uint16", "uint32"])
def test_a_full_range_step_does_not_wrap_around(dtype):
    step = np.zeros((40, 40), dtype)
    step[:, 20:] = np.iinfo(dtype).max
    row = np.asarray(cq.warp(step, known((40, 40), (40, 40), affine(np.eye(2), (0, 0.5)))))[20, 2:-2]
    assert (np.diff(row.astype(float)) >= 0).all()
    assert row[-1] == np.iinfo(dtype).max


def test_every_level_puts_a_marker_in_the_same_place():
    size = 2501, 4203
    warped = cq.warp(spot(size, (2300, 4000), 20), known(size, size, affine(np.eye(2), (5, 9))))
    assert len(warped.levels) == 4
    for level in warped.levels:
        assert (centroid(level) + 0.5) * size / level.shape - 0.5 == pytest.approx(
            [2305, 4009], abs=0.05 * size[0] / len(level)
        )


def test_labels_are_never_mixed_and_come_back_by_the_inverse():
    labels = np.kron(np.arange(16).reshape(4, 4) * 2**40, np.ones((50, 50), np.int64))
    result = known((300, 300), (200, 200), affine(rotation(10) * 1.1, (60, 10)))
    there = np.asarray(cq.warp(labels, result, labels=True))
    assert set(np.unique(there)) == set(np.unique(labels))
    assert (np.asarray(cq.warp(there, result, labels=True, inverse=True)) == labels).mean() > 0.98


def test_at_its_own_resolution_a_fine_image_loses_nothing():
    fine = np.random.default_rng(0).integers(0, 255, (400, 600), np.uint8)
    result = known((100, 150), fine.shape, scaling(1 / 4))
    warped = cq.warp(fine, replace(result, reference=replace(result.reference, pixel_size_mm=0.2)), resolution="moving")
    assert np.array_equal(warped, fine)
    assert warped.pixel_size_mm == pytest.approx(0.05)


def test_an_image_of_another_size_is_refused():
    with pytest.raises(cq.RegistrationError, match="41 x 40"):
        cq.warp(np.zeros((40, 41)), known((40, 40), (40, 40), np.eye(3)))


def test_a_cube_whose_bands_outnumber_its_rows_keeps_its_axes():
    cube = np.random.default_rng(0).random((40, 50, 300), np.float32)
    assert np.asarray(cq.warp(cube, known((40, 50), (40, 50), np.eye(3)))) == pytest.approx(cube, abs=1e-4)
