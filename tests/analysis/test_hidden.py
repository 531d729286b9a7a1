import cv2
import numpy as np
import pytest

import napari_craquelure as cq
from tests import scenes

SIZE = 300, 1100  # two levels


def infrared():
    return np.float32(0.2 + 0.6 * scenes.visible(0, SIZE)[..., 0] ** 0.6 + 0.1 * scenes.visible(0, SIZE)[..., 2])


def strokes():
    drawing = np.zeros(SIZE, np.float32)
    for left in range(80, 1000, 130):
        cv2.ellipse(drawing, (left, 150), (50, 110), 20, 0, 200, 1, 3)
    return cv2.GaussianBlur(drawing, (0, 0), 1)


def likeness(image, pattern):
    image = np.float32(image)
    return np.corrcoef((image - cv2.GaussianBlur(image, (0, 0), 20)).ravel(), pattern.ravel())[0, 1]


def test_an_underdrawing_stands_out_dark():
    drawn = infrared() * (1 - 0.06 * strokes())
    result = cq.analysis.unexplained(drawn, scenes.bytes_of(scenes.visible(0, SIZE)))
    assert likeness(drawn, strokes()) > -0.25
    assert likeness(result, strokes()) < -0.6


def test_lines_that_only_the_photograph_has_are_not_printed_into_smooth_paint():
    bands = np.float32(np.indices(SIZE)[0] % 100 < 50)
    shared = 0.3 + 0.4 * bands + np.random.default_rng(0).normal(0, 0.01, SIZE)
    result = np.float32(cq.analysis.unexplained(shared, (0.3 + 0.4 * bands) * (1 - 0.3 * strokes()))) - 128
    hidden = np.float32(cq.analysis.unexplained(shared * (1 - 0.3 * strokes()), 0.3 + 0.4 * bands)) - 128
    on_lines = strokes() > 0.7
    ghost, line = (np.arctanh(one[on_lines].mean() / 128) for one in (result, hidden))
    assert abs(ghost) < 0.2 * abs(line)


def test_a_broad_pentimento_keeps_its_tone_and_has_no_halo():
    changed = infrared()
    changed[100:200, 500:640] -= 0.1
    result = np.float32(cq.analysis.unexplained(changed, scenes.bytes_of(scenes.visible(0, SIZE)))) - 128
    depth = -np.median(result[110:190, 510:630])
    assert depth > 40
    assert np.median(result[100:200, 480:495]) < 0.3 * depth


def test_a_line_looks_the_same_wherever_it_lies_in_a_deep_pyramid():
    colours = np.tile(scenes.bytes_of(scenes.visible(0, SIZE))[:128, :512], (1, 9, 1))
    drawn = np.tile((infrared() * (1 - 0.1 * strokes()))[:128, :512], (1, 9))
    result = cq.analysis.unexplained(drawn, colours)
    periods = np.float32(result).reshape(128, 9, 512)[:, 3:6]
    assert len(result.levels) == 4
    assert likeness(periods[:, 0], strokes()[:128, :512]) < -0.6
    assert np.abs(np.diff(periods, axis=1)).max() <= 1


def test_images_that_are_not_aligned_are_refused():
    with pytest.raises(cq.CraquelureError, match="Register them first"):
        cq.analysis.unexplained(infrared()[1:], scenes.visible(0, SIZE))
    with pytest.raises(cq.CraquelureError, match="hardly overlap"):
        halves = np.stack([infrared(), infrared()])
        halves[0, :, 500:] = halves[1, :, :500] = np.nan
        cq.analysis.unexplained(*halves)
