import cv2
import numpy as np
import pytest

from napari_craquelure.imaging.grey import Grey
from napari_craquelure.imaging.image import Image

PIXELS = np.random.default_rng(0).integers(0, 256, (900, 1300), np.uint8)


@pytest.mark.parametrize("step", [1, 2])
def test_a_shifted_window_is_what_a_general_warp_gives(step):
    centres = np.array([[300.5, 400.5], [211.3, 97.8], [10, 1295], [-500, 20]])
    axes = np.tile(step * np.eye(2), (len(centres), 1, 1))
    grey = Grey(Image((PIXELS,)))
    shifted = grey.sample(centres, axes, (40, 50))
    assert np.isfinite(shifted[:2]).all()
    assert np.isnan(shifted[3]).all()
    np.testing.assert_allclose(shifted, grey.sample(centres, axes + 1e-9, (40, 50)), atol=0.01)


def test_whole_numbers_are_binned_without_rounding():
    window = Grey(Image((PIXELS,))).sample(np.array([[449.5, 649.5]]), 4 * np.eye(2)[None], (101, 101))[0]
    means = cv2.resize(PIXELS.astype(np.float32), (325, 225), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(window, means[62:163, 112:213], atol=1e-3)
